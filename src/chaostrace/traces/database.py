"""Holds a DuckDB file for one operation, since DuckDB shuts out every other process meanwhile."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from chaostrace.errors import StoreError

ROW_GROUP_SPANS = 4096
_POLL_SECONDS = 0.01

# One process may not hold the same file both read-only and writable, so its threads take turns.
_IN_PROCESS = threading.RLock()
# Starting an engine takes ten times as long as attaching a file, so the last one is kept.
_IDLE_ENGINE: dict[tuple[int, Path], duckdb.DuckDBPyConnection] = {}


def pause_after_write(write_seconds: float) -> float:
    """How long a process that writes again and again leaves the file free, so that those polling for it get in."""
    return min(max(write_seconds / 2, 3 * _POLL_SECONDS), 0.25)


@contextmanager
def held(path: Path, wait_seconds: float, *, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
    if write and not path.exists():
        _create(path)
    key = (os.getpid(), path.absolute())
    with _IN_PROCESS:
        db = _IDLE_ENGINE.pop(key, None) or duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": f"{path.absolute()}.tmp"}
        )
        try:
            with _interruptible(db):
                _attach(db, path, wait_seconds, write)
                yield db
                _detach(db, key)
        except BaseException:
            db.close()
            raise


def _attach(db: duckdb.DuckDBPyConnection, path: Path, wait_seconds: float, write: bool) -> None:
    """Only ATTACH can set the size of a row group. Each commit rewrites the last one, whole and in memory."""
    quoted = str(path.absolute()).replace("'", "''")
    mode = f"ROW_GROUP_SIZE {ROW_GROUP_SPANS}" if write else "READ_ONLY"
    give_up = time.monotonic() + wait_seconds
    while True:
        try:
            db.execute(f"ATTACH '{quoted}' AS store (TYPE duckdb, {mode}); USE store")
            return
        except duckdb.IOException as error:
            # DuckDB has no error type for a held lock. The second wording is the one on Windows.
            if "set lock" not in str(error) and "already open" not in str(error):
                raise
            if time.monotonic() >= give_up:
                raise StoreError(
                    f"the store is busy: another process has had {path} open for {wait_seconds:g} s. "
                    "Close it, or choose another --store"
                ) from error
            time.sleep(_POLL_SECONDS)


def _detach(db: duckdb.DuckDBPyConnection, key: tuple[int, Path]) -> None:
    try:
        db.execute("USE memory; DETACH store")
    except duckdb.Error:
        db.close()  # The checkpoint failed, and what was committed is safe in the log.
    else:
        _IDLE_ENGINE.clear()
        _IDLE_ENGINE[key] = db


def _create(path: Path) -> None:
    """The file appears whole or not at all. DuckDB never again opens one whose headers were cut short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if Path(f"{path}.wal").exists():
        return  # The log of a deleted file, which DuckDB discards only if it makes the new one itself.
    with tempfile.TemporaryDirectory(prefix=".new-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        duckdb.connect(draft).close()
        # Unlike a rename, a link never replaces a file that another process has just made. On a file system with no
        # links, DuckDB makes the file in place.
        with suppress(OSError):
            os.link(draft, path)


@contextmanager
def _interruptible(db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB turns Ctrl-C into a `RuntimeError`, and leaves the query running, which closing would wait for."""
    try:
        yield
    except RuntimeError as error:
        if str(error) != "Query interrupted":
            raise
        db.interrupt()
        raise KeyboardInterrupt from None
