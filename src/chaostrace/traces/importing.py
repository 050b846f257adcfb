"""Trace files into the store."""

import pickle
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path

from chaostrace.errors import StoreError
from chaostrace.traces.files import OnSkip, read_spans
from chaostrace.traces.span import Span
from chaostrace.traces.store import TraceStore, pause_after_write
from chaostrace.traces.trace import Trace

# A transaction ends with the trace that takes it past this size.
_TRANSACTION_BYTES = 32 * 1024 * 1024
_SPAN_VALUES = attrgetter(*(field.name for field in fields(Span)))


@dataclass(frozen=True, slots=True)
class ImportResult:
    files: int
    """Trace files read. Those passed over in a folder are not counted."""
    traces: int
    spans: int
    """Distinct spans in the files."""
    new_spans: int
    """Those that the store did not have."""
    cases: int = 0
    """Traces that came with a label."""


def import_files(store: TraceStore, paths: Sequence[Path], on_skip: OnSkip | None = None) -> ImportResult:
    """Store the spans in these files and folders. If any file is malformed, nothing at all is stored.

    Every file is read before the store is opened. The store then takes whole traces, a few thousand spans at a time,
    so other processes get their turn, and repeating an interrupted import completes it.
    """
    files: list[Path] = []
    traces = spans = new_spans = 0
    pause_seconds = 0.0
    try:
        # With no name, SQLite uses a temporary file that vanishes even if the process is killed.
        with closing(sqlite3.connect("")) as staging:
            _stage(staging, read_spans(paths, on_skip, on_read=files.append))
            for transaction in _transactions(staging):
                time.sleep(pause_seconds)
                started = time.monotonic()
                new_spans += store.add(span for trace in transaction for span in trace.spans)
                pause_seconds = pause_after_write(time.monotonic() - started)
                traces += len(transaction)
                spans += sum(map(len, transaction))
    except sqlite3.Error as error:
        raise StoreError(
            f"cannot hold the spans in a temporary file: {error}. Free some space, or set TMPDIR"
        ) from error
    return ImportResult(len(files), traces, spans, new_spans)


def _stage(staging: sqlite3.Connection, spans: Iterable[Span]) -> None:
    """Put the spans on disk, where those of one trace can be brought together however far apart they were."""
    staging.execute("CREATE TABLE spans (trace_id TEXT, span_id TEXT, span BLOB, UNIQUE (trace_id, span_id))")
    rows = ((span.trace_id, span.span_id, pickle.dumps(_SPAN_VALUES(span))) for span in spans)
    staging.executemany("INSERT OR IGNORE INTO spans VALUES (?, ?, ?)", rows)


def _transactions(staging: sqlite3.Connection) -> Iterator[list[Trace]]:
    traces: list[Trace] = []
    size = 0
    for _, rows in groupby(staging.execute("SELECT trace_id, span FROM spans ORDER BY trace_id"), key=itemgetter(0)):
        if size >= _TRANSACTION_BYTES:
            yield traces
            traces, size = [], 0
        blobs = [blob for _, blob in rows]
        traces.append(Trace(Span(*pickle.loads(blob)) for blob in blobs))
        size += sum(map(len, blobs))
    yield traces
