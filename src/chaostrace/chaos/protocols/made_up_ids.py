"""Ids for the tool calls of an API that has none, so that every result can name its call. None reaches the wire."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from chaostrace.faults.base import ToolUse, Turn

_MARK = "@"


def unnumbered(name: object) -> str:
    """What a result with no id answers, until `numbered` has found its call."""
    return f"{name or ''}{_MARK}"


def is_made_up(call_id: str) -> bool:
    return _MARK in call_id


def tool_named_in(call_id: str) -> str:
    return call_id.partition(_MARK)[0]


def numbered_uses(uses: Sequence[ToolUse], place: str = "") -> tuple[ToolUse, ...]:
    return tuple(
        use if use.id else ToolUse(f"{unnumbered(use.name)}{place}{number}", use.name, use.arguments)
        for number, use in enumerate(uses)
    )


def numbered(turns: Sequence[Turn]) -> Iterator[Turn]:
    """A result that names no call answers the first open one of its tool, or else the first open one."""
    open_uses: list[ToolUse] = []
    is_answering = False
    for turn in turns:
        if turn.tool_uses:
            turn = replace(turn, tool_uses=numbered_uses(turn.tool_uses, f"{turn.position}."))
            open_uses = [*([] if is_answering else open_uses), *turn.tool_uses]
        elif turn.role == "tool" and open_uses:
            by_id = [use for use in open_uses if use.id == turn.answers]
            use = (by_id or [use for use in open_uses if unnumbered(use.name) == turn.answers] or open_uses)[0]
            if by_id or is_made_up(turn.answers) or is_made_up(use.id):
                open_uses.remove(use)
                turn = Turn("tool", turn.text, (), use.id, turn.position, turn.is_error)
        is_answering = turn.role != "assistant"
        yield turn
