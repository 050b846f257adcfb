"""Spreads the judging of many traces over the cores, and keeps their order."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.errors import ChaostraceError
from chaostrace.traces.layout import within_budget
from chaostrace.traces.rows import span_values
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

Judging = Callable[[Trace], Diagnosis]

# Work that is done sooner than this is not worth other processes.
_ALONE_SECONDS = 0.25
_CHUNK_CHARACTERS = 500_000
# A larger trace is judged here, since its copies would multiply the peak of memory.
_LARGEST_SENT = 8_000_000
_MOST_DEFAULT_JOBS = 8
_judge: Judging


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def judge_each(traces: Iterable[Trace], judge: Judging, jobs: int) -> Iterator[tuple[Trace, Diagnosis]]:
    """`judge` must give the same answer in any process. If `traces` raises, those before it are still judged."""
    traces = iter(traces)
    spent = 0.0
    for trace in traces:
        started = time.monotonic()
        diagnosis = judge(trace)
        spent += time.monotonic() - started
        yield trace, diagnosis
        del trace
        if jobs > 1 and spent >= _ALONE_SECONDS:
            break
    failure: list[ChaostraceError] = []

    def sized() -> Iterator[tuple[Trace, int]]:
        try:
            yield from ((trace, _size(trace)) for trace in traces)
        except ChaostraceError as error:
            failure.append(error)

    try:
        yield from _in_workers(within_budget(sized(), _CHUNK_CHARACTERS), judge, jobs)
    except BrokenProcessPool:
        raise ChaostraceError("a worker process was killed, perhaps for want of memory. Try --jobs 1") from None
    if failure:
        raise failure[0]


def _size(trace: Trace) -> int:
    return sum(500 + len(span.input or "") + len(span.output or "") for span in trace.spans)


def _in_workers(chunks: Iterator[list[Trace]], judge: Judging, jobs: int) -> Iterator[tuple[Trace, Diagnosis]]:
    # A forked worker inherits what was learnt from the baseline. Elsewhere forking is not safe, and it learns again.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    under_way: deque[tuple[list[Trace], Future[list[Diagnosis]]]] = deque()

    def finished(leaving: int) -> Iterator[tuple[Trace, Diagnosis]]:
        while len(under_way) > leaving:
            chunk, future = under_way.popleft()
            yield from zip(chunk, future.result(), strict=True)

    pool = None
    try:
        for chunk in chunks:
            if _size(chunk[0]) > _LARGEST_SENT:
                yield from finished(0)
                yield chunk[0], judge(chunk.pop())
                continue
            pool = pool or ProcessPoolExecutor(jobs, context, _start_worker, (judge,))
            rows = [list(map(span_values, trace.spans)) for trace in chunk]
            under_way.append((chunk, pool.submit(_judge_rows, rows)))
            yield from finished(4 * jobs)
        yield from finished(0)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _start_worker(judge: Judging) -> None:
    global _judge
    _judge = judge
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent alone answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge_rows(traces: list[list[tuple[Any, ...]]]) -> list[Diagnosis]:
    return [_judge(Trace(Span(*row) for row in rows)) for rows in traces]
