"""Compares one diagnosis with its label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from chaostrace.common.display import composed
from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.taxonomy import BENCHMARK_FAULTS, NO_FAULT

Level = Literal["agent", "component", "span"]
LEVELS: dict[Level, Callable[[Finding | TrueFault], str | None]] = {
    "agent": lambda each: each.agent,
    "component": lambda each: each.component,
    "span": lambda each: each.span_id,
}
NO_ANSWER = "no_answer"
_Claim = TypeVar("_Claim", Finding, TrueFault)


@dataclass(frozen=True)
class Judged:
    """A missing or failed diagnosis has no findings, and is not `answered`."""

    label: Label
    findings: Sequence[Finding]
    ranked_types: Sequence[str]
    answered: bool

    @property
    def true_pairs(self) -> set[tuple[str, str]]:
        return {(fault.fault, fault.component) for fault in self.label.faults}

    def type_within(self, rank: int) -> bool:
        return any(fault.fault in self.ranked_types[:rank] for fault in self.label.faults)

    def asserts(self, fault: str) -> bool:
        return any(finding.fault == fault for finding in self.findings)

    @property
    def located(self) -> bool:
        return any(first.component == fault.component for first in self.findings[:1] for fault in self.label.faults)

    @property
    def jointly_right(self) -> bool:
        return any((first.fault, first.component) in self.true_pairs for first in self.findings[:1])

    @property
    def is_false_alarm(self) -> bool:
        return bool(self.findings)

    @property
    def is_right(self) -> bool:
        return self.jointly_right if self.label.faults else self.answered and not self.is_false_alarm

    @property
    def precision_at_full_recall(self) -> float:
        named = {(finding.fault, finding.component) for finding in self.findings}
        return len(self.true_pairs) / len(named) if self.true_pairs <= named else 0.0

    def coverage(self, level: Level) -> float | None:
        """The share of the true locations that the findings name. None if the label gives none at this level."""
        true, named = self._places(level)
        return len(true & named) / len(true) if true else None

    def precision(self, level: Level) -> float | None:
        """The share of the named locations that are true. None if the findings name none."""
        true, named = self._places(level)
        return len(true & named) / len(named) if true and named else None

    def _places(self, level: Level) -> tuple[set[str], set[str]]:
        place = LEVELS[level]
        return set(filter(None, map(place, self.label.faults))), set(filter(None, map(place, self.findings)))

    def confusions(self) -> Iterator[tuple[str, str]]:
        """Confusion matrix cells: each true fault with itself if it was found, or else with the first wrong finding."""
        true = [fault.fault for fault in self.label.faults]
        wrong = (finding.fault for finding in self.findings if finding.fault not in true)
        instead = next(wrong, NO_FAULT if self.answered else NO_ANSWER)
        yield from ((fault, fault if self.asserts(fault) else instead) for fault in true or [NO_FAULT])


def judge(label: Label, diagnosis: Diagnosis | None) -> Judged:
    names = {"app": composed(label.app), "task": composed(label.task), "faults": tuple(map(_comparable, label.faults))}
    label = label.model_copy(update=names)
    if diagnosis is None or diagnosis.failure is not None:
        return Judged(label, (), (), answered=False)
    findings = tuple(_comparable(_in_terms_of(label, finding)) for finding in diagnosis.findings)
    # If the detector calls the trace healthy, that is its top-ranked answer.
    asserted_types = [finding.fault for finding in findings] or [NO_FAULT]
    ranked = dict.fromkeys(asserted_types + [_in_terms_of(label, each).fault for each in diagnosis.alternatives])
    return Judged(label, findings, list(ranked), answered=True)


def _in_terms_of(label: Label, finding: Finding) -> Finding:
    """A finding goes by its family, unless the label calls for a finer name."""
    true = {fault.fault for fault in label.faults}
    is_coarse = finding.family in true or true <= BENCHMARK_FAULTS.keys()
    if finding.family and is_coarse and finding.fault not in true:
        return finding.model_copy(update={"fault": finding.family})
    return finding


def _comparable(claim: _Claim) -> _Claim:
    places = {key: composed(name) for key in ("agent", "component", "span_id") if (name := getattr(claim, key))}
    return claim.model_copy(update=places)
