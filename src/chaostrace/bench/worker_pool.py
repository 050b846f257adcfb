"""Runs jobs in worker processes, each with its own servers and one run at a time.

Runs that shared an event loop would queue behind each other's CPU work, and that noise would hide short delays.
"""

import itertools
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from chaostrace.bench.jobs import Job, JobResult
from chaostrace.bench.selection import Endpoints
from chaostrace.bench.worker import Worker
from chaostrace.errors import ChaostraceError

_MOST_DEFAULT_WORKERS = 8
_LAST_REPLY_SECONDS = 0.5

RunJobs = Callable[[Iterable[Job]], Iterator[JobResult]]
"""Yields results as they finish."""


def default_workers() -> int:
    """Two for each core, since a run spends about half of its time waiting."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(2 * cores, _MOST_DEFAULT_WORKERS)


@contextmanager
def worker_pool(count: int, apps: Sequence[str], endpoints: Endpoints, queued: int) -> Iterator[RunJobs]:
    """Workers start on demand, and exit when the block ends or this process dies, even by SIGKILL."""
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_worker, (lifeline, apps, endpoints))

    def run_jobs(jobs: Iterable[Job]) -> Iterator[JobResult]:
        waiting = iter(jobs)
        running: set[Future[JobResult]] = set()
        try:
            while True:
                # Jobs are handed out a few at a time, so that memory does not grow with their number.
                running |= {pool.submit(_work, job) for job in itertools.islice(waiting, queued * count - len(running))}
                if not running:
                    return
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in finished)
        except BrokenProcessPool as error:
            raise ChaostraceError("a worker process died. Run the command again to resume") from error

    try:
        yield run_jobs
    finally:
        held_end.close()
        pool.shutdown()
        lifeline.close()


# The rest of this module runs in the worker processes.
_harness: list[Worker] = []
_may_reply = threading.Lock()


def _start_worker(lifeline: Connection, apps: Sequence[str], endpoints: Endpoints) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = tempfile.mkdtemp()
    threading.Thread(target=_exit_when_cut, args=(lifeline, tempfile.tempdir), daemon=True).start()
    _harness.append(Worker(apps, endpoints))


def _exit_when_cut(lifeline: Connection, scratch: str) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    # Block new results, and let one that is being sent finish. The parent would wait for ever for a half-sent one.
    _may_reply.acquire()
    time.sleep(_LAST_REPLY_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _work(job: Job) -> JobResult:
    result = _harness[0].carry_out(job)
    with _may_reply:
        return result
