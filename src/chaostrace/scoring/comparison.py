"""Compares two detectors on the same cases, and one detector with and without the reference."""

import statistics
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from chaostrace.scoring.intervals import Interval, paired_interval, sign_flip_p_value
from chaostrace.scoring.judging import judge
from chaostrace.scoring.labels import Label
from chaostrace.scoring.metrics import RATES, Answers, Score, by_task, mean


class Difference(BaseModel):
    """The first detector's rate minus the second's."""

    difference: float
    interval: Interval | None
    p_value: float
    first_higher: int
    """How many cases score higher with the first."""
    second_higher: int


class Comparison(BaseModel):
    first: str
    second: str
    setting: str | None
    rates: dict[str, Difference]


class Gain(BaseModel):
    detector: str
    variant: str | None
    over: str
    """The setting that `reference` is compared with."""
    per_fault: dict[str, float]
    """Recall with the reference, minus recall without it."""


def differences(labels: Sequence[Label], first: Sequence[Answers], second: Sequence[Answers]) -> dict[str, Difference]:
    """Paired differences: both detectors are scored on the same cases, and the bootstrap resamples whole tasks."""
    ours, theirs = (
        {label.trace_id: [judge(label, answers.get(label.trace_id)) for answers in passes] for label in labels}
        for passes in (first, second)
    )
    found = {}
    for name, measure in RATES.items():
        gaps = {
            trace_id: one - other
            for trace_id in ours
            if (one := mean(map(measure, ours[trace_id]))) is not None
            and (other := mean(map(measure, theirs[trace_id]))) is not None
        }
        if gaps:
            tasks = by_task((cases[0] for cases in ours.values()), lambda case: gaps.get(case.label.trace_id))  # noqa: B023
            found[name] = Difference(
                difference=statistics.fmean(gaps.values()),
                interval=paired_interval(tasks) if len(tasks) > 1 else None,
                p_value=sign_flip_p_value([sum(task) for task in tasks]),
                first_higher=sum(gap > 0 for gap in gaps.values()),
                second_higher=sum(gap < 0 for gap in gaps.values()),
            )
    return found


def reference_gains(scores: Sequence[Score]) -> Iterator[Gain]:
    """What each detector gains from the reference, over `baseline` or, failing that, over `single`."""
    for full in (each for each in scores if each.setting == "reference"):
        lesser = [
            each
            for each in scores
            if each.detector == full.detector
            and each.setting != "reference"
            # A `single` variant's name lacks the baseline's size, so it only has to be a prefix.
            and (each.variant == full.variant or (each.setting == "single" and _extends(full.variant, each.variant)))
        ]
        if lesser:
            other = min(lesser, key=lambda each: each.setting != "baseline")
            gains = {
                fault: recall - other.per_fault[fault]
                for fault, recall in full.per_fault.items()
                if fault in other.per_fault
            }
            yield Gain(detector=full.detector, variant=full.variant, over=str(other.setting), per_fault=gains)


def _extends(variant: str | None, shorter: str | None) -> bool:
    return shorter is None or (variant or "").startswith(f"{shorter}, ")
