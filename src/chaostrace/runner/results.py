"""What `run` and `explore` report. These are their JSON."""

from typing import Any

from chaostrace.runner.output.text import as_report
from chaostrace.runner.records import Frozen, Judged, Pair
from chaostrace.scoring.verdicts import Verdict


class Result(Pair):
    """A golden run and a faulted one. `str()` gives the report that the command prints."""

    def __str__(self) -> str:
        return as_report(self)


class Cell(Frozen):
    """One faulted run of an exploration."""

    rules: tuple[dict[str, Any], ...]
    verdict: Verdict
    accepted: bool
    reasons: tuple[str, ...]
    seconds: float


class Failure(Frozen):
    verdict: Verdict
    rules: tuple[dict[str, Any], ...]
    shrunk: bool
    """False if the budget ran out before shrinking finished."""
    plan: str
    """The path of the plan that replays this failure."""
    plan_text: str
    result: Result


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
