"""The score of a guesser who knows only how common each label is. It reads labels, so it is not a detector."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.scoring.labels import Label


def commonest_answers(labels: Sequence[Label]) -> dict[str, Diagnosis]:
    """For each case, its application's commonest (fault, component) pair: the best that one fixed answer can do."""
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for label in labels:
        counts[label.app].update((fault.fault, fault.component) for fault in label.faults)
    guesses = {
        app: [Finding(fault=fault, component=name) for fault, name in sorted(pairs, key=lambda p: (-pairs[p], p))]
        for app, pairs in counts.items()
    }
    return {label.trace_id: Diagnosis.ranking(label.trace_id, guesses[label.app]) for label in labels}
