"""Spans in DuckDB."""

import copy
import errno
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import duckdb

from chaostrace.common.batching import within_budget
from chaostrace.errors import ChaostraceError, StoreError, check_format
from chaostrace.traces import detour, layout
from chaostrace.traces.database import ROW_GROUP_SPANS, DiskFullError, file_bytes, held
from chaostrace.traces.inbox import Inbox
from chaostrace.traces.layout import AMONG_IDS, FORMAT_VERSION
from chaostrace.traces.log_events import LogEvent, Signal, apart
from chaostrace.traces.redacting import Redactor
from chaostrace.traces.rows import ROW_COLUMNS, Rows, batches, span_from
from chaostrace.traces.span import Span
from chaostrace.traces.trace import MAX_SPANS, Trace, TraceTooLargeError, group_traces
from chaostrace.traces.values import well_formed

BUSY_WAIT_SECONDS = 10.0
_LOADED_BYTES = 16 * 2**20
_CLOSE_ROWS = 256
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_WHERE_TRACES = f"WHERE trace_id {AMONG_IDS} AND trace_id BETWEEN ? AND ?"
_OF_TRACES = f"FROM span_rows {_WHERE_TRACES}"
_STORED = f"SELECT trace_id, span_id {_OF_TRACES} AND span_id {AMONG_IDS}"
# The ids alone are read first, to count the spans and find where the rows lie. DuckDB then passes over what is outside
# either range, which is nearly everything for traces that arrived together, or are close in id and were imported.
_PLACES = f"""
    SELECT trace_id, count(*), min(rowid), max(rowid), list(DISTINCT prefix_id)
    FROM {{rows}} {_WHERE_TRACES} GROUP BY trace_id, rowid // {ROW_GROUP_SPANS}
"""
_LOAD = f"SELECT {', '.join(ROW_COLUMNS)} FROM {{rows}} {_WHERE_TRACES} AND rowid BETWEEN ? AND ?"
_EXTENTS = """
    SELECT trace_id, count(*), sum(bytes), max(end_ns), max(stored_ns) FROM {rows} {only}
    GROUP BY trace_id ORDER BY min((stored_ns, rowid))
"""
# The root is the earliest span whose parent is not stored. If the parents form a cycle, it is the earliest span.
_SUMMARIES = """
    SELECT span.trace_id,
           first(span.name ORDER BY parent.span_id IS NOT NULL, span.start_ns, span.end_ns DESC, span.span_id),
           count(*), count(*) FILTER (span.is_error), min(span.start_ns) AS first_ns,
           greatest(max(span.end_ns) - min(span.start_ns), 0) / 1e9
    FROM {rows} span
    LEFT JOIN {rows} parent ON parent.trace_id = span.trace_id AND parent.span_id = span.parent_id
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


class Extent(NamedTuple):
    trace_id: str
    spans: int
    bytes: int
    """About what it takes in memory."""
    end_ns: int
    stored_ns: int
    """When its last span was stored, or zero in a store of format 1."""


class TraceStore:
    """`DIR/traces.duckdb`. An operation waits up to `wait_seconds` for another process, then raises `StoreError`.

    Earlier releases stored imported traces as they came. So credentials are taken out of whatever is read, and out of
    the file itself by the first write.
    """

    def __init__(self, directory: Path, *, wait_seconds: float = BUSY_WAIT_SECONDS, catches_up: bool = True) -> None:
        """Unless it `catches_up`, reading never writes, and traces that are only in the inbox are not listed."""
        self.path = directory / "traces.duckdb"
        self.inbox = Inbox(directory)
        self._wait_seconds, self._catches_up = wait_seconds, catches_up

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor()

    def waiting_for(self, seconds: float) -> Self:
        other = copy.copy(self)
        other._wait_seconds = seconds
        return other

    def add(self, spans: Iterable[Span]) -> int:
        """Store the spans that are not stored yet, all or none, and return how many were new."""
        return self.add_rows(batches(spans))

    def add_rows(self, batches: Iterable[Rows], *, are_new: bool = False) -> int:
        """Looking for repeats reads a block of every row group, so a caller that just made the ids says `are_new`."""
        with self._writable() as db, layout.writing(db) as now_ns:
            return sum(layout.insert(db, rows, now_ns, () if are_new else _stored(db, rows)) for rows in batches)

    def deliver(self, signals: Sequence[Signal]) -> None:
        """Store what an exporter sent. A log event joins its span, whichever of the two comes first."""
        # `Trace` keeps the last copy of a repeated span, and the store the first.
        sent = [span for trace in group_traces(reversed(apart(signals)[0])) for span in trace.spans]
        ids = {(span.trace_id, span.span_id) for span in sent}
        early = [each for each in self.inbox.early_events(sent) if (each.trace_id, each.span_id) in ids]
        spans, _ = apart([*sent, *early])
        if spans:
            self.add(spans)
        # A span that was sent again is not stored again, so even the events that came with one are looked at.
        events = [*early, *(each for each in signals if isinstance(each, LogEvent))]
        self.inbox.swap_early_events(early, self._join(events) if events else [])

    def _join(self, events: Sequence[LogEvent]) -> list[LogEvent]:
        """Add the events to their stored spans, and return those that have none."""
        these = f"{_OF_TRACES} AND trace_id || span_id {AMONG_IDS}"

        def naming(signals: Sequence[Signal]) -> list[str]:
            keys = json.dumps(list({each.trace_id + each.span_id for each in signals}))
            return [*_naming([each.trace_id for each in signals]), keys]

        with self._writable() as db, layout.writing(db) as now_ns:
            found = db.execute(f"SELECT {', '.join(ROW_COLUMNS)} {these}", naming(events)).fetchall()
            prefixes = layout.prefixes(db, {row[ROW_COLUMNS.index("prefix_id")] for row in found})
            before = [span_from(row, prefixes) for row in found]
            after, early = apart([*before, *events])
            if changed := [span for span, old in zip(after, before, strict=True) if span != old]:
                db.execute(f"DELETE {these}", naming(changed))
                for rows in batches(changed):
                    layout.insert(db, rows, now_ns)
        return early

    def catch_up(self) -> bool:
        """Store some of what waits in the inbox, and say whether more does."""
        if self.inbox.waiting()[0]:
            self.add([])  # While the store is busy, nothing is unpacked in vain.
            signals, last = self.inbox.oldest()
            self.deliver(self.redactor.signals(signals))
            self.inbox.remove(last)
        return bool(self.inbox.waiting()[0])

    def remove(self, trace_ids: Sequence[str]) -> None:
        with self._writable() as db:
            db.execute(f"DELETE {_OF_TRACES}", _naming(trace_ids))

    def shrink(self, without: Collection[str]) -> None:
        """Remove these traces, and give all free space back. If the disk has no room for a copy, another is used."""
        for spare_folder in None, *detour.spare_folders():
            with suppress(DiskFullError), self._open(write=True) as (db, version):
                return layout.rewrite(db, self.path, version, without, spare_folder)
        raise DiskFullError(
            f"there is no room for a copy of the spans that {self.path} keeps, beside it or in the temporary folder. "
            "Prune more of them, or set TMPDIR to a folder on another disk"
        )

    def load(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        """The traces among `trace_ids`, with any spans that wait. One that has grown past `MAX_SPANS` is refused."""
        wanted = _naming(trace_ids)
        spans: list[Span] = []
        waiting = self.inbox.of_traces(trace_ids)
        with self._open() as (db, version):
            rows = layout.rows_of(version)
            places = db.execute(_PLACES.format(rows=rows), wanted).fetchall()
            counts: dict[str, int] = {}
            for trace_id, count, *_ in places:
                counts[trace_id] = counts.get(trace_id, 0) + count
                if counts[trace_id] > MAX_SPANS:
                    raise TraceTooLargeError(trace_id)
            prefixes = layout.prefixes(db, {each for *_, ids in places for each in ids})
            for stretch in _stretches((first, last) for _, _, first, last, _ in places):
                found = db.execute(_LOAD.format(rows=rows), [*wanted, *stretch])
                spans += (span_from(row, prefixes) for row in iter(found.fetchone, None))
        return self._joined(waiting, spans)

    def load_waiting(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        """Only the spans in the inbox, which can be read while another process writes to the store."""
        return self._joined(self.inbox.of_traces(trace_ids), [])

    def _joined(self, waiting: list[Signal], spans: list[Span]) -> dict[str, Trace]:
        if waiting:
            early = self.inbox.early_events(each for each in waiting if isinstance(each, Span))
            spans, _ = apart([*waiting, *spans, *early])
        return {trace.trace_id: trace for trace in group_traces(self.redactor.signals(spans))}

    def traces(self, trace_ids: Sequence[str] | None = None) -> Iterator[Trace]:
        """Those of `trace_ids` that are stored, in that order, or all in order of arrival.

        They are loaded a few at a time, by their size. One that is too large is refused only after the others.
        """
        extents = {each.trace_id: each for each in self.extents(trace_ids)}
        if trace_ids is None and not extents:
            raise self._no_traces()
        stored = [extents[each] for each in (extents if trace_ids is None else trace_ids) if each in extents]
        sized = ((each.trace_id, each.bytes) for each in stored if each.spans <= MAX_SPANS)
        for some in within_budget(sized, _LOADED_BYTES):
            loaded = self.load(some)
            # Another process may have removed one meanwhile.
            yield from (loaded[trace_id] for trace_id in some if trace_id in loaded)
            del loaded
        if too_large := [each.trace_id for each in stored if each.spans > MAX_SPANS]:
            raise TraceTooLargeError(*too_large)

    def extents(self, trace_ids: Sequence[str] | None = None) -> list[Extent]:
        """Of these stored traces or of all, in order of arrival."""
        only, wanted = ("", []) if trace_ids is None else (_WHERE_TRACES, _naming(trace_ids))
        with self.reading() as (db, rows):
            return [Extent(*row) for row in db.execute(_EXTENTS.format(rows=rows, only=only), wanted).fetchall()]

    def disk_bytes(self) -> int:
        return file_bytes(self.path)

    def used_bytes(self) -> int:
        """Without the log, and without the free blocks that a failed write leaves."""
        query = "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = 'store'"
        with self._open() as (db, _):
            return int(db.execute(query).fetchall()[0][0])

    def summaries(self) -> list[TraceSummary]:
        """Every stored trace, in start order."""
        with self.reading() as (db, table):
            rows = db.execute(_SUMMARIES.format(rows=table)).fetchall()
        names = {name: self.redactor.text(name) for name in {row[1] for row in rows}}
        return [TraceSummary(trace_id, names[name], *counts) for trace_id, name, *counts in rows]

    def resolve(self, prefix: str) -> str:
        """The id of the one stored trace that starts with `prefix`, in any letter case."""
        digits = well_formed(prefix).strip().lower().removeprefix("0x").replace("-", "")
        query = "SELECT DISTINCT trace_id FROM {} WHERE starts_with(trace_id, ?) ORDER BY trace_id"
        with self.reading() as (db, rows):
            matches: list[str] = (
                [row[0] for row in db.execute(query.format(rows), [digits]).fetchall()] if digits else []
            )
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
    def reading(self) -> Iterator[tuple[duckdb.DuckDBPyConnection, str]]:
        """The database, and what to select rows from. What a collector left waiting is stored first, if it can be."""
        with suppress(StoreError):
            while self._catches_up and self.waiting_for(0).catch_up():
                pass
        with self._open() as (db, version):
            yield db, layout.rows_of(version)

    @contextmanager
    def _writable(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A store of an older format is brought up to date first."""
        with self._open(write=True) as (db, version):
            if version == FORMAT_VERSION:
                yield db
                return
            layout.rewrite(db, self.path, version)
        with self._open(write=True) as (db, _):
            yield db

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[tuple[duckdb.DuckDBPyConnection, int]]:
        try:
            if not write and not self.path.exists():
                raise self._no_traces()
            with held(self.path, self._wait_seconds, write=write) as db:
                yield db, self._version(db, write)
        except (duckdb.Error, OSError) as error:
            cause = " ".join(str(error).split())
            # DuckDB passes on the system's wording, and not its number.
            if full := next((text for text in map(os.strerror, _DISK_FULL) if text in cause), None):
                raise DiskFullError(
                    f"cannot write {self.path}: {full}. Free some space, as `prune` does, or choose another --store"
                ) from error
            raise StoreError(f"cannot use {self.path}: {cause}") from error

    def _version(self, db: duckdb.DuckDBPyConnection, write: bool) -> int:
        try:
            version: int = db.execute("SELECT version FROM store_format").fetchall()[0][0]
        except duckdb.CatalogException:
            if not write:  # The first writer was killed before its commit.
                raise self._no_traces() from None
            layout.create_tables(db)
            return FORMAT_VERSION
        check_format(self.path, version, FORMAT_VERSION, StoreError)
        return version


def _stored(db: duckdb.DuckDBPyConnection, rows: Rows) -> list[tuple[str, str]]:
    """Repeats are looked up apart, since DuckDB would copy the whole batch several times to plan a join with it."""
    trace_ids, span_ids = zip(*rows.by_id, strict=True)
    return db.execute(_STORED, [*_naming(list(set(trace_ids))), json.dumps(span_ids)]).fetchall()


def _naming(trace_ids: Sequence[str]) -> list[str]:
    """The parameters of `_OF_TRACES`."""
    return [json.dumps(trace_ids), min(trace_ids, default=""), max(trace_ids, default="")]


def _stretches(extents: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ranges of rows that cover these, joined where they lie close together."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(extents):
        if joined and first - joined[-1][1] < _CLOSE_ROWS:
            first, last = joined[-1][0], max(last, joined.pop()[1])
        joined.append((first, last))
    return joined
