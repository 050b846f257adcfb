"""Calls whose delivery goes wrong: not at all, not back, or twice."""

import random

from chaostrace.faults.base import Call, Drop, Fault, Forward, Stall, Steps


class Hang(Fault):
    """No answer comes, or only SSE keep-alives, which defeat read timeouts.

    Imitates modelcontextprotocol/python-sdk#1577 and SAP/cloud-sdk-python#313.
    """

    boundaries = ("llm", "tool", "delegation", "memory")
    operators = ("silence", "keep_alive")
    through_model = None
    explore_rank = 94
    fix_hint = (
        "Put a deadline on the whole call, as asyncio.timeout does. A read timeout starts again with every keep-alive."
    )

    operator: str | None = "silence"

    def apply(self, call: Call, rng: random.Random) -> Steps:
        return (yield Stall(keep_alive=self.choose_operator(rng) == "keep_alive"))


class ConnectionReset(Fault):
    """The connection is aborted before the call is delivered."""

    boundaries = ("llm", "tool", "delegation", "memory")
    through_model = None
    explore_rank = 50
    fix_hint = "Retry a reset connection. The MCP client needs keep_open_on_network_error=True to survive one."

    def apply(self, call: Call, rng: random.Random) -> Steps:
        return (yield Drop())


class LostReply(Fault):
    """The call executes and its reply is lost, so a retry repeats the side effect.

    The connection is aborted (`reset`), or the caller is left waiting (`silence`). Imitates ComposioHQ/composio#3654.
    """

    boundaries = ("tool", "delegation")
    operators = ("reset", "silence")
    repeats_calls = True
    through_model = None
    explore_rank = 10
    fix_hint = (
        "A call with no reply may still have executed. Retry a read. For a write, send an idempotency key that stays "
        "the same across retries, or look before retrying."
    )

    operator: str | None = "reset"

    def apply(self, call: Call, rng: random.Random) -> Steps:
        yield Forward(call)
        return (yield Drop() if self.choose_operator(rng) == "reset" else Stall(keep_alive=False, timeout_seconds=1))


class DuplicateCall(Fault):
    """One call executes twice, and the caller gets the first reply. Imitates langchain-ai/langgraph#7417."""

    boundaries = ("tool", "delegation")
    repeats_calls = True
    through_model = "call"
    explore_rank = 14
    fix_hint = "Make the tool idempotent: take a key from the caller, and give a repeat the first result."

    def apply(self, call: Call, rng: random.Random) -> Steps:
        reply = yield Forward(call)
        yield Forward(call)
        return reply
