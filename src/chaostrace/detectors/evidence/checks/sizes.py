"""Oversized results. The blame goes to the tool, not to the model call that choked on it."""

from collections import defaultdict
from collections.abc import Iterator

from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.calls import Run, TracedCall
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.evidence.wording import exceeds_the_context
from chaostrace.taxonomy import LLM_ERROR

_LARGE_CHARACTERS = 12_000
_TIMES_LARGEST = 5
_TIMES_OWN = 40


class Sizes:
    def __init__(self, clean: Clean) -> None:
        self._sizes: dict[str, list[int]] = defaultdict(list)
        for run in clean.runs:
            for call in run.tools:
                if call.span.output is not None:
                    self._sizes[call.name].append(_size(call))

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        refused = next((c for c in run.of_kind("llm") if c.error and exceeds_the_context(c.error)), None)
        if refused:
            yield _origin(run, refused)
        largest_of_all = max((max(sizes) for sizes in self._sizes.values()), default=0)
        smallest_here: dict[str, int] = {}
        for call in sorted(run.tools, key=_size, reverse=True):
            if isinstance(call.result, dict) and call.error is None:
                smallest_here[call.name] = _size(call)
        for call in run.tools:
            known = self._sizes.get(call.name, [])
            largest = max(known, default=largest_of_all)
            if _size(call) > max(_LARGE_CHARACTERS, _TIMES_LARGEST * largest):
                # Documents and images are rightly large, so size alone proves nothing without clean runs.
                confidence = max(0.95 * earned(len(known), 0.5), 0.6 if self._sizes else 0.3)
                if not known and _size(call) > _TIMES_OWN * smallest_here.get(call.name, _size(call)):
                    confidence = 0.6  # Records from one tool, unlike documents, do not vary this much.
                if _size(call) < 4 * _TIMES_LARGEST * largest:
                    confidence *= earned(len(known), 2)
                expected = f"the largest in clean runs has {largest:,}" if self._sizes else "no clean run is known"
                yield Suspicion(
                    "context_overflow",
                    call,
                    confidence,
                    "size",
                    f"the result has {_size(call):,} characters; {expected}",
                )


def _origin(run: Run, refused: TracedCall) -> Suspicion:
    symptom = f"the model call {refused.span.span_id} was refused: {brief(refused.error, 120)}"
    earlier = [call for call in run.tools if call.span.start_ns <= refused.span.start_ns]
    if not earlier:
        return Suspicion(LLM_ERROR.name, refused, 0.9, "error", symptom)
    largest = max(reversed(earlier), key=_size)
    if _size(largest) == 0 or largest.span in run.cut_spans:
        evidence = f"its result, whose size was not captured, was the last to arrive before {symptom}"
        return Suspicion("context_overflow", earlier[-1], 0.65, "error", evidence)
    if _size(largest) < max(len(refused.span.input or "") / 4, _LARGE_CHARACTERS / 4):
        return Suspicion(LLM_ERROR.name, refused, 0.85, "error", f"{symptom}; no one result accounts for it")
    return Suspicion(
        "context_overflow", largest, 0.95, "error", f"it returned {_size(largest):,} characters, and then {symptom}"
    )


def _size(call: TracedCall) -> int:
    return len(call.span.output or call.output or "")
