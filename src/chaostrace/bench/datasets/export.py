"""Writes a benchmark out as a data set whose traces do not reveal their labels."""

import json
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from chaostrace.apps import BUILT_IN
from chaostrace.bench.datasets.archives import SUFFIX, is_archive, pack
from chaostrace.bench.datasets.card import CARD, INDEX, LABELS, NO_LICENCE, Card, Layout, card_text, citation
from chaostrace.bench.datasets.digests import README, digest_of, digest_of_set, digests_in
from chaostrace.bench.datasets.rejected import ATTEMPTS, rejected_among
from chaostrace.bench.datasets.tables import write_tables
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset, selected_attempts
from chaostrace.common.progress import Progress, no_progress
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.labels import Label
from chaostrace.scoring.metrics import in_order
from chaostrace.store.ledger import Ledger
from chaostrace.store.parquet_export import SPANS, write_spans
from chaostrace.store.records import BASELINE, REFERENCE, Attempt
from chaostrace.store.sources import each_trace
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT, UPSTREAM_NAMES
from chaostrace.traces.formats.agentchaosbench import case_document
from chaostrace.traces.otlp_writing import otlp_document
from chaostrace.traces.redacting import Redactor
from chaostrace.traces.store import TraceStore
from chaostrace.traces.values import well_formed

_THEIR_NAMES = {ours: theirs for theirs, ours in UPSTREAM_NAMES.items()}


@dataclass(frozen=True)
class Tables:
    folder: Path
    rows: dict[str, int]
    """By file."""


@dataclass(frozen=True)
class About:
    """What only a set's maker can say of it."""

    name: str | None = None
    version: str | None = None
    description: str | None = None
    licence: str | None = None
    authors: Sequence[str] = ()


def export(scope: Scope, layout: Layout, out: Path, about: About, progress: Progress = no_progress) -> Card:
    dataset = scope.stored_dataset()
    runs = list(selected_attempts(scope.store, dataset.benchmark, scope.stored_selection()))
    card = _described(_card(dataset, runs, layout), about)
    with _destination(out, card.name) as folder:
        _write_files(scope.store, dataset, runs, layout, folder, progress)
        return _sealed(card, runs, _year_of(scope.store, dataset), folder)


def export_tables(scope: Scope, out: Path, about: About, *, unlabelled: bool = False) -> Tables:
    """A benchmark as Parquet, with its answers in a table of their own, or else the spans that are in no benchmark."""
    ledger = Ledger(scope.store)
    if unlabelled and not scope.is_whole_store:
        raise ChaostraceError(
            "--unlabelled gives the traces that are in no benchmark, so leave out the flags that pick one"
        )
    if unlabelled or (scope.is_whole_store and not ledger.benchmarks()):
        labelled = sorted(set().union(*ledger.holdings()[0].values()))
        if about != About():
            raise ChaostraceError("traces that are in no benchmark get no card, so leave out the flags that fill one")
        with _destination(out, "traces") as folder:
            return Tables(out, {SPANS: write_spans(scope.store, folder, labelled, of_others=True)})
    dataset = scope.stored_dataset()
    runs = list(selected_attempts(scope.store, dataset.benchmark, scope.stored_selection()))
    card = _described(_card(dataset, runs, "parquet"), about)
    with _destination(out, card.name) as folder:
        rows = {SPANS: write_spans(scope.store, folder, dataset.trace_ids)} | write_tables(dataset, folder)
        _sealed(card, runs, _year_of(scope.store, dataset), folder)
    return Tables(out, rows)


def _destination(out: Path, name: str) -> AbstractContextManager[Path]:
    return _new_archive(out, name) if is_archive(out) else _new_folder(out)


@contextmanager
def _new_archive(out: Path, name: str) -> Iterator[Path]:
    if not out.name.endswith(SUFFIX):
        raise ChaostraceError(f"an archive's name must end in {SUFFIX}, and --out is {out}")
    try:
        if out.exists():
            raise ChaostraceError(f"{out} is in use. Remove it, or give --out another name")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.absolute().parent) as draft:
            (folder := Path(draft, "set")).mkdir()
            yield folder
            pack(folder, Path(draft, out.name), _safe(name))
            Path(draft, out.name).replace(out)
    except OSError as error:
        raise ChaostraceError(f"cannot write {out}: {error.strerror or error}") from None


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    """What is written to the folder that this yields appears in `out` whole, or not at all."""
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ChaostraceError(f"{out} is in use. Give --out a folder that is new or empty")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.absolute().parent) as draft:
            yield Path(draft)
            out.mkdir(exist_ok=True)
            # The card comes last, since it is what marks a folder as a data set.
            for entry in sorted(Path(draft).iterdir(), key=lambda entry: entry.name == CARD):
                shutil.move(entry, out)
    except OSError as error:
        raise ChaostraceError(f"cannot write {out}: {error.strerror or error}") from None


def _write_files(
    store: Path, dataset: Dataset, runs: Sequence[Attempt], layout: Layout, folder: Path, progress: Progress
) -> None:
    wanted = set(dataset.trace_ids)
    paths: dict[str, str] = {}
    about: dict[str, tuple[str, str]] = {}
    redactor = Redactor()
    for run in runs:
        if run.rejection is None and run.trace_id in wanted:
            is_shared = run.condition == REFERENCE and run.trace_id in paths
            if not is_shared:
                paths[run.trace_id] = _path(layout, run.app, run.condition, run.task_number, run.trace_id)
            about[run.trace_id] = (run.app, redactor.text(run.prompt))

    # Traces are written in the order of their ids, so that file times and listing order reveal no label.
    for done, trace in enumerate(each_trace(store, sorted(wanted)), 1):
        document = otlp_document(trace) if layout == "otlp" else case_document(trace, *about[trace.trace_id])
        _write_lines(folder / paths[trace.trace_id], [document])
        progress("Traces", done, len(wanted))
    labels = sorted(dataset.labels, key=lambda label: label.trace_id)
    _write_lines(folder / LABELS, (_label_line(label, layout) for label in labels))
    blind = {"trace_id", "app", "task", "reference_id", "split"}
    _write_lines(folder / INDEX, (each.model_dump(include=blind) | {"path": paths[each.trace_id]} for each in labels))


def _card(dataset: Dataset, runs: Sequence[Attempt], layout: Layout) -> Card:
    labels, wanted = dataset.labels, set(dataset.trace_ids)
    tasks: dict[str, dict[str, int]] = defaultdict(dict)
    versions: dict[str, set[str]] = defaultdict(set)
    rejections: Counter[str] = Counter()
    last = {(run.app, run.task, run.condition): run for run in runs}
    for run in runs:
        if run.rejection is not None:
            rejections.update([run.rejection.partition(": ")[0]] * (run is not last[run.app, run.task, run.condition]))
        elif run.trace_id in wanted:
            if run.condition != BASELINE:
                tasks[run.app][run.task] = run.task_number
            for name, release in run.versions.items():
                versions[name].add(release)
    by_fault = Counter(name for label in labels for name in [fault.fault for fault in label.faults] or [NO_FAULT])
    return Card(
        **dataset.benchmark.model_dump(),
        format=layout,
        versions={name: sorted(releases) for name, releases in versions.items()},
        counts={
            "cases": len(labels),
            "controls": by_fault[NO_FAULT],
            "references": len({label.reference_id for label in labels} - {None}),
            "baseline_runs": sum(map(len, dataset.baselines.values())),
            "skipped": len(dataset.skipped),
            "rejected_attempts": dataset.rejected_attempts,
        },
        cases_by_fault={name: by_fault[name] for name in in_order(by_fault)},
        skipped=list(dataset.skipped),
        rejected_attempts=dict(rejections.most_common()),
        split={side: sorted({each.task for each in labels if each.split == side}) for side in ("train", "test")},
        tasks=tasks,
        baseline={app: list(ids) for app, ids in dataset.baselines.items()},
        baseline_tasks={each: task for runs in dataset.runs_of_cases.values() for each, task in runs.items()},
    )


def _described(card: Card, about: About) -> Card:
    # Nobody's own program is put under a licence that they did not choose.
    is_ours = card.profile != "program" and card.tasks.keys() <= set(BUILT_IN)
    return card.model_copy(
        update={
            "name": well_formed(about.name or f"{card.profile}-seed-{card.seed}"),
            "version": well_formed(about.version or "1"),
            "description": well_formed(about.description or ""),
            "licence": well_formed(about.licence or ("MIT" if is_ours else NO_LICENCE)),
            "authors": list(map(well_formed, about.authors)),
        }
    )


def _year_of(store: Path, dataset: Dataset) -> int:
    """That of the last run. Today's would make the same store give other files next year."""
    last_ns = max((each.end_ns for each in TraceStore(store).extents(dataset.trace_ids)), default=0)
    return datetime.fromtimestamp(last_ns / 1e9, UTC).year


def _sealed(card: Card, runs: Sequence[Attempt], year: int, folder: Path) -> Card:
    """Finish the set with its rejected attempts and its card, which has the digests of all else."""
    if rejected := [each.model_dump(mode="json") for each in rejected_among(runs)]:
        _write_lines(folder / ATTEMPTS, rejected)
    card = card.model_copy(update={"digests": digests_in(folder)})
    card = card.model_copy(update={"digest": digest_of_set(card.model_dump(mode="json"))})
    card = card.model_copy(update={"citation": citation(card, year)})
    (folder / README).write_text(card_text(card), "utf-8", newline="\n")
    card = card.model_copy(update={"digests": {README: digest_of(folder / README)} | card.digests})
    (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n", "utf-8", newline="\n")
    return card


def _safe(name: str) -> str:
    """Names from an imported set are untrusted, and must not form a path outside the folder."""
    return re.sub(r"[^\w-]", "_", name) or "_"


def _path(layout: Layout, app: str, condition: str, task_number: int, trace_id: str) -> str:
    app, label = _safe(app), _safe(_THEIR_NAMES.get(condition, condition))
    if layout == "otlp":
        return {REFERENCE: "references", BASELINE: f"baseline/{app}"}.get(condition, "cases") + f"/{trace_id}.json"
    folder = {REFERENCE: f"references/{app}", BASELINE: f"baseline/{app}"}.get(condition, f"{app}/{label}")
    return f"{folder}/case_{task_number + 1:02}.json"


def _label_line(label: Label, layout: Layout) -> dict[str, Any]:
    ours = label.model_dump(mode="json")
    if layout == "otlp":
        return ours
    if not label.faults:
        return {"case_uid": label.trace_id, "fault_type": NO_FAULT, "location": None} | ours
    first = label.faults[0]
    component = ALL_FAULTS[first.fault].component if first.fault in ALL_FAULTS else "any"
    kind = {"agent": "a2a", "any": "tool"}.get(component, component)
    location = {"kind": kind, "name": first.component, "call_index": first.call}
    return {
        "case_uid": label.trace_id,
        "fault_type": _THEIR_NAMES.get(first.fault, first.fault),
        "location": location,
    } | ours


def _write_lines(path: Path, documents: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(document, ensure_ascii=False) + "\n" for document in documents)
