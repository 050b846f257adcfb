"""Keeps an altered result altered in every later request that repeats it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from chaostrace.faults.base import Reply, ToolUse, Turn

MOST_REMEMBERED = 10_000
_SHORTEST_QUOTED = 12
"""A shorter result, such as `42`, is found in text that does not quote it."""
_SHORTEST_ID = 8
_LABEL = re.compile(r"\w[\w ]{0,30}:\n")


class Answer(NamedTuple):
    """A tool's result, as a request holds it."""

    place: int
    turn: Turn
    use: ToolUse | None
    """The request for it, unless the provider holds that."""
    key: tuple[object, ...]
    """The same in every request that repeats it."""
    is_latest: bool
    """Whether the model has yet to respond to it."""
    label: str | None = None
    """If it is retold as a user's text: the heading that comes before it, which may be empty."""


def answers_in(turns: Sequence[Turn]) -> Iterator[Answer]:
    last_said = len(turns) - 1
    while last_said >= 0 and turns[last_said].role != "assistant":
        last_said -= 1
    uses: dict[str, ToolUse] = {}
    # Some servers give every call the same id.
    repeats: dict[tuple[object, ...], int] = {}
    for place, turn in enumerate(turns):
        for use in turn.tool_uses:
            uses[use.id] = use
        if turn.role == "tool":
            key = (turn.answers, hash(turn.text))
            repeats[key] = count = repeats.get(key, 0) + 1
            yield Answer(place, turn, uses.get(turn.answers), (key, count), place > last_said)


def retold_answer(use: ToolUse, turns: Sequence[Turn]) -> Answer | None:
    """Some frameworks write a call into the history as the model's text, with its id, and its result as the user's."""
    if [turn.role for turn in turns[-2:]] != ["assistant", "user"] or len(use.id) < _SHORTEST_ID:
        return None
    said, told = turns[-2:]
    if use.id not in said.text:
        return None
    label = found[0] if (found := _LABEL.match(told.text)) else ""
    result = Turn("tool", told.text.removeprefix(label), answers=use.id)
    return Answer(len(turns) - 1, result, use, (hash(said.text), hash(told.text)), is_latest=True, label=label)


def instructions(turns: Sequence[Turn]) -> tuple[str, ...]:
    """A request does not name its agent, so these stand for it."""
    return tuple(turn.text for turn in turns if turn.role == "system")


class History:
    def __init__(self) -> None:
        self._settled: dict[tuple[object, ...], Reply | None] = {}
        """What the model is shown in place of each result, or None if it is shown the result."""
        self._has_altered = False
        self._by_content: dict[tuple[str, str], Reply] = {}
        """The altered ones again, for an API whose calls have no ids, and so are numbered anew in a shorter history."""
        self._quoted: dict[str, str] = {}
        self._retold: dict[tuple[object, ...], str] = {}
        self._handed: dict[tuple[str, ...], tuple[str, str]] = {}
        """By an agent's instructions: the text that it was last handed, and what it is shown in its place."""

    def knows(self, answer: Answer) -> bool:
        return answer.key in self._settled

    def settle(self, answer: Answer, shown: Reply | None) -> None:
        if answer.label is not None:
            if shown:
                remember(self._retold, answer.key, "\n".join([answer.label + shown.text] * (1 + shown.is_doubled)))
            return
        remember(self._settled, answer.key, shown)
        self._has_altered |= shown is not None
        if shown and answer.use:
            remember(self._by_content, (answer.use.name, answer.turn.text), shown)
        if shown and len(answer.turn.text) >= _SHORTEST_QUOTED:
            remember(self._quoted, answer.turn.text, shown.text)
            remember(
                self._quoted, _as_python(answer.turn.text) or answer.turn.text, _as_python(shown.text) or shown.text
            )

    def hand(self, turns: Sequence[Turn], true: str, shown: str) -> None:
        """The agent that is sent `turns` reads `shown` for `true`, until it is next handed something."""
        self._handed.pop(instructions(turns), None)
        if shown != true:
            remember(self._handed, instructions(turns), (true, shown))

    def shown(self, turns: Sequence[Turn], answers: Sequence[Answer]) -> list[Turn]:
        """A framework may also hand one agent's results to the next as a user's text, or in its instructions."""
        shown = list(map(self._requoted, turns) if self._quoted else turns)
        for place, (said, told) in enumerate(pairwise(turns) if self._retold else (), 1):
            if (text := self._retold.get((hash(said.text), hash(told.text)))) is not None:
                shown[place] = replace(told, text=text)
        if handed := self._handed and self._handed.get(instructions(turns)):
            shown = [replace(turn, text=turn.text.replace(*handed)) if turn.role == "user" else turn for turn in shown]
        copies: dict[int, list[Turn]] = {}
        for answer in answers if self._has_altered else ():
            by_content = self._by_content.get((answer.use.name, answer.turn.text)) if answer.use else None
            if reply := self._settled.get(answer.key, by_content):
                shown[answer.place] = replace(
                    answer.turn, text=reply.text, is_error=reply.is_error, is_substitute=reply.is_substitute
                )
                if reply.is_doubled:
                    copies.setdefault(_after_results(turns, answer.place), []).append(shown[answer.place])
        for place in sorted(copies, reverse=True):
            shown[place:place] = copies[place]
        return shown

    def _requoted(self, turn: Turn) -> Turn:
        if turn.role not in ("user", "system"):
            return turn
        quoted = [true for true, false in self._quoted.items() if true in turn.text and false not in (true, turn.text)]
        if not quoted:
            return turn
        # In one pass, since two results may have been swapped.
        pattern = "|".join(map(re.escape, sorted(quoted, key=len, reverse=True)))
        return replace(turn, text=re.sub(pattern, lambda found: self._quoted[found[0]], turn.text))


def _after_results(turns: Sequence[Turn], place: int) -> int:
    """A copy follows all of its turn's results, since an API whose calls have no ids pairs them by their order."""
    return next((at for at in range(place, len(turns)) if turns[at].role != "tool"), len(turns))


def remember(memory: dict[Any, Any], key: Any, value: Any) -> None:
    """A standing proxy's run never ends, so the oldest entry makes way."""
    memory[key] = value
    if len(memory) > MOST_REMEMBERED:
        del memory[next(iter(memory))]


def _as_python(text: str) -> str | None:
    """A JSON object as Python prints it."""
    with suppress(ValueError, RecursionError):
        return repr(value) if isinstance(value := json.loads(text), dict) else None
    return None
