"""Slow calls, judged on their own time, so that the slow tool is blamed and not everything that waited for it."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaostrace.detectors.evidence.calls import Call, Run, once_per_run
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned

_DEVIATIONS = 4.0
_LEAST_SPREAD = 0.25
_USUAL_SPREAD = 0.35
_NOTICEABLE_SECONDS = 0.15
"""A busy machine can hold up any call by this much."""
_JITTER_SECONDS = 0.04
"""Added before taking logarithms. The noise on a very quick call adds to its time, and does not scale with it."""
_TIMES_PEERS = 8


@dataclass(frozen=True)
class _Pace:
    """A component's own time, as a log-normal whose middle may grow with the size of the result."""

    samples: int
    middle: float
    spread: float
    slope: float
    slowest: float
    """The slowest clean call, as a multiple of the usual time."""
    largest: int

    def usual_seconds(self, size: int) -> float:
        fitted = math.exp(self.middle + self.slope * math.log(min(size, self.largest))) - _JITTER_SECONDS
        return max(fitted, 1e-6) * max(1, size / self.largest)

    def limit_seconds(self, size: int) -> float:
        usual = self.usual_seconds(size)
        times = max(math.exp(_DEVIATIONS * self.spread), 1.3 * self.slowest)
        return max((usual + _JITTER_SECONDS) * times - _JITTER_SECONDS, usual + _NOTICEABLE_SECONDS)


class Timing:
    def __init__(self, clean: Clean) -> None:
        samples: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        for run in clean.runs:
            for call, seconds in own_times(run).items():
                samples[_fault(call), call.name].append((seconds, _size(call)))
        spreads = [_spread([_log(s) for s, _ in each]) for each in samples.values() if len(each) >= 8]
        pooled = statistics.median(spreads) if spreads else _USUAL_SPREAD
        self._paces = {key: _pace(each, pooled) for key, each in samples.items()}
        self._slowest = {fault: 0.0 for fault, _ in samples}
        for (fault, _), each in samples.items():
            self._slowest[fault] = max(self._slowest[fault], *(seconds for seconds, _ in each))

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        times = own_times(run)
        paced = {call: pace for call in times if (pace := self._paces.get((_fault(call), call.name)))}
        ratios = [math.exp(_log(times[call]) - _log(pace.usual_seconds(_size(call)))) for call, pace in paced.items()]
        # A run that is slow throughout is on a slower machine, and no one call is to blame for that.
        slowdown = max(1.0, statistics.median_low(ratios)) if len(ratios) >= 4 else 1.0
        peers = _Peers(times)
        for call, seconds in times.items():
            beside = seconds - call.span.seconds
            took = f"it took {seconds:.2f} s of its own"
            took += f", {beside:.2f} s of it just outside its span" if beside > seconds / 2 else ""
            if pace := paced.get(call):
                limit = pace.limit_seconds(_size(call)) * slowdown
                if seconds > 0.7 * limit:
                    usual = f"{pace.samples} clean calls took about {pace.usual_seconds(_size(call)):.3f} s"
                    confidence = _beyond(seconds / limit) * earned(pace.samples, 0.25)
                    yield Suspicion(
                        _fault(call), call, confidence, "time", f"{took}; {usual}, and up to {limit:.2f} s is normal"
                    )
            elif call.kind != "other" and seconds > _NOTICEABLE_SECONDS:
                slowest = self._slowest.get(_fault(call))
                if slowest and seconds > 5 * slowest + _NOTICEABLE_SECONDS:
                    evidence = f"{took}; clean runs never call it, but their slowest call took {slowest:.2f} s"
                    yield Suspicion(_fault(call), call, 0.6, "time", evidence)
                yield from peers.suspicions(call, took)


class _Peers:
    """With nothing learnt of a component, its run's other calls are the only yardstick."""

    def __init__(self, times: dict[Call, float]) -> None:
        self._times = times
        transits, by_name = defaultdict(list), defaultdict(list)
        for call, seconds in times.items():
            by_name[call.kind, call.name].append(seconds)
            if call.far_end:
                transits[call.kind].append(_transit(call))
        self._transit = {kind: statistics.median_low(each) for kind, each in transits.items() if len(each) > 1}
        self._same = {key: statistics.median_low(each) for key, each in by_name.items() if len(each) > 1}
        self._any = statistics.median_low(times.values() or [0])

    def suspicions(self, call: Call, took: str) -> Iterator[Suspicion]:
        seconds, usual = self._times[call], self._transit.get(call.kind)
        same = self._same.get((call.kind, call.name))
        if call.far_end and usual is not None and _transit(call) > _TIMES_PEERS * usual + _NOTICEABLE_SECONDS:
            evidence = f"it spent {_transit(call):.2f} s on the way there and back; other calls spent {usual:.3f} s"
            yield Suspicion(_fault(call), call, 0.8, "time", evidence)
        elif same is not None and seconds > _TIMES_PEERS * same + 2:
            yield Suspicion(_fault(call), call, 0.6, "time", f"{took}; its other calls took about {same:.3f} s")
        elif seconds > _TIMES_PEERS * self._any:
            yield Suspicion(_fault(call), call, 0.3, "time", f"{took}; other calls took about {self._any:.3f} s")


@once_per_run
def own_times(run: Run) -> dict[Call, float]:
    """Seconds for each tool and delegation: its time less that of the calls it made, plus idle time beside it."""
    nanoseconds: dict[Call, int] = defaultdict(int)
    for call in run.calls:
        owner = call.parent if call.kind == "agent" and call.parent and call.parent.kind == "delegation" else call
        nanoseconds[owner] += 0
        for idle, neighbour in _idle_times(call.children, call.start_ns, call.end_ns):
            nanoseconds[neighbour if neighbour and call.kind in ("agent", "llm") else owner] += idle
    if len(run.trace.roots) == 1 and run.trace.roots[0].kind == "other":
        for idle, neighbour in _idle_times(run.roots, run.trace.roots[0].start_ns, run.trace.roots[0].end_ns):
            if neighbour:
                nanoseconds[neighbour] += idle
    return {call: max(time, 1000) / 1e9 for call, time in nanoseconds.items() if _is_timed(call)}


def _idle_times(calls: Sequence[Call], start_ns: int, end_ns: int) -> Iterator[tuple[int, Call | None]]:
    """Each stretch that no call covers, and the call beside it that most likely accounts for it."""
    previous = None
    for call in [*sorted(calls, key=lambda call: call.start_ns), None]:
        idle = min(call.start_ns if call else end_ns, end_ns) - start_ns
        if idle > 0:
            beside = [neighbour for neighbour in (call, previous) if neighbour and _is_timed(neighbour)]
            yield idle, min(beside, key=lambda neighbour: neighbour.kind == "other", default=None)
        if call and call.end_ns >= start_ns:
            start_ns, previous = call.end_ns, call


def _is_timed(call: Call) -> bool:
    if call.kind == "agent":
        return call.parent is not None and call.parent.kind != "delegation"
    return call.is_tool or call.kind == "delegation"


def _pace(samples: Sequence[tuple[float, int]], pooled_spread: float) -> _Pace:
    times, sizes = [_log(seconds) for seconds, _ in samples], [math.log(size) for _, size in samples]
    slope = 0.0
    if len(samples) >= 8 and len(set(sizes)) > 3 and len(set(times)) > 3 and statistics.correlation(sizes, times) > 0.6:
        slope = min(statistics.linear_regression(sizes, times).slope, 1.0)
    residuals = [time - slope * size for time, size in zip(times, sizes, strict=True)]
    middle = statistics.median(residuals)
    # A few samples say little of the spread, so it leans on that of all components, and is widened.
    weight = earned(len(samples) - 1, 6)
    spread = max(weight * _spread(residuals) + (1 - weight) * pooled_spread, _LEAST_SPREAD) * (1 + 0.5 / len(samples))
    return _Pace(len(samples), middle, spread, slope, math.exp(max(residuals) - middle), max(s for _, s in samples))


def _log(seconds: float) -> float:
    return math.log(seconds + _JITTER_SECONDS)


def _spread(values: Sequence[float]) -> float:
    """A standard deviation that a few outliers do not move."""
    middle = statistics.median(values)
    return 1.4826 * statistics.median(abs(value - middle) for value in values)


def _beyond(ratio: float) -> float:
    """Even odds at the limit, and near certainty at twice the limit."""
    return min(0.97, 0.52 + 0.45 * math.log2(ratio))


def _transit(call: Call) -> float:
    return call.span.seconds - (call.far_end.seconds if call.far_end else 0)


def _size(call: Call) -> int:
    """Short results all take about as long."""
    return max(len(call.span.output or ""), 500)


def _fault(call: Call) -> str:
    return "tool_latency" if call.is_tool else "a2a_latency"
