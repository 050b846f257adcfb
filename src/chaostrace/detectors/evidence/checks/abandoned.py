"""Calls that were cancelled because no answer came. A race's loser, or a user's change of mind, is not one."""

from collections import defaultdict
from collections.abc import Iterator

from chaostrace.detectors.confidence import PLAUSIBLE, STRONG
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall, above_any
from chaostrace.detectors.reading.delivery import finest_name, reply_was_lost, said, was_cancelled
from chaostrace.detectors.reading.pauses import NOTICEABLE_SECONDS
from chaostrace.detectors.reading.wording import TIMED_OUT

_TIMES_SLOWEST = 5
_TIMES_SLOWEST_AT_A_DEADLINE = 2
"""A cancellation that speaks of a deadline needs less proof that the call was overdue."""
_FAULTS = {"llm": "hang", "tool": "tool_failure", "memory": "tool_failure", "delegation": "a2a_timeout"}


class Abandoned(Check):
    def __init__(self) -> None:
        self._slowest: dict[str, float] = defaultdict(float)
        self._cancelled: set[str] = set()

    def learn(self, run: Run) -> None:
        for call in run.of_kind("llm", "tool", "memory", "delegation"):
            self._slowest[call.name] = max(self._slowest[call.name], call.span.seconds)
            if was_cancelled(call):
                self._cancelled.add(call.name)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        cancelled = [call for call in run.calls if call.kind in _FAULTS and was_cancelled(call)]
        overdue = {call: confidence for call in cancelled if (confidence := self._overdue(call))}
        waiting = above_any(overdue)
        for call, confidence in overdue.items():
            if call in waiting:
                continue
            evidence = f"it was given up after {call.span.seconds:.2f} s with no answer"
            if call.name in self._slowest:
                evidence += f"; its slowest clean call took {self._slowest[call.name]:.2f} s"
            if reply_was_lost(call):
                evidence += "; its far end had finished"
            yield Suspicion(
                _FAULTS[call.kind],
                call,
                confidence,
                "abandoned",
                evidence,
                confidence < STRONG,
                finer=finest_name(call),
            )

    def _overdue(self, call: TracedCall) -> float:
        seconds, slowest = call.span.seconds, self._slowest.get(call.name)
        if call.name in self._cancelled or seconds < NOTICEABLE_SECONDS:
            return 0
        blames_a_deadline = TIMED_OUT.search(said(call)) is not None
        times = _TIMES_SLOWEST_AT_A_DEADLINE if blames_a_deadline else _TIMES_SLOWEST
        if slowest is not None and seconds > times * slowest + NOTICEABLE_SECONDS:
            return STRONG
        # Where clean runs cancel anything, calls are raced, and any of them may lose.
        return PLAUSIBLE if blames_a_deadline and seconds > (slowest or 0) and not self._cancelled else 0
