"""Slow calls, judged on their own time, so that the slow tool is blamed and not everything that waited for it."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from chaostrace.detectors.evidence.calls import Run, TracedCall
from chaostrace.detectors.evidence.own_time import own_times
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned

_DEVIATIONS = 3.6
_LEAST_SPREAD = 0.25
_USUAL_SPREAD = 0.35
_NOTICEABLE_SECONDS = 0.15
"""A busy machine can hold up any call by this much."""
_JITTER_SECONDS = 0.04
"""Added before taking logarithms. The noise on a very quick call adds to its time, and does not scale with it."""
_PAUSE_SECONDS = 1.0
"""One clean run cannot show how long a program may pause between its calls."""
_TIMES_PEERS = 8
_FEWEST_RUNS = 3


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
    """Time inside a call and idle time beside it are learnt apart, or the spread of one would hide the other."""

    def __init__(self, clean: Clean) -> None:
        inside: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        beside: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
        self._slowest: dict[str, float] = defaultdict(float)
        self._runs = len(clean.runs)
        self._requests = {call.request for run in clean.runs for call in own_times(run)} - {None}
        self._transits: dict[str, list[float]] = defaultdict(list)
        for run in clean.runs:
            for call, time in own_times(run).items():
                if call.far_end:
                    self._transits[call.name].append(_transit(call))
                inside[_fault(call), call.name].append((time.inside, _size(call)))
                beside[_fault(call), call.name].append((time.beside, 1))
                self._slowest[_fault(call)] = max(self._slowest[_fault(call)], time.inside + time.beside)
        self._inside, self._beside = _paces(inside), _paces(beside)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        times = own_times(run)
        paced = {call: pace for call in times if (pace := self._inside.get((_fault(call), call.name)))}
        ratios = [math.exp(_log(times[c].inside) - _log(pace.usual_seconds(_size(c)))) for c, pace in paced.items()]
        # A run that is slow throughout is on a slower machine, and no one call is to blame for that.
        slowdown = max(1.0, statistics.median_low(ratios)) if len(ratios) >= 4 else 1.0
        peers = _Peers({call: time.inside + time.beside for call, time in times.items()})
        for call, time in times.items():
            yield from self._held_up(call)
            # One clean call says nothing of a call with other arguments.
            if call in paced and (paced[call].samples > 1 or call.request in self._requests):
                took = f"it took {time.inside:.2f} s of its own"
                yield from _judged(call, time.inside, paced[call], _size(call), slowdown, took)
                # Idle time may also be a pause between calls, so it must be worth a call's own time as well.
                least = _PAUSE_SECONDS if self._runs == 1 else 0
                if time.beside > max(2 * paced[call].usual_seconds(_size(call)), least):
                    idle = f"{time.beside:.2f} s passed idle just outside its span"
                    yield from _judged(call, time.beside, self._beside[_fault(call), call.name], 1, slowdown, idle)
            elif call.kind != "other" and (seconds := time.inside + time.beside) > _NOTICEABLE_SECONDS:
                took = f"it took {seconds:.2f} s of its own"
                slowest = self._slowest.get(_fault(call))
                if slowest and self._runs >= _FEWEST_RUNS and seconds > 5 * slowest + _NOTICEABLE_SECONDS:
                    evidence = f"{took}; clean runs say little of it, but their slowest call took {slowest:.2f} s"
                    yield Suspicion(_fault(call), call, 0.6, "time", evidence)
                yield from peers.suspicions(call, took)

    def _held_up(self, call: TracedCall) -> Iterator[Suspicion]:
        """A few clean calls say little of how long the work may take, but the way there and back varies far less."""
        usual = self._transits.get(call.name, ())
        if call.far_end and 0 < len(usual) < _FEWEST_RUNS and _transit(call) > _TIMES_PEERS * max(usual) + 0.5:
            evidence = (
                f"it spent {_transit(call):.2f} s on the way there and back; clean calls spent {max(usual):.3f} s"
            )
            yield Suspicion(_fault(call), call, 0.8, "time", evidence)


def _judged(
    call: TracedCall, seconds: float, pace: _Pace, size: int, slowdown: float, observed: str
) -> Iterator[Suspicion]:
    limit = pace.limit_seconds(size) * slowdown
    if seconds > 0.7 * limit:
        usual = f"over {pace.samples} clean calls about {pace.usual_seconds(size):.3f} s is usual"
        confidence = _beyond(seconds / limit) * earned(pace.samples, 0.25)
        yield Suspicion(
            _fault(call), call, confidence, "time", f"{observed}; {usual}, and up to {limit:.2f} s is normal"
        )


def _paces(samples: Mapping[tuple[str, str], Sequence[tuple[float, int]]]) -> dict[tuple[str, str], _Pace]:
    spreads = [_spread([_log(seconds) for seconds, _ in each]) for each in samples.values() if len(each) >= 8]
    pooled = statistics.median(spreads) if spreads else _USUAL_SPREAD
    return {key: _pace(each, pooled) for key, each in samples.items()}


class _Peers:
    """With nothing learnt of a component, its run's other calls are the only yardstick."""

    def __init__(self, times: dict[TracedCall, float]) -> None:
        self._times = times
        transits, by_name = defaultdict(list), defaultdict(list)
        for call, seconds in times.items():
            by_name[call.kind, call.name].append(seconds)
            if call.far_end:
                transits[call.kind].append(_transit(call))
        self._transit = {kind: statistics.median_low(each) for kind, each in transits.items() if len(each) > 1}
        self._same = {key: statistics.median_low(each) for key, each in by_name.items() if len(each) > 1}
        self._any = statistics.median_low(times.values() or [0])

    def suspicions(self, call: TracedCall, took: str) -> Iterator[Suspicion]:
        seconds, usual = self._times[call], self._transit.get(call.kind)
        same = self._same.get((call.kind, call.name))
        if call.far_end and usual is not None and _transit(call) > _TIMES_PEERS * usual + _NOTICEABLE_SECONDS:
            evidence = f"it spent {_transit(call):.2f} s on the way there and back; other calls spent {usual:.3f} s"
            yield Suspicion(_fault(call), call, 0.8, "time", evidence)
        elif same is not None and seconds > _TIMES_PEERS * same + 2:
            yield Suspicion(_fault(call), call, 0.6, "time", f"{took}; its other calls took about {same:.3f} s")
        elif seconds > _TIMES_PEERS * self._any:
            yield Suspicion(_fault(call), call, 0.3, "time", f"{took}; other calls took about {self._any:.3f} s")


def _pace(samples: Sequence[tuple[float, int]], pooled_spread: float) -> _Pace:
    times, sizes = [_log(seconds) for seconds, _ in samples], [math.log(size) for _, size in samples]
    slope = 0.0
    if len(samples) >= 8 and len(set(sizes)) > 3 and len(set(times)) > 3 and statistics.correlation(sizes, times) > 0.4:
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
    """About even odds at the limit, and near certainty at twice the limit."""
    return min(0.97, 0.47 + 0.5 * math.log2(ratio))


def _transit(call: TracedCall) -> float:
    return call.span.seconds - (call.far_end.seconds if call.far_end else 0)


def _size(call: TracedCall) -> int:
    """Short results all take about as long."""
    return max(len(call.span.output or ""), 200)


def _fault(call: TracedCall) -> str:
    return "tool_latency" if call.is_tool else "a2a_latency"
