"""Runs a model's SQL on a private, in-memory copy of some traces."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing

from chaostrace.detectors.content import cut
from chaostrace.errors import ChaostraceError
from chaostrace.traces.trace import Trace

_MOST_ROWS = 30
_CELL_CHARACTERS = 300
_STORED_CHARACTERS = 20_000
_LONGEST_ROW_BYTES = 500_000
_SECONDS = 2
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def query(runs: Mapping[str, Trace], sql: str) -> str:
    """Only reading is authorised, so a statement cannot write, attach a file or set a pragma."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(
            "CREATE TABLE spans (run TEXT, number INTEGER, parent INTEGER, kind TEXT, component TEXT, agent TEXT, "
            "start_ms REAL, ms REAL, error TEXT, input TEXT, output TEXT)"
        )
        db.executemany(f"INSERT INTO spans VALUES ({', '.join('?' * 11)})", _rows(runs))
        db.execute("PRAGMA temp_store = MEMORY")
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_ROW_BYTES)
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        deadline = time.monotonic() + _SECONDS
        db.set_progress_handler(lambda: time.monotonic() > deadline, 100)
        try:
            cursor = db.execute(sql)
            rows = cursor.fetchmany(_MOST_ROWS + 1)
        except (sqlite3.Error, ValueError) as error:
            raise ChaostraceError(f"{error}. Give one SELECT on the table spans, of at most {_SECONDS} s") from error
        lines = [[column[0] for column in cursor.description or ()], *rows[:_MOST_ROWS]]
    table = "\n".join(" | ".join(cut(str(cell), _CELL_CHARACTERS) for cell in line) for line in lines)
    return table + ("\n(more rows follow)" if len(rows) > _MOST_ROWS else "" if rows else "\n(no rows)")


def _rows(runs: Mapping[str, Trace]) -> Iterator[tuple[object, ...]]:
    for run, trace in runs.items():
        numbers = {span.span_id: number for number, span in enumerate(trace.spans, 1)}
        for span in trace.spans:
            place = (run, numbers[span.span_id], numbers.get(span.parent_id or ""))
            times = (round((span.start_ns - trace.spans[0].start_ns) / 1e6, 1), round(span.seconds * 1000, 1))
            error = (span.error or "error") if span.is_error else None
            names = map(_storable, (span.kind, span.component, span.agent))
            yield *place, *names, *times, *map(_storable, (error, span.input, span.output))


def _storable(text: str | None) -> str | None:
    """SQLite refuses a lone surrogate."""
    return text and text[:_STORED_CHARACTERS].encode(errors="replace").decode()
