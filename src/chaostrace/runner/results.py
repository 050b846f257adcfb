"""What `run` and `explore` report. These are their JSON."""

from typing import Any

from chaostrace.runner.output.text import as_report
from chaostrace.runner.records import Frozen, Judged, Suite
from chaostrace.scoring.verdicts import Verdict


class Result(Suite):
    """A golden run and a faulted one, or a pair for each case. `str()` gives the report that the command prints."""

    def __str__(self) -> str:
        return as_report(self)


class Cell(Frozen):
    """One faulted run of an exploration."""

    rules: tuple[dict[str, Any], ...]
    verdict: Verdict
    accepted: bool
    reasons: tuple[str, ...]
    seconds: float
    case: str | None = None
    clauses: tuple[str, ...] | None = None
    """The parts of the promise that it broke. None in a result that is older than this field."""
    known: bool = False
    """It fails, and failed at least as badly in the earlier result."""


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


class Failure(Frozen):
    verdict: Verdict
    rules: tuple[dict[str, Any], ...]
    shrunk: bool
    """False if the budget ran out before shrinking finished."""
    plan: str
    """The path of the plan that replays this failure."""
    plan_text: str
    result: Result
    case: str | None = None
    known: bool = False


class Exploration(Judged):
    """The result of `explore`. Its verdict is the worst that was seen."""

    stopped: str | None = None
    """Why the search stopped early, if it did."""
    runs: int
    untried: int = 0
    """How many pairs of a fault and a call site the budget did not reach."""
    calls_seen: tuple[str, ...] = ()
    matrix: tuple[Cell, ...] = ()
    failures: tuple[Failure, ...] = ()
    notes: tuple[str, ...] = ()
    against: Comparison | None = None
