"""Calls that were cancelled because no answer came. A race's loser, or a user's change of mind, is not one."""

from collections import defaultdict
from collections.abc import Iterator

from chaostrace.detectors.evidence.calls import Run, TracedCall, above_any
from chaostrace.detectors.evidence.delivery import finest_name, reply_was_lost, said, was_cancelled
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.detectors.evidence.wording import TIMED_OUT

_NOTICEABLE_SECONDS = 0.15
_FAULTS = {"llm": "hang", "tool": "tool_failure", "memory": "tool_failure", "delegation": "a2a_timeout"}


class Abandoned:
    def __init__(self, clean: Clean) -> None:
        self._slowest: dict[str, float] = defaultdict(float)
        self._cancelled: set[str] = set()
        for run in clean.runs:
            for call in run.of_kind("llm", "tool", "memory", "delegation"):
                self._slowest[call.name] = max(self._slowest[call.name], call.span.seconds)
                if was_cancelled(call):
                    self._cancelled.add(call.name)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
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
                _FAULTS[call.kind], call, confidence, "abandoned", evidence, confidence < 0.8, finer=finest_name(call)
            )

    def _overdue(self, call: TracedCall) -> float:
        seconds, slowest = call.span.seconds, self._slowest.get(call.name)
        if call.name in self._cancelled or seconds < _NOTICEABLE_SECONDS:
            return 0
        blames_a_deadline = TIMED_OUT.search(said(call)) is not None
        if slowest is not None and seconds > (2 if blames_a_deadline else 5) * slowest + _NOTICEABLE_SECONDS:
            return 0.9
        # Where clean runs cancel anything, calls are raced, and any of them may lose.
        return 0.65 if blames_a_deadline and seconds > (slowest or 0) and not self._cancelled else 0
