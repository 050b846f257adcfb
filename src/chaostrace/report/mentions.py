"""The tools that a verdict's reasons name, and the spans that they mean."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaostrace.runner.output.schema import RunResult
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_CALLED = ("tool", "delegation", "guardrail", "memory")
_SEEN = re.compile(rf"(?:{'|'.join(_CALLED)}) (.+?)(?: from .+)? \(\d+\)")
_TURN = re.compile(r"turn (\d+): ")
# A name in quoted words is the program's own, and one in code is part of a plan.
_QUOTED = r"`[^`]+`|\"[^\"]*\"|“[^”]*”|(?<!\w)'.*?'(?!\w)"


class Mention(NamedTuple):
    name: str
    turn: int | None

    @property
    def key(self) -> str:
        return f"{self.turn or ''}/{self.name}"


def pieces(reason: str, result: RunResult, turn: int | None = None) -> Iterator[str | Mention]:
    """The reason, split at each name."""
    names = {match[1] for match in map(_SEEN.fullmatch, result.calls_seen) if match}
    names |= {write.tool for writes in (result.writes, *result.clean_writes) for write in writes}
    turn, done = int(numbered[1]) if (numbered := _TURN.match(reason)) else turn, 0
    any_name = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or "(?!)"
    for match in re.finditer(rf"{_QUOTED}|(?<![\w.-])({any_name})(?![\w-])", reason):
        if match[1]:
            yield from (reason[done : match.start()], Mention(match[1], turn))
            done = match.end()
    yield reason[done:]


def mentioned_spans(result: RunResult, trace: Trace, reference: Trace | None) -> dict[str, str]:
    """By each mention's key: the last such call by the end of its turn. If none was made, it is the reference's."""
    reasons: list[tuple[str, int | None]] = [(reason, None) for reason in result.reasons]
    reasons += [(reason, each.turn) for each in result.turns for reason in each.reasons]
    mentions = {each for reason, turn in reasons for each in pieces(reason, result, turn) if isinstance(each, Mention)}
    found = {}
    for mention in mentions:
        places = (_up_to(result, trace, mention.turn), reference.spans if reference else ())
        spans = (span for place in places for span in reversed(place) if span.kind in _CALLED and span.role != "server")
        if span := next((span for span in spans if span.component == mention.name), None):
            found[mention.key] = span.span_id
    return dict(sorted(found.items()))


def _up_to(result: RunResult, trace: Trace, turn: int | None) -> Sequence[Span]:
    """A reason may name a call of an earlier turn, but of no later one."""
    later = (trace.get(each.span_id or "") for each in result.turns if turn and each.turn > turn)
    following = next(filter(None, later), None)
    return trace.spans[: trace.spans.index(following)] if following else trace.spans
