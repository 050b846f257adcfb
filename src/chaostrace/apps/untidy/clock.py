"""The time of an untidy run, which is accounted for and never slept, so that no load on the machine can change it."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.context import Context

from chaostrace.common.seeding import stable_hash, stable_rng

_NANOSECONDS = 1_000_000_000


@dataclass
class _Timed:
    """One span. Its children that run in different tasks run side by side."""

    parent: "_Timed | None"
    seed: int
    start_ns: int
    waited_until_ns: int
    now_ns: int
    """The latest time that it, or any span below it, has reached."""
    end_ns: int | None = None
    deadline_ns: float = math.inf
    expire: Callable[[], None] = lambda: None
    task: object = None
    task_seeds: dict[object, int] = field(default_factory=dict)
    task_ends_ns: dict[object, int] = field(default_factory=dict)
    beside: dict[object, set[object]] = field(default_factory=dict)
    """For each task: the others that were under way when its last child ended, and which it does not wait for."""

    def lineage(self) -> Iterator["_Timed"]:
        span: _Timed | None = self
        while span and span.end_ns is None:
            yield span
            span = span.parent

    def reach(self, at_ns: int) -> None:
        for span in self.lineage():
            span.now_ns = max(span.now_ns, at_ns)


class Clock:
    """It is told when each span opens and closes, and gives that span's times. Spans go by their ids."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._spans: dict[int, _Timed] = {}

    def opened(self, span_id: int, parent_id: int | None, name: str) -> None:
        task, seed, start_ns = _current_task(), self._seed, time.time_ns()
        if parent := self._spans.get(parent_id or 0):
            # Each task has its own chain of seeds, which does not depend on how tasks interleave.
            earlier = parent.task_seeds.get(task) or (parent.seed, len(parent.task_seeds))
            seed = parent.task_seeds[task] = stable_hash(earlier, name)
            ends = (end for other, end in parent.task_ends_ns.items() if other not in parent.beside.get(task, ()))
            start_ns = max([parent.waited_until_ns, *ends]) + _overhead_ns(seed, "open")
            parent.task_ends_ns.setdefault(task, parent.waited_until_ns)
        span = self._spans[span_id] = _Timed(parent, seed, start_ns, start_ns, start_ns, task=task)
        span.reach(start_ns)

    def closed(self, span_id: int) -> tuple[int, int]:
        """Returns the span's start and end."""
        span = self._spans[span_id]
        span.reach(span.now_ns + _overhead_ns(span.seed, "close"))
        span.end_ns = span.now_ns
        if parent := span.parent:
            parent.task_ends_ns[span.task] = max(span.end_ns, parent.task_ends_ns[span.task])
            parent.beside[span.task] = parent.task_ends_ns.keys() - {span.task}
        return span.start_ns, span.end_ns

    def seconds_into(self, span_id: int) -> float:
        span = self._spans.get(span_id)
        return (span.now_ns - span.start_ns) / _NANOSECONDS if span else 0

    def set_deadline(self, span_id: int, seconds: float, expire: Callable[[], None]) -> None:
        """`expire` is called when the span, or one below it, would wait for longer."""
        if span := self._spans.get(span_id):
            span.deadline_ns, span.expire = span.now_ns + round(seconds * _NANOSECONDS), expire

    def wait(self, span_id: int, seconds: float) -> bool:
        """Let the span wait, for ever if need be. False if a deadline passed first, or nothing will end the wait."""
        span = self._spans.get(span_id)
        if span is None or span.end_ns is not None:
            return math.isfinite(seconds)
        first = min(span.lineage(), key=lambda each: each.deadline_ns)
        wanted_ns = span.now_ns + round(seconds * _NANOSECONDS) if math.isfinite(seconds) else math.inf
        until_ns = min(wanted_ns, max(first.deadline_ns, span.now_ns))
        if math.isinf(until_ns):
            return False
        span.waited_until_ns = int(until_ns)
        span.reach(span.waited_until_ns)
        if until_ns < first.deadline_ns:
            return True
        first.deadline_ns = math.inf
        first.expire()
        return False


def span_in(context: Context | None = None) -> int:
    """The id of the context's span, or of the current one."""
    return trace.get_current_span(context).get_span_context().span_id


def _overhead_ns(seed: int, when: str) -> int:
    """About a millisecond, which stands for the work of clients and servers."""
    return int(min(stable_rng(seed, when).lognormvariate(-7.2, 0.6), 0.01) * _NANOSECONDS)


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:  # A user's own node may run in a thread.
        return None
