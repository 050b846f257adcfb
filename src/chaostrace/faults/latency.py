"""Replies that are right but late."""

import random

from pydantic import Field

from chaostrace.faults.base import Call, Fault, Forward, Steps, Wait


class _Latency(Fault):
    operators = ("request", "reply", "both")

    seconds: float = Field(15.0, gt=0, le=86_400)

    def apply(self, call: Call, rng: random.Random) -> Steps:
        operator = self.choose_operator(rng)
        if operator == "request":
            yield Wait(self.seconds)
            return Forward(call)
        on_the_way_in = self.seconds * rng.uniform(0.2, 0.8) if operator == "both" else 0
        yield Wait(on_the_way_in)
        reply = yield Forward(call)
        yield Wait(self.seconds - on_the_way_in)
        return reply


class ToolLatency(_Latency):
    """A tool call is held up on its way in, on its way back, or both."""

    name = "tool_latency"
    boundary = "tool"


class A2ALatency(_Latency):
    """A delegation is held up on its way in, on its way back, or both."""

    name = "a2a_latency"
    boundary = "delegation"
