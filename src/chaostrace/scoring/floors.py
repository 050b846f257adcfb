"""The audit's measures of how far one gets without understanding a trace: by its shape, or by stock phrases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.scoring.checks import Check
from chaostrace.scoring.classifier import cross_validated_hits
from chaostrace.scoring.intervals import binomial_tail
from chaostrace.scoring.judging import judge
from chaostrace.scoring.labels import Label
from chaostrace.scoring.marks import Marks
from chaostrace.taxonomy import NO_FAULT

CEILING = 0.45
_SIGNIFICANCE = 0.01
_LEAST_CASES = 3


def floors(
    labels: Sequence[Label], marks: Mapping[str, Marks], by_structure: Mapping[str, Diagnosis], *, binding: bool
) -> Iterator[Check]:
    """Unless they are `binding`, these checks only report, since most profiles do not claim to defeat them."""
    for check in (_structure(labels, by_structure), _classifier(labels, marks), _phrases(labels, marks)):
        yield check if binding else check.model_copy(update={"passed": True, "easy": not check.passed})


def _structure(labels: Sequence[Label], diagnoses: Mapping[str, Diagnosis]) -> Check:
    faulty = [label for label in labels if label.faults]
    hits = sum(judge(label, diagnoses.get(label.trace_id)).jointly_right for label in faulty)
    detail = "joint accuracy of the structure detector, with the clean runs"
    return _under_ceiling("fault and place from structure", hits, len(faulty), detail)


def _classifier(labels: Sequence[Label], marks: Mapping[str, Marks]) -> Check:
    examples = []
    for label in labels:
        own = marks[label.trace_id].counts_and_sizes
        usual = marks.get(label.reference_id or "", marks[label.trace_id]).counts_and_sizes
        beyond = [ours - theirs for ours, theirs in zip(own, usual, strict=True)]
        examples.append(([*own, *beyond], label.faults[0].fault if label.faults else NO_FAULT))
    hits = cross_validated_hits(examples, [label.task for label in labels])
    check = _under_ceiling("label from counts and sizes", hits, len(labels), "a decision tree, trained on other tasks")
    return check.model_copy(update={"chance": max(Counter(answer for _, answer in examples).values()) / len(labels)})


def _under_ceiling(name: str, hits: int, total: int, detail: str) -> Check:
    if not total:
        return Check(name=name, passed=True, detail="not checked: there is no faulty case")
    passed = binomial_tail(hits, total, CEILING) >= _SIGNIFICANCE
    return Check(name=name, passed=passed, detail=detail, accuracy=hits / total)


def _phrases(labels: Sequence[Label], marks: Mapping[str, Marks]) -> Check:
    """Look for sentences that the model writes in several tasks' faulty cases, and in no healthy run.

    Errors and results are left out, since a fault's own error text is its evidence.
    """
    name = "phrases only under a fault"
    faulty = {label.trace_id: label.task for label in labels if label.faults}
    usual = {phrase for trace_id, each in marks.items() if trace_id not in faulty for phrase in each.phrases}
    counts = Counter(phrase for trace_id in faulty for phrase in marks[trace_id].phrases - usual)
    tasks = Counter(phrase for phrase, _ in {(p, task) for id_, task in faulty.items() for p in marks[id_].phrases})
    found = sorted((p for p, n in counts.items() if n >= _LEAST_CASES and tasks[p] > 1), key=lambda p: (-counts[p], p))
    if not found:
        return Check(name=name, passed=True, detail="none")
    cases = sum(not marks[trace_id].phrases.isdisjoint(found) for trace_id in faulty)
    # A phrase that has nothing to do with faults can still miss every healthy run, the more easily the fewer there are.
    by_chance = (len(faulty) / len(marks)) ** counts[found[0]] * len(counts)
    detail = f"{len(found)} in {cases} cases, such as {found[0]!r} in {counts[found[0]]}"
    return Check(name=name, passed=by_chance >= _SIGNIFICANCE, detail=detail, examples=found)
