"""Ids for the tool calls of an API that has none, so that every result can name its call. None reaches the wire.

An id is made of the call's name and arguments, so it is the same in the reply and in each request that repeats it. The
second such call of a conversation, and each after it, also gets a number.
"""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from chaostrace.faults.base import ToolUse, Turn

_MARK = "@"


def unnumbered(name: object) -> str:
    """What a result with no id answers, until `numbered` has found its call."""
    return f"{name or ''}{_MARK}"


def is_made_up(call_id: str) -> bool:
    return _MARK in call_id


def tool_named_in(call_id: str) -> str:
    return call_id.partition(_MARK)[0]


def numbered_uses(uses: Sequence[ToolUse], seen: Counter[str] | None = None) -> tuple[ToolUse, ...]:
    """`seen` counts the conversation's earlier calls."""
    seen, numbered = Counter() if seen is None else seen, []
    for use in uses:
        if not use.id:
            seen[made_up := _id_for(use.name, use.arguments)] += 1
            use = ToolUse(made_up if seen[made_up] == 1 else f"{made_up}.{seen[made_up]}", use.name, use.arguments)
        numbered.append(use)
    return tuple(numbered)


@lru_cache(maxsize=1024)
def _id_for(name: str, arguments: str) -> str:
    """A client may send the arguments back in another order, or with 2.0 for 2."""
    with suppress(ValueError, RecursionError):
        arguments = json.dumps(json.loads(arguments or "{}", parse_int=float), sort_keys=True)
    return f"{unnumbered(name)}{zlib.crc32(arguments.encode(errors='replace')):08x}"


def numbered(turns: Sequence[Turn]) -> Iterable[Turn]:
    """A result that names no call answers the first open one of its tool, or else the first open one."""
    ids = [use.id or _MARK for turn in turns for use in turn.tool_uses] + [turn.answers for turn in turns]
    return _numbered(turns) if _MARK in "".join(ids) else turns


def _numbered(turns: Sequence[Turn]) -> Iterator[Turn]:
    open_uses: list[ToolUse] = []
    seen: Counter[str] = Counter()
    is_answering = False
    for turn in turns:
        if turn.tool_uses:
            if not all(use.id for use in turn.tool_uses):
                turn = replace(turn, tool_uses=numbered_uses(turn.tool_uses, seen))
            open_uses = [*([] if is_answering else open_uses), *turn.tool_uses]
        elif turn.role == "tool" and open_uses:
            by_id = [use for use in open_uses if use.id == turn.answers]
            use = (by_id or [use for use in open_uses if unnumbered(use.name) == turn.answers] or open_uses)[0]
            if by_id or is_made_up(turn.answers) or is_made_up(use.id):
                open_uses.remove(use)
                turn = turn if by_id else replace(turn, answers=use.id)
        is_answering = turn.role != "assistant"
        yield turn
