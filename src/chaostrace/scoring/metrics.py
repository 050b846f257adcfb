"""Compares diagnoses with labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from chaostrace.detectors.diagnosis import Diagnosis, Usage
from chaostrace.scoring.labels import Label
from chaostrace.taxonomy import BENCHMARK_FAULTS, NO_FAULT


class Score(BaseModel):
    """Rates run from 0 to 1, and are None where there is no case to measure them on."""

    detector: str
    setting: str
    variant: str | None = None
    """An LLM detector's model and view, and the size of the baseline if it is not the usual one."""
    type_top1: float | None
    type_top3: float | None
    location_top1: float | None
    joint_top1: float | None
    false_alarm_rate: float | None
    """Over controls. Every other rate is over faulty cases."""
    precision_at_full_recall: float | None
    per_fault: dict[str, float]
    """Recall: of the cases with each fault, the share in which the detector asserted that type."""
    faulty_cases: int
    controls: int
    missing: int
    """Cases with no diagnosis. They count as wrong."""
    failed: int
    """Cases whose diagnosis failed, as when a reply could not be parsed. They count as wrong."""
    shortened: int
    """Cases whose trace was cut to fit the detector's context."""
    usage: Usage | None


@dataclass(frozen=True)
class _Case:
    true_pairs: frozenset[tuple[str, str]]
    asserted: Sequence[tuple[str, str]]
    ranked_types: Sequence[str]
    answered: bool

    @property
    def true_types(self) -> set[str]:
        return {fault for fault, _ in self.true_pairs}

    def type_within(self, rank: int) -> bool:
        return not self.true_types.isdisjoint(self.ranked_types[:rank])

    @property
    def located(self) -> bool:
        return bool(self.asserted) and self.asserted[0][1] in {component for _, component in self.true_pairs}

    @property
    def jointly_right(self) -> bool:
        return bool(self.asserted) and self.asserted[0] in self.true_pairs

    @property
    def precision_at_full_recall(self) -> float:
        named = set(self.asserted)
        return len(self.true_pairs) / len(named) if self.true_pairs <= named else 0.0


def score(
    labels: Sequence[Label],
    diagnoses: Mapping[str, Diagnosis],
    *,
    detector: str,
    setting: str,
    variant: str | None = None,
) -> Score:
    """`diagnoses` is keyed by trace id."""
    cases = [_case(label, diagnoses.get(label.trace_id)) for label in labels]
    faulty = [case for case in cases if case.true_pairs]
    controls = [case for case in cases if not case.true_pairs]
    given = [diagnoses[label.trace_id] for label in labels if label.trace_id in diagnoses]
    usages = [diagnosis.usage for diagnosis in given if diagnosis.usage]
    present = {fault for case in faulty for fault in case.true_types}
    return Score(
        detector=detector,
        setting=setting,
        variant=variant,
        type_top1=_mean(case.type_within(1) for case in faulty),
        type_top3=_mean(case.type_within(3) for case in faulty),
        location_top1=_mean(case.located for case in faulty),
        joint_top1=_mean(case.jointly_right for case in faulty),
        false_alarm_rate=_mean(bool(case.asserted) or not case.answered for case in controls),
        precision_at_full_recall=_mean(case.precision_at_full_recall for case in faulty),
        per_fault={
            fault: _mean(fault in dict(case.asserted) for case in faulty if fault in case.true_types) or 0.0
            for fault in dict.fromkeys([*BENCHMARK_FAULTS, *sorted(present)])
            if fault in present
        },
        faulty_cases=len(faulty),
        controls=len(controls),
        missing=len(labels) - len(given),
        failed=sum(diagnosis.failure is not None for diagnosis in given),
        shortened=sum(diagnosis.shortened for diagnosis in given),
        usage=sum(usages[1:], usages[0]) if usages else None,
    )


def _case(label: Label, diagnosis: Diagnosis | None) -> _Case:
    true_pairs = frozenset((fault.fault, fault.component) for fault in label.faults)
    if diagnosis is None or diagnosis.failure is not None:
        return _Case(true_pairs, (), (), answered=False)
    # Calling a trace healthy is an answer too, and takes the first rank.
    asserted_types = [finding.fault for finding in diagnosis.findings] or [NO_FAULT]
    ranked = dict.fromkeys(asserted_types + [finding.fault for finding in diagnosis.alternatives])
    return _Case(true_pairs, [(f.fault, f.component) for f in diagnosis.findings], list(ranked), answered=True)


def _mean(values: Iterable[float]) -> float | None:
    numbers = list(values)
    return sum(numbers) / len(numbers) if numbers else None
