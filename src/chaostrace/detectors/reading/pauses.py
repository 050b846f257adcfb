"""The stretches of a span that none of its children covers."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from chaostrace.detectors.reading.calls import Run, once_per_run
from chaostrace.traces.span import Span

NOTICEABLE_SECONDS = 0.15
"""A busy machine can hold up any step by this much."""

_NAME_CHARACTERS = 100


class Pause(NamedTuple):
    parent: Span | None
    """None between two roots."""
    before: Span | None
    after: Span | None
    """Either is None at that end of the parent."""
    start_ns: int
    end_ns: int

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


@once_per_run
def pauses(run: Run) -> list[Pause]:
    """One before each child and one after the last, however short. Time within a model or a tool is its own."""
    trace = run.trace
    roots = trace.roots
    found = list(_among(None, roots, roots[0].start_ns, roots[0].start_ns))
    pending = [(root, False) for root in roots]
    while pending:
        span, is_within_a_call = pending.pop()
        if span.kind != "other":
            is_within_a_call = span.kind not in ("agent", "delegation")
        children = trace.children(span)
        if children and not is_within_a_call:
            found += _among(span, children, span.start_ns, span.end_ns)
        pending += [(child, is_within_a_call) for child in children]
    return found


def label(span: Span | None) -> str:
    """The same for the same step of any run."""
    if span is None:
        return ""
    return _without_ids(span.name) if span.kind == "other" else f"{span.kind} {span.component or span.name}"


@lru_cache(maxsize=4096)
def _without_ids(name: str) -> str:
    return re.sub(r"[0-9a-f-]*\d[0-9a-f-]*", "#", name[:_NAME_CHARACTERS]) or "#"


def _among(parent: Span | None, children: Sequence[Span], start_ns: int, end_ns: int) -> Iterator[Pause]:
    before = None
    for child in children:
        yield Pause(parent, before, child, start_ns, max(child.start_ns, start_ns))
        if child.end_ns >= start_ns:
            start_ns, before = child.end_ns, child
    yield Pause(parent, before, None, start_ns, max(end_ns, start_ns))
