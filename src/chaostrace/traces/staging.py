"""Spans on disk, where those of one trace are brought together however far apart they were read."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from itertools import groupby, islice
from operator import attrgetter

from chaostrace.errors import StoreError
from chaostrace.traces.span import Span
from chaostrace.traces.trace import MAX_SPANS, Trace, TraceTooLargeError

_SPAN_VALUES = attrgetter(*(field.name for field in fields(Span)))
_SPANS_BETWEEN_COUNTS = 1000
# Traces are numbered as they appear, so the index of spans grows at its end. Keyed by random ids, it would outgrow the
# cache, and each insert would cost more than the last.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE traces (number INTEGER PRIMARY KEY, trace_id TEXT UNIQUE, spans INTEGER);
    CREATE TABLE spans (trace INTEGER, span_id TEXT, span BLOB, UNIQUE (trace, span_id));
"""


class Staging:
    """Of two spans with the same ids, the first is kept, as in the store."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM traces").fetchone()[0])

    def __contains__(self, trace_id: str) -> bool:
        return self._db.execute("SELECT 1 FROM traces WHERE trace_id = ?", [trace_id]).fetchone() is not None

    def add(self, spans: Iterable[Span]) -> None:
        """Stops reading as soon as a trace is past `MAX_SPANS`."""
        for trace_id, run in groupby(spans, key=attrgetter("trace_id")):
            self._db.execute("INSERT OR IGNORE INTO traces VALUES (NULL, ?, 0)", [trace_id])
            number, count = self._db.execute(
                "SELECT number, spans FROM traces WHERE trace_id = ?", [trace_id]
            ).fetchone()
            rows = ((number, span.span_id, pickle.dumps(_SPAN_VALUES(span))) for span in run)
            while some := list(islice(rows, _SPANS_BETWEEN_COUNTS)):
                count += self._db.executemany("INSERT OR IGNORE INTO spans VALUES (?, ?, ?)", some).rowcount
                if count > MAX_SPANS:
                    raise TraceTooLargeError(trace_id)
            self._db.execute("UPDATE traces SET spans = ? WHERE number = ?", [count, number])

    def traces(self) -> Iterator[Trace]:
        """In order of first appearance."""
        return (trace for trace, _ in self._read("number"))

    def sized_traces_by_id(self) -> Iterator[tuple[Trace, int]]:
        """Each with the bytes that it takes here."""
        return self._read("trace_id")

    def _read(self, order: str) -> Iterator[tuple[Trace, int]]:
        for (number,) in self._db.execute(f"SELECT number FROM traces ORDER BY {order}"):
            blobs = [blob for (blob,) in self._db.execute("SELECT span FROM spans WHERE trace = ?", [number])]
            yield Trace(Span(*pickle.loads(blob)) for blob in blobs), sum(map(len, blobs))


@contextmanager
def staged(spans: Iterable[Span]) -> Iterator[Staging]:
    """All of `spans` are read before the block starts. A few thousand never leave memory."""
    try:
        # With no name, SQLite uses a temporary file that vanishes even if the process is killed.
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.executescript(_SCHEMA)
            staging = Staging(db)
            staging.add(spans)
            yield staging
    except sqlite3.Error as error:
        raise StoreError(
            f"cannot hold the spans in a temporary file: {error}. Free some space, or set TMPDIR"
        ) from error
