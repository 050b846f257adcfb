"""Memories that came back empty, and conversations that lost their earlier turns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.evidence.messages import Turn, conversations, without_ids
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.traces.conventions import token_usage

_INSTRUCTIONS = ("system", "developer")


class Forgetting:
    def __init__(self, clean: Clean) -> None:
        self._reference = clean.reference
        steps = [step for run in clean.runs for step in _continuations(run)]
        self._trims = any(lost for _, _, lost in steps)
        self._longest_kept = max((length for _, length, _ in steps), default=0)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for call, length, lost in _continuations(run):
            if lost and not self._trims:
                # A conversation longer than any clean one may have met a window that is there on purpose.
                confidence = 0.7 if length <= self._longest_kept else 0.3
                evidence = f"the request lacks {lost} of the turns that the one before it had"
                yield Suspicion("memory_loss", call, confidence, "turns", evidence, may_be_symptom=True)
        if self._reference is not None:
            yield from _empty_reads(run, self._reference)
            yield from _shorter_requests(run, self._reference)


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
            yield Suspicion(fault, call, 0.85, "empty", evidence + brief(twin.result), True, finer="memory_loss")


def _is_empty(call: TracedCall) -> bool:
    return call.output is not None and (call.result in (None, "", [], {}) or call.output == "None")


def _shorter_requests(run: Run, reference: Run) -> Iterator[Suspicion]:
    # Equal requests are grouped, or a long run that repeats itself would take quadratic time.
    by_last_turn: dict[object, dict[tuple[Turn, ...], list[TracedCall]]] = defaultdict(dict)
    for twin, turns in conversations(reference).items():
        by_last_turn[twin.name, turns[-1]].setdefault(turns, []).append(twin)
    fewest_tokens: dict[TracedCall, int] = {}
    known: set[Turn] = set()
    opening = set(next(iter(conversations(reference).values()), ()))
    for call, turns in conversations(run).items():
        alike = by_last_turn.get((call.name, turns[-1]), {})
        if same := alike.get(turns):
            if same[0] not in fewest_tokens:
                fewest_tokens[same[0]] = min(token_usage(twin.span)[0] or 0 for twin in same)
            yield from _read_less(call, same, fewest_tokens[same[0]])
        else:
            for theirs, twins in alike.items():
                lost = set(theirs) - set(turns)
                # Turns that this run never had belong to a route that it did not take.
                was_had = lost <= known or lost <= opening
                if set(turns) < set(theirs) and was_had and _instructions(turns) == _instructions(theirs):
                    evidence = f"the request lacks {len(lost)} turns of the reference's (span {twins[0].span.span_id})"
                    yield Suspicion("memory_loss", call, 0.75, "turns", evidence, may_be_symptom=True)
                    break
        known.update(turns)


def _read_less(call: TracedCall, twins: Sequence[TracedCall], expected: int) -> Iterator[Suspicion]:
    """A span holds what was sent. If turns went missing on the way, only the provider's count of tokens shows it."""
    tokens = token_usage(call.span)[0]
    # Some providers leave cached tokens out of the count.
    is_cached = any("cache" in key and value not in (0, "0") for key, value in call.span.attributes.items())
    if tokens and tokens < 0.9 * expected and not is_cached:
        changed = all(without_ids(twin.result) != without_ids(call.result) for twin in twins)
        evidence = f"the model read {tokens} tokens, and {expected} of the same request in the reference"
        yield Suspicion("memory_loss", call, 0.7 if changed else 0.55, "tokens", evidence, may_be_symptom=True)


@once_per_run
def _continuations(run: Run) -> list[tuple[TracedCall, int, int]]:
    """Each request that carries on from its agent's last: the length it would have whole, and the turns it lacks."""
    found = []
    previous: dict[object, tuple[Turn, ...]] = {}
    for call, turns in conversations(run).items():
        key = (call.scope, call.name, _instructions(turns))
        before, previous[key] = previous.get(key), turns
        if before and before[-1] in turns[:-1] and turns[turns.index(before[-1]) + 1].role == "assistant":
            # Turns that were replaced, as by a summary, are not simply gone.
            kept = set(turns[: turns.index(before[-1]) + 1])
            lost = len(set(before) - set(turns)) if kept <= set(before) else 0
            found.append((call, len(turns) + lost, lost))
    return found


def _instructions(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    return tuple(turn for turn in turns if turn.role in _INSTRUCTIONS)
