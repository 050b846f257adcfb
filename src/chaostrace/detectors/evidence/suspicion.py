"""What a check is, what it is asked about, and what it reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from chaostrace.detectors.evidence.holes import Holes
from chaostrace.detectors.familiar import Familiar
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.pauses import Pause

FEWEST_RUNS = 3
"""Fewer clean runs than this show what can happen, and not what cannot."""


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
    pause: Pause | None = None
    """The idle time that it rests on, if it does not rest on the call itself."""


class Place(NamedTuple):
    """A call of a clean run. What is learnt must not hold the runs themselves, or it would be as large as they are."""

    trace_id: str
    span_id: str

    @classmethod
    def of(cls, call: TracedCall) -> "Place":
        return cls(call.span.trace_id, call.span.span_id)


@dataclass(frozen=True)
class Case:
    run: Run
    familiar: Familiar
    reference: Run | None = None
    """The checks have learnt from it too, after the baseline."""
    specific: bool = False
    """The run is one half of an experiment, so a fault counts even if the run got over it."""

    @cached_property
    def holes(self) -> Holes:
        return Holes(self.run, self.familiar)

    def where(self, place: Place) -> str:
        is_reference = self.reference is not None and place.trace_id == self.reference.trace.trace_id
        is_own = place.trace_id == self.run.trace.trace_id
        return f"{'this run' if is_own else 'the reference' if is_reference else 'a clean run'} (span {place.span_id})"


class Check:
    """Learns from one clean run at a time, and keeps only plain data, so that what it has learnt can be stored."""

    def learn(self, run: Run) -> None:
        pass

    def settle(self) -> None:
        """Work out whatever depends on all the clean runs so far. More may be learnt afterwards."""

    def suspicions(self, case: Case) -> Iterable[Suspicion]:
        raise NotImplementedError
