"""Takes a standing server's calls to a scribe as they end. When the scribe falls behind, new calls wait for it."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from chaostrace.chaos.censor import Censor
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.run import LiveRun, Record
from chaostrace.common.display import counted
from chaostrace.errors import StoreError
from chaostrace.runner.standing.scribe import Batch, News, Receipt, Scribe, parcel_of
from chaostrace.runner.standing.scribe_process import ScribeProcess

MOST_WAITING_BYTES = 24 * 2**20
"""Of calls that are not yet on disk."""
_LEAST_WAITING_BYTES = 2**20
_WAITING_SECONDS = 2
"""Less may wait if it would take the scribe longer than this, so that a stop is quick whatever the text."""
_BATCH_BYTES = 5 * 2**20
PARCEL_CALLS = 48
_PARCEL_BYTES = 8 * 2**20
_REPEATS_PER_BYTE = 12
"""Text that has been seen before is about so many times as cheap to store."""
_CALL_BYTES = 2_000
"""What a call counts for besides its text, so that small ones are bounded too."""
_FLUSH_SECONDS, _LOOKS = 0.5, 20
_MOST_HELD = 64
_HELD_NS = 30 * 10**9

Listener = Callable[[Injection | str], None]
"""Called with each injection, and with a message when something goes wrong."""


class _Parcel(NamedTuple):
    data: bytes
    calls: int
    bytes: int
    """What it counts for: its size, or a share of its prompts if they repeat each other."""


class Capture:
    """It is used from one event loop. With no store, it only reports the injections."""

    def __init__(self, run: LiveRun, censor: Censor, store: Path | None, listener: Listener) -> None:
        self.run, self.censor = run, censor
        self.may_revise: Callable[[Record], bool] = lambda record: False
        """Whether a transport may yet change the record of a call that has ended."""
        self._store, self._listener, self._news = store, listener, News(censor.secrets)
        self._scribe = ScribeProcess(censor, store) if store else Scribe(censor, None)
        self._parcels: deque[_Parcel] = deque()
        self._waiting_bytes = self._new_calls = self._new_bytes = 0
        self._room = min(MOST_WAITING_BYTES, _BATCH_BYTES)
        self._has_room, self._is_due = asyncio.Event(), asyncio.Event()
        self._has_room.set()
        self._is_stopping = self._was_burst = False
        self._number, self._batch = 0, list[_Parcel]()
        self._last = Receipt()

    async def admit(self, size: int) -> None:
        """Wait until there is room for one more call, whose request has so many bytes."""
        if self._new_calls >= PARCEL_CALLS or self._new_bytes >= _PARCEL_BYTES:
            self._sweep()
        while not self._has_room.is_set():
            await self._has_room.wait()
        self._new_calls, self._new_bytes = self._new_calls + 1, self._new_bytes + size

    def add(self, records: Sequence[Record]) -> None:
        ordered = sorted(records, key=attrgetter("end_ns"))
        for start in range(0, len(ordered), PARCEL_CALLS):
            some = ordered[start : start + PARCEL_CALLS]
            data = parcel_of(some, self._news.take())
            prompts = sum(len(turn.text) for each in some if each.call.boundary == "llm" for turn in each.call.payload)
            size = max(len(data), prompts // _REPEATS_PER_BYTE) + len(some) * _CALL_BYTES
            self._parcels.append(_Parcel(data, len(some), size))
            self._waiting_bytes += self._parcels[-1].bytes
        if self._waiting_bytes >= self._batch_bytes:
            self._is_due.set()
        if self._waiting_bytes >= self._room:
            self._has_room.clear()

    @asynccontextmanager
    async def going(self, *, check_store: bool = False) -> AsyncIterator[None]:
        """At the end every call is on disk, or a `StoreError` says how many are not."""
        try:
            if check_store and (failure := (await asyncio.to_thread(self._scribe.write, Batch(-1, []))).failure):
                raise StoreError(failure)
            writing = asyncio.create_task(self._write_until_stopped())
            try:
                yield
            finally:
                self._is_stopping = True
                self._is_due.set()
                await writing
                await self._finish()
        finally:
            if isinstance(self._scribe, ScribeProcess):
                await asyncio.to_thread(self._scribe.close)

    @property
    def _batch_bytes(self) -> int:
        """So much is worth writing at once. One batch is gathered while another is written."""
        return min(self._room // 2, _BATCH_BYTES)

    def _sweep(self) -> None:
        self._new_calls = self._new_bytes = 0
        held, recent_ns = itertools.count(), time.time_ns() - _HELD_NS

        def is_held(record: Record) -> bool:
            """A task may yet be polled for its result."""
            may_change = (record.reply and record.reply.pending) or self.may_revise(record)
            return bool(may_change) and record.end_ns > recent_ns and next(held) < _MOST_HELD

        self.add(self.run.take_ended(is_held))

    async def _write_until_stopped(self) -> None:
        swept_at = time.monotonic()
        while not self._is_stopping:
            if self._last.failure:
                await asyncio.sleep(_FLUSH_SECONDS)
            await self._gather(swept_at + _FLUSH_SECONDS)
            swept_at = time.monotonic()
            self._was_burst = bool(self._parcels)
            self._sweep()
            if self._batch or self._parcels or self._last.is_behind:
                await self._write()

    async def _gather(self, give_up: float) -> None:
        """Until a batch is full or is old enough. Once a burst has ended there is nothing more to wait for."""
        while time.monotonic() < give_up:
            before = self._waiting_bytes, self._new_calls
            with suppress(TimeoutError):
                # `wait_for` would take several turns of a busy loop even when a batch is due, with the scribe idle.
                async with asyncio.timeout(_FLUSH_SECONDS / _LOOKS):
                    await self._is_due.wait()
            is_quiet = before == (self._waiting_bytes, self._new_calls)
            if self._is_due.is_set() or (is_quiet and (self._parcels or self._was_burst)):
                return

    async def _finish(self) -> None:
        self.run.end()
        self.add(self.run.take_ended())
        while self._batch or self._parcels or self._last.is_behind:
            await self._write()
            if self._last.failure:
                lost = sum(parcel.calls for parcel in (*self._batch, *self._parcels)) - self._last.kept
                raise StoreError(f"{counted(lost, 'call')} could not be stored: {self._last.failure}")
            if self._last.is_behind and not self._parcels:
                self._tell(f"spans still wait in {self._store}. The next command that finds it free will store them")
                break

    async def _write(self) -> None:
        if not self._batch:
            self._number, size = self._number + 1, 0
            while self._parcels and size < self._room // 2:  # A scribe that is behind gains by fewer, larger writes.
                self._batch.append(self._parcels.popleft())
                size += self._batch[-1].bytes
        is_last = self.run.over.is_set() and not self._parcels
        batch = Batch(self._number, [parcel.data for parcel in self._batch], is_last)
        size, started = sum(parcel.bytes for parcel in self._batch), time.monotonic()
        receipt = await asyncio.to_thread(self._scribe.write, batch)
        if not receipt.failure:
            self._waiting_bytes, self._batch = self._waiting_bytes - size, []
            if size >= self._batch_bytes:  # The time of a smaller one is mostly that of opening the store.
                in_time = int(size * _WAITING_SECONDS / max(time.monotonic() - started, 0.001))
                self._room = min(max(in_time, _LEAST_WAITING_BYTES), MOST_WAITING_BYTES)
        if self._waiting_bytes < self._room:
            self._has_room.set()
        if self._waiting_bytes < self._batch_bytes and not self._is_stopping:
            self._is_due.clear()
        self._news.hear(receipt.credentials)
        for injection in receipt.injections:
            self._tell(injection)
        if (trouble := self._trouble_in(receipt)) != self._trouble_in(self._last):
            self._tell(trouble or "calls are being stored again")
        self._last = receipt

    def _trouble_in(self, receipt: Receipt) -> str | None:
        if receipt.failure:
            return f"{receipt.failure}. Calls are held in memory, and soon new ones will wait until it is put right"
        return receipt.delay and f"{receipt.delay}. Meanwhile spans wait on disk beside it"

    def _tell(self, event: Injection | str) -> None:
        with suppress(OSError):  # Whoever read our output has gone, which is no reason to lose calls.
            self._listener(event)
