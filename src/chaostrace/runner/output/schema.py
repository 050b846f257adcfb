"""The parts of what `run` and `explore` report. Their fields are the keys of the JSON."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from chaostrace.detectors.diagnosis import Finding, Mistake
from chaostrace.faults.base import Via
from chaostrace.runner.model import Kind
from chaostrace.scoring.survival import VersionComparison
from chaostrace.scoring.verdicts import Verdict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Judged(Frozen):
    verdict: Verdict
    accepted: bool
    """Whether the plan accepts the verdict, so that the command exits 0."""
    reasons: tuple[str, ...] = ()
    sound: bool = True
    """False if an error of ours, noise or a failure with no fault spoilt it. It may then hide a failure."""
    broke_invariant: bool = False
    blind_spot: bool = False
    """The agent only passed on a plausible corruption that nothing it saw contradicted."""

    @property
    def passes(self) -> bool:
        return self.accepted

    @property
    def why_accepted(self) -> str:
        return "which the plan accepts"


class Injected(Frozen):
    """A rule matched a call and changed it."""

    rule: int
    """The rule's position in the plan, from 1."""
    fault: str
    target: str
    agent: str | None
    call: int
    span_id: str | None
    before: str | None
    after: str
    operator: str | None = None
    executed: bool | None = None
    """Whether the real call ran."""
    via: Via | None = None
    turn: int


class Written(Frozen):
    """A write that really ran."""

    tool: str
    arguments: dict[str, Any]
    times: int


class TurnResult(Frozen):
    turn: int
    verdict: Verdict
    reasons: tuple[str, ...]
    answer: str
    span_id: str | None = None
    """Of its first call, if it made one."""


class RunSummary(Frozen):
    trace_id: str
    output: str
    error: str | None
    exit_code: int | None
    seconds: float
    calls: dict[str, int]
    """The number of calls at each boundary."""
    input_tokens: int
    output_tokens: int
    replayed: int
    """How many requests to a model were answered from a recording."""
    live: int


class Repeat(Judged):
    seed: int
    seconds: float
    counted: bool
    """Whether it is in the pass rate. A failure that clean runs show too is inconclusive, and is counted."""


class Divergence(Frozen):
    """Where a replay first left its record."""

    place: str
    recorded: str
    now: str


class Cause(Frozen):
    """A result that, when the good run's is put in its place, makes the run recover."""

    component: str
    span_id: str | None
    recovered: int
    tried: int
    recorded: str
    good: str


class Inquiry(Frozen):
    """What `--cause` did. `recovered` and `tried` are those of the control, which is the incident unchanged."""

    finding: str
    runs: int
    recovered: int
    tried: int


class RunResult(Judged):
    """A faulted run beside its golden run."""

    injections: tuple[Injected, ...] = ()
    findings: tuple[Finding, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    invented: str | None = None
    """A value in the faulted run's answer that none of its inputs held."""
    hints: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    calls_seen: tuple[str, ...] = ()
    golden: RunSummary | None = None
    faulted: RunSummary | None = None
    """With repeats, the one with the worst verdict."""
    repeats: tuple[Repeat, ...] = ()
    pass_rate: float | None = None
    """The share of the conclusive repeats, or of the cases that a fault reached, that were accepted."""
    pass_rate_interval: tuple[float, float] | None = None
    clean_runs: int = 0
    """The runs with no fault that were made after the golden one."""
    clean_pass_rate: float | None = None
    writes: tuple[Written, ...] = ()
    """Those of the faulted run, or of the golden run if there was none."""
    clean_writes: tuple[tuple[Written, ...], ...] = ()
    """Those of each clean run that it was judged against."""
    turns: tuple[TurnResult, ...] = ()
    """Of a conversation, as far as it got."""
    fired: tuple[int, ...] = ()
    """The positions, from 1, of the rules that changed a call in any repeat."""
    reproduced: bool | None = None
    """For a replay: whether its calls and its answers were the trace's."""
    incident: str | None = None
    """The id of the trace that was replayed."""
    divergence: Divergence | None = None
    causes: tuple[Cause, ...] = ()
    inquiry: Inquiry | None = None
    value: Any = Field(None, exclude=True, repr=False)
    """What the function returned in the faulted run."""

    @property
    def rated(self) -> Sequence[Judged]:
        """What the pass rate is a share of."""
        return [repeat for repeat in self.repeats if repeat.counted]


class CaseResult(RunResult):
    """One case of a suite."""

    name: str
    input: str
    reached: bool
    """Whether a fault changed any of its calls. If none did, it is left out of the pass rate."""


class Cell(Judged):
    """One faulted run of an exploration."""

    rules: tuple[dict[str, Any], ...]
    seconds: float
    case: str | None = None
    clauses: tuple[str, ...] | None
    """The parts of the promise that it broke. None if the first release stored it, and so did not record them."""
    problem: Kind | None
    """The worst thing that went wrong in it."""
    known: bool = False
    """It fails, and failed at least as badly in the earlier result."""

    @property
    def passes(self) -> bool:
        return self.accepted or self.known


class Change(Frozen):
    """A cell whose verdict is not what it was in the earlier result."""

    rules: tuple[dict[str, Any], ...]
    case: str | None
    before: Verdict | None
    """None if it was not tried then."""
    after: Verdict


class Comparison(Frozen):
    worse: tuple[Change, ...] = ()
    better: tuple[Change, ...] = ()
    known: int = 0
    """How many cells fail as they did before."""
    not_retried: int = 0
    """How many cells failed before and were not tried now."""
    paired: VersionComparison | None = None
    """Whether the agent copes better, over the trials that both searches made. Earlier releases stored none."""
