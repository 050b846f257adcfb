"""Shares a run's time out among its calls, so that no second is counted for both a call and its callers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaostrace.detectors.evidence.holes import Holes
from chaostrace.detectors.reading.calls import Run, TracedCall


@dataclass
class OwnTime:
    inside: float = 0.0
    """Seconds within the call that none of the calls it made accounts for."""
    beside: float = 0.0
    """Idle seconds just before or after it. A delay on the wire shows there when a span covers only the work."""


def own_times(run: Run, holes: Holes | None = None) -> dict[TracedCall, OwnTime]:
    """For each tool and delegation. The time in `holes` is nobody's."""
    if not run.trace.is_timed:
        return {}
    times: dict[TracedCall, OwnTime] = defaultdict(OwnTime)
    for call in run.calls:
        owner = call.parent if call.parent and call.is_callee else call
        times[owner].beside += max(call.end_ns - call.start_ns - (call.span.end_ns - call.span.start_ns), 0) / 1e9
        for seconds, neighbour in _idle_times(call.children, call.span.start_ns, call.span.end_ns, holes):
            if neighbour and call.kind in ("agent", "llm"):
                times[neighbour].beside += seconds
            else:
                times[owner].inside += seconds
    top, *other_roots = run.trace.roots
    if not other_roots and top.kind == "other":
        for seconds, neighbour in _idle_times(run.roots, top.start_ns, top.end_ns, holes):
            if neighbour:
                times[neighbour].beside += seconds
    return {call: time for call, time in times.items() if _is_timed(call)}


def _idle_times(
    calls: Sequence[TracedCall], start_ns: int, end_ns: int, holes: Holes | None
) -> Iterator[tuple[float, TracedCall | None]]:
    """Each stretch that no call covers, and the call beside it that most likely accounts for it."""
    previous = None
    for call in [*sorted(calls, key=lambda call: call.start_ns), None]:
        idle = min(call.start_ns if call else end_ns, end_ns) - start_ns
        if idle > 0:
            beside = [neighbour for neighbour in (call, previous) if neighbour and _is_timed(neighbour)]
            excused = holes.seconds_within(start_ns, start_ns + idle) if holes else 0
            yield (
                max(idle / 1e9 - excused, 0),
                min(beside, key=lambda neighbour: neighbour.kind == "other", default=None),
            )
        if call and call.end_ns >= start_ns:
            start_ns, previous = call.end_ns, call


def _is_timed(call: TracedCall) -> bool:
    if call.kind == "agent":
        return call.parent is not None and call.parent.kind != "delegation"
    return call.is_tool or call.kind == "delegation"
