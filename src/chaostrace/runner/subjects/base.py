"""The interface of a subject under test, and the outcome of executing it once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from chaostrace.chaos.run import LiveRun


@dataclass(frozen=True)
class Stage:
    """What one execution is given."""

    run: LiveRun
    upstream_variables: Mapping[str, str]
    process_variables: Mapping[str, str]
    """Environment variables that only a new process can use: where to send spans, and the run's address."""
    address: str
    """Where a decorator or a wrapped server in another process finds the run."""
    traceparent: str
    deadline_seconds: float
    expire: Callable[[], None]
    """Makes the calls that are open, and all later ones, fail."""
    stopping: Event


@dataclass(frozen=True)
class Finish:
    output: str
    seconds: float
    failure: str | None = None
    """How it failed loudly. The wording is the same for the same kind of failure, so that runs can be compared."""
    detail: str = ""
    """The end of its standard error, or the exception's message."""
    timed_out: bool = False
    exit_code: int | None = None
    failed_assertion: str | None = None
    value: Any = None


def past_deadline(stage: Stage) -> str:
    return f"was stopped at its deadline of {stage.deadline_seconds:.3g} s"


class Subject(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def task(self) -> str:
        """What it is given besides its calls' replies, as far as that is known."""

    def given(self, text: str) -> "Subject":
        """The same subject, with a case's input."""

    def execute(self, stage: Stage) -> Finish: ...
