"""A result's form: its syntax, keys, types, formats, vocabulary and ranges."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.confidence import (
    ASSERT_FROM,
    CERTAIN,
    FEW,
    LIKELY,
    MANY,
    PLAUSIBLE,
    STRONG,
    WEAK,
    earned,
)
from chaostrace.detectors.content import brief, canonical, ending, parsed
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.fields import Fields, given_values, pattern, reads_of_writes, results_of, shown
from chaostrace.detectors.reading.wording import is_remark
from chaostrace.detectors.similarity import READ_CHARACTERS

# Text that was decoded with the wrong encoding, or a value that was printed in place of being serialised.
_DEBRIS = re.compile(r"\ufffd|[\x00-\x08]|[ÃÂ][\x80-\xbf]|â€|\[object Object\]")
_OPENS_LIKE_JSON = re.compile(r"""\s*(\[\s*)*\{\s*(["']|$)|\s*\[\s*["']""")

_NEVER_NEGATIVE = re.compile(
    r"price|amount|total|count|cost|fee|fare|refund|paid|charge|usd|eur|quantity|qty|stock|size|length|limit|“", re.I
)

_BARELY_ENOUGH = 0.55
"""A status or a flag may rightly take a new value. This asserts one alone only after about two dozen clean runs."""
# How sure a new value of each trait can make us, once clean runs have shown that new values are rare.
_STRENGTH = {
    "type": CERTAIN,
    "format": LIKELY,
    "length": PLAUSIBLE,
    "value": _BARELY_ENOUGH,
    "count": ASSERT_FROM,
    "decimals": PLAUSIBLE,
    "repeats": STRONG,
    "script": LIKELY,
}
_OF_VALUES = ("format", "length", "decimals")
"""These traits are established by many different values, and the others by many runs."""
_MOST_VALUES = 100
"""A trait with more values than this is open, and a value that this many sources show gains nothing from more."""
_UNSEEN = 0.75
"""The count that is allowed for values not yet seen, so that a trait is never quite closed."""
_CLOSEDNESS_POWER = 3
"""A result has many traits, and any may be new by chance, so each must be well closed to count."""
_ENOUGH_LETTERS = 8
_LAST_LATIN_LETTER = "\u024f"
_CHARACTERS_FOR_A_STRAY = 500
"""Long text from the web has a damaged character now and then."""
_FEWEST_NUMBERS, _ENOUGH_NUMBERS = 3, 16
_TIMES_HIGHEST, _TIMES_BELOW_LOWEST, _WRONG_MAGNITUDE = 3, 5, 10
"""How far outside the clean range a number is odd, and how far it is another unit or a shifted point."""
_NARROW_RANGE = 50
"""Zero is news only where the highest clean value is within this many times the lowest."""

Trait = tuple[str, str]
"""A kind of trait, and a path."""


class _Tally:
    """How many independent sources showed each value of a trait."""

    def __init__(self) -> None:
        self.sources: dict[Hashable, set[Hashable]] = defaultdict(set)

    @property
    def is_open(self) -> bool:
        return len(self.sources) > _MOST_VALUES

    def add(self, value: Hashable, source: Hashable) -> None:
        if not self.is_open and len(self.sources[value]) < _MOST_VALUES:
            self.sources[value].add(source)

    def closedness(self) -> float:
        """Near 1 when the values seen are all that there are. Good-Turing: those seen once foretell new ones."""
        counts = [len(sources) for sources in self.sources.values()]
        return (1 - (counts.count(1) + _UNSEEN) / (sum(counts) + _UNSEEN)) ** _CLOSEDNESS_POWER


@dataclass
class _Range:
    low: float
    high: float
    count: int = 0
    distinct: set[float] = field(default_factory=set)

    def add(self, number: float) -> None:
        self.low, self.high, self.count = min(self.low, number), max(self.high, number), self.count + 1
        if len(self.distinct) < _MOST_VALUES:
            self.distinct.add(number)


class Forms(Check):
    def __init__(self) -> None:
        self._tallies: dict[tuple[str, Trait], _Tally] = defaultdict(_Tally)
        self._numbers: dict[tuple[str, str], _Range] = {}
        self._results: Counter[str] = Counter()
        self._with_debris: set[str] = set()
        self._runs = 0

    def learn(self, run: Run) -> None:
        self._runs += 1
        for call, traits in _traits_of(run).items():
            self._results[call.name] += 1
            if _DEBRIS.search(_text(call)) or _is_broken_json(call):
                self._with_debris.add(call.name)
            for trait, observed in traits.items():
                tally = self._tallies[call.name, trait]
                for value, example in observed.items():
                    tally.add(value, example if trait[0] in _OF_VALUES else self._runs)
            for path, values in results_of(run)[call].values.items():
                for number in _numbers(values):
                    self._numbers.setdefault((call.name, path), _Range(number, number)).add(number)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run = case.run
        for call, traits in _traits_of(run).items():
            findings = [*self._syntax(call), *self._ranges(call, results_of(run)[call])]
            for trait, observed in traits.items():
                may_have_changed = trait[0] == "value" and call.only_reads and call in reads_of_writes(run)
                if (tally := self._tallies.get((call.name, trait))) and not tally.is_open and not may_have_changed:
                    for value in observed.keys() - tally.sources.keys():
                        findings += _novelty(call, trait, value, observed[value], tally)
            for test, confidence, evidence in findings:
                yield Suspicion("output_corruption", call, confidence, test, evidence, test not in ("syntax", "type"))

    def _syntax(self, call: TracedCall) -> Iterator[tuple[str, float, str]]:
        if call.name in self._with_debris:
            return
        clean = self._results[call.name]
        confidence = LIKELY + (CERTAIN - LIKELY) * earned(clean, FEW)
        if _is_broken_json(call):
            yield (
                "syntax",
                confidence,
                f"the result starts as JSON and does not parse; it ends {ending(call.result)}",
            )
        elif debris := _DEBRIS.search(text := _text(call)):
            dense = len(_DEBRIS.findall(text)) * _CHARACTERS_FOR_A_STRAY >= len(text)
            near = ending(text[: debris.end()])
            yield "syntax", confidence if dense else WEAK, f"the result has damaged text: {near}"

    def _ranges(self, call: TracedCall, fields: Fields) -> Iterator[tuple[str, float, str]]:
        for path, values in fields.values.items():
            known = self._numbers.get((call.name, path))
            # A bare number, such as a calculator's, can be anything.
            if known is None or known.count < _FEWEST_NUMBERS or not path:
                continue
            support = min(max(len(known.distinct), min(known.count, _ENOUGH_NUMBERS) / 2), self._results[call.name])
            low, high = known.low, known.high
            for value in set(_numbers(values)) - given_values(call):
                is_low = 0 < _TIMES_BELOW_LOWEST * value < low or (value == 0 and high < _NARROW_RANGE * low)
                if value < 0 <= low:
                    strength, doubt = STRONG if _NEVER_NEGATIVE.search(path) else ASSERT_FROM, FEW
                elif is_low or value > _TIMES_HIGHEST * high > 0:
                    strength, doubt = (STRONG, FEW) if value > _WRONG_MAGNITUDE * high else (PLAUSIBLE, MANY)
                else:
                    continue
                evidence = f"{shown(path)} is {value:g}; clean results range from {low:g} to {high:g}"
                yield "range", strength * earned(support, doubt), evidence


def _novelty(
    call: TracedCall, trait: Trait, value: Any, example: Any, tally: _Tally
) -> Iterator[tuple[str, float, str]]:
    kind, path = trait
    usual: list[Any] = sorted(tally.sources, key=lambda known: (-len(tally.sources[known]), str(known)))
    closedness = tally.closedness()
    if kind == "keys":
        always = frozenset.intersection(*usual)
        if missing := sorted(always - value):
            yield (
                "keys",
                CERTAIN * closedness,
                f"{shown(path)} lacks {', '.join(missing)}, which every clean result has",
            )
        if new := sorted(value.difference(*usual)):
            yield "new keys", WEAK * closedness, f"{shown(path)} has {', '.join(new)}, which no clean result has"
        return
    is_quoted = isinstance(example, str) and example and example.lower() in (call.input or "").lower()
    if is_quoted or (kind != "type" and example is not None and example in given_values(call)):
        return  # The caller supplied it.
    strength = _STRENGTH[kind]
    if (
        kind == "value"
        and not call.only_reads
        and (isinstance(example, bool) or (isinstance(example, str) and len(usual) == 1))
    ):
        strength = LIKELY  # A check may rightly say no. A write that did not work would have raised an error.
    elif kind in ("value", "count") and len(usual) > (1 if kind == "value" else 2):
        strength = WEAK  # Where there are several values, there is often one more.
    elif kind in ("format", "length") and "x" in usual and str(example).isalnum():
        return  # A random code may happen to have any pattern.
    elif kind == "length" and "9999" not in usual[0]:
        strength = WEAK  # Ids keep their length. Small numbers do not.
    elif kind in ("format", "length") and not {"a", "text"}.isdisjoint(usual):
        strength = WEAK  # Names and phrases have no fixed format.
    elif kind == "type" and not path and is_remark(example):
        strength = WEAK  # Many tools answer in a sentence when they have nothing to return.
    expected = ", ".join(map(brief, usual[:4])) + (", …" if len(usual) > 4 else "")
    observed = {
        "type": f"is {value}, {brief(example)}; clean results have {expected}",
        "count": f"has {value} items; clean results have {expected}",
        "repeats": "has one record twice, which no clean result has" if value else "has no record twice",
        "script": f"is {brief(example)}, in another script than any clean value",
        "value": f"is {brief(example)}; clean results have only {expected}",
        "decimals": f"is {example}; no clean value has so many decimals",
    }.get(kind, f"is {brief(example)}; clean values have the pattern {expected}")
    yield {"length": "format", "count": "value"}.get(kind, kind), strength * closedness, f"{shown(path)} {observed}"


@once_per_run
def _traits_of(run: Run) -> dict[TracedCall, dict[Trait, dict[Hashable, Any]]]:
    return {call: _traits(fields) for call, fields in results_of(run).items()}


def _traits(fields: Fields) -> dict[Trait, dict[Hashable, Any]]:
    """Each trait's values in one result, each with an example."""
    traits: dict[Trait, dict[Hashable, Any]] = defaultdict(dict)
    for path, records in fields.records.items():
        for record in records:
            traits["type", path]["an object"] = "{…}"
            traits["keys", path][frozenset(record)] = None
    for path, lists in fields.lists.items():
        for items in lists:
            traits["type", path]["an object" if path in fields.keys else "a list"] = "[…]"
            traits["count", path][len(items)] = None
            if whole := [canonical(item) for item in items if isinstance(item, dict) and len(item) > 1]:
                traits["repeats", path][len(set(whole)) < len(whole)] = None
    for path, values in fields.values.items():
        for value in values:
            traits["type", path][_type(value)] = value
            if isinstance(value, str) and value:
                traits["format", path][pattern(value)] = value
                if len(value) >= _ENOUGH_LETTERS:
                    start = value[:READ_CHARACTERS]
                    traits["script", path][not start.isascii() and _is_mostly_not_latin(start)] = value
                traits["length", path][pattern(value, lengths=True)] = value
            elif type(value) in (int, float) and path:
                # A number also has each coarser precision, so that a round one is never news.
                decimals = len(repr(value).partition(".")[2].rstrip("0"))
                for places in (0, 2, 3)[: 1 + (decimals > 0) + (decimals > 2)]:
                    traits["decimals", path][places] = value
            if value is not None:
                traits["value", path][value] = value
    return traits


def _is_mostly_not_latin(text: str) -> bool:
    return 2 * sum(letter > _LAST_LATIN_LETTER for letter in text) > len(text)


def _type(value: object) -> str:
    if isinstance(value, str):
        return "text" if value.strip() else "empty"
    return "null" if value is None else "a flag" if isinstance(value, bool) else "a number"


def _numbers(values: list[Any]) -> list[float]:
    return [float(value) for value in values if type(value) in (int, float) and abs(value) < 1e300]


def _text(call: TracedCall) -> str:
    return call.result if isinstance(call.result, str) else (call.output or "").replace("\\ufffd", "\ufffd")


def _is_broken_json(call: TracedCall) -> bool:
    """Whole JSON with more after it, such as JSON lines or a remark, is not broken; nor is a printed object."""
    text = call.result
    if not isinstance(text, str) or not _OPENS_LIKE_JSON.match(text):
        return False
    if not isinstance(parsed(text.partition("\n\n")[0]), str):
        return False  # What follows is prose, whose quotes and brackets need not pair up.
    return text.count("{") + text.count("[") != text.count("}") + text.count("]") or text.count('"') % 2 == 1
