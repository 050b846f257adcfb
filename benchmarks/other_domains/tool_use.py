"""Play out one tool call: how a fault shows in it, and how the agent reacts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .faults import Call, Fault
from .faults.corruption import VISIBLY_BROKEN
from .tracer import Error, RunStopped, Span

if TYPE_CHECKING:
    from .agent import Agent

HTTP_STATUS_OF_ERROR = {"PermissionError": 401, "QuotaExceeded": 429}


@dataclass(frozen=True)
class ToolUse:
    """A call with all its attempts."""

    agent: "Agent"
    call: Call
    fresh_result: Callable

    def play(self, fault: Fault | None):
        """Return what the agent believes: the true result, overlaid with any altered values that it was shown."""
        if fault is None:
            self._succeed()
        elif fault.kind == "tool_latency":
            self.agent.faulted_span = self._attempt(self.call.result, slowdown=fault.slowdown, delay_at=fault.operator)
        elif fault.kind == "infinite_loop":
            self._loop(fault)
        elif fault.kind == "tool_failure":
            self._fail(fault)
        elif fault.kind == "tool_misroute":
            self._misroute(fault)
        else:
            return self._show_altered_result(fault)
        return self.call.result

    def _succeed(self) -> None:
        call = self.call
        self._attempt(call.result, http_status=404 if call.refusal else 200)
        # Healthy agents sometimes repeat a read, so one repeat must not give a loop away.
        if not (call.write or call.poll or call.refusal) and self.agent.maybe(0.04):
            self._repeat()

    def _loop(self, fault: Fault) -> None:
        self._attempt(self.call.result)
        repeats = [self._repeat() for _ in range(fault.attempts - 1)]
        self.agent.faulted_span = repeats[0]
        if fault.operator == "until_step_limit":
            raise RunStopped(Error("StepLimitError", "Run stopped: the limit on steps was reached"))

    def _fail(self, fault: Fault) -> None:
        error = fault.error
        bodies = {
            "error_text": self.agent.pick(
                f"Error: {error.message}", str(error), f"Could not run {self.call.name}. {error.message}"
            ),
            "error_body": {"ok": False, "reason": error.message},
        }
        body = bodies.get(fault.operator, "")

        def fail() -> Span:
            status = HTTP_STATUS_OF_ERROR.get(error.type, 502)
            return self._attempt(body, error=None if body else error, http_status=status)

        self.agent.faulted_span = fail()
        reaction = self.agent.choices.random()
        if reaction < 0.45:
            self._repeat()
            return
        if reaction < 0.7:
            fail()
        self.agent.give_up()

    def _misroute(self, fault: Fault) -> None:
        recorded_as = fault.other if fault.operator == "dispatched_elsewhere" else None
        self.agent.faulted_span = self._attempt(fault.result, reached=fault.other, recorded_as=recorded_as)
        if self.agent.maybe(0.6):
            self._repeat()
        else:
            self.agent.give_up()

    def _show_altered_result(self, fault: Fault):
        true, shown = self.call.result, fault.result
        self.agent.faulted_span = self._attempt(shown)
        if fault.operator in VISIBLY_BROKEN and not self.call.write and self.agent.maybe(0.35):
            self._repeat()
        if isinstance(shown, dict) and isinstance(true, dict):
            return {
                key: shown.get(key) if type(shown.get(key)) is type(value) else value for key, value in true.items()
            }
        return true

    def _repeat(self) -> Span:
        return self._attempt(self.fresh_result())

    def _attempt(
        self,
        result,
        *,
        error: Error | None = None,
        http_status: int = 200,
        slowdown: float = 0,
        delay_at: str | None = None,
        reached: str | None = None,
        recorded_as: str | None = None,
    ) -> Span:
        """Record the model's request and the tool's span. A misrouted call `reached` another tool."""
        agent, tracer, call = self.agent, self.agent.tracer, self.call
        reached = reached or call.name
        remark = agent.pick(None, None, None, "Let me check that.", "One moment.")
        call_id = agent.model_turn(remark, call.name, call.args)
        node = agent.open_node_span("tools")
        output = agent.render(result)
        typical_s = agent.typical_latency_s(reached, output)
        duration_s = tracer.jitter(typical_s)
        if http_status >= 500:
            duration_s *= agent.noise.uniform(0.1, 1)
        delay_s = slowdown * max(typical_s, duration_s)
        if delay_at == "gap_before":
            tracer.wait(delay_s)
        span = agent.open_tool_span(recorded_as or call.name, call.args, None if error else output, call_id)
        span.error = error
        agent.spend_tool_time(reached, duration_s, delay_s if delay_at == "in_span" else 0, http_status)
        tracer.close()
        if delay_at == "gap_after":
            tracer.wait(delay_s)
        if node:
            tracer.close()
        agent.remember(role="tool", content=str(error) if error else output, id=call_id)
        return span
