"""A trace as text for a model to read, within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

from chaostrace.detectors.views.plain import paper_lines, raw_lines
from chaostrace.detectors.views.structured import StructuredView
from chaostrace.traces.trace import Trace

View = Literal["structured", "paper", "raw"]

CHARACTERS_PER_TOKEN = 2.2
"""Low, because ids, numbers and JSON make many short tokens."""
# How much of each value is shown: first in full measure, then less and less until the trace fits.
_VALUE_CHARACTERS: dict[View, Sequence[int]] = {
    "structured": (60, 20),
    "paper": (150, 60, 20),
    "raw": (10**9, 4000, 500, 60),
}
# The structured view starts from the largest of these that leaves it no longer than the paper's, or small anyway.
_FULL_MEASURES = (240, 190, 150, 110)
_SMALL_VIEW_CHARACTERS = 3_000
_GAP = "[{} spans left out]"


@dataclass(frozen=True)
class Rendering:
    text: str
    shortened: bool


def render(
    trace: Trace, view: View, max_characters: int, *, reference: Trace | None = None, baseline: Sequence[Trace] = ()
) -> Rendering:
    """Spans are numbered from 1 in start order. Only the structured view uses the clean runs, to say what is unusual.

    A trace over the budget first has its values cut. Then it loses its spans of no known kind, and last those from its
    middle, with a line that says how many. Spans that failed or are unusual are the last to go.
    """
    header = f"{len(trace)} spans" + (f", {trace.seconds:.3f} s in all" if trace.is_timed else "")
    stands_out = [span.is_error for span in trace.spans]
    lines_at: Callable[[int], list[str]] = partial(raw_lines if view == "raw" else paper_lines, trace)
    limits = _VALUE_CHARACTERS[view]
    if view == "structured":
        structured = StructuredView(trace, reference, baseline)
        usual = max(_size(lines_at(_VALUE_CHARACTERS["paper"][0])), _SMALL_VIEW_CHARACTERS) - len(structured.heading)
        lines_at, header = lru_cache(maxsize=1)(structured.lines), header + structured.heading
        stands_out = list(map(structured.stands_out, trace.spans))
        first = next((limit for limit in _FULL_MEASURES if _size(lines_at(limit)) <= usual), _FULL_MEASURES[-1])
        limits = [first, *(limit for limit in (*_FULL_MEASURES, *limits) if limit < first)]
    for limit in limits:
        lines = lines_at(limit)
        if len(header) + _size(lines) <= max_characters:
            return Rendering("\n".join([header, *lines]), shortened=limit != limits[0])
    header = header[: max_characters // 4]
    kept = [
        (line, out)
        for line, span, out in zip(lines, trace.spans, stands_out, strict=True)
        if span.kind != "other" or out
    ]
    return Rendering("\n".join([header, *_some(kept, max_characters - len(header))]), shortened=True)


def _some(lines: Sequence[tuple[str, bool]], max_characters: int) -> list[str]:
    """As many lines as fit: those that stand out, and then those nearest to either end. A note marks each gap."""
    gap, last = len(_GAP.format(len(lines))) + 1, len(lines) - 1
    room, kept = max_characters - gap, {-1, len(lines)}
    for at in sorted(range(len(lines)), key=lambda at: (not lines[at][1], min(at, last - at))):
        cost = len(lines[at][0]) + 1 + gap * (1 - (at - 1 in kept) - (at + 1 in kept))
        if cost <= room:
            room -= cost
            kept.add(at)
        elif not lines[at][1]:
            break
    shown, previous = [], -1
    for at in sorted(kept - {-1}):
        shown += [_GAP.format(at - previous - 1)] if at - previous > 1 else []
        shown += [lines[at][0]] if at <= last else []
        previous = at
    return shown


def _size(lines: Sequence[str]) -> int:
    return sum(len(line) + 1 for line in lines)
