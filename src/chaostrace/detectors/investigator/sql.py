"""Runs a model's SQL on a private, in-memory copy of some traces. It holds nothing else, and can open no file."""

import json
import sqlite3
import time
from collections.abc import Iterator

from chaostrace.detectors.content import cut
from chaostrace.errors import ChaostraceError
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

MOST_ROWS = 30
STORED_CHARACTERS = 20_000
_CELL_CHARACTERS = 300
_LONGEST_ROW_BYTES = 500_000
_MOST_MEMORY_BYTES = 2**30
_SECONDS = 2
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
_SCHEMA = f"""
    CREATE TABLE spans (
        run TEXT, trace_id TEXT, started TEXT, number INTEGER, parent INTEGER, span_id TEXT, name TEXT, kind TEXT,
        component TEXT, agent TEXT, start_ms REAL, ms REAL, size INTEGER, error TEXT, input TEXT, output TEXT,
        attributes TEXT
    );
    CREATE INDEX spans_of_trace ON spans (trace_id, number);
    PRAGMA temp_store = MEMORY;
    PRAGMA hard_heap_limit = {_MOST_MEMORY_BYTES};
    -- SQLite sets these up at their first use, which it counts as a write.
    SELECT * FROM json_each('[]'), json_tree('[]');
"""


class SpanTable:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_ROW_BYTES)

    def add(self, trace: Trace, run: str = "trace", started: str | None = None) -> None:
        """Only the run `trace` is given its id. That of a clean run could tell which case is a control."""
        rows = ((run, trace.trace_id if run == "trace" else None, started, *row) for row in _rows(trace))
        self._db.executemany(f"INSERT INTO spans VALUES ({', '.join('?' * 17)})", rows)

    def remove(self, trace_id: str) -> None:
        self._db.execute("DELETE FROM spans WHERE trace_id = ?", [trace_id])

    @property
    def bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def query(self, sql: str) -> str:
        """Only reading is authorised, so a statement cannot write, attach a file or use a pragma."""
        self._db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
        deadline = time.monotonic() + _SECONDS
        self._db.set_progress_handler(lambda: time.monotonic() > deadline, 100)
        cursor = self._db.cursor()
        try:
            rows = cursor.execute(sql).fetchmany(MOST_ROWS + 1)
            lines = [[column[0] for column in cursor.description or ()], *rows[:MOST_ROWS]]
        except (sqlite3.Error, ValueError, MemoryError) as error:
            cause = cut(str(error), _CELL_CHARACTERS) or "out of memory"
            raise ChaostraceError(
                f"{cause}. Give one SQLite SELECT on the table spans, of at most {_SECONDS} s"
            ) from error
        finally:
            cursor.close()
            self._db.set_authorizer(None)
            self._db.set_progress_handler(None, 0)
        table = "\n".join(" | ".join(map(_cell, line)) for line in lines)
        return table + ("\n(more rows follow)" if len(rows) > MOST_ROWS else "" if rows else "\n(no rows)")

    def close(self) -> None:
        self._db.close()


def other_attributes(span: Span) -> dict[str, object]:
    """Without those that only repeat its content."""
    return {key: value for key, value in span.attributes.items() if value not in (span.input, span.output)}


def _cell(value: object) -> str:
    return "NULL" if value is None else " ".join(cut(str(value), _CELL_CHARACTERS).splitlines())


def _rows(trace: Trace) -> Iterator[tuple[object, ...]]:
    numbers = {span.span_id: number for number, span in enumerate(trace.spans, 1)}
    for span in trace.spans:
        times = (round((span.start_ns - trace.spans[0].start_ns) / 1e6, 1), round(span.seconds * 1000, 1))
        error = (span.error or "error") if span.is_error else None
        yield (
            numbers[span.span_id],
            numbers.get(span.parent_id or ""),
            *map(_storable, (span.span_id, span.name, span.kind, span.component, span.agent)),
            *(times if trace.is_timed else (None, None)),
            None if span.output is None else len(span.output),
            *map(_storable, (error, span.input, span.output)),
            _attributes(span),
        )


def _attributes(span: Span) -> str:
    """Valid JSON, so long values are left out and not cut."""
    kept, room = {}, STORED_CHARACTERS
    for key, value in other_attributes(span).items():
        if (size := len(json.dumps([key, value], default=str))) <= min(room, _CELL_CHARACTERS * 2):
            kept[key], room = value, room - size
    return json.dumps(kept, default=str)


def _storable(text: str | None) -> str | None:
    """SQLite refuses a lone surrogate."""
    return text and text[:STORED_CHARACTERS].encode(errors="replace").decode()
