"""A data set's card: where it came from and how it is laid out. It gives no case's label."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from chaostrace.bench.datasets.digests import check_card
from chaostrace.bench.stored_cases import Skipped
from chaostrace.common.display import latex_text, markdown_cell, printable
from chaostrace.common.validation import explained
from chaostrace.errors import ChaostraceError, check_format
from chaostrace.models.names import made_by
from chaostrace.store.records import Benchmark

FORMAT_VERSION = 1
CARD, LABELS, INDEX = "card.json", "labels.jsonl", "index.jsonl"

Layout = Literal["otlp", "agentchaosbench", "parquet"]
NO_LICENCE = "NOASSERTION"
"""SPDX's word for a licence that nobody has stated."""
_SHORT_DIGEST = 12


class Edition(BaseModel):
    """What a paper names, so that its reader can tell whether they have the same set."""

    name: str
    version: str
    digest: str

    @property
    def title(self) -> str:
        return f"{self.name}, version {self.version}, digest {self.digest[:_SHORT_DIGEST]}"


class Card(Benchmark):
    """A card of the first releases has no name, licence, citation or digests."""

    data_set: int = FORMAT_VERSION
    name: str = ""
    version: str = ""
    """Of the set. `data_set` is that of the format."""
    description: str = ""
    licence: str = NO_LICENCE
    authors: Sequence[str] = ()
    citation: str = ""
    """In BibTeX."""
    digest: str = ""
    """Of this card, and so of the whole set."""
    digests: dict[str, str] = Field(default_factory=dict)
    """SHA-256, by file."""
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

    @property
    def edition(self) -> Edition | None:
        return Edition(name=self.name, version=self.version, digest=self.digest) if self.digests else None


def read_card(folder: Path, *, checked: bool = True) -> Card | None:
    try:
        path = folder / CARD
        return parsed_card(path, path.read_bytes(), checked=checked) if path.is_file() else None
    except OSError as error:
        raise ChaostraceError(f"cannot read {path}: {error.strerror}") from None


def parsed_card(path: Path, content: bytes, *, checked: bool = True) -> Card:
    try:
        document = json.loads(content)
        if isinstance(document, dict):
            check_format(path, document.get("data_set"), FORMAT_VERSION)
        card = Card.model_validate(document)
    except ValidationError as error:
        raise ChaostraceError(f"{path}: {explained(error)}") from None
    except (ValueError, RecursionError) as error:
        raise ChaostraceError(f"cannot read {path}: {error}") from None
    if checked:
        check_card(path, document)
    return card


def citation(card: Card, year: int) -> str:
    fields = {
        "title": f"{{{latex_text(card.name)}}}: a {{chaostrace}} data set of agent traces with injected faults",
        "author": " and ".join(f"{{{latex_text(author)}}}" for author in card.authors),
        "year": str(year),
        "note": f"Version {latex_text(card.version)}, digest {card.digest[:_SHORT_DIGEST]}",
    }
    key = re.sub(r"[^A-Za-z0-9.]+", "-", f"chaostrace-{card.name}-{card.version}")
    return "\n".join([f"@misc{{{key},", *(f"  {name} = {{{text}}}," for name, text in fields.items() if text), "}"])


def card_text(card: Card) -> str:
    def rows(pairs: dict[str, int]) -> str:
        return "\n".join(f"| {markdown_cell(name)} | {count} |" for name, count in pairs.items()) or "| None | 0 |"

    skipped = {f"{each.app}, task {each.task}, {each.fault}: {each.reason}": 1 for each in card.skipped}
    files = resources.files(__package__)
    return (
        files.joinpath("card.md")
        .read_text("utf-8")
        .format(
            title=markdown_cell(f"{card.name}: a chaostrace data set" if card.name else "A chaostrace data set"),
            description=printable(card.description.strip()) + "\n\n" * bool(card.description.strip()),
            version=markdown_cell(card.version or "Not stated"),
            digest=markdown_cell(card.digest or "None, so changes cannot be noticed"),
            licence=markdown_cell("Not stated" if card.licence == NO_LICENCE else card.licence),
            citation=card.citation or "% This card gives no citation.",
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
