"""What results state about the world. The same question, or the same entity, should give the same facts each time.

Some facts rightly change, as a clock or a stock level does. So each kind of fact is trusted only as far as it has
held steady when clean runs stated it more than once.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from chaostrace.detectors.content import brief, canonical
from chaostrace.detectors.evidence.calls import Run, TracedCall, name_words, once_per_run
from chaostrace.detectors.evidence.checks.results.fields import Fields, flatten, results_of, shown
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.evidence.wording import CLOCK_OR_FRESH_ID
from chaostrace.detectors.similarity import words_of

_IDENTIFYING = frozenset({"id", "key", "name", "code", "sku", "slug", "title", "email", "number", "value"})
_VOLATILE = re.compile(r"\b(time|timestamp|at|now|uuid|request|duration|elapsed|latency|ms|took|nonce|token|etag)\b")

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
    call: TracedCall
    excused: bool = False
    """This run itself may have changed it."""
    witness: Hashable = None
    """The record that states it, where that record is about something else. One record read twice is one witness."""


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
            witnesses = len({fact.witness or fact.call for fact in facts})
            other = next((fact for fact in facts if fact.value != facts[0].value), None)
            # One fact seen many times counts for less than many facts seen twice.
            weight = min(witnesses - 1, 4)
            if other is None:
                self._steady.update({kind: weight, kind[:2]: weight})
            else:
                self._changed.update({kind: weight or 1, kind[:2]: not _looks_volatile(other, facts[0])})

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        stated: dict[tuple[_Kind, Hashable], list[_Fact]] = defaultdict(list)
        for fact in _facts_in(run):
            if not fact.excused:
                stated[fact.kind, fact.subject].append(fact)
        conflicts = []
        for key, facts in stated.items():
            known = self._known.get(key)
            for fact in facts:
                others = known or [other for other in facts[:8] if other is not fact]
                if others and all(other.value != fact.value for other in others):
                    conflicts.append((fact, others))
        differing = Counter(
            (fact.call, fact.kind.about)
            for fact, others in conflicts
            if not fact.kind.path.endswith("[…]") and not _looks_volatile(fact, others[-1])
        )
        for fact, others in conflicts:
            result = (fact.call, fact.kind.about)
            confidence = self._trust(fact, others, differing[result] > 2)
            if (fact.kind, fact.subject) not in self._known:
                # The run contradicts itself. Either side may be the wrong one, or the world may have moved on.
                confidence *= (0.8 if len(others) == 1 else 1) * (1 if self._steady[fact.kind] else 0.4)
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
        if fact.witness is not None or _looks_volatile(fact, others[-1]):
            return 0.2
        steady, changed = self._steady[kind[:2]], self._changed[kind[:2]]
        if changed or much_differs or _is_a_live_reading(fact, others[-1]):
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
    written: set[Any] = set()
    for call in run.tools:
        given = {value for values in flatten(call.arguments).values.values() for value in values}
        reads_a_write = any(isinstance(value, str) for value in given & written)
        if not call.only_reads and call.error is None:
            written |= given
        if call in results:
            if call.request is not None:
                for path, value in _answers(results[call]):
                    facts.append(_Fact(_Kind(_CALL_IN_STATE, call.name, path), (call.request, call.state), value, call))
                    facts.append(_Fact(_Kind(_CALL, call.name, path), call.request, value, call, reads_a_write))
            facts += _entity_facts(call, results[call], written)
    return facts


def _answers(fields: Fields) -> Iterator[tuple[str, tuple[str, ...]]]:
    for path, values in fields.values.items():
        yield path, tuple(sorted(map(canonical, values)))
    # Whole items too: values that have traded places, or the last item gone, leave every field above as it was.
    for path, lists in fields.lists.items():
        yield f"{path}[…]", tuple(sorted(canonical(item) for items in lists for item in items))


def _entity_facts(call: TracedCall, fields: Fields, written: set[Any]) -> Iterator[_Fact]:
    for path, records in fields.records.items():
        for record in records:
            keys = [key for key, value in record.items() if type(value) in (str, int) and _identifies(key)]
            for key in keys[:3]:
                # `item_id` means the same in any tool's result; a bare `id` or `name` does not.
                source = key if len(name_words(key)) > 1 else f"{call.name} {path} {key}"
                for other, value in record.items():
                    if other != key:
                        excused = record[key] in written or (isinstance(value, str) and value in written)
                        witness = None if key == keys[0] else (keys[0], canonical(record[keys[0]]))
                        yield _Fact(
                            _Kind(_ENTITY, source, other), record[key], (canonical(value),), call, excused, witness
                        )


def _identifies(key: str) -> bool:
    return bool(words := name_words(key)) and words[-1] in _IDENTIFYING


def _is_a_live_reading(fact: _Fact, other: _Fact) -> bool:
    """A number from a result that bears a time of day, or a fraction that has drifted a little, as a price does."""
    try:
        pairs = list(zip(map(float, fact.value), map(float, other.value), strict=True))
    except ValueError:
        return False
    drifted = "." in "".join(fact.value + other.value) and all(math.isclose(*pair, rel_tol=0.05) for pair in pairs)
    return drifted or re.search(r"\d\d:\d\d:\d\d", fact.call.output or "") is not None


def _looks_volatile(fact: _Fact, other: _Fact) -> bool:
    """Clocks, fresh ids and freely written text differ between any two runs."""
    words = name_words(fact.kind.path)
    mine, theirs = " ".join(fact.value), " ".join(other.value)
    # A write is answered with a reference of its own.
    is_reference = _IDENTIFYING.intersection(words) or ('"' in mine and re.search(r"\d|[A-Z]{5}", mine + theirs))
    if _VOLATILE.search(" ".join(words)) or (is_reference and not fact.call.only_reads):
        return True
    if CLOCK_OR_FRESH_ID.findall(mine) != CLOCK_OR_FRESH_ID.findall(theirs):
        return True
    if fact.kind.path.endswith("[…]"):
        keys = " ".join(name_words(" ".join(re.findall(r'"(\w+)":', mine))))
        return bool(_VOLATILE.search(keys)) or len(set(fact.value) - set(other.value)) > 2
    return len(mine) > 80 and len(words_of(mine) ^ words_of(theirs)) > 4
