"""How an agent coped with its faults, and whether one version of it copes better than another."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel

from chaostrace.common.display import counted
from chaostrace.scoring.intervals import Interval, paired_interval, rate_interval, wilson_interval
from chaostrace.scoring.metrics import in_order
from chaostrace.scoring.verdicts import Verdict
from chaostrace.taxonomy import NO_FAULT

SEVERAL_FAULTS = "several faults"
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Tried:
    """One run under a fault that was applied, or under none."""

    task: str
    fault: str
    place: Hashable
    verdict: Verdict
    app: str = ""
    is_kept: bool = True

    @property
    def case(self) -> Hashable:
        return self.app, self.task


class Survival(BaseModel):
    fault: str
    attempts: int
    kept: int
    """How many of them are cases of the benchmark."""
    verdicts: dict[Verdict, int]
    tolerated: float
    """Of all the attempts, the inconclusive ones included."""
    interval: Interval


class Shift(BaseModel):
    """The share of the paired trials that had one verdict, in each version."""

    before: float
    after: float
    difference: float
    interval: Interval
    """At 95%. It holds whichever way the inconclusive runs would have gone."""

    @property
    def sign(self) -> int:
        """Zero unless the interval supports a difference."""
        return (self.interval[0] > 0) - (self.interval[1] < 0)

    def __str__(self) -> str:
        difference, low, high = (f"{100 * each:+z.0f}" for each in (self.difference, *self.interval))
        return f"{self.before:.0%} before and {self.after:.0%} now, {difference} points (95% interval {low} to {high})"


class Paired(BaseModel):
    pairs: int
    tolerated: Shift
    failed_silently: Shift


class VersionComparison(BaseModel):
    conclusion: Literal["better", "worse", "mixed", "undecided"]
    overall: Paired | None
    """Over the trials with a fault. None if no such trial has a partner."""
    by_fault: dict[str, Paired]
    cases: int
    only_before: int
    """Trials with no partner, which are left out."""
    only_after: int
    half_judged: int
    """Pairs with one inconclusive run. It counts as no pass, and widens the interval."""
    unjudged: int
    """Pairs with two, which are left out."""


def survival(runs: Iterable[Tried]) -> list[Survival]:
    by_fault = defaultdict(list)
    for run in runs:
        by_fault[run.fault].append(run)
    return [_survival(fault, by_fault[fault]) for fault in _faults_first(by_fault)]


def _survival(fault: str, runs: Sequence[Tried]) -> Survival:
    counts = Counter(run.verdict for run in runs)
    passes = _by_case((run.case, run.verdict == "tolerated") for run in runs)
    return Survival(
        fault=fault,
        attempts=len(runs),
        kept=sum(run.is_kept for run in runs),
        verdicts={verdict: counts[verdict] for verdict in VERDICTS},
        tolerated=counts["tolerated"] / len(runs),
        interval=rate_interval(passes) or wilson_interval(counts["tolerated"], len(runs)),
    )


@dataclass(frozen=True)
class _Pair:
    """Each version's verdicts on one trial, which it may have run several times. Inconclusive runs give none."""

    case: Hashable
    fault: str
    before: Sequence[Verdict]
    after: Sequence[Verdict]


def compare_versions(before: Iterable[Tried], after: Iterable[Tried]) -> VersionComparison:
    """Trials are paired by case, fault and place."""
    then, now = _by_trial(before), _by_trial(after)
    partners = [_Pair(key[0], key[1], then[key], now[key]) for key in then if key in now]
    judged = [pair for pair in partners if pair.before or pair.after]
    faulted = [pair for pair in judged if pair.fault != NO_FAULT]
    overall = _paired(faulted) if faulted else None
    signs = {overall.tolerated.sign, -overall.failed_silently.sign} - {0} if overall else set()
    return VersionComparison(
        conclusion="mixed" if len(signs) > 1 else "better" if 1 in signs else "worse" if signs else "undecided",
        overall=overall,
        by_fault={
            fault: _paired([pair for pair in judged if pair.fault == fault])
            for fault in _faults_first(pair.fault for pair in judged)
        },
        cases=len({pair.case for pair in faulted}),
        only_before=sum(key not in now and key[1] != NO_FAULT for key in then),
        only_after=sum(key not in then and key[1] != NO_FAULT for key in now),
        half_judged=sum(not (pair.before and pair.after) for pair in faulted),
        unjudged=sum(not (pair.before or pair.after) and pair.fault != NO_FAULT for pair in partners),
    )


def comparison_lines(found: VersionComparison) -> list[str]:
    """The answer first, then what it rests on."""
    left_out = f"Left out, with no partner: {counted(found.only_before, 'trial')} before, and {found.only_after} now."
    left_out += f" Left out, as inconclusive in both: {found.unjudged}." * bool(found.unjudged)
    if found.overall is None:
        return ["No trial has a partner and a verdict, so the versions cannot be compared.", left_out]
    gains = {"tolerates": found.overall.tolerated, "fails silently on": found.overall.failed_silently}
    told = [f"{verb} {'more' if each.sign > 0 else 'fewer'} faults" for verb, each in gains.items() if each.sign]
    answer = f"{found.conclusion.capitalize()}: it now {', and '.join(told)}" if told else "No difference is shown"
    doubt = f"Inconclusive on one side: {found.half_judged}. Those are no passes, and the intervals allow for that."
    return [
        f"{answer}, in {counted(found.overall.pairs, 'paired trial')} of {counted(found.cases, 'case')}.",
        f"Tolerated: {found.overall.tolerated}.",
        f"Failed silently: {found.overall.failed_silently}.",
        left_out,
        *[doubt] * bool(found.half_judged),
    ]


def _by_trial(runs: Iterable[Tried]) -> dict[tuple[Hashable, str, Hashable], list[Verdict]]:
    trials: dict[tuple[Hashable, str, Hashable], list[Verdict]] = {}
    for run in runs:
        verdicts = trials.setdefault((run.case, run.fault, run.place), [])
        if run.verdict != "inconclusive":
            verdicts.append(run.verdict)
    return trials


def _paired(pairs: Sequence[_Pair]) -> Paired:
    return Paired(
        pairs=len(pairs), tolerated=_shift(pairs, "tolerated"), failed_silently=_shift(pairs, "failed_silently")
    )


def _shift(pairs: Sequence[_Pair], verdict: Verdict) -> Shift:
    def share(verdicts: Sequence[Verdict], if_unknown: int) -> float:
        return verdicts.count(verdict) / len(verdicts) if verdicts else if_unknown

    def interval(unknown_before: int, unknown_after: int) -> Interval:
        gaps = ((pair.case, share(pair.after, unknown_after) - share(pair.before, unknown_before)) for pair in pairs)
        return paired_interval(_by_case(gaps))

    before = statistics.fmean(share(pair.before, 0) for pair in pairs)
    after = statistics.fmean(share(pair.after, 0) for pair in pairs)
    return Shift(before=before, after=after, difference=after - before, interval=(interval(1, 0)[0], interval(0, 1)[1]))


def _by_case(values: Iterable[tuple[Hashable, float]]) -> list[list[float]]:
    """A case's trials share a prompt, and so are not independent."""
    cases = defaultdict(list)
    for case, value in values:
        cases[case].append(value)
    return list(cases.values())


def _faults_first(names: Iterable[str]) -> list[str]:
    return sorted(in_order(names), key=lambda name: name == NO_FAULT)
