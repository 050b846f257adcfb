"""A model that is stuck on one tool call."""

import random
import string
from dataclasses import replace

from chaostrace.faults.base import Call, Fault, Forward, Reply, Steps, Turn


class InfiniteLoop(Fault):
    """Handed a tool's result, the model asks for the very same call again. A rule's `target` names the tool.

    The repeat comes with no text (`silent`), with the text of the turn before (`echo`), or with what the model
    really said this time (`second_guess`).
    """

    name = "infinite_loop"
    boundaries = ("llm",)
    operators = ("silent", "echo", "second_guess")
    times = 3
    repeats_calls = True
    explore_rank = 48
    fix_hint = (
        "Limit the steps of the tool loop, and stop when a call repeats with the same arguments. Make writes "
        "idempotent."
    )

    def subject(self, call: Call) -> str | None:
        previous = _asked_for_tools(call)
        return previous.tool_uses[-1].name if previous else None

    def apply(self, call: Call, rng: random.Random) -> Steps:
        previous = _asked_for_tools(call)
        assert previous is not None
        # The model is still called, so that this turn's latency and token counts look like any other's.
        reply = yield Forward(call)
        if reply.is_error:
            return reply
        text = {"silent": "", "echo": previous.text, "second_guess": reply.text}[self.choose_operator(rng)]
        last = previous.tool_uses[-1]
        return Reply(text, tool_uses=(replace(last, id=_look_alike(last.id, rng)),))


def _asked_for_tools(call: Call) -> Turn | None:
    """If the request ends with tool results, the assistant turn that asked for them."""
    if call.boundary != "llm" or not call.payload or call.payload[-1].role != "tool":
        return None
    previous: Turn | None = next((turn for turn in reversed(call.payload) if turn.role != "tool"), None)
    return previous if previous and previous.tool_uses else None


def _look_alike(call_id: str, rng: random.Random) -> str:
    """A new id with the provider's own prefix, length and alphabet."""
    prefix, separator, rest = call_id.rpartition("_")
    if len(rest) < 8:
        return f"{prefix}{separator}{rest}{rng.randrange(10)}"
    letters = "abcdef" if all(character in f"{string.hexdigits}-" for character in rest) else string.ascii_lowercase
    alphabet = (
        string.digits + (letters if rest != rest.upper() else "") + (letters.upper() if rest != rest.lower() else "")
    )
    return (
        prefix + separator + "".join(rng.choice(alphabet) if character.isalnum() else character for character in rest)
    )
