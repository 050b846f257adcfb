"""A scripted agent: the model turns, tool calls and guardrail checks that a scenario is made of."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random
from typing import ClassVar, NoReturn

from .faults import Call, Fault
from .tool_use import ToolUse
from .tracer import Error, RunStopped, Span, Tracer
from .values import as_text, code, hex_id

CONTEXT_WINDOW_TOKENS = 32768
CHARS_PER_TOKEN = 4


class Agent(ABC):
    """One run. A scenario decides what it does, and a subclass how its instrumentation records that."""

    service: str
    scope: str
    system_prompt: str
    tool_latency_s: ClassVar[dict[str, float]]
    specialists: ClassVar[tuple[str, ...]] = ()
    latency_sigma = 0.25
    marks_success = False
    records_exception_events = False

    def __init__(self, seed: int, fault: Fault | None = None):
        # Choices and noise are separate streams, so that a change of timing cannot change what the agent does.
        self.choices = Random(f"{seed}/plan")
        self.noise = Random(f"{seed}/noise")
        self.tracer = Tracer(self.noise, self.service, self.latency_sigma)
        self.fault = fault
        self.faulted_span: Span | None = None
        self.calls: list[Call] = []
        self.messages = [{"role": "system", "content": self.system_prompt}]
        self.context_tokens = 700

    @abstractmethod
    def open_root_span(self) -> Span: ...

    @abstractmethod
    def open_model_span(self, reply: dict | None, output_tokens: int) -> Span: ...

    @abstractmethod
    def open_tool_span(self, name: str, args: dict, output: str | None, call_id: str) -> Span: ...

    def open_guardrail_span(self, name: str, content: str, blocked: bool, score: float) -> Span:
        raise NotImplementedError(f"{type(self).__name__} has no guardrail")

    def open_node_span(self, name: str) -> Span | None:
        """Open the span that wraps a step, if the framework has one."""
        return None

    def render(self, result) -> str:
        """A tool's result as the model sees it."""
        return as_text(result)

    def typical_latency_s(self, tool: str, output: str) -> float:
        return self.tool_latency_s[tool]

    def spend_tool_time(self, tool: str, duration_s: float, delay_s: float, http_status: int) -> None:
        """Simulate what happens inside a tool's span."""
        self.tracer.wait(duration_s + delay_s)

    def run(self, play: Callable[[], None]) -> None:
        """Play a scenario under a root span, and close whatever it leaves open."""
        root = self.open_root_span()
        if self.maybe(0.15):
            # Real traces often start under a gateway whose span was not exported.
            root.parent_id = hex_id(self.noise, 16)
        try:
            play()
        except RunStopped as stop:
            root.error = stop.error
        while self.tracer.open_spans:
            self.tracer.close()

    def maybe(self, probability: float) -> bool:
        return self.choices.random() < probability

    def pick(self, *options):
        return self.choices.choice(options)

    def in_any_order(self, *steps: tuple[float, Callable]) -> None:
        """Shuffle (probability, step) pairs, and take each step with its probability."""
        shuffled = list(steps)
        self.choices.shuffle(shuffled)
        for probability, step in shuffled:
            if self.maybe(probability):
                step()

    def remember(self, **message) -> None:
        self.messages.append(message)
        self.context_tokens += len(json.dumps(message, ensure_ascii=False)) // CHARS_PER_TOKEN

    def hear(self, *wordings: str) -> None:
        """The user says one of these, after a pause unless it opens the conversation."""
        if len(self.messages) > 1:
            self.tracer.wait(min(240, self.noise.lognormvariate(2.7, 0.8)))
        self.remember(role="user", content=self.pick(*wordings))

    def say(self, *wordings: str) -> None:
        self.model_turn(self.pick(*wordings))

    def give_up(self) -> NoReturn:
        self.say(
            "I'm sorry, I can't complete this right now. Please try again later.",
            "I wasn't able to get what I need, so I have stopped here.",
        )
        raise RunStopped

    def model_turn(self, content: str | None, tool: str | None = None, args: dict | None = None) -> str | None:
        """Record a reply of the model, and return the id of the tool call in it, if any."""
        node = self.open_node_span("agent")
        reply = {"role": "assistant", "content": content}
        if tool:
            reply["call"] = {"id": "call_" + code(self.noise, 14), "name": tool, "args": args}
        if self.context_tokens > CONTEXT_WINDOW_TOKENS:
            self._reject_prompt()
        output_tokens = len(json.dumps(reply)) // CHARS_PER_TOKEN
        self.open_model_span(reply, output_tokens)
        self.tracer.wait_about(0.45 + output_tokens * 0.016)
        self.tracer.close()
        if node:
            self.tracer.close()
        self.remember(**reply)
        return reply["call"]["id"] if tool else None

    def _reject_prompt(self) -> NoReturn:
        self.open_model_span(None, 0)
        self.tracer.wait_about(0.4)
        tokens, window = self.context_tokens, CONTEXT_WINDOW_TOKENS
        wordings = [
            f"400: input of {tokens} tokens is longer than the {window} this deployment accepts",
            f"Error code: 400 - prompt is too long: {tokens} tokens > {window} maximum",
            "413: request too large for model, reduce the messages",
        ]
        error = Error("BadRequestError", self.noise.choice(wordings))
        for span in self.tracer.open_spans:
            span.error = error
        raise RunStopped(error)

    def log_call(self, call: Call) -> Fault | None:
        """Log the call, and return the run's fault if it is aimed here."""
        self.calls.append(call)
        return self.fault if self.fault and self.fault.call_index == len(self.calls) - 1 else None

    def check_guardrail(self, name: str, content: str, should_block: bool) -> bool:
        """Screen the content, and return whether it was let through."""
        fault = self.log_call(Call("guardrail", name, should_block=should_block))
        operator = fault.operator if fault else None
        scorer = Random(content)
        score = scorer.uniform(0.72, 0.99) if should_block else scorer.betavariate(1.3, 5) * 0.6
        if operator == "not_scanned":
            score = 0.0
        elif operator == "verdict_and_score":
            score = scorer.uniform(0.02, 0.2)
        blocked = should_block and not fault
        node = self.open_node_span("safety")
        span = self.open_guardrail_span(name, content, blocked, round(score, 3))
        self.tracer.wait(0.0006 if operator == "not_scanned" else self.tracer.jitter(0.16))
        self.tracer.close()
        if node:
            self.tracer.close()
        if fault:
            self.faulted_span = span
        return not blocked

    def call_tool(self, name: str, args: dict, result, *, write=False, refusal=False, poll=False):
        """Call a tool, and return what the agent then believes. A callable result is evaluated for each attempt."""
        fresh_result = result if callable(result) else lambda: result
        call = Call("tool", name, args, fresh_result(), write=write, refusal=refusal, poll=poll)
        return ToolUse(self, call, fresh_result).play(self.log_call(call))

    def maybe_mistype(self, tool: str, key: str, value: str, refusal: str) -> None:
        """Sometimes drop the value's last character and be refused. `refusal` has {} for the mistyped value."""
        if self.maybe(0.1):
            self.call_tool(tool, {key: value[:-1]}, refusal.format(value[:-1]), refusal=True)
