"""Time in which nothing happens, anywhere in the tree, where clean runs go straight on."""

from collections.abc import Iterator

from chaostrace.detectors.confidence import LIKELY
from chaostrace.detectors.evidence.suspicion import FEWEST_RUNS, Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.pauses import Pause, label, pauses

_TIMES_LONGEST = 2
_SPARE_SECONDS = 0.5
"""On top. Garbage collection, a first import or a busy machine can stop a program for a good part of this."""
_SPARE_SECONDS_WITH_FEW_RUNS = 0.9


class Idling(Check):
    def __init__(self) -> None:
        self._longest: dict[tuple[str, ...], float] = {}

    def learn(self, run: Run) -> None:
        for pause in pauses(run) if run.trace.is_timed else ():
            for place in _places(pause):
                self._longest[place] = max(self._longest.get(place, 0), pause.seconds)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        spare = _SPARE_SECONDS if case.familiar.runs >= FEWEST_RUNS else _SPARE_SECONDS_WITH_FEW_RUNS
        calls = {call.span.span_id: call for call in case.run.calls}
        for pause in pauses(case.run) if self._longest and case.run.trace.is_timed else ():
            if pause.seconds <= spare or (pause.before and pause.before.is_error):
                continue  # A pause after an error is a back-off.
            longest = next(self._longest[place] for place in _places(pause) if place in self._longest)
            idle = pause.seconds - case.holes.seconds_within(pause.start_ns, pause.end_ns)
            span = pause.after or pause.parent
            if span and idle > _TIMES_LONGEST * longest + spare:
                name = span.component or span.name
                call = calls.get(span.span_id) or TracedCall(
                    span, "other", name, None, span.start_ns, span.end_ns, None, None
                )
                where = "before it began" if pause.after else "after its last step"
                evidence = f"{idle:.2f} s passed idle {where}; clean runs idle at most {longest:.3f} s there"
                fault = {"llm": "llm_latency", "tool": "tool_latency", "memory": "tool_latency"}.get(span.kind)
                yield Suspicion(fault or "a2a_latency", call, LIKELY, "idle", evidence, pause=pause)


def _places(pause: Pause) -> list[tuple[str, ...]]:
    """The most exact first. A step that clean runs lack is held to the longest pause of its parent, or of any span."""
    return [(label(pause.parent), label(pause.after)), (label(pause.parent),), ()]
