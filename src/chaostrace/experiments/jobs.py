"""One unit of generation, and the record of each attempt at it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from chaostrace.apps.runtime.session import Limits
from chaostrace.apps.spec import Task
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import Plan
from chaostrace.experiments.benchmark import Benchmark
from chaostrace.experiments.sites import Site
from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.verdicts import Verdict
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

    @property
    def key(self) -> tuple[str, str, str]:
        return self.app, self.task.id, self.condition


class Attempt(BaseModel):
    model_config = ConfigDict(frozen=True)

    app: str
    app_source: str | None = None
    """What `--apps` takes to load it."""
    task: str
    task_number: int
    prompt: str
    condition: str
    attempt: int = 0
    draw: int = 0
    """Counts redraws. An attempt that was spoilt by the machine or the model's service repeats its draw."""
    versions: dict[str, str] = {}
    """Of chaostrace and the libraries that made it."""
    rejection: str | None = None
    """Why it does not count. The last attempt at a job has none, unless the job was skipped."""
    trace_id: str | None = None
    span_count: int = 0
    sample_seed: int | None = None
    plan: Plan | None = None
    limits: Limits | None = None
    injections: tuple[Injection, ...] = ()
    faults: tuple[TrueFault, ...] = ()
    verdict: Verdict | None = None
    answer: str | None = None
    error: str | None = None
    broken_promise: str | None = None


@dataclass(frozen=True)
class JobResult:
    attempts: Sequence[Attempt]
    spans: Sequence[Span]
    replies: Mapping[str, bytes]
    """The model's replies in the attempt that counts, by its trace id."""
    input_tokens: int
    output_tokens: int
