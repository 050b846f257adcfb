"""A small decision tree, which the audit trains on the counts and sizes of traces."""

from collections import Counter
from collections.abc import Callable, Sequence

from chaostrace.traces.trace import Trace

Features = Sequence[float]
Example = tuple[Features, str]

_DEPTH = 7
_LEAST_IN_A_LEAF = 3
_FOLDS = 5
_KINDS = ("llm", "tool", "delegation", "guardrail", "agent", "other")


def counts_and_sizes(trace: Trace) -> Features:
    """For each kind of span: how many there are, how many failed, the most with one name, and the output sizes."""
    features: list[float] = []
    for kind in _KINDS:
        spans = [span for span in trace.spans if span.kind == kind]
        sizes = [len(span.output or "") for span in spans] or [0]
        most_alike = max(Counter((span.parent_id, span.name) for span in spans).values(), default=0)
        features += [len(spans), sum(span.is_error for span in spans), most_alike, min(sizes), max(sizes), sum(sizes)]
    return features


def cross_validated_hits(examples: Sequence[Example], groups: Sequence[str]) -> int:
    """How many examples are classified rightly by a tree that saw no example of their group."""
    folds = {group: number % _FOLDS for number, group in enumerate(sorted(set(groups)))}
    placed = [(folds[group], example) for group, example in zip(groups, examples, strict=True)]
    hits = 0
    for held_out in set(folds.values()):
        if training := [example for fold, example in placed if fold != held_out]:
            classify = _grow(training, _DEPTH)
            hits += sum(classify(features) == answer for fold, (features, answer) in placed if fold == held_out)
    return hits


def _grow(examples: Sequence[Example], depth: int) -> Callable[[Features], str]:
    answers = Counter(answer for _, answer in examples)
    split = _best_split(examples) if depth and len(answers) > 1 else None
    if split is None:
        return lambda features: answers.most_common(1)[0][0]
    column, threshold = split
    low = _grow([each for each in examples if each[0][column] <= threshold], depth - 1)
    high = _grow([each for each in examples if each[0][column] > threshold], depth - 1)
    return lambda features: (low if features[column] <= threshold else high)(features)


def _best_split(examples: Sequence[Example]) -> tuple[int, float] | None:
    """The column and threshold that leave the least Gini impurity."""
    best, split = 0.0, None
    for column in range(len(examples[0][0])):
        rows = sorted((features[column], answer) for features, answer in examples)
        low: Counter[str] = Counter()
        high = Counter(answer for _, answer in rows)
        for count, (value, answer) in enumerate(rows[:-_LEAST_IN_A_LEAF], 1):
            low[answer] += 1
            high[answer] -= 1
            if count >= _LEAST_IN_A_LEAF and value < rows[count][0]:
                purity = sum(n * n for n in low.values()) / count
                purity += sum(n * n for n in high.values()) / (len(rows) - count)
                if purity > best:
                    best, split = purity, (column, (value + rows[count][0]) / 2)
    return split
