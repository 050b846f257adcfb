"""A model that is stuck on one tool call."""

import random
import string
from dataclasses import replace

from chaostrace.faults.base import Call, Fault, Forward, Reply, Steps


class InfiniteLoop(Fault):
    """Handed a tool's result, the model asks for the very same call again. A rule's `target` names the tool.

    The repeat comes with no text (`silent`), with the text of the turn before (`echo`), or with what the model
    really said this time (`second_guess`).
    """

    name = "infinite_loop"
    boundary = "llm"
    operators = ("silent", "echo", "second_guess")
    times = 3

    def subject(self, call: Call) -> str | None:
        return call.previous_turn.tool_uses[-1].name if call.previous_turn else None

    def apply(self, call: Call, rng: random.Random) -> Steps:
        assert call.previous_turn is not None
        # The model is still asked, so that the turn takes as long and costs as much as any other.
        reply = yield Forward(call)
        if reply.is_error:
            return reply
        text = {"silent": "", "echo": call.previous_turn.text, "second_guess": reply.text}[self.choose_operator(rng)]
        last = call.previous_turn.tool_uses[-1]
        return Reply(text, tool_uses=(replace(last, id=_look_alike(last.id, rng)),))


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
