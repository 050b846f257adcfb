"""What a check reports, and what a check is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from chaostrace.detectors.evidence.calls import Run, TracedCall

ASSERT_FROM = 0.5


@dataclass(frozen=True)
class Suspicion:
    fault: str
    call: TracedCall
    confidence: float
    test: str
    """Which kind of observation this is. Those of different kinds on one call add up."""
    evidence: str
    may_be_symptom: bool = False
    """Whether an earlier fault elsewhere could have led to this."""
    component: str | None = None
    """Whom to blame, if not the call's own target."""
    finer: str | None = None
    """The field fault that the marks point to, where they also fit `fault`."""


@dataclass(frozen=True)
class Clean:
    """The runs to learn from. The reference, if there is one, is also the last of `runs`."""

    runs: Sequence[Run]
    reference: Run | None = None
    specific: bool = False
    """The run is one half of an experiment, so a fault counts even if the run got over it."""


class Check(Protocol):
    """Learns when it is made, and keeps nothing from the runs that it is asked about."""

    def __init__(self, clean: Clean) -> None: ...

    def suspicions(self, run: Run) -> Iterable[Suspicion]: ...


def earned(support: float, doubt: float) -> float:
    """From 0 to 1: how far `support` observations establish a regularity. `doubt` of them get it half way."""
    return support / (support + doubt)
