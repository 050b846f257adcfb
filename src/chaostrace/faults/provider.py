"""What goes wrong at a model's provider."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from chaostrace.faults.base import Call, Cut, Fault, Forward, Reply, Seconds, Steps


class LlmRateLimit(Fault):
    """429 with `Retry-After`. If `shared`, every agent is refused until that time is up, as on one API key.

    Imitates Astro-Han/pawwork#1348.
    """

    name = "llm_rate_limit"
    boundaries = ("llm",)
    explore_rank = 54
    fix_hint = "Wait for Retry-After, add jitter, and share one limiter among the agents that share a key."

    seconds: Seconds = 1.0
    shared: bool = False

    def mildest(self) -> Mapping[str, float]:
        return {"seconds": 1.0} if self.seconds > 1 else {}

    def delay_seconds(self) -> float:
        return self.seconds

    def outage_seconds(self) -> float:
        return self.seconds if self.shared else 0

    def apply(self, call: Call, rng: random.Random) -> Reply:
        message = f"Rate limit reached for {call.target}. Please try again in {self.seconds:g}s."
        return Reply(message, is_error=True, status=429, retry_after_seconds=self.seconds)


class LlmError(Fault):
    """The provider answers with a 5xx, in its own error format."""

    name = "llm_error"
    boundaries = ("llm",)
    explore_rank = 52
    fix_hint = "Retry a 5xx with backoff, and then fall back on another model or fail clearly."

    status: int = Field(500, ge=500, le=599)

    def apply(self, call: Call, rng: random.Random) -> Reply:
        message = (
            "Overloaded" if self.status in (503, 529) else "The server had an error while processing your request."
        )
        return Reply(message, is_error=True, status=self.status)


class StreamCut(Fault):
    """The stream closes cleanly midway, with no finish reason. Imitates NousResearch/hermes-agent#42314.

    A reply that is not streamed, or that has finished by then, is left alone.
    """

    name = "stream_cut"
    boundaries = ("llm",)
    explore_rank = 24
    no_effect_reason = "the reply was not streamed, or had finished by then"
    fix_hint = "A stream that ends with no finish reason is incomplete. Check for one, and retry if it is missing."

    after_chunks: int = Field(3, ge=0, le=1_000_000)

    def explore_params(self, chunks: int) -> list[dict[str, Any]]:
        return [{"after_chunks": chunks // 2}] if chunks > 1 else []

    def mildest(self) -> Mapping[str, float]:
        return {"after_chunks": 2 * self.after_chunks + 2}

    def apply(self, call: Call, rng: random.Random) -> Forward:
        return Forward(call, wire=Cut(self.after_chunks))


class MalformedToolCall(Fault):
    """A tool call's arguments do not parse, under a normal finish reason. Imitates vllm-project/vllm#53269.

    They stop short (`truncate`), come twice (`repeat`), or end in the model's own markup (`markup`).
    """

    name = "malformed_tool_call"
    boundaries = ("llm",)
    operators = ("truncate", "repeat", "markup")
    explore_rank = 42
    no_effect_reason = "the model asked for no tool"
    fix_hint = "Catch arguments that do not parse, and hand the error to the model. Never fall back on empty arguments."

    def apply(self, call: Call, rng: random.Random) -> Steps:
        reply = yield Forward(call)
        if not reply.tool_uses:
            return reply
        first, *others = reply.tool_uses
        whole = first.arguments.strip() or "{}"
        broken = {"truncate": whole[: len(whole) * 2 // 3], "repeat": whole * 2, "markup": f"{whole}\n</tool_call>"}
        return replace(reply, tool_uses=(replace(first, arguments=broken[self.choose_operator(rng)]), *others))
