"""Oversized results. The blame goes to the tool, not to the model call that choked on it."""

from collections import Counter
from collections.abc import Iterator

from chaostrace.detectors.confidence import CERTAIN, FEW, ONE, PLAUSIBLE, STRONG, WEAK, earned
from chaostrace.detectors.content import quoted
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.wording import exceeds_the_context
from chaostrace.taxonomy import LLM_ERROR

_LARGE_CHARACTERS = 12_000
"""About 3,000 tokens. A smaller result troubles no model."""
_TIMES_LARGEST = 5
_TIMES_LARGEST_BEYOND_DOUBT = 20
_TIMES_OWN = 40
"""Records from one tool, unlike documents, do not vary this much."""
_SHARE_OF_THE_PROMPT = 0.25
"""A result that is less than this of a refused prompt is not what filled it."""


class Sizes(Check):
    def __init__(self) -> None:
        self._largest: dict[str, int] = {}
        self._results: Counter[str] = Counter()

    def learn(self, run: Run) -> None:
        for call in run.tools:
            if call.span.output is not None:
                self._largest[call.name] = max(self._largest.get(call.name, 0), _size(call))
                self._results[call.name] += 1

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        refused = next((c for c in run.of_kind("llm") if c.error and exceeds_the_context(c.error)), None)
        if refused:
            yield _origin(run, refused)
        largest_of_all = max(self._largest.values(), default=0)
        smallest_here: dict[str, int] = {}
        for call in sorted(run.tools, key=_size, reverse=True):
            if isinstance(call.result, dict) and call.error is None:
                smallest_here[call.name] = _size(call)
        asked_for = {call for exchange in exchanges(run).values() for _, call in exchange.outcomes}
        for call in run.tools:
            known, largest = self._results[call.name], self._largest.get(call.name, largest_of_all)
            if _size(call) <= max(_LARGE_CHARACTERS, _TIMES_LARGEST * largest):
                continue
            # Documents and images are rightly large, so size alone proves nothing without clean runs.
            is_odd = self._largest or _size(call) > _TIMES_OWN * smallest_here.get(call.name, _size(call))
            confidence = max(CERTAIN * earned(known, ONE), PLAUSIBLE if is_odd else WEAK)
            if _size(call) < _TIMES_LARGEST_BEYOND_DOUBT * largest:
                confidence *= earned(known, FEW)
            if call.kind == "other" and call not in asked_for and not _is_read_by_a_model(run, call):
                confidence = min(confidence, WEAK)  # A step of a chain may pass on data that no model ever sees.
            expected = f"the largest in clean runs has {largest:,}" if self._largest else "no clean run is known"
            evidence = f"the result has {_size(call):,} characters; {expected}"
            yield Suspicion("context_overflow", call, confidence, "size", evidence)


def _is_read_by_a_model(run: Run, call: TracedCall) -> bool:
    later = (each for each in run.of_kind("llm") if each.span.start_ns >= call.span.end_ns)
    return any(len(each.span.input or "") >= _size(call) for each in later)


def _origin(run: Run, refused: TracedCall) -> Suspicion:
    symptom = f"the model call {refused.span.span_id} was refused: {quoted(refused.error)}"
    earlier = [call for call in run.tools if call.span.start_ns <= refused.span.start_ns]
    if not earlier:
        return Suspicion(LLM_ERROR.name, refused, STRONG, "error", symptom)
    largest = max(reversed(earlier), key=_size)
    if _size(largest) == 0 or largest.span in run.cut_spans:
        evidence = f"its result, whose size was not captured, was the last to arrive before {symptom}"
        return Suspicion("context_overflow", earlier[-1], PLAUSIBLE, "error", evidence)
    if _size(largest) < _SHARE_OF_THE_PROMPT * max(len(refused.span.input or ""), _LARGE_CHARACTERS):
        return Suspicion(LLM_ERROR.name, refused, STRONG, "error", f"{symptom}; no one result accounts for it")
    return Suspicion(
        "context_overflow", largest, CERTAIN, "error", f"it returned {_size(largest):,} characters, and then {symptom}"
    )


def _size(call: TracedCall) -> int:
    return len(call.span.output or call.output or "")
