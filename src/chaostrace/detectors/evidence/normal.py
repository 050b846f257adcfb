"""Learns what is normal from runs that are mostly clean, and measures how odd a healthy run can look."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from chaostrace.common.progress import Progress, no_progress
from chaostrace.detectors.evidence.memory import Memory, Runs
from chaostrace.detectors.evidence.observers import observe
from chaostrace.detectors.evidence.pace import Pace
from chaostrace.detectors.evidence.traits import FAINT, FIRM, PLAIN, Amount, Law, Observation
from chaostrace.detectors.familiar import Familiar
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.traces.trace import Trace

_MOST_RUNS = 1000
"""More would add little but time, so a larger baseline is sampled evenly."""
_RARE = 0.25
"""What more than this share of the runs show is how the system works. What fewer show may be a fault in them all."""
_MOST_GAIN = 2
"""However many clean runs lack a sign, it counts for at most this many times its own surprise."""
_TOO_ODD_IN_TRAFFIC, _TOO_ODD_IN_A_BASELINE = 1.5, 3
"""What it takes to set a run aside, in units of the surprise of something that no other run shows."""

Record = Mapping[str, Mapping[Runs, float]]
"""For each trait, its greatest surprise in each clean run that put it to the test, when judged by the other runs."""
Readings = Mapping[Runs, Sequence[Observation]]


class Sign(NamedTuple):
    seen: Observation
    surprise: float


@dataclass(frozen=True, eq=False)
class Normal:
    is_traffic: bool
    """Nobody has vouched for these runs. So less is needed to set one aside, and they excuse nothing that is plain."""
    runs: Mapping[str, Runs]
    """By trace id. It includes those that were set aside as faulty, which nothing else here counts."""
    memory: Memory
    pace: Pace
    familiar: Familiar
    record: Record
    scores: Mapping[Runs, float]
    """Of each clean run, when judged by the others."""
    set_aside: int

    @classmethod
    def of(cls, baseline: Sequence[Trace], is_traffic: bool, progress: Progress = no_progress) -> "Normal":
        sample = {trace.trace_id: trace for trace in baseline[:: len(baseline) // (_MOST_RUNS + 1) + 1]}
        runs = {1 << number: Run(trace) for number, trace in enumerate(sample.values())}
        pace, readings = Pace.of(runs.values()), dict[Runs, list[Observation]]()
        for bit, run in runs.items():
            progress("Learning from clean runs", len(readings), len(runs))
            readings[bit] = observe(run, pace)
        memory, record, scores = _LeaveOneOut(_taught(Memory(), readings), readings, is_traffic).without_the_faulty()
        progress("Learning from clean runs", len(runs), len(runs))
        familiar = Familiar().including(run for bit, run in runs.items() if bit & memory.runs)
        ids = dict(zip(sample, runs, strict=True))
        return cls(is_traffic, ids, memory, pace, familiar, record, scores, set_aside=len(runs) - len(scores))

    def including(self, references: Sequence[Run]) -> "Normal":
        """References are taken on trust. So whatever is odd in one shows how the system has changed, or varies."""
        new = [run for run in references if run.trace.trace_id not in self.runs]
        pace = self.pace if self.runs else replace(Pace.of(references), reads_units=True)
        readings = {1 << number: observe(run, pace) for number, run in enumerate(new, len(self.runs))}
        bits = sum({*readings, *(self.runs.get(run.trace.trace_id, 0) for run in references)})
        memory = _taught(Memory(self.memory.table, self.memory.runs | bits, bits), readings)
        signs = {bit: _signs(_judged(each, laws=False), memory.less(bit)) for bit, each in readings.items()}
        familiar, record = self.familiar.including(references), _record(signs, self.record)
        return replace(self, memory=memory, pace=pace, familiar=familiar, record=record)

    def apart_from(self, trace: Trace) -> "Normal":
        """A trace that was among its own clean runs would always look healthy."""
        own = self.runs.get(trace.trace_id, 0)
        return replace(self, memory=self.memory.less(own), scores={r: s for r, s in self.scores.items() if r != own})

    def signs(self, run: Run) -> list[Sign]:
        """A law that no run can excuse is surer than any that clean runs only happen to keep."""
        plain, others, surest = [], [], max([PLAIN, *self.scores.values()]) + math.log(len(self.scores) + 2) + FAINT
        for seen in _judged(observe(run, self.pace)):
            law = seen.trait
            if isinstance(law, Law) and (law.is_never_normal or (law.prior == PLAIN and self.is_traffic)):
                plain.append(Sign(seen, surest))
            else:
                others.append(seen)
        signs = list(_signs(others, self.memory))
        return plain + _weighed(signs if self.scores else _discounted(signs), self.record, self.memory.runs)


def by_call(signs: Iterable[Sign]) -> dict[TracedCall, list[Sign]]:
    """The strongest sign of each trait on each call, the strongest first."""
    best: dict[TracedCall, dict[str, Sign]] = defaultdict(dict)
    for sign in sorted(signs, key=lambda sign: (-sign.surprise, sign.seen.about)):
        best[sign.seen.call].setdefault(sign.seen.trait.name, sign)
    return {call: list(traits.values()) for call, traits in best.items()}


def score_of(signs: Sequence[Sign]) -> float:
    """The signs of one call are far from independent, and a few faint ones are to be had on any."""
    return signs[0].surprise + sum(max(sign.surprise - 2 * FAINT, 0) for sign in signs[1:]) / 2


class _LeaveOneOut:
    """Judges each run of a baseline by the others."""

    def __init__(self, memory: Memory, readings: Readings, is_traffic: bool) -> None:
        self._memory, self._rare = memory, int(_RARE * len(readings))
        unit = math.log(len(readings) + 1)
        self._too_odd = max(FIRM, _TOO_ODD_IN_TRAFFIC * unit) if is_traffic else FIRM + _TOO_ODD_IN_A_BASELINE * unit
        # Most observations are so common that they stay so whoever is left out. They are judged only this once.
        self._doubtful: dict[Runs, list[Observation]] = {run: [] for run in readings}
        self._passed: dict[str, dict[Runs, float]] = {}
        for run, seen in ((run, seen) for run, reading in readings.items() for seen in reading):
            if seen.trait.alike(seen, memory).bit_count() > (2 * self._rare + 1 if seen.fault else 1):
                self._passed.setdefault(seen.trait.name, {})[run] = 0
            elif seen.fault:
                self._doubtful[run].append(seen)

    def without_the_faulty(self) -> tuple[Memory, Record, dict[Runs, float]]:
        """Sets aside whatever run may be faulty, and takes back each that is not plainly so beside the rest."""
        aside = self._suspects()
        while True:
            memory, kept = self._memory.less(aside), {run for run in self._doubtful if not run & aside}
            signs = {run: list(_signs(doubtful, memory.less(run))) for run, doubtful in self._doubtful.items()}
            record = _record({run: signs[run] for run in kept}, self._passed)
            signs = {run: _weighed(each, record, memory.runs & ~run) for run, each in signs.items()}
            if not (cleared := sum(run for run in signs if run & aside and self._oddness(signs[run]) < self._too_odd)):
                scores = {run: max(map(score_of, by_call(signs[run]).values()), default=0) for run in kept}
                return memory, record, scores
            aside &= ~cleared

    def _suspects(self) -> Runs:
        """Runs with one fault would vouch for each other, so here a few that are alike count for nothing."""
        signs: dict[Runs, list[Sign]] = {run: [] for run in self._doubtful if self._rare}
        for run, own in signs.items():
            for seen in self._doubtful[run]:
                alike = seen.trait.alike(seen, self._memory)
                own += _signs([seen], self._memory.less(run | (alike if alike.bit_count() <= self._rare else 0)))
        whole = _record(signs, self._passed).items()
        record = {trait: dict(sorted(runs.items(), key=lambda each: -each[1])[self._rare :]) for trait, runs in whole}
        oddness = {run: self._oddness(_weighed(each, record, self._memory.runs)) for run, each in signs.items()}
        worst = sorted(oddness, key=lambda run: -oddness[run])[: len(oddness) // 2]
        return sum(run for run in worst if oddness[run] >= self._too_odd)

    def _oddness(self, signs: Sequence[Sign]) -> float:
        """One broken law is enough. Other signs add up, over traits and over components."""
        best: dict[tuple[str, str], float] = defaultdict(float)
        for seen, surprise in signs:
            if isinstance(seen.trait, Law) and surprise >= PLAIN:
                return math.inf
            best[seen.trait.name, seen.call.name] = max(best[seen.trait.name, seen.call.name], surprise)
        return sum(each for each in best.values() if each > FIRM)


def _record(signs: Mapping[Runs, Iterable[Sign]], before: Record) -> Record:
    record = {trait: dict(runs) for trait, runs in before.items()}
    for run, each in signs.items():
        for seen, surprise in each:
            runs = record.setdefault(seen.trait.name, {})
            runs[run] = max(runs.get(run, 0), surprise)
    return record


def _judged(observations: Iterable[Observation], *, laws: bool = True) -> Iterator[Observation]:
    return (seen for seen in observations if seen.fault and (laws or not isinstance(seen.trait, Law)))


def _discounted(signs: Sequence[Sign]) -> list[Sign]:
    """A fault changes a component or two. Where more are unlike the references, the system never repeats itself."""
    unlike = {seen.call.name for seen, surprise in signs if surprise >= FAINT and not isinstance(seen.trait, Law)}
    doubt = max(len(unlike) - 1, 1)
    return [Sign(seen, surprise if isinstance(seen.trait, Law) else surprise / doubt) for seen, surprise in signs]


def _taught(memory: Memory, readings: Readings) -> Memory:
    entries = ((*entry, run) for run, each in readings.items() for seen in each for entry in seen.trait.entries(seen))
    return memory.plus(sum(readings), entries)


def _signs(observations: Iterable[Observation], memory: Memory) -> Iterator[Sign]:
    """Of those that the memory can judge."""
    for seen in observations:
        surprise = 0 if seen.trait.alike(seen, memory) else seen.trait.surprise(seen, memory)
        if surprise is not None:
            yield Sign(seen, max(surprise, 0))


def _weighed(signs: Iterable[Sign], record: Record, runs: Runs) -> list[Sign]:
    """A trait that never misled in these runs counts for more, and one that often did for little.

    The result is -log of the chance that a healthy run has a sign of that trait which is as strong, on any call.
    """
    odd, weighed = defaultdict(list), []
    for sign in (sign for sign in signs if sign.surprise):
        odd[sign.seen.trait].append(sign)
    for trait, own in odd.items():
        past = [each for run, each in record.get(trait.name, {}).items() if run & runs]
        alarms, tests = [each for each in past if each], runs.bit_count() if isinstance(trait, Law) else len(past)
        # An amount that has been far out before may well be further out yet.
        scale = max(fmean(alarms), 1) if alarms and isinstance(trait, Amount) else 1
        for seen, surprise in own:
            chance = sum(math.exp(min(each - surprise, 0) / scale) for each in alarms) + math.exp(-min(surprise, 99))
            weighed.append(Sign(seen, min(math.log((tests + 1) / chance), _MOST_GAIN * surprise)))
    return weighed
