"""What the ledger keeps of a benchmark, and of each attempt at one of its runs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from chaostrace.chaos.injector import Injection
from chaostrace.common.limits import Limits
from chaostrace.models.names import SCRIPTED_MODEL
from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.verdicts import Verdict
from chaostrace.taxonomy import NO_FAULT

Profile = Literal["default", "paper", "hard", "wild", "program"]
"""`program` is that of a user's own program, which `generate -- COMMAND` runs."""
REFERENCE = "reference"
BASELINE = "baseline"


def control_names(count: int) -> list[str]:
    """The conditions of a task's controls."""
    return [NO_FAULT if number == 1 else f"{NO_FAULT} {number}" for number in range(1, count + 1)]


class Benchmark(BaseModel):
    """Identifies a benchmark: runs with the same seed, profile and model. One store can hold several."""

    model_config = ConfigDict(frozen=True)

    seed: int = 0
    profile: Profile = "default"
    model: str = SCRIPTED_MODEL

    @property
    def is_scripted(self) -> bool:
        return self.model == SCRIPTED_MODEL

    def shared_by(self, run: "Attempt") -> str | None:
        """For a clean run that is in the baseline of every task but its own: that task. A program's references are."""
        return run.task if (run.condition, self.profile) == (REFERENCE, "program") else run.case


class Attempt(BaseModel):
    model_config = ConfigDict(frozen=True)

    app: str
    app_source: str | None = None
    """The value of `--apps` that loads this application."""
    task: str
    task_number: int
    case: str | None = None
    """For a baseline run with the prompt of one of the cases: that case's task, whose baseline it is not in."""
    prompt: str
    condition: str
    attempt: int = 0
    draw: int = 0
    """How often the fault was redrawn. An attempt spoilt by a chance timeout or a model outage keeps its draw."""
    versions: dict[str, str] = {}
    """The versions of chaostrace and of the libraries that made the run."""
    rejection: str | None = None
    """Why the attempt was rejected. A job's last attempt has none, unless the job was skipped."""
    trace_id: str | None = None
    span_count: int = 0
    sample_seed: int | None = None
    plan: dict[str, Any] | None = None
    """A `Plan`, as data. To build it would import a user's own fault, which reading a case must not need."""
    limits: Limits | None = None
    injections: tuple[Injection, ...] = ()
    faults: tuple[TrueFault, ...] = ()
    verdict: Verdict | None = None
    answer: str | None = None
    error: str | None = None
    broken_promise: str | None = None
