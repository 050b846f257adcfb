"""How a result relates to its arguments and to itself: echoes, counts, totals, cross-references and order.

Each part of a call is a term with a set of values. A law says that one term's values always lie among another's.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.confidence import (
    ASSERT_FROM,
    CERTAIN,
    FEW,
    LIKELY,
    MANY,
    ONE,
    PLAUSIBLE,
    WEAK,
    earned,
)
from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.arithmetic import worked_out
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.fields import Fields, flatten, results_of, shown
from chaostrace.detectors.reading.wording import is_remark

_MOST_TERMS = 300
"""In one call. Each is compared with all the others."""
_MOST_CASES = 100
"""A law that has held this often gains nothing from more."""
_ENOUGH_TO_ORDER = 3

Term = tuple[str, str]
"""How the values are got, and from which path."""

_PHRASES = {
    "value": "{}",
    "key": "the keys of {}",
    "count": "the number of items in {}",
    "sum": "the sum of {}",
    "max": "the largest of {}",
    "min": "the smallest of {}",
    "argument": "the argument {}",
    "argument count": "the number of items in the argument {}",
    "argument characters": "the length of the argument {}",
    "argument worked out": "the value of the expression {}",
    "argument words": "the number of words in the argument {}",
}
# Properties that a term has or lacks. They are learnt in the same way as the terms that it lies within.
_PROPERTIES = {
    "in arguments": "appears in the arguments",
    "in result": "appears in the result",
    "seen earlier": "was seen earlier in the run",
    "rising": "is in rising order",
    "falling": "is in falling order",
    "distinct": "has no repeats",
}


@dataclass(frozen=True)
class _Observed:
    values: frozenset[Any]
    holds: frozenset[Term]
    """The terms that these values lie within, and the properties that they have."""
    many: bool
    """Whether there are enough values for their order to mean something."""


@dataclass
class _Laws:
    holds: frozenset[Term]
    cases: set[frozenset[Any]] = field(default_factory=set)
    """The different values that they held for. A law that only ever met one value may be a coincidence."""
    long_cases: set[frozenset[Hashable]] = field(default_factory=set)
    longest: int = 0
    """For a count, the most items seen."""


class Relations(Check):
    def __init__(self) -> None:
        # A remark in place of data is held to none of the laws of data.
        self._laws: dict[tuple[str, bool, Term], _Laws] = {}

    def learn(self, run: Run) -> None:
        for call, terms in _observed_in(run).items():
            for term, observed in terms.items():
                laws = self._laws.setdefault((call.name, is_remark(call.result), term), _Laws(observed.holds))
                laws.holds &= observed.holds
                if term[0] == "count":
                    laws.longest = max(laws.longest, *observed.values)
                if laws.holds and len(laws.cases) < _MOST_CASES:
                    laws.cases.add(observed.values)
                if laws.holds and observed.many and len(laws.long_cases) < _MOST_CASES:
                    laws.long_cases.add(observed.values)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        for call, terms in _observed_in(run).items():
            for term, observed in terms.items():
                laws = self._laws.get((call.name, is_remark(call.result), term))
                for broken in sorted(laws.holds - observed.holds) if laws else ():
                    assert laws is not None
                    test, confidence = _weight(term, broken, laws)
                    if broken[0] in _PROPERTIES:
                        law = f"{_phrase(term)} always {_PROPERTIES[broken[0]]}"
                        here = f"here it is {_some(observed.values)}"
                    else:
                        other = terms[broken].values if broken in terms else frozenset()
                        confidence *= 1 if other else PLAUSIBLE
                        if self._is_a_full_page(call, {term: observed.values, broken: other}):
                            confidence = min(confidence, WEAK)
                        law = f"{_phrase(term)} always matches {_phrase(broken)}"
                        here = f"here they are {_some(observed.values - other)} and {_some(other)}"
                    evidence = f"in clean runs {law} ({len(laws.cases)} different values); {here}"
                    yield Suspicion("output_corruption", call, confidence, test, evidence, may_be_symptom=True)

    def _is_a_full_page(self, call: TracedCall, sides: dict[Term, frozenset[Any]]) -> bool:
        """A total may rightly exceed its list, once the list is as long as any has been."""
        for (term, counts), (_, totals) in itertools.permutations(sides.items()):
            laws = self._laws.get((call.name, False, term))
            if term[0] == "count" and laws and counts and totals and all(type(total) is int for total in totals):
                return bool(laws.longest <= max(counts) < max(totals))
        return False


def _weight(term: Term, broken: Term, laws: _Laws) -> tuple[str, float]:
    cases = len(laws.cases) - 1
    if broken[0] in ("rising", "falling"):
        return "order", LIKELY * earned(max(len(laws.long_cases) - 1, 0), FEW)
    if broken[0] == "distinct":
        return "order", LIKELY * earned(len(laws.long_cases), MANY)
    if broken[0] == "seen earlier":
        return "provenance", ASSERT_FROM * earned(cases, MANY)  # It depends on the path that the agent took, too.
    if broken[0] in _PROPERTIES:
        return "echo", LIKELY * earned(cases, FEW)
    test = "echo" if "argument" in term[0] + broken[0] else "relation"
    if term[1].rpartition(".")[2] == broken[1].rpartition(".")[2] and {term[0], broken[0]} == {"value", "argument"}:
        return test, CERTAIN * earned(cases + 1, ONE)  # A field that is named after an argument.
    # Two plain values agree by chance more often than a count or a sum agrees with one.
    return test, (LIKELY if term[0] == broken[0] == "value" else CERTAIN) * earned(cases, FEW)


@once_per_run
def _observed_in(run: Run) -> dict[TracedCall, dict[Term, _Observed]]:
    earlier: set[Hashable] = set()
    observed = {}
    for call, fields in results_of(run).items():
        terms = dict(itertools.islice(_terms(call, fields), _MOST_TERMS))
        holders: dict[Hashable, set[Term]] = defaultdict(set)
        for term, values in terms.items():
            for value in values:
                holders[value].add(term)
        observed[call] = {
            term: _Observed(
                frozenset(values),
                frozenset(
                    (set.intersection(*(holders[value] for value in values)) - _trivial(term, terms))
                    | {(name, "") for name in _properties(call, term, values, earlier)}
                ),
                many=len(set(values)) >= _ENOUGH_TO_ORDER,
            )
            for term, values in terms.items()
        }
        earlier.update(holders)
    return observed


def _terms(call: TracedCall, fields: Fields) -> Iterator[tuple[Term, Sequence[Hashable]]]:
    arguments = flatten(call.arguments)
    for path, values in arguments.values.items():
        if usable := _comparable(values):
            yield ("argument", path), usable
        if len(values) == 1 and isinstance(text := values[0], str) and " " in text:
            yield ("argument characters", path), [len(text)]
            yield ("argument words", path), [len(text.split())]
        if len(values) == 1 and isinstance(values[0], str) and (answer := worked_out(values[0])) is not None:
            yield ("argument worked out", path), _comparable([round(answer, places) for places in (2, 4, 6)])
    for path, lists in arguments.lists.items():
        yield ("argument count", path), [len(items) for items in lists]
    for path, lists in fields.lists.items():
        yield ("count", path), [len(items) for items in lists]
    for path, keys in fields.keys.items():
        yield ("key", path), _comparable(keys)
    for path, values in fields.values.items():
        if usable := _comparable(values):
            yield ("value", path), usable
            numbers = [value for value in usable if isinstance(value, int | float)]
            if len(numbers) == len(usable) and ("[]" in path or "*" in path):
                yield from (
                    ((name, path), [round(f(numbers), 6)]) for name, f in (("sum", sum), ("max", max), ("min", min))
                )


def _trivial(term: Term, terms: dict[Term, Sequence[Hashable]]) -> set[Term]:
    """What a term is not compared with: itself in another guise, or, for an argument, the other arguments."""
    if term[0] == "argument worked out":
        return set(terms)  # It holds several roundings, and a result gives only one.
    if term[0].startswith("argument"):
        return {other for other in terms if other[0].startswith("argument")}
    return {(how, term[1]) for how in ("value", "sum", "max", "min")} | {term}


def _properties(call: TracedCall, term: Term, values: Sequence[Any], earlier: set[Hashable]) -> Iterator[str]:
    texts = all(isinstance(value, str) for value in values)
    if texts and term[0] in ("value", "argument"):
        name, other_side = ("in arguments", call.input) if term[0] == "value" else ("in result", call.output)
        haystack = (other_side or "").lower()
        if all(value in haystack for value in values):
            yield name
        if term[0] == "value" and all(value in earlier or value in haystack for value in values):
            yield "seen earlier"
    if term[0] == "value" and term[1].count("[]") == 1 and (texts or not any(isinstance(v, str) for v in values)):
        if list(values) == sorted(values):
            yield "rising"
        if list(values) == sorted(values, reverse=True):
            yield "falling"
        if len(set(values)) == len(values):
            yield "distinct"


def _comparable(values: Sequence[Any]) -> list[Hashable]:
    """Flags and blanks match too much by chance."""
    return [
        value.lower() if isinstance(value, str) else round(value, 6)
        for value in values
        if value not in (None, "") and not isinstance(value, bool) and (isinstance(value, str) or abs(value) < 1e300)
    ]


def _phrase(term: Term) -> str:
    return _PHRASES[term[0]].format(shown(term[1]))


def _some(values: frozenset[Hashable]) -> str:
    ordered = sorted(values, key=str)
    return ", ".join(brief(value, 50) for value in ordered[:3]) + (", …" if len(ordered) > 3 else "") or "absent"
