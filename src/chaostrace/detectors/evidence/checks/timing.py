"""Slow calls, judged on their own time, so that the slow tool is blamed and not everything that waited for it."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from chaostrace.detectors.confidence import CERTAIN, MANY, ONE, PLAUSIBLE, STRONG, WEAK, earned
from chaostrace.detectors.content import digest
from chaostrace.detectors.evidence.own_time import own_times
from chaostrace.detectors.evidence.suspicion import FEWEST_RUNS, Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.pauses import NOTICEABLE_SECONDS

_DEVIATIONS = 3.6
"""A log-normal passes this once in 6,000 calls."""
_LEAST_SPREAD, _USUAL_SPREAD = 0.25, 0.35
"""Of a time's logarithm. A few clean calls may agree by chance, so no spread is taken to be less than the first."""
_BEYOND_SLOWEST = 1.3
"""Real times have a longer tail than a log-normal, so the limit also clears the slowest clean call."""
_NEAR_THE_LIMIT = 0.7
_JITTER_SECONDS = 0.04
"""Added before taking logarithms. The noise on a very quick call adds to its time, and does not scale with it."""
_PAUSE_SECONDS = 1.0
"""One clean run cannot show how long a program may pause between its calls."""
_ENOUGH_SAMPLES = 8
"""To estimate a spread, or a slope."""
_ENOUGH_CALLS = 4
"""For their median to show that a whole run was slow."""
_GROWS_WITH_SIZE = 0.4
"""The correlation from which a component's time is taken to depend on the size of its result."""
_SHORT_CHARACTERS = 200
"""Results up to this size all take about as long."""
_DEVIATIONS_IN_A_MAD = 1.4826

# With little or nothing learnt of a component, the limits are wide: a multiple of the yardstick, and seconds on top.
_TIMES_SLOWEST_OF_ALL = 5
_TIMES_PEERS = 8
_SPARE_ON_THE_WAY = 0.5
_SPARE_AMONG_PEERS = 2.0


_Key = tuple[str, str]
"""The fault that a delay would be, and the component."""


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
        times = max(math.exp(_DEVIATIONS * self.spread), _BEYOND_SLOWEST * self.slowest)
        return max((usual + _JITTER_SECONDS) * times - _JITTER_SECONDS, usual + NOTICEABLE_SECONDS)


class Timing(Check):
    """Time inside a call and idle time beside it are learnt apart, or the spread of one would hide the other."""

    def __init__(self) -> None:
        self._samples: dict[_Key, list[tuple[float, float, int]]] = defaultdict(list)
        self._slowest: dict[str, float] = defaultdict(float)
        self._lone_requests: dict[_Key, int] = {}
        self._transits: dict[str, list[float]] = defaultdict(list)
        self._inside: dict[_Key, _Pace] = {}
        self._beside: dict[_Key, _Pace] = {}

    def learn(self, run: Run) -> None:
        for call, time in own_times(run).items():
            key = _fault(call), call.name
            if call.far_end and len(self._transits[call.name]) < FEWEST_RUNS:
                self._transits[call.name].append(_transit(call))
            if call.request and key not in self._samples:
                self._lone_requests[key] = digest(call.request)
            self._samples[key].append((time.inside, time.beside, _size(call)))
            self._slowest[_fault(call)] = max(self._slowest[_fault(call)], time.inside + time.beside)

    def settle(self) -> None:
        samples = self._samples.items()
        self._inside = _paces({key: [(inside, size) for inside, _, size in each] for key, each in samples})
        self._beside = _paces({key: [(beside, 1) for _, beside, _ in each] for key, each in samples})

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        times = own_times(run, case.holes)
        paced = {call: pace for call in times if (pace := self._inside.get((_fault(call), call.name)))}
        ratios = [math.exp(_log(times[c].inside) - _log(pace.usual_seconds(_size(c)))) for c, pace in paced.items()]
        # A run that is slow throughout is on a slower machine, and no one call is to blame for that.
        slowdown = max(1.0, statistics.median_low(ratios)) if len(ratios) >= _ENOUGH_CALLS else 1.0
        peers = _Peers({call: time.inside + time.beside for call, time in times.items()})
        for call, time in times.items():
            yield from self._held_up(call)
            # One clean call says nothing of a call with other arguments.
            if call in paced and (
                paced[call].samples > 1 or digest(call.request) == self._lone_requests.get((_fault(call), call.name))
            ):
                took = f"it took {time.inside:.2f} s of its own"
                yield from _judged(call, time.inside, paced[call], _size(call), slowdown, took)
                # Idle time may also be a pause between calls, so it must be worth a call's own time as well.
                least = _PAUSE_SECONDS if case.familiar.runs == 1 else 0
                if time.beside > max(2 * paced[call].usual_seconds(_size(call)), least):
                    idle = f"{time.beside:.2f} s passed idle just outside its span"
                    yield from _judged(call, time.beside, self._beside[_fault(call), call.name], 1, slowdown, idle)
            elif call.kind != "other" and (seconds := time.inside + time.beside) > NOTICEABLE_SECONDS:
                took = f"it took {seconds:.2f} s of its own"
                slowest = self._slowest.get(_fault(call))
                if (
                    slowest
                    and case.familiar.runs >= FEWEST_RUNS
                    and seconds > _TIMES_SLOWEST_OF_ALL * slowest + NOTICEABLE_SECONDS
                ):
                    evidence = f"{took}; clean runs say little of it, but their slowest call took {slowest:.2f} s"
                    yield Suspicion(_fault(call), call, PLAUSIBLE, "time", evidence)
                yield from peers.suspicions(call, took)

    def _held_up(self, call: TracedCall) -> Iterator[Suspicion]:
        """A few clean calls say little of how long the work may take, but the way there and back varies far less."""
        usual = self._transits.get(call.name, ())
        if (
            call.far_end
            and 0 < len(usual) < FEWEST_RUNS
            and _transit(call) > _TIMES_PEERS * max(usual) + _SPARE_ON_THE_WAY
        ):
            evidence = (
                f"it spent {_transit(call):.2f} s on the way there and back; clean calls spent {max(usual):.3f} s"
            )
            yield Suspicion(_fault(call), call, STRONG, "time", evidence)


def _judged(
    call: TracedCall, seconds: float, pace: _Pace, size: int, slowdown: float, observed: str
) -> Iterator[Suspicion]:
    limit = pace.limit_seconds(size) * slowdown
    if seconds > _NEAR_THE_LIMIT * limit:
        usual = f"over {pace.samples} clean calls about {pace.usual_seconds(size):.3f} s is usual"
        confidence = _beyond(seconds / limit) * earned(pace.samples, ONE / 2)
        yield Suspicion(
            _fault(call), call, confidence, "time", f"{observed}; {usual}, and up to {limit:.2f} s is normal"
        )


def _paces(samples: Mapping[_Key, Sequence[tuple[float, int]]]) -> dict[_Key, _Pace]:
    spreads = [
        _spread([_log(seconds) for seconds, _ in each]) for each in samples.values() if len(each) >= _ENOUGH_SAMPLES
    ]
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
        if call.far_end and usual is not None and _transit(call) > _TIMES_PEERS * usual + NOTICEABLE_SECONDS:
            evidence = f"it spent {_transit(call):.2f} s on the way there and back; other calls spent {usual:.3f} s"
            yield Suspicion(_fault(call), call, STRONG, "time", evidence)
        elif same is not None and seconds > _TIMES_PEERS * same + _SPARE_AMONG_PEERS:
            yield Suspicion(_fault(call), call, PLAUSIBLE, "time", f"{took}; its other calls took about {same:.3f} s")
        elif seconds > _TIMES_PEERS * self._any:
            yield Suspicion(_fault(call), call, WEAK, "time", f"{took}; other calls took about {self._any:.3f} s")


def _pace(samples: Sequence[tuple[float, int]], pooled_spread: float) -> _Pace:
    times, sizes = [_log(seconds) for seconds, _ in samples], [math.log(size) for _, size in samples]
    slope = 0.0
    vary = len(samples) >= _ENOUGH_SAMPLES and min(len(set(sizes)), len(set(times))) >= _ENOUGH_CALLS
    if vary and statistics.correlation(sizes, times) > _GROWS_WITH_SIZE:
        slope = min(statistics.linear_regression(sizes, times).slope, 1.0)
    residuals = [time - slope * size for time, size in zip(times, sizes, strict=True)]
    middle = statistics.median(residuals)
    # A few samples say little of the spread, so it leans on that of all components, and is widened.
    weight = earned(len(samples) - 1, MANY)
    spread = max(weight * _spread(residuals) + (1 - weight) * pooled_spread, _LEAST_SPREAD) / earned(len(samples), ONE)
    return _Pace(len(samples), middle, spread, slope, math.exp(max(residuals) - middle), max(s for _, s in samples))


def _log(seconds: float) -> float:
    return math.log(seconds + _JITTER_SECONDS)


def _spread(values: Sequence[float]) -> float:
    """A standard deviation that a few outliers do not move."""
    middle = statistics.median(values)
    return _DEVIATIONS_IN_A_MAD * statistics.median(abs(value - middle) for value in values)


def _beyond(ratio: float) -> float:
    """About even odds at the limit, and near certainty at twice the limit."""
    return min(CERTAIN, CERTAIN * (1 + math.log2(ratio)) / 2)


def _transit(call: TracedCall) -> float:
    return call.span.seconds - (call.far_end.seconds if call.far_end else 0)


def _size(call: TracedCall) -> int:
    return max(len(call.span.output or ""), _SHORT_CHARACTERS)


def _fault(call: TracedCall) -> str:
    return "tool_latency" if call.is_tool else "a2a_latency"
