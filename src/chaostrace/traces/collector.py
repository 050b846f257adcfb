"""A standing OTLP receiver that writes to the store."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from chaostrace.traces.database import pause_after_write
from chaostrace.traces.receiver import receive_otlp
from chaostrace.traces.span import Span
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import group_traces


@asynccontextmanager
async def collect(store: TraceStore, *, host: str = "127.0.0.1", port: int) -> AsyncIterator[str]:
    """Receive OTLP into `store`, and yield the URL to send it to. A batch is acknowledged only after its commit."""
    # An unusable store is reported now, not to the first client, and readers find a store from the start.
    await asyncio.to_thread(store.add, [])
    async with receive_otlp(_GroupWriter(store).write, host=host, port=port) as url:
        yield url


class _GroupWriter:
    """Opening the file costs far more than a batch does, so requests that wait together share one transaction."""

    def __init__(self, store: TraceStore) -> None:
        self._store = store
        self._turn = asyncio.Lock()
        self._waiting: list[Span] = []
        self._next_write: asyncio.Task[None] | None = None
        self._free_until = 0.0

    async def write(self, spans: list[Span]) -> None:
        self._waiting += spans
        if self._next_write is None:
            self._next_write = asyncio.create_task(self._write_waiting())
        # One request's cancellation must not cancel the write of the others.
        await asyncio.shield(self._next_write)

    async def _write_waiting(self) -> None:
        async with self._turn:
            await asyncio.sleep(max(self._free_until - time.monotonic(), 0))
            spans, self._waiting, self._next_write = self._waiting, [], None
            started = time.monotonic()
            try:
                await asyncio.to_thread(self._add, spans)
            finally:
                self._free_until = time.monotonic() + pause_after_write(time.monotonic() - started)

    def _add(self, spans: list[Span]) -> None:
        # `Trace` keeps the last copy of a repeated span, and the store the first.
        self._store.add([span for trace in group_traces(reversed(spans)) for span in trace.spans])
