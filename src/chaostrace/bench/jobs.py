"""One unit of generation, and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from chaostrace.apps.spec import Task
from chaostrace.bench.sites import Site
from chaostrace.faults import FAULTS
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces.span import Span


@dataclass(frozen=True)
class Job:
    """Everything that a worker needs to make one reference, baseline run or case."""

    benchmark: Benchmark
    app: str
    task: Task
    task_number: int
    condition: str
    """A fault's name, `no_fault`, `reference` or `baseline`."""
    context_tokens: int
    sites: Sequence[Site] = ()
    """For a case: the calls of its task's golden run."""
    golden_promise_kept: bool = True
    source: str | None = None
    """For a user's own fault, its `module:Class`."""

    @property
    def fault(self) -> str | None:
        """What its rule names, if it has one."""
        return self.source or (self.condition if self.condition in FAULTS else None)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.app, self.task.id, self.condition


@dataclass(frozen=True)
class JobResult:
    attempts: Sequence[Attempt]
    spans: Sequence[Span]
    replies: Mapping[str, bytes]
    """The model's replies in the accepted attempt, by its trace id."""
    tokens: Sequence[tuple[int, int]]
    """The input and output tokens of each request that was paid for."""
