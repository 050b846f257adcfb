"""Spans in DuckDB. The file is open only during an operation, because DuckDB shuts out every other process."""

import json
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb

from chaostrace.errors import StoreError
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace, group_traces

FORMAT_VERSION = 1
BUSY_WAIT_SECONDS = 10.0
_BATCH_SPANS = 1000

_COLUMNS = [field.name for field in fields(Span)]
_JSON_COLUMNS = ("attributes", "events", "resource")
_TYPES = {"start_ns": "BIGINT", "end_ns": "BIGINT", "is_error": "BOOLEAN"}
# A batch travels as one JSON parameter, which is some twenty times faster than inserting row by row.
_BATCH_SHAPE = json.dumps([{column: _TYPES.get(column, "VARCHAR") for column in _COLUMNS}])
_INSERT = f"""
    INSERT INTO span_records BY NAME
    SELECT * FROM (SELECT unnest(from_json(?, '{_BATCH_SHAPE}'), recursive := true))
    ANTI JOIN span_records USING (trace_id, span_id)
"""
_OF_TRACES = "FROM span_records WHERE trace_id IN (SELECT unnest(from_json(?, '[\"VARCHAR\"]')))"

# One process may not hold the same file both read-only and writable, so its threads take turns.
_IN_PROCESS = threading.RLock()


class TraceStore:
    """`DIR/traces.duckdb`. An operation waits up to `wait_seconds` for another process, then raises `StoreError`."""

    def __init__(self, directory: Path, *, wait_seconds: float = BUSY_WAIT_SECONDS) -> None:
        self.path = directory / "traces.duckdb"
        self._wait_seconds = wait_seconds

    def add(self, spans: Iterable[Span]) -> int:
        """Store the spans that are not stored yet, all or none, and return how many were new."""
        added = 0
        with self._open(write=True) as db:
            db.begin()
            for batch in _batches(spans):
                added += db.execute(_INSERT, [json.dumps(batch)]).fetchall()[0][0]
            db.commit()
        return added

    def span_counts(self, trace_ids: Sequence[str]) -> dict[str, int]:
        with self._open() as db:
            query = f"SELECT trace_id, count(*) {_OF_TRACES} GROUP BY trace_id"
            return dict(db.execute(query, [json.dumps(trace_ids)]).fetchall())

    def load(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        """The stored traces among `trace_ids`."""
        with self._open() as db:
            rows = db.execute(f"SELECT {', '.join(_COLUMNS)} {_OF_TRACES}", [json.dumps(trace_ids)]).fetchall()
        return {trace.trace_id: trace for trace in group_traces(map(_span, rows))}

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        if not write and not self.path.exists():
            raise StoreError(f"there are no traces in {self.path.parent}. Run `chaostrace generate`, or set --store")
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with _IN_PROCESS, self._connect(write) as db:
                self._check_format(db, write)
                yield db
        except (duckdb.Error, OSError) as error:
            raise StoreError(f"cannot use {self.path}: {error}") from error

    def _connect(self, write: bool) -> duckdb.DuckDBPyConnection:
        give_up = time.monotonic() + self._wait_seconds
        while True:
            try:
                return duckdb.connect(self.path, read_only=not write, config={"autoinstall_known_extensions": False})
            except duckdb.IOException as error:
                # DuckDB has no error type for a held lock. The second wording is the one on Windows.
                if "set lock" not in str(error) and "already open" not in str(error):
                    raise
                if time.monotonic() >= give_up:
                    raise StoreError(
                        f"the store is busy: another process has had {self.path} open for {self._wait_seconds:g} s. "
                        "Close it, or choose another --store"
                    ) from error
                time.sleep(0.05)

    def _check_format(self, db: duckdb.DuckDBPyConnection, write: bool) -> None:
        if write and not db.execute("SELECT 1 FROM duckdb_tables() WHERE table_name = 'store_format'").fetchall():
            db.execute(f"BEGIN; {resources.files(__package__).joinpath('schema.sql').read_text('utf-8')} COMMIT;")
        version = db.execute("SELECT version FROM store_format").fetchall()[0][0]
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade chaostrace"
            )


def _batches(spans: Iterable[Span]) -> Iterator[list[dict[str, Any]]]:
    batch: dict[tuple[str, str], dict[str, Any]] = {}
    for span in spans:
        row = {column: getattr(span, column) for column in _COLUMNS}
        for column in _JSON_COLUMNS:
            row[column] = json.dumps(row[column], ensure_ascii=False)
        batch.setdefault((span.trace_id, span.span_id), row)
        if len(batch) == _BATCH_SPANS:
            yield list(batch.values())
            batch = {}
    if batch:
        yield list(batch.values())


def _span(row: tuple[Any, ...]) -> Span:
    values = dict(zip(_COLUMNS, row, strict=True))
    for column in _JSON_COLUMNS:
        values[column] = json.loads(values[column])
    values["events"] = tuple(values["events"])
    return Span(**values)
