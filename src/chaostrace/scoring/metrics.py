"""Compares diagnoses with labels."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from pydantic import BaseModel

from chaostrace.detectors.diagnosis import Diagnosis, Finding, Usage
from chaostrace.scoring.intervals import Interval, rate_interval
from chaostrace.scoring.judging import LEVELS, NO_ANSWER, Judged, Level, judge
from chaostrace.scoring.labels import Label, Severity, TrueFault, scored_in
from chaostrace.scoring.verdicts import Verdict
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT

FLAKY_SPREAD = 0.2

Answers = Mapping[str, Diagnosis]
"""A detector's diagnoses from one pass over the cases, by trace id."""
Measure = Callable[[Judged], float | None]
"""What one case contributes to a rate, or None if the rate does not apply to it."""

RATES: dict[str, Measure] = {
    "type_top1": lambda case: case.type_within(1) if case.label.faults else None,
    "type_top3": lambda case: case.type_within(3) if case.label.faults else None,
    "location_top1": lambda case: case.located if case.label.faults else None,
    "joint_top1": lambda case: case.jointly_right if case.label.faults else None,
    "false_alarm_rate": lambda case: case.is_false_alarm if case.answered and not case.label.faults else None,
    "precision_at_full_recall": lambda case: case.precision_at_full_recall if case.label.faults else None,
}


class LevelScore(BaseModel):
    coverage: float | None
    precision: float | None


class Share(BaseModel):
    cases: int
    joint_top1: float


class Miss(BaseModel):
    trace_id: str
    true: str
    answer: str


class Effort(BaseModel):
    """The mean cost of one diagnosis."""

    seconds: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost_usd: float | None


class Floor(BaseModel):
    """The trivial method with the best joint accuracy on the same cases, in the same setting."""

    detector: str
    joint_top1: float
    interval: Interval | None
    false_alarm_rate: float | None


class Score(BaseModel):
    """Rates run from 0 to 1, and are None where there is no case to measure them on. Repeats are averaged."""

    detector: str
    setting: str | None
    variant: str | None = None
    """An LLM detector's model and view, and the size of the baseline if it is not the usual one."""
    type_top1: float | None
    type_top3: float | None
    location_top1: float | None
    joint_top1: float | None
    false_alarm_rate: float | None
    """Measured on the controls that were answered. Its interval allows for either answer on the others."""
    precision_at_full_recall: float | None
    no_answer_rate: float | None
    """The share of all cases whose diagnosis is missing or failed."""
    intervals: dict[str, Interval | None]
    per_fault: dict[str, float]
    """Recall: of the cases with each fault, the share in which the detector asserted that type."""
    levels: dict[Level, LevelScore]
    confusion: dict[str, dict[str, int]]
    """Counts of cases, by true fault and then by the detector's answer."""
    misses: list[Miss] = []
    """The faulty cases that are not jointly right, and the false alarms."""
    by_severity: dict[str, Share]
    by_verdict: dict[str, Share]
    faulty_cases: int
    controls: int
    tasks: int
    repeats: int
    flaky_rate: float | None
    """The share of faulty cases whose component coverage spreads by more than `FLAKY_SPREAD` over the repeats."""
    missing: int
    """Diagnoses that were never made. They count as wrong."""
    failed: int
    """Diagnoses that crashed, timed out or could not be parsed. They count as wrong."""
    failures: dict[str, int]
    """The commonest reasons for failed diagnoses, with their counts."""
    shortened: int
    """Cases whose trace was cut to fit the detector's context."""
    usage: Usage | None
    per_diagnosis: Effort
    floor: Floor | None = None

    @property
    def wrong_on_controls(self) -> float:
        """The share with a false alarm or no answer, so that keeping silent gains nothing in a ranking."""
        answers = self.confusion.get(NO_FAULT)
        return 1 - answers.get(NO_FAULT, 0) / sum(answers.values()) if answers else 0.0


def score(
    labels: Sequence[Label], *passes: Answers, detector: str, setting: str | None, variant: str | None = None
) -> Score:
    labels = scored_in(setting, labels)
    repeated = [[judge(label, answers.get(label.trace_id)) for answers in passes] for label in labels]
    cases = [case for repeats in repeated for case in repeats]
    faulty = [case for case in cases if case.label.faults]
    given = [answers[label.trace_id] for answers in passes for label in labels if label.trace_id in answers]
    usages = [diagnosis.usage for diagnosis in given if diagnosis.usage]
    failures = Counter(diagnosis.failure[:200] for diagnosis in given if diagnosis.failure is not None)
    usage = sum(usages[1:], usages[0]) if usages else None
    having = _grouped(faulty, lambda case: {fault.fault for fault in case.label.faults})
    return Score.model_validate(
        {
            "detector": detector,
            "setting": setting,
            "variant": variant,
            **{name: mean(map(measure, cases)) for name, measure in RATES.items()},
            "intervals": {name: rate_interval(by_task(cases, each), len(passes)) for name, each in RATES.items()}
            | {"false_alarm_rate": _false_alarm_interval(cases, len(passes))},
            "no_answer_rate": mean(not case.answered for case in cases),
            "per_fault": {fault: mean(c.asserts(fault) for c in having[fault]) for fault in in_order(having)},
            "levels": {level: _level_score(faulty, level) for level in LEVELS},
            "confusion": _confusion(cases),
            "misses": [_miss(case) for case in cases if not case.is_right],
            "by_severity": _shares(faulty, lambda label: label.severity, get_args(Severity), len(passes)),
            "by_verdict": _shares(faulty, lambda label: label.verdict, get_args(Verdict), len(passes)),
            "faulty_cases": sum(bool(label.faults) for label in labels),
            "controls": sum(not label.faults for label in labels),
            "tasks": len(by_task(cases, lambda case: 0)),
            "repeats": len(passes),
            "flaky_rate": mean(map(_is_flaky, repeated)) if len(passes) > 1 else None,
            "missing": len(cases) - len(given),
            "failed": failures.total(),
            "failures": dict(failures.most_common(5)),
            "shortened": sum(diagnosis.shortened for diagnosis in given),
            "usage": usage,
            "per_diagnosis": _effort(given, usage),
        }
    )


def floor_among(labels: Sequence[Label], methods: Mapping[str, Answers]) -> Floor | None:
    """None with no faulty case. Of two that are level, the one with fewer false alarms."""
    floors = []
    for name, answers in methods.items():
        cases = [judge(label, answers.get(label.trace_id)) for label in labels]
        joint, alarms = (mean(map(RATES[rate], cases)) for rate in ("joint_top1", "false_alarm_rate"))
        if joint is not None:
            interval = rate_interval(by_task(cases, RATES["joint_top1"]))
            floors.append(Floor(detector=name, joint_top1=joint, interval=interval, false_alarm_rate=alarms))
    return max(floors, key=lambda each: (each.joint_top1, -(each.false_alarm_rate or 0)), default=None)


def mean(values: Iterable[float | None]) -> float | None:
    numbers = [value for value in values if value is not None]
    return statistics.fmean(numbers) if numbers else None


def by_task(cases: Iterable[Judged], measure: Measure) -> list[list[float]]:
    """Group the values by task. A task's cases share a prompt and a reference, and so are not independent."""
    tasks: dict[tuple[str, str], list[float]] = defaultdict(list)
    for case in cases:
        if (value := measure(case)) is not None:
            tasks[case.label.app, case.label.task or case.label.trace_id].append(value)
    return [tasks[task] for task in sorted(tasks)]


def in_order(faults: Iterable[str]) -> list[str]:
    """Sort fault names in the catalogue's order, with unknown ones last."""
    known = [*ALL_FAULTS, NO_FAULT]
    return sorted(set(faults), key=lambda name: (known.index(name) if name in known else len(known), name))


def _false_alarm_interval(cases: Sequence[Judged], repeats: int) -> Interval | None:
    controls = [case for case in cases if not case.label.faults]
    fewest = rate_interval(by_task(controls, lambda case: case.is_false_alarm), repeats)
    most = rate_interval(by_task(controls, lambda case: not case.is_right), repeats)
    return (fewest[0], most[1]) if fewest and most and any(case.answered for case in controls) else None


def _grouped(cases: Iterable[Judged], keys: Callable[[Judged], Iterable[str | None]]) -> dict[str, list[Judged]]:
    groups = defaultdict(list)
    for case in cases:
        for key in filter(None, keys(case)):
            groups[key].append(case)
    return groups


def _level_score(faulty: Sequence[Judged], level: Level) -> LevelScore:
    """A detector that never answers at this level gets no score there, which is different from a score of zero."""
    if level != "component" and not any(LEVELS[level](finding) for case in faulty for finding in case.findings):
        return LevelScore(coverage=None, precision=None)
    return LevelScore(
        coverage=mean(c.coverage(level) for c in faulty), precision=mean(c.precision(level) for c in faulty)
    )


def _confusion(cases: Iterable[Judged]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        for true, answer in case.confusions():
            counts[true][answer] += 1
    return {true: {answer: counts[true][answer] for answer in in_order(counts[true])} for true in in_order(counts)}


def _miss(case: Judged) -> Miss:
    def told(claims: Iterable[Finding | TrueFault]) -> str:
        return ", ".join(f"{each.fault} in {each.component}" for each in claims) or NO_FAULT

    answer = told(case.findings[:1]) if case.answered else NO_ANSWER
    return Miss(trace_id=case.label.trace_id, true=told(case.label.faults), answer=answer)


def _shares(
    faulty: Sequence[Judged], key: Callable[[Label], str | None], order: Sequence[str], repeats: int
) -> dict[str, Share]:
    groups = _grouped(faulty, lambda case: [key(case.label)])
    return {
        name: Share(cases=len(group) // repeats, joint_top1=statistics.fmean(case.jointly_right for case in group))
        for name in order
        if (group := groups.get(name))
    }


def _is_flaky(repeats: Sequence[Judged]) -> bool | None:
    coverages = [coverage for case in repeats if (coverage := case.coverage("component")) is not None]
    return round(max(coverages) - min(coverages), 9) > FLAKY_SPREAD if coverages else None


def _effort(given: Sequence[Diagnosis], usage: Usage | None) -> Effort:
    # Cached replies take no time, so they are left out of the detector's timing.
    timed = (each.seconds for each in given if not (each.usage and each.usage.cached_calls))
    return Effort(
        seconds=mean(timed),
        input_tokens=usage.input_tokens / len(given) if usage else None,
        output_tokens=usage.output_tokens / len(given) if usage else None,
        cost_usd=usage.cost_usd / len(given) if usage and usage.cost_usd is not None else None,
    )
