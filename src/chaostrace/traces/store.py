"""Spans in DuckDB."""

import errno
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from importlib import resources
from operator import attrgetter
from pathlib import Path
from typing import Any

import duckdb
from pydantic_core import PydanticSerializationError, to_json

from chaostrace.errors import ChaostraceError, StoreError, check_format
from chaostrace.traces.database import ROW_GROUP_SPANS, held
from chaostrace.traces.span import Span
from chaostrace.traces.trace import MAX_SPANS, Trace, TraceTooLargeError, group_traces
from chaostrace.traces.values import well_formed

FORMAT_VERSION = 1
BUSY_WAIT_SECONDS = 10.0
_BATCH_SPANS = 5000
_BATCH_CHARACTERS = 8_000_000
_LOADED_SPANS = 10_000
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_COLUMNS = [field.name for field in fields(Span)]
_VALUES = attrgetter(*_COLUMNS)
_JSON_COLUMNS = ("attributes", "events", "resource")
_TYPES = {"start_ns": "BIGINT", "end_ns": "BIGINT", "is_error": "BOOLEAN"}
# A batch travels as one list of JSON rows. Inserting row by row is twenty times slower, and one JSON array, which
# DuckDB copies again and again while it plans the query, is up to five times slower.
_ROW_SHAPE = json.dumps({column: _TYPES.get(column, "VARCHAR") for column in _COLUMNS})
_INSERT = f"""
    INSERT INTO span_records BY NAME
    SELECT * FROM (SELECT unnest(from_json(line, '{_ROW_SHAPE}')) FROM (SELECT unnest(?::VARCHAR[]) AS line))
    ANTI JOIN (SELECT trace_id, span_id FROM span_records WHERE trace_id BETWEEN ? AND ?) USING (trace_id, span_id)
"""
_OF_TRACES = "FROM span_records WHERE trace_id IN (SELECT unnest(from_json(?, '[\"VARCHAR\"]')))"
# The ids alone are read first, to count the spans and find where the rows lie. DuckDB then passes over what is outside
# either range, which is nearly everything for traces that arrived together, or are close in id and were imported.
_EXTENTS = f"""
    SELECT trace_id, count(*), min(rowid), max(rowid) {_OF_TRACES} AND trace_id BETWEEN ? AND ? GROUP BY trace_id
"""
_LOAD = f"SELECT {', '.join(_COLUMNS)} {_OF_TRACES} AND trace_id BETWEEN ? AND ? AND rowid BETWEEN ? AND ?"
_SIZES = "SELECT trace_id, count(*) FROM span_records GROUP BY trace_id ORDER BY count(*) > ?, min(rowid)"
# The root is the earliest span whose parent is not stored. If the parents form a cycle, it is the earliest span.
_SUMMARIES = """
    SELECT span.trace_id,
           first(span.name ORDER BY parent.span_id IS NOT NULL, span.start_ns, span.end_ns DESC, span.span_id),
           count(*), count(*) FILTER (span.is_error), min(span.start_ns) AS first_ns,
           greatest(max(span.end_ns) - min(span.start_ns), 0) / 1e9
    FROM span_records span
    LEFT JOIN span_records parent ON parent.trace_id = span.trace_id AND parent.span_id = span.parent_id
    GROUP BY span.trace_id ORDER BY first_ns, span.trace_id
"""


@dataclass(frozen=True, slots=True)
class TraceSummary:
    trace_id: str
    root_name: str
    spans: int
    errors: int
    start_ns: int
    seconds: float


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
                # The range of ids lets DuckDB pass over most of a large store when it looks for repeats.
                parameters = [list(batch.values()), min(batch)[0], max(batch)[0]]
                added += db.execute(_INSERT, parameters).fetchall()[0][0]
            db.commit()
        return added

    def remove(self, trace_ids: Sequence[str]) -> None:
        with self._open(write=True) as db:
            db.execute(f"DELETE {_OF_TRACES}", [json.dumps(trace_ids)])

    def load(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        """The stored traces among `trace_ids`. One that has grown past `MAX_SPANS` is refused."""
        wanted = [json.dumps(trace_ids), min(trace_ids, default=""), max(trace_ids, default="")]
        with self._open() as db:
            extents = db.execute(_EXTENTS, wanted).fetchall()
            if not extents:
                return {}
            for trace_id, spans, _, _ in extents:
                if spans > MAX_SPANS:
                    raise TraceTooLargeError(trace_id)
            stretches = _stretches((first, last) for _, _, first, last in extents)
            rows = [row for stretch in stretches for row in db.execute(_LOAD, [*wanted, *stretch]).fetchall()]
        return {trace.trace_id: trace for trace in group_traces(map(_span, rows))}

    def traces(self) -> Iterator[Trace]:
        """Every stored trace in order of arrival, loaded a few at a time with the file left free in between.

        Those that are too large come last, so that their refusal costs no other trace.
        """
        with self._open() as db:
            sizes = db.execute(_SIZES, [MAX_SPANS]).fetchall()
        if not sizes:
            raise self._no_traces()
        for trace_ids in _loads(sizes):
            loaded = self.load(trace_ids)
            # Another process may have removed one meanwhile.
            yield from (loaded.pop(trace_id) for trace_id in trace_ids if trace_id in loaded)

    def summaries(self) -> list[TraceSummary]:
        """Every stored trace, in start order."""
        with self._open() as db:
            return [TraceSummary(*row) for row in db.execute(_SUMMARIES).fetchall()]

    def resolve(self, prefix: str) -> str:
        """The id of the one stored trace that starts with `prefix`, in any letter case."""
        digits = well_formed(prefix).strip().lower().removeprefix("0x").replace("-", "")
        query = "SELECT DISTINCT trace_id FROM span_records WHERE starts_with(trace_id, ?) ORDER BY trace_id"
        with self._open() as db:
            matches: list[str] = [row[0] for row in db.execute(query, [digits]).fetchall()] if digits else []
        if not matches:
            raise ChaostraceError(f"no trace in {self.path.parent} has an id that starts with {prefix!r}")
        if len(matches) > 1:
            examples = ", ".join(matches[:3]) + (", ..." if len(matches) > 3 else "")
            raise ChaostraceError(f"{len(matches)} trace ids start with {prefix!r}: {examples}. Give more digits")
        return matches[0]

    def _no_traces(self) -> StoreError:
        return StoreError(
            f"there are no traces in {self.path.parent}. Run `chaostrace generate` or `import`, or set --store"
        )

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            if not write and not self.path.exists():
                raise self._no_traces()
            with held(self.path, self._wait_seconds, write=write) as db:
                self._check_format(db, write)
                yield db
        except (duckdb.Error, OSError) as error:
            cause = " ".join(str(error).split())
            # DuckDB passes on the system's wording, and not its number.
            if full := next((text for text in map(os.strerror, _DISK_FULL) if text in cause), None):
                raise StoreError(
                    f"cannot write {self.path}: {full}. Free some space, or choose another --store"
                ) from error
            raise StoreError(f"cannot use {self.path}: {cause}") from error

    def _check_format(self, db: duckdb.DuckDBPyConnection, write: bool) -> None:
        try:
            version = db.execute("SELECT version FROM store_format").fetchall()[0][0]
        except duckdb.CatalogException:
            if not write:  # The first writer was killed before its commit.
                raise self._no_traces() from None
            db.execute(f"BEGIN; {resources.files(__package__).joinpath('schema.sql').read_text('utf-8')} COMMIT;")
            return
        check_format(self.path, version, FORMAT_VERSION, StoreError)


def _stretches(extents: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ranges of rows that cover these, joined where they lie close together."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(extents):
        if joined and first - joined[-1][1] < ROW_GROUP_SPANS:
            first, last = joined[-1][0], max(last, joined.pop()[1])
        joined.append((first, last))
    return joined


def _batches(spans: Iterable[Span]) -> Iterator[dict[tuple[str, str], str]]:
    """Rows as JSON, by trace and span id. The first copy of a repeated span is the one kept."""
    batch: dict[tuple[str, str], str] = {}
    characters = 0
    for span in spans:
        row = dict(zip(_COLUMNS, _VALUES(span), strict=True))
        for column in _JSON_COLUMNS:
            row[column] = _encoded(row[column])
        characters += len(batch.setdefault((span.trace_id, span.span_id), _encoded(row)))
        if len(batch) == _BATCH_SPANS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = {}, 0
    if batch:
        yield batch


def _encoded(value: Any) -> str:
    try:
        return to_json(value).decode()
    except (PydanticSerializationError, UnicodeError):  # Half of a surrogate pair.
        return well_formed(json.dumps(value, ensure_ascii=False))


def _loads(sizes: Iterable[tuple[str, int]]) -> Iterator[list[str]]:
    trace_ids: list[str] = []
    total = 0
    for trace_id, spans in sizes:
        if trace_ids and total + spans > _LOADED_SPANS:
            yield trace_ids
            trace_ids, total = [], 0
        trace_ids.append(trace_id)
        total += spans
    yield trace_ids


def _span(row: tuple[Any, ...]) -> Span:
    values = dict(zip(_COLUMNS, row, strict=True))
    for column in _JSON_COLUMNS:
        values[column] = json.loads(values[column])
    values["events"] = tuple(values["events"])
    return Span(**values)
