"""A data set's card: where it came from and how it is laid out. It gives no case's label."""

from importlib import resources
from typing import Literal

from pydantic import Field

from chaostrace.bench.stored_cases import Skipped
from chaostrace.common.display import markdown_cell
from chaostrace.models.names import made_by
from chaostrace.store.records import Benchmark

FORMAT_VERSION = 1
CARD, LABELS, INDEX = "card.json", "labels.jsonl", "index.jsonl"

Layout = Literal["otlp", "agentchaosbench", "parquet"]


class Card(Benchmark):
    data_set: int = FORMAT_VERSION
    format: Layout
    versions: dict[str, list[str]]
    """The versions of chaostrace and of the libraries that made the runs."""
    counts: dict[str, int]
    cases_by_fault: dict[str, int]
    skipped: list[Skipped]
    rejected_attempts: dict[str, int]
    """How many attempts were rejected for each reason."""
    split: dict[str, list[str]]
    """The tasks for `train`, and those for `test`."""
    tasks: dict[str, dict[str, int]]
    """By application: each task's place in the order that the seed drew them."""
    baseline: dict[str, list[str]]
    """Trace ids, by application."""
    baseline_tasks: dict[str, str] = Field(default_factory=dict)
    """For a program's set: the task that each clean run is of. A case's baseline is those of the other tasks."""


def card_text(card: Card) -> str:
    def rows(pairs: dict[str, int]) -> str:
        return "\n".join(f"| {markdown_cell(name)} | {count} |" for name, count in pairs.items()) or "| None | 0 |"

    skipped = {f"{each.app}, task {each.task}, {each.fault}: {each.reason}": 1 for each in card.skipped}
    files = resources.files(__package__)
    return (
        files.joinpath("card.md")
        .read_text("utf-8")
        .format(
            model=markdown_cell(made_by(card.model)),
            seed=card.seed,
            profile=card.profile,
            versions=", ".join(f"{name} {' and '.join(each)}" for name, each in card.versions.items())
            or "not recorded",
            counts=rows(card.counts),
            faults=rows(card.cases_by_fault),
            skipped=rows(skipped),
            rejected=rows(card.rejected_attempts),
            train=", ".join(card.split["train"]) or "none",
            test=", ".join(card.split["test"]) or "none",
            layout=files.joinpath(f"{card.format}.md").read_text("utf-8").strip(),
        )
    )
