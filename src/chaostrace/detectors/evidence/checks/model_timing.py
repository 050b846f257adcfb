"""Slow model calls. A real model's pace varies a good deal, so the limits are wide unless the request is the same."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from chaostrace.detectors.evidence.calls import Run, TracedCall
from chaostrace.detectors.evidence.messages import conversations, without_ids
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.traces.conventions import token_usage

# Each limit is a multiple of the time expected, and seconds on top.
_SAME_EXCHANGE = (2, 0.5)
_SAME_REQUEST = (3, 2.0)
_ANY_REQUEST = (4, 5.0)
_SHORT_CHARACTERS = 200
_LONG_PROMPT_CHARACTERS = 20_000


@dataclass
class _Extremes:
    """The most that some clean calls took, wrote and read."""

    seconds: float = 0
    written: int = 0
    read: int = _LONG_PROMPT_CHARACTERS

    def add(self, call: TracedCall) -> None:
        self.seconds = max(self.seconds, call.span.seconds)
        self.written = max(self.written, _written(call))
        self.read = max(self.read, len(call.span.input or ""))

    def expected_seconds(self, call: TracedCall) -> float:
        """The slowest clean call, stretched if this one wrote or read more than any of them."""
        return self.seconds * max(1, _written(call) / self.written, len(call.span.input or "") / self.read)


class ModelTiming:
    def __init__(self, clean: Clean) -> None:
        self._specific = clean.specific
        self._of_model: dict[str, _Extremes] = defaultdict(_Extremes)
        self._of_request: dict[object, _Extremes] = defaultdict(_Extremes)
        self._twins: dict[object, list[TracedCall]] = defaultdict(list)
        for run in clean.runs:
            for call in _timed(run):
                self._of_model[call.name].add(call)
                if turns := conversations(run).get(call):
                    self._twins[call.name, turns].append(call)
                    self._of_request[call.name, turns].add(call)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for call in _timed(run):
            if call.span.seconds <= _SAME_EXCHANGE[1] or call.name not in self._of_model:
                continue
            request = (call.name, conversations(run).get(call))
            twins = self._twins.get(request, [])
            is_repeat = call.output is not None and any(
                without_ids(t.result) == without_ids(call.result) for t in twins
            )
            times, spare = _SAME_EXCHANGE if is_repeat and self._specific else _SAME_REQUEST if twins else _ANY_REQUEST
            expected = self._of_request.get(request, self._of_model[call.name]).expected_seconds(call)
            if call.span.seconds > times * expected + spare:
                basis = "the same request in a clean run" if twins else "its slowest clean call"
                evidence = f"it took {call.span.seconds:.2f} s; {basis} suggests {expected:.2f} s for this much text"
                yield Suspicion("llm_latency", call, 0.8 if twins else 0.6, "model time", evidence, not twins)


def _timed(run: Run) -> list[TracedCall]:
    """Some frameworks run the tools inside the model's span."""
    return [call for call in run.of_kind("llm") if not call.span.is_error and not call.children]


def _written(call: TracedCall) -> int:
    """In characters. Tokens also count the reasoning that a reply does not show."""
    return max(4 * (token_usage(call.span)[1] or 0), len(call.span.output or ""), _SHORT_CHARACTERS)
