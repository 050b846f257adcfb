"""Slow model calls. A real model's pace varies a good deal, so the limits are wide unless the request is the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from chaostrace.detectors.evidence.calls import Call, Run
from chaostrace.detectors.evidence.messages import conversations, without_ids
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.traces.conventions import token_usage

# Each limit is a multiple of the time expected, and seconds on top.
_SAME_EXCHANGE = (2, 0.5)
_SAME_REQUEST = (3, 2.0)
_ANY_REQUEST = (4, 5.0)
_SHORT_CHARACTERS = 200
_LONG_PROMPT_CHARACTERS = 20_000


class ModelTiming:
    def __init__(self, clean: Clean) -> None:
        self._specific = clean.specific
        self._calls: dict[str, list[Call]] = defaultdict(list)
        self._twins: dict[object, list[Call]] = defaultdict(list)
        for run in clean.runs:
            for call in _timed(run):
                self._calls[call.name].append(call)
                if turns := conversations(run).get(call):
                    self._twins[call.name, turns].append(call)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for call in _timed(run):
            if call.span.seconds <= _SAME_EXCHANGE[1] or call.name not in self._calls:
                continue
            twins = self._twins.get((call.name, conversations(run).get(call)), [])
            is_repeat = call.output is not None and any(
                without_ids(t.result) == without_ids(call.result) for t in twins
            )
            times, spare = _SAME_EXCHANGE if is_repeat and self._specific else _SAME_REQUEST if twins else _ANY_REQUEST
            expected = _expected_seconds(call, twins or self._calls[call.name])
            if call.span.seconds > times * expected + spare:
                basis = "the same request in a clean run" if twins else "its slowest clean call"
                evidence = f"it took {call.span.seconds:.2f} s; {basis} suggests {expected:.2f} s for this much text"
                yield Suspicion("llm_latency", call, 0.8 if twins else 0.6, "model time", evidence, not twins)


def _timed(run: Run) -> list[Call]:
    """Some frameworks run the tools inside the model's span."""
    return [call for call in run.of_kind("llm") if not call.span.is_error and not call.children]


def _expected_seconds(call: Call, clean: Sequence[Call]) -> float:
    """The slowest clean call, stretched if this one wrote or read more than any of them."""
    written = _written(call) / max(map(_written, clean))
    read = len(call.span.input or "") / max(_LONG_PROMPT_CHARACTERS, *(len(each.span.input or "") for each in clean))
    return max(each.span.seconds for each in clean) * max(1, written, read)


def _written(call: Call) -> int:
    """In characters. Tokens also count the reasoning that a reply does not show."""
    return max(4 * (token_usage(call.span)[1] or 0), len(call.span.output or ""), _SHORT_CHARACTERS)
