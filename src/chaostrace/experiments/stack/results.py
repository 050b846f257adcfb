"""What `run` and `explore` report. These are their JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from chaostrace.detectors.diagnosis import Finding
from chaostrace.scoring.verdicts import Verdict

WORST_FIRST: tuple[Verdict, ...] = ("failed_silently", "failed_loudly", "tolerated", "inconclusive")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class _Report(_Frozen):
    verdict: Verdict
    accepted: bool
    """Whether it exits 0."""
    reasons: tuple[str, ...] = ()
    stored_as: int | None = Field(None, exclude=True, repr=False)


class Injected(_Frozen):
    """A rule matched a call and changed it."""

    rule: int
    """Its place in the plan, from 1."""
    fault: str
    target: str
    agent: str | None
    call: int
    span_id: str | None
    before: str | None
    after: str


class RunSummary(_Frozen):
    trace_id: str
    output: str
    error: str | None
    exit_code: int | None
    seconds: float
    calls: dict[str, int]
    """By boundary."""
    input_tokens: int
    output_tokens: int
    replayed: int
    """How many requests to a model were answered from a recording."""
    live: int


class Repeat(_Frozen):
    seed: int
    verdict: Verdict
    accepted: bool
    reasons: tuple[str, ...]
    seconds: float


class Result(_Report):
    """A golden run and a faulted one. `str()` gives the report that the command prints."""

    injections: tuple[Injected, ...] = ()
    findings: tuple[Finding, ...] = ()
    hints: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    calls_seen: tuple[str, ...] = ()
    golden: RunSummary | None = None
    faulted: RunSummary | None = None
    """With repeats, the worst of them."""
    repeats: tuple[Repeat, ...] = ()
    pass_rate: float | None = None
    """The share of the conclusive repeats that were accepted."""
    pass_rate_interval: tuple[float, float] | None = None
    value: Any = Field(None, exclude=True, repr=False)
    """What the function returned in the faulted run."""

    def __str__(self) -> str:
        from chaostrace.experiments.stack.narration import narrate

        return narrate(self)


class Cell(_Frozen):
    """One faulted run of an exploration."""

    rules: tuple[dict[str, Any], ...]
    verdict: Verdict
    accepted: bool
    reasons: tuple[str, ...]
    seconds: float


class Failure(_Frozen):
    verdict: Verdict
    rules: tuple[dict[str, Any], ...]
    shrunk: bool
    """False if the budget ran out first."""
    plan: str
    """The file that replays it."""
    plan_text: str
    result: Result


class Exploration(_Report):
    """Its verdict is the worst that was seen."""

    stopped: str | None = None
    """Why it ended before its work did."""
    runs: int
    untried: int = 0
    """Faults at a call site that the budget did not reach."""
    calls_seen: tuple[str, ...] = ()
    matrix: tuple[Cell, ...] = ()
    failures: tuple[Failure, ...] = ()
    notes: tuple[str, ...] = ()
