"""What each view of a store's cases costs in tokens, and how often it marks a span, faulty or not.

    python benchmarks/views.py STORE [--split train]

Tokens are counted with the cl100k_base encoding that litellm brings along. No model is asked.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean

from chaostrace.bench.detect import each_case
from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import find_benchmark, load_dataset
from chaostrace.detectors.views import View, render
from chaostrace.models.listing import load_litellm

ROWS: list[tuple[View, str]] = [("paper", "single"), *(("structured", s) for s in ("single", "baseline", "reference"))]
NO_LIMIT = 10**9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--split")
    given = parser.parse_args()
    benchmark = find_benchmark(given.store, seed=None, profile=None, model=None)
    dataset = load_dataset(given.store, benchmark, Selection()).only(given.split)
    labels, encode = {label.trace_id: label for label in dataset.labels}, load_litellm().encode
    found: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in each_case(given.store, dataset, labels):
        faulty = {fault.span_id for fault in labels[case.trace.trace_id].faults}
        for view, setting in ROWS:
            baseline, reference = (
                case.baseline * (setting != "single"),
                case.reference if setting == "reference" else None,
            )
            text = render(case.trace, view, NO_LIMIT, reference=reference, baseline=baseline).text
            lines = zip(case.trace.spans, text.splitlines()[1:], strict=True)
            marked = {span.span_id for span, line in lines if re.sub("«[^»]*»", "", line).endswith("]")}
            row = found[view, setting]
            row["tokens"].append(len(encode(model="gpt-4", text=text)))
            row["characters"].append(len(text))
            row["hit" if faulty else "marks"].append(bool(marked & faulty) if faulty else len(marked))
    print(f"{len(labels)} cases")
    costs = "Mean tokens | Against `paper`: mean, most | Characters a token"
    print(f"| View | Setting | {costs} | Faulty spans marked | Marks in a control |")
    print("|---|---|--:|--:|--:|--:|--:|")
    paper = found[ROWS[0]]["tokens"]
    for (view, setting), row in found.items():
        tokens = row["tokens"]
        ratios = f"{sum(tokens) / sum(paper):.2f}, {max(a / b for a, b in zip(tokens, paper, strict=True)):.2f}"
        size = f"{mean(tokens):,.0f} | {ratios} | {sum(row['characters']) / sum(tokens):.1f}"
        print(f"| `{view}` | {setting} | {size} | {mean(row['hit'] or [0]):.0%} | {mean(row['marks'] or [0]):.1f} |")


if __name__ == "__main__":
    main()
