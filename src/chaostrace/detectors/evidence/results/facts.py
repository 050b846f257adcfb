"""What results state about the world. The same question, or the same entity, should give the same facts each time.

Some facts rightly change, as a clock or a stock level does. So each kind of fact is trusted only as far as it has
held steady when clean runs stated it more than once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from chaostrace.detectors.content import brief, canonical
from chaostrace.detectors.evidence.calls import Call, Run, name_words, once_per_run
from chaostrace.detectors.evidence.results.fields import Fields, flatten, results_of, shown
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.similarity import words_of

_IDENTIFYING = frozenset({"id", "key", "name", "code", "sku", "slug", "title", "email", "number", "value"})
_VOLATILE = re.compile(r"\b(time|timestamp|at|now|uuid|request|duration|elapsed|latency|ms|took|nonce|token|etag)\b")
_CLOCK_OR_UUID = re.compile(r"\d\d:\d\d:\d\d|[0-9a-f]{8}-[0-9a-f]{4}-|\b[0-9a-f]{16,}\b|\b1\d{9}(?:\d{3})?\b")

_CALL, _CALL_IN_STATE, _ENTITY = "call", "call in the same state", "entity"


class _Kind(NamedTuple):
    """Facts that can be expected to be equally steady."""

    about: str
    source: str
    """A tool, or the field that identifies an entity."""
    path: str


@dataclass(frozen=True)
class _Fact:
    kind: _Kind
    subject: Hashable
    value: tuple[str, ...]
    """As sorted JSON, since the order of a list often means nothing."""
    call: Call
    excused: bool = False
    """This run itself may have changed it."""


class Facts:
    def __init__(self, clean: Clean) -> None:
        self._in_reference = set(clean.reference.calls) if clean.reference else set()
        self._known: dict[tuple[_Kind, Hashable], list[_Fact]] = defaultdict(list)
        self._steady: Counter[Hashable] = Counter()
        self._changed: Counter[Hashable] = Counter()
        for run in clean.runs:
            for fact in _facts_in(run):
                if not fact.excused:
                    self._known[fact.kind, fact.subject].append(fact)
        for (kind, _), facts in self._known.items():
            if len(facts) > 1:
                changed = any(fact.value != facts[0].value for fact in facts)
                # One fact seen many times counts for less than many facts seen twice.
                (self._changed if changed else self._steady).update(
                    dict.fromkeys((kind, kind[:2]), min(len(facts) - 1, 4))
                )

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        stated: dict[tuple[_Kind, Hashable], list[_Fact]] = defaultdict(list)
        for fact in _facts_in(run):
            if not fact.excused:
                stated[fact.kind, fact.subject].append(fact)
        conflicts = []
        compared: Counter[tuple[Call, str]] = Counter()
        for key, facts in stated.items():
            known = self._known.get(key)
            for fact in facts:
                others = known or [other for other in facts[:8] if other is not fact]
                compared[fact.call, fact.kind.about] += bool(others)
                if others and all(other.value != fact.value for other in others):
                    conflicts.append((fact, others))
        differing = Counter((fact.call, fact.kind.about) for fact, _ in conflicts)
        for fact, others in conflicts:
            result = (fact.call, fact.kind.about)
            confidence = self._trust(fact, others, differing[result] > max(2, compared[result] / 2))
            if (fact.kind, fact.subject) not in self._known and len(others) == 1:
                confidence *= 0.8  # One of the two is wrong, and nothing says which.
            test = "entity" if fact.kind.about == _ENTITY else "same call"
            yield Suspicion("output_corruption", fact.call, confidence, test, self._evidence(fact, others[-1]), True)

    def _trust(self, fact: _Fact, others: Sequence[_Fact], much_differs: bool) -> float:
        kind = fact.kind
        if len({other.value for other in others}) > 1:
            return 0.0
        steady, changed = self._steady[kind], self._changed[kind]
        if steady or changed:
            ceiling, doubt = {_CALL_IN_STATE: (0.98, 0.4), _CALL: (0.85, 1.5), _ENTITY: (0.95, 2)}[kind.about]
            return ceiling * earned(steady, doubt) * (steady / (steady + changed)) ** 6
        # Clean runs never stated this kind of fact twice, so only its looks and its source's record are left.
        if kind.about == _ENTITY or _looks_volatile(fact, others[-1]):
            return 0.2
        steady, changed = self._steady[kind[:2]], self._changed[kind[:2]]
        if changed or much_differs:
            return 0.3
        return 0.62 + 0.25 * earned(steady, 4) if kind.about == _CALL_IN_STATE else 0.3 + 0.4 * earned(steady, 4)

    def _evidence(self, fact: _Fact, other: _Fact) -> str:
        known = (fact.kind, fact.subject) in self._known
        where = "the reference" if other.call in self._in_reference else "a clean run" if known else "this run"
        source = f"{where} (span {other.call.span.span_id})"
        new, lost = Counter(fact.value) - Counter(other.value), Counter(other.value) - Counter(fact.value)
        observed, expected = (", ".join(brief(value, 70)[1:-1] for value in list(side)[:2]) for side in (new, lost))
        if fact.kind.about == _ENTITY:
            return f"{shown(fact.kind.path)} of {brief(fact.subject)} is {observed}; in {source} it is {expected}"
        if not new or not lost:
            difference = f"has {observed}" if new else f"lacks {expected}"
            return f"{shown(fact.kind.path)} {difference}, unlike the same call in {source}"
        return f"{shown(fact.kind.path)} is {observed}; the same call in {source} gave {expected}"


@once_per_run
def _facts_in(run: Run) -> list[_Fact]:
    facts: list[_Fact] = []
    results = results_of(run)
    state = 0  # A fingerprint of the writes so far, whatever their order.
    written: set[Any] = set()
    for call in run.tools:
        writes = not call.only_reads and call.error is None
        given = {value for values in flatten(call.arguments).values.values() for value in values}
        reads_a_write = any(isinstance(value, str) for value in given & written)
        if writes:
            written |= given
        if call in results:
            if call.request is not None:
                for path, value in _answers(results[call]):
                    facts.append(_Fact(_Kind(_CALL_IN_STATE, call.name, path), (call.request, state), value, call))
                    facts.append(_Fact(_Kind(_CALL, call.name, path), call.request, value, call, reads_a_write))
            facts += _entity_facts(call, results[call], written)
        if writes:
            state += hash(call.request or call.span.span_id)
    return facts


def _answers(fields: Fields) -> Iterator[tuple[str, tuple[str, ...]]]:
    for path, values in fields.values.items():
        yield path, tuple(sorted(map(canonical, values)))
    # Whole items too: values that have traded places, or the last item gone, leave every field above as it was.
    for path, lists in fields.lists.items():
        yield f"{path}[…]", tuple(sorted(canonical(item) for items in lists for item in items))


def _entity_facts(call: Call, fields: Fields, written: set[Any]) -> Iterator[_Fact]:
    for path, records in fields.records.items():
        for record in records:
            keys = [key for key, value in record.items() if type(value) in (str, int) and _identifies(key)]
            for key in keys[:3]:
                # `item_id` means the same in any tool's result; a bare `id` or `name` does not.
                source = key if len(name_words(key)) > 1 else f"{call.name} {path} {key}"
                for other, value in record.items():
                    if other != key:
                        excused = record[key] in written or (isinstance(value, str) and value in written)
                        yield _Fact(_Kind(_ENTITY, source, other), record[key], (canonical(value),), call, excused)


def _identifies(key: str) -> bool:
    return bool(words := name_words(key)) and words[-1] in _IDENTIFYING


def _looks_volatile(fact: _Fact, other: _Fact) -> bool:
    """Clocks, fresh ids and freely written text differ between any two runs."""
    words = name_words(fact.kind.path)
    if _VOLATILE.search(" ".join(words)) or (not fact.call.only_reads and _IDENTIFYING.intersection(words)):
        return True
    mine, theirs = " ".join(fact.value), " ".join(other.value)
    if _CLOCK_OR_UUID.findall(mine) != _CLOCK_OR_UUID.findall(theirs):
        return True
    if fact.kind.path.endswith("[…]"):
        keys = " ".join(name_words(" ".join(re.findall(r'"(\w+)":', mine))))
        return bool(_VOLATILE.search(keys)) or len(set(fact.value) - set(other.value)) > 2
    return len(mine) > 80 and len(words_of(mine) ^ words_of(theirs)) > 4
