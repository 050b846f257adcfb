"""Slow model calls. A real model's pace varies a good deal, so the limits are wide unless the request is the same."""

from collections.abc import Iterator
from typing import NamedTuple

from chaostrace.detectors.confidence import PLAUSIBLE, STRONG
from chaostrace.detectors.content import canonical
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.messages import without_ids
from chaostrace.traces.conventions import token_usage

# Each limit is a multiple of the time expected, and seconds on top.
_SAME_EXCHANGE = (2, 0.5)
_SAME_REQUEST = (3, 2.0)
_ANY_REQUEST = (4, 5.0)
_SHORT_CHARACTERS = 200
_LONG_PROMPT_CHARACTERS = 20_000
"""Below these lengths, a reply or a prompt adds little to the time."""
_CHARACTERS_IN_A_TOKEN = 4


class _Extremes(NamedTuple):
    """The most that some clean calls took, wrote and read."""

    seconds: float = 0
    written: int = 0
    read: int = _LONG_PROMPT_CHARACTERS

    def including(self, call: TracedCall) -> "_Extremes":
        read = len(call.span.input or "")
        return _Extremes(max(self.seconds, call.span.seconds), max(self.written, _written(call)), max(self.read, read))

    def expected_seconds(self, call: TracedCall) -> float:
        """The slowest clean call, stretched if this one wrote or read more than any of them."""
        return self.seconds * max(1, _written(call) / self.written, len(call.span.input or "") / self.read)


class ModelTiming(Check):
    def __init__(self) -> None:
        self._extremes: dict[object, _Extremes] = {}
        """By model, and by request."""

    def learn(self, run: Run) -> None:
        for exchange in _timed(run):
            for key in {exchange.call.name, exchange.request} - {None}:
                self._extremes[key] = self._extremes.get(key, _Extremes()).including(exchange.call)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        replayed = set(map(_whole, _timed(case.reference))) if case.reference and case.specific else set()
        for exchange in _timed(case.run):
            call = exchange.call
            if call.span.seconds <= _SAME_EXCHANGE[1] or call.name not in self._extremes:
                continue
            twins = self._extremes.get(exchange.request)
            is_repeat = twins and call.output is not None and _whole(exchange) in replayed
            times, spare = _SAME_EXCHANGE if is_repeat else _SAME_REQUEST if twins else _ANY_REQUEST
            expected = (twins or self._extremes[call.name]).expected_seconds(call)
            if call.span.seconds > times * expected + spare:
                basis = "the same request in a clean run" if twins else "its slowest clean call"
                evidence = f"it took {call.span.seconds:.2f} s; {basis} suggests {expected:.2f} s for this much text"
                yield Suspicion("llm_latency", call, STRONG if twins else PLAUSIBLE, "model time", evidence, not twins)


def _timed(run: Run) -> list[Exchange]:
    """Some frameworks run the tools inside the model's span."""
    every = exchanges(run).items() if run.trace.is_timed else ()
    return [exchange for call, exchange in every if not call.span.is_error and not call.children]


def _whole(exchange: Exchange) -> tuple[object, str]:
    return exchange.request, canonical(without_ids(exchange.call.result))


def _written(call: TracedCall) -> int:
    """In characters. Tokens also count the reasoning that a reply does not show."""
    return max(
        _CHARACTERS_IN_A_TOKEN * (token_usage(call.span)[1] or 0), len(call.span.output or ""), _SHORT_CHARACTERS
    )
