"""The store as Parquet tables, for data frames."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaostrace.errors import ChaostraceError
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.taxonomy import NO_FAULT
from chaostrace.traces.database import literal
from chaostrace.traces.layout import AMONG_IDS
from chaostrace.traces.rows import COLUMNS
from chaostrace.traces.store import TraceStore

_OPTIONS = "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 2048)"
_RUN_COLUMNS = dict.fromkeys(("trace_id", "purpose", "app", "task", "reference_id", "split", "model"), "VARCHAR")
_LABEL_COLUMNS = dict.fromkeys(("trace_id", *TrueFault.model_fields, "verdict"), "VARCHAR") | {"call": "INTEGER"}


@dataclass(frozen=True)
class Tables:
    folder: Path
    rows: dict[str, int]
    """By file."""


def export_tables(
    store: Path, out: Path, labels: Sequence[Label] = (), baselines: Mapping[str, Sequence[str]] | None = None
) -> Tables:
    """With labels, a benchmark's runs, and its answers in a table of their own. With none, every stored span."""
    runs = list({run["trace_id"]: run for run in _runs(labels, baselines or {})}.values())
    spans = f"SELECT {', '.join(COLUMNS)} FROM span_records"
    queries: dict[str, tuple[str, list[str]]] = {"spans.parquet": (spans, [])}
    if labels:
        # In the order of their ids, so that no row's place says anything about its label.
        ids = json.dumps([run["trace_id"] for run in runs])
        queries = {
            "spans.parquet": (f"{spans} WHERE trace_id {AMONG_IDS} ORDER BY trace_id, start_ns, span_id", [ids]),
            "runs.parquet": _table(runs, _RUN_COLUMNS),
            "labels.parquet": _table(list(_answers(labels)), _LABEL_COLUMNS),
        }
    rows = {}
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ChaostraceError(f"{out} is in use. Give --out a folder that is new or empty")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.absolute().parent) as draft:
            with TraceStore(store).reading() as (db, _):
                for name, (query, parameters) in queries.items():
                    copy = f"COPY ({query}) TO {literal(Path(draft, name))} {_OPTIONS}"
                    rows[name] = db.execute(copy, parameters).fetchall()[0][0]
            out.mkdir(exist_ok=True)
            for name in queries:
                shutil.move(Path(draft, name), out)
    except OSError as error:
        raise ChaostraceError(f"cannot write {out}: {error.strerror or error}") from None
    return Tables(out, rows)


def _table(rows: list[dict[str, Any]], columns: dict[str, str]) -> tuple[str, list[str]]:
    query = f"SELECT unnest(from_json(?, '{json.dumps([columns])}'), recursive := true)"
    return query, [json.dumps(sorted(rows, key=lambda row: row["trace_id"]))]


def _runs(labels: Sequence[Label], baselines: Mapping[str, Sequence[str]]) -> Iterator[dict[str, Any]]:
    for label in labels:
        case = label.model_dump(include=set(_RUN_COLUMNS))
        yield case | {"purpose": "case"}
        if label.reference_id:
            yield case | {"trace_id": label.reference_id, "reference_id": None, "purpose": "reference"}
    for app, trace_ids in baselines.items():
        about = {"purpose": "baseline", "app": app, "model": labels[0].model if labels else None}
        yield from ({"trace_id": trace_id} | about for trace_id in trace_ids)


def _answers(labels: Sequence[Label]) -> Iterator[dict[str, Any]]:
    for label in labels:
        for fault in [each.model_dump() for each in label.faults] or [{"fault": NO_FAULT}]:
            yield {"trace_id": label.trace_id, "verdict": label.verdict} | fault
