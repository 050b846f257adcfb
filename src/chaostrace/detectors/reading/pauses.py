"""Shares a run's time out among its calls and the pauses between them, so that no second is counted twice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaostrace.conduct.names import name_words
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.traces.span import Span

_UNITS_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3, "us": 1e-6, "ns": 1e-9}
_ROUNDING_SECONDS = 0.01


class Pause(NamedTuple):
    before: TracedCall | None
    after: TracedCall | None
    """Either is None at that end of an agent's work."""
    seconds: float


def own_seconds(run: Run) -> dict[TracedCall, float]:
    """For each tool, model call and delegation, the time that neither its own calls nor their pauses account for."""
    return _shares(run)[0]


def pauses(run: Run) -> list[Pause]:
    """One before each of an agent's steps and one after the last, however short."""
    return _shares(run)[1]


def is_duration(value: object, span: Span) -> bool:
    """Whether an attribute only restates how long its span took, which says nothing of why."""
    if not isinstance(value, int | float) or not 0 < value < 1e15:
        return False
    return any(abs(value * unit - span.seconds) < _ROUNDING_SECONDS for unit in _UNITS_SECONDS.values())


def stated_seconds(name: str, figure: float, most: float) -> float:
    """The wait that a figure stands for, if its name ends in a unit of time and the call lasted that long."""
    seconds = figure * _UNITS_SECONDS.get("".join(name_words(name)[-1:]), 0)
    return seconds if seconds <= most + _ROUNDING_SECONDS else 0


@once_per_run
def overlapping(run: Run) -> set[TracedCall]:
    """The calls that ran beside another with the same parent."""
    found: set[TracedCall] = set()
    latest: dict[TracedCall | None, TracedCall] = {}
    for call in sorted(run.calls, key=lambda call: call.start_ns):
        before = latest.get(call.parent)
        if before and call.start_ns < before.end_ns:
            found |= {before, call}
        if not before or call.end_ns > before.end_ns:
            latest[call.parent] = call
    return found


@once_per_run
def _shares(run: Run) -> tuple[dict[TracedCall, float], list[Pause]]:
    own: dict[TracedCall, float] = defaultdict(float)
    top, *other_roots = run.trace.roots
    start_ns, end_ns = (top.start_ns, top.start_ns if other_roots else top.end_ns)
    between = (
        list(_among(run.roots, start_ns, end_ns)) if (run.roots and run.roots[0].span is not top) or other_roots else []
    )
    for call in run.calls:
        owner = call.parent if call.parent and call.is_callee else call
        is_agent = owner.kind == "agent" and (owner.parent is None or bool(owner.children))
        for pause in _among(call.children, call.start_ns, call.end_ns):
            # What passes before a delegate's first step, or after its last, is the delegation's.
            if (pause.before and pause.after and not owner.is_tool) or (is_agent and call.children):
                between.append(pause)
            elif not is_agent and owner.kind != "guardrail":
                own[owner] += pause.seconds
    return (dict(own), [pause for pause in between if pause.before or pause.after]) if run.trace.is_timed else ({}, [])


def _among(calls: Sequence[TracedCall], start_ns: int, end_ns: int) -> Iterator[Pause]:
    before = None
    for call in sorted(calls, key=lambda call: call.start_ns):
        yield Pause(before, call, max(call.start_ns - start_ns, 0) / 1e9)
        if call.end_ns >= start_ns:
            start_ns, before = call.end_ns, call
    yield Pause(before, None, max(end_ns - start_ns, 0) / 1e9)
