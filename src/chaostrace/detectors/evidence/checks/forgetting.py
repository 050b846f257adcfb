"""Memories that came back empty, and conversations that lost their earlier turns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from chaostrace.detectors.confidence import LIKELY, PLAUSIBLE, STRONG, WEAK
from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.messages import without_ids
from chaostrace.traces.conventions import token_usage

_FEWER_TOKENS = 0.9
"""The same request is counted a little differently now and then, as when it holds fresh ids."""


class Forgetting(Check):
    def __init__(self) -> None:
        self._trims = False
        self._longest_kept = 0

    def learn(self, run: Run) -> None:
        for _, length, lost in _continuations(run):
            self._trims, self._longest_kept = self._trims or lost > 0, max(self._longest_kept, length)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        for call, length, lost in _continuations(run):
            if lost and not self._trims:
                # A conversation longer than any clean one may have met a window that is there on purpose.
                confidence = LIKELY if length <= self._longest_kept else WEAK
                evidence = f"the request lacks {lost} of the turns that the one before it had"
                yield Suspicion("memory_loss", call, confidence, "turns", evidence, may_be_symptom=True)
        if case.reference is not None:
            yield from _empty_reads(run, case.reference)
            yield from _shorter_requests(run, case.reference)


def _empty_reads(run: Run, reference: Run) -> Iterator[Suspicion]:
    twins = defaultdict(list)
    for twin in reversed(reference.of_kind("memory")):
        twins[twin.request].append(twin)
    for call in run.of_kind("memory"):
        # In order, since the first read may rightly come before anything is stored.
        if call.request is None or call.span.is_error or not twins[call.request]:
            continue
        twin = twins[call.request].pop()
        if _is_empty(call) and twin.output and twin.error is None and not _is_empty(twin):
            evidence = f"it came back empty; the same read in the reference (span {twin.span.span_id}) gave "
            # A retriever is often a tool in all but name, and a tool's blank result is corrupt output.
            is_memory = "memory" in f"{call.span.name} {list(call.span.attributes)}".lower()
            fault = "memory_loss" if is_memory else "output_corruption"
            yield Suspicion(fault, call, STRONG, "empty", evidence + brief(twin.result), True, finer="memory_loss")


def _is_empty(call: TracedCall) -> bool:
    return call.output is not None and (call.result in (None, "", [], {}) or call.output == "None")


def _shorter_requests(run: Run, reference: Run) -> Iterator[Suspicion]:
    # Equal requests are grouped, or a long run that repeats itself would take quadratic time.
    by_last_turn: dict[object, dict[tuple[int, ...], list[TracedCall]]] = defaultdict(dict)
    for each in _captured(reference):
        by_last_turn[each.call.name, each.turns[-1], _instructions(each)].setdefault(each.turns, []).append(each.call)
    fewest_tokens: dict[TracedCall, int] = {}
    known: set[int] = set()
    opening = set(next((each.turns for each in _captured(reference)), ()))
    for exchange in _captured(run):
        call, turns = exchange.call, exchange.turns
        alike = by_last_turn.get((call.name, turns[-1], _instructions(exchange)), {})
        if same := alike.get(turns):
            if same[0] not in fewest_tokens:
                fewest_tokens[same[0]] = min(token_usage(twin.span)[0] or 0 for twin in same)
            yield from _read_less(call, same, fewest_tokens[same[0]])
        else:
            for theirs, twins in alike.items():
                lost = set(theirs) - set(turns)
                # Turns that this run never had belong to a route that it did not take.
                was_had = lost <= known or lost <= opening
                if set(turns) < set(theirs) and was_had:
                    evidence = f"the request lacks {len(lost)} turns of the reference's (span {twins[0].span.span_id})"
                    yield Suspicion("memory_loss", call, LIKELY, "turns", evidence, may_be_symptom=True)
                    break
        known.update(turns)


def _read_less(call: TracedCall, twins: Sequence[TracedCall], expected: int) -> Iterator[Suspicion]:
    """A span holds what was sent. If turns went missing on the way, only the provider's count of tokens shows it."""
    tokens = token_usage(call.span)[0]
    # Some providers leave cached tokens out of the count.
    is_cached = any("cache" in key and value not in (0, "0") for key, value in call.span.attributes.items())
    if tokens and tokens < _FEWER_TOKENS * expected and not is_cached:
        changed = all(without_ids(twin.result) != without_ids(call.result) for twin in twins)
        evidence = f"the model read {tokens} tokens, and {expected} of the same request in the reference"
        yield Suspicion("memory_loss", call, LIKELY if changed else PLAUSIBLE, "tokens", evidence, may_be_symptom=True)


def _continuations(run: Run) -> list[tuple[TracedCall, int, int]]:
    """Each request that carries on from its agent's last: the length it would have whole, and the turns it lacks."""
    found = []
    previous: dict[object, tuple[int, ...]] = {}
    for exchange in _captured(run):
        call, turns = exchange.call, exchange.turns
        key = (call.scope, call.name, _instructions(exchange))
        before, previous[key] = previous.get(key), turns
        if before and before[-1] in turns[:-1] and exchange.prompt[turns.index(before[-1]) + 1].role == "assistant":
            # Turns that were replaced, as by a summary, are not simply gone.
            kept = set(turns[: turns.index(before[-1]) + 1])
            lost = len(set(before) - set(turns)) if kept <= set(before) else 0
            found.append((call, len(turns) + lost, lost))
    return found


def _captured(run: Run) -> list[Exchange]:
    return [exchange for exchange in exchanges(run).values() if exchange.prompt]


def _instructions(exchange: Exchange) -> tuple[int, ...]:
    return tuple(message.fingerprint for message in exchange.prompt if message.role == "system")
