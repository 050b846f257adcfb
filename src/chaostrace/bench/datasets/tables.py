"""A benchmark's runs and labels as Parquet tables, and back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
from pydantic import ValidationError

from chaostrace.bench.stored_cases import Dataset
from chaostrace.common.validation import explained
from chaostrace.errors import ChaostraceError, unknown
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.store.parquet_export import OPTIONS
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT
from chaostrace.traces.database import connect, literal
from chaostrace.traces.formats.node import MalformedError
from chaostrace.traces.formats.parquet import read_rows

RUNS, ANSWERS = "runs.parquet", "labels.parquet"
_RUN_COLUMNS = dict.fromkeys(("trace_id", "purpose", "app", "task", "reference_id", "split", "model"), "VARCHAR")
_ANSWER_COLUMNS = dict.fromkeys(("trace_id", *TrueFault.model_fields, "verdict"), "VARCHAR") | {
    "call": "INTEGER",
    "needs_reference": "BOOLEAN",
}

_Row = dict[str, Any]


def write_tables(dataset: Dataset, folder: Path) -> dict[str, int]:
    """Returns the number of rows in each file."""
    runs: dict[str, _Row] = {}
    for run in _runs(dataset):  # A control that serves as a reference stays a case.
        runs.setdefault(run["trace_id"], run)
    return {
        RUNS: _write(folder / RUNS, runs.values(), _RUN_COLUMNS),
        ANSWERS: _write(folder / ANSWERS, _answers(dataset), _ANSWER_COLUMNS),
    }


def _write(path: Path, rows: Iterable[_Row], columns: dict[str, str]) -> int:
    ordered = sorted(rows, key=lambda row: row["trace_id"])
    table = f"SELECT unnest(from_json(?, '{json.dumps([columns])}'), recursive := true)"
    try:
        with connect({"autoinstall_known_extensions": False, "threads": 1}) as db:
            db.execute(f"COPY ({table}) TO {literal(path)} {OPTIONS}", [json.dumps(ordered)])
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
    return len(ordered)


def _runs(dataset: Dataset) -> Iterator[_Row]:
    cases = [label.model_dump(include=set(_RUN_COLUMNS)) for label in dataset.labels]
    yield from (case | {"purpose": "case"} for case in cases)
    for case in cases:
        if case["reference_id"]:
            yield case | {"trace_id": case["reference_id"], "reference_id": None, "purpose": "reference"}
    for app, trace_ids in dataset.baselines.items():
        about = {"purpose": "baseline", "app": app, "model": dataset.benchmark.model}
        yield from ({"trace_id": trace_id} | about for trace_id in trace_ids)


def _answers(dataset: Dataset) -> Iterator[_Row]:
    for label in dataset.labels:
        for fault in [each.model_dump() for each in label.faults] or [{"fault": NO_FAULT}]:
            yield {"trace_id": label.trace_id, "verdict": label.verdict} | fault


def read_tables(folder: Path) -> tuple[list[Label], dict[str, list[str]]]:
    """The labels, and each application's baseline. A case with no answer gets no label: it is no control."""
    runs = {row["trace_id"]: row for row in _rows(folder / RUNS, ("trace_id", "purpose", "app"))}
    answers, baselines = defaultdict(list), defaultdict(list)
    for row in _rows(folder / ANSWERS, ("trace_id", "fault")):
        if row["trace_id"] not in runs:
            raise ChaostraceError(f"{folder / ANSWERS} has the trace {row['trace_id']}, which {RUNS} lacks")
        if row["fault"] not in (NO_FAULT, *ALL_FAULTS) and not row.get("source"):
            raise ChaostraceError(f"{folder / ANSWERS}: {unknown('fault', row['fault'], ALL_FAULTS)}")
        answers[row["trace_id"]].append(row)
    for trace_id, run in runs.items():
        if run["purpose"] == "baseline":
            baselines[run["app"]].append(trace_id)
    try:
        return [_label(runs[trace_id], rows) for trace_id, rows in answers.items()], baselines
    except ValidationError as error:
        raise ChaostraceError(f"{folder / ANSWERS}: {explained(error)}") from None


def _label(run: _Row, answers: list[_Row]) -> Label:
    faults = [row for row in answers if row["fault"] != NO_FAULT]
    return Label.model_validate(run | {"faults": faults, "verdict": answers[0].get("verdict")})


def _rows(path: Path, needed: tuple[str, ...]) -> Iterator[_Row]:
    try:
        for record in read_rows(path):
            if lacking := [name for name in needed if not isinstance(record.node.value.get(name), str)]:
                raise ChaostraceError(f"{path}: {record.place} has no text in the column {lacking[0]}")
            yield record.node.value
    except MalformedError as error:
        raise ChaostraceError(f"{path}: {error}") from None
