"""Play out a request to a remote agent: how a fault shows in it, and how the coordinator reacts."""

from collections.abc import Callable
from dataclasses import dataclass

from ..agent import CHARS_PER_TOKEN, Agent
from ..faults import Call, Fault
from ..messages import genai_messages
from ..tracer import CLIENT, SERVER, Error, Span
from .prose import prose

TIMEOUT_S = 60
TIMEOUT_ERRORS = ("ReadTimeout", "CancelledError", "A2AClientError")
TIMEOUT_MESSAGES = (
    f"no reply within {TIMEOUT_S}s",
    f"deadline of {TIMEOUT_S * 1000} ms passed",
    "gave up waiting for the remote task",
)


@dataclass(frozen=True)
class Specialist:
    """A remote agent. One with `traced_work` exports its own spans; the others are opaque."""

    answer: str
    traced_work: Callable | None = None


@dataclass(frozen=True)
class Panel:
    """The specialists whom an agent can consult on one claim."""

    agent: Agent
    specialists: dict[str, Specialist]

    def consult(self, name: str, *wordings: str) -> None:
        """Send a task. After a timeout or a misroute, ask again, give up or carry on regardless."""
        agent = self.agent
        task = agent.pick(*wordings)
        fault = agent.log_call(Call("agent", name))
        span = self._send(name, task, fault)
        if not fault:
            return
        agent.faulted_span = span
        if fault.kind in ("a2a_timeout", "agent_misroute"):
            reaction = agent.choices.random()
            if reaction < 0.45:
                self._send(name, agent.pick(*wordings), None)
            elif reaction < 0.75:
                agent.give_up()

    def _send(self, name: str, task: str, fault: Fault | None) -> Span:
        agent, tracer = self.agent, self.agent.tracer
        operator = fault.operator if fault else None
        reached = fault.other if fault and fault.other else name
        specialist = self.specialists[reached]
        call_id = agent.model_turn(None, "delegate", {"agent": name, "task": task})
        reply = f"{specialist.answer} {prose(agent.choices, 1.1)}"
        typical_s = 1.2 + len(reply) * 0.004
        duration_s = tracer.jitter(typical_s)
        slowdown = fault.slowdown if fault else 0
        if specialist.traced_work:
            # Its normal time includes a tool turn of its own, so a delay must be longer to stand out.
            slowdown *= 2
            typical_s += 0.3
        delay_s = slowdown * max(typical_s, duration_s)
        if operator == "gap_before":
            tracer.wait(delay_s)
        span = self._open_client_span(reached if operator == "addressed_elsewhere" else name, task)
        if fault and fault.kind == "a2a_timeout":
            reply = self._time_out(span, name, operator)
        else:
            tracer.wait(tracer.jitter(0.02) + (delay_s if operator == "in_span" else 0))
            if specialist.traced_work:
                self._trace_far_side(reached, task, reply, misrouted=reached != name)
            else:
                tracer.wait(duration_s)
            _record_reply(span, reply)
        tracer.close()
        if operator == "gap_after":
            tracer.wait(delay_s)
        agent.remember(role="tool", content=reply, id=call_id)
        return span

    def _open_client_span(self, name: str, task: str) -> Span:
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "server.address": name.replace("_", "-") + ".example.com",
            "gen_ai.input.messages": genai_messages([{"role": "user", "content": task}]),
        }
        return self.agent.tracer.open(f"invoke_agent {name}", attributes, CLIENT)

    def _time_out(self, span: Span, name: str, operator: str) -> str:
        """Wait out the deadline, and return what the model is told."""
        self.agent.tracer.wait(TIMEOUT_S)
        message = self.agent.noise.choice(TIMEOUT_MESSAGES)
        if operator == "silent":
            return ""
        if operator == "raised":
            span.error = Error(self.agent.noise.choice(TIMEOUT_ERRORS), message)
        else:
            _record_reply(span, f"{name}: {message}")
        return message

    def _trace_far_side(self, name: str, task: str, reply: str, misrouted: bool) -> None:
        """Let the agent stand in for the specialist, with the specialist's own context and service name."""
        agent, tracer = self.agent, self.agent.tracer
        coordinator_state = agent.messages, agent.context_tokens, tracer.service
        agent.messages = [
            {"role": "system", "content": f"You are the {name.replace('_', ' ')}."},
            {"role": "user", "content": task},
        ]
        agent.context_tokens = 300 + len(task) // CHARS_PER_TOKEN
        tracer.service = name
        tracer.open(
            f"invoke_agent {name}", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}, SERVER
        )
        if not misrouted:
            self.specialists[name].traced_work()
        agent.model_turn(reply)
        tracer.close()
        agent.messages, agent.context_tokens, tracer.service = coordinator_state


def _record_reply(span: Span, reply: str) -> None:
    span.attributes["gen_ai.output.messages"] = genai_messages([{"role": "assistant", "content": reply}])
