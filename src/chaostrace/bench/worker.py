"""The application harness of one worker process.

Its event loop runs in a thread, so that its servers stay up between jobs.
"""

import asyncio
import gc
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from chaostrace.apps import BUILT_IN, explaining_mistakes, load_app
from chaostrace.bench.jobs import Job, JobResult
from chaostrace.bench.selection import Endpoints

if TYPE_CHECKING:
    from chaostrace.bench.app_harness import AppHarness


class Worker:
    def __init__(self, sources: Sequence[str], endpoints: Endpoints) -> None:
        self.made_for = (tuple(sources), endpoints)
        self._started: Future[tuple[asyncio.AbstractEventLoop, AppHarness, asyncio.Event]] = Future()
        quieten_the_sdks()
        threading.Thread(target=asyncio.run, args=(self._serve(sources, endpoints),), daemon=True).start()

    def carry_out(self, job: Job) -> JobResult:
        loop, harness, _ = self._started.result()
        from chaostrace.bench.attempts import carry_out

        with explaining_mistakes(job.app):
            return asyncio.run_coroutine_threadsafe(carry_out(job, harness), loop).result()

    def close(self) -> None:
        if self._started.exception() is None:
            loop, _, closing = self._started.result()
            loop.call_soon_threadsafe(closing.set)

    async def _serve(self, sources: Sequence[str], endpoints: Endpoints) -> None:
        try:
            from chaostrace.bench.app_harness import open_app_harness

            apps = [load_app(source) for source in sources]
            async with AsyncExitStack() as exits:
                with explaining_mistakes(next((app.name for app in apps if app.name not in BUILT_IN), "")):
                    harness = await exits.enter_async_context(open_app_harness(apps, endpoints))
                # An error during warm-up recurs in the application's first job, which reports it.
                with suppress(Exception):
                    await harness.warm_up(apps[0])
                # A full garbage collection over the SDKs' long-lived objects would stall a run for a tenth of a second.
                gc.freeze()
                closing = asyncio.Event()
                self._started.set_result((asyncio.get_running_loop(), harness, closing))
                await closing.wait()
        except Exception as error:
            if not self._started.done():
                self._started.set_exception(error)


def quieten_the_sdks() -> None:
    """The SDKs log each failure that a fault causes. Those are in the traces, and would bury the progress display."""
    logging.getLogger().addHandler(logging.NullHandler())
