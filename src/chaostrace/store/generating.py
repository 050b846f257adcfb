"""Adds a benchmark's runs to a store, so that a crash at any point leaves no label without its trace."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from chaostrace.common.files import make_store
from chaostrace.errors import StoreError
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces.span import Span
from chaostrace.traces.store import BUSY_WAIT_SECONDS, TraceStore


@contextmanager
def sole_generator(store: Path) -> Iterator[None]:
    """Lock the store against a second generator. The operating system holds the lock, so it cannot go stale."""
    lock = filelock.FileLock(make_store(store) / "generate.lock", BUSY_WAIT_SECONDS, mode=0o600)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise StoreError(
            f"the store is busy: another command is generating in {store}. Wait for it, or choose another --store"
        ) from error
    except OSError as error:
        raise StoreError(f"cannot use {store} as a store: {error.strerror}. Choose another --store") from error
    try:
        yield
    finally:
        lock.release()


def begin_generating(store: Path, benchmark: Benchmark, origins: Mapping[str, Mapping[str, str]]) -> None:
    traces, ledger = TraceStore(store), Ledger(store)
    traces.add([])  # A busy or unwritable store shows now, before any run is paid for.
    ledger.begin(benchmark)
    ledger.put_origins(benchmark, origins)
    if unlabelled := ledger.arriving():
        traces.remove(unlabelled)
        ledger.expect([])


def store_attempts(
    store: Path,
    benchmark: Benchmark,
    attempts: Sequence[Attempt],
    spans: Iterable[Span],
    replies: Mapping[str, bytes] | None = None,
) -> None:
    """The trace ids are noted first, so that after a crash the next start can remove the traces that got no label."""
    ledger = Ledger(store)
    ledger.expect([*ledger.arriving(), *(attempt.trace_id for attempt in attempts if attempt.trace_id)])
    stored = TraceStore(store).add(spans)
    if stored != (produced := sum(attempt.span_count for attempt in attempts)):
        raise StoreError(f"{stored} of {produced} spans were stored. Run the command again to resume")
    ledger.add_attempts(benchmark, attempts, replies)
