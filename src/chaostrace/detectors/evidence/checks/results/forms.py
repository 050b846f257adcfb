"""A result's form: its syntax, keys, types, formats, vocabulary and ranges."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from chaostrace.detectors.content import brief, canonical, parsed
from chaostrace.detectors.evidence.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.evidence.checks.results.fields import Fields, pattern, results_of, shown
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.evidence.wording import is_remark

# Text that was decoded with the wrong encoding, or a value that was printed in place of being serialised.
_DEBRIS = re.compile(r"\ufffd|[\x00-\x08]|[ÃÂ][\x80-\xbf]|â€|\[object Object\]")
_OPENS_LIKE_JSON = re.compile(r"""\s*(\[\s*)*\{\s*(["']|$)|\s*\[\s*["']""")

_NEVER_NEGATIVE = re.compile(
    r"price|amount|total|count|cost|fee|fare|refund|paid|charge|usd|eur|quantity|qty|stock|size|length|limit|“", re.I
)

# How sure a new value of each trait can make us, once clean runs have shown that new values are rare.
_STRENGTH = {
    "type": 0.92,
    "format": 0.8,
    "length": 0.62,
    "value": 0.55,
    "count": 0.55,
    "decimals": 0.6,
    "repeats": 0.85,
    "script": 0.8,
}

_ENOUGH_LETTERS = 8

Trait = tuple[str, str]
"""A kind of trait, and a path."""


class _Tally:
    """How many independent sources showed each value of a trait."""

    def __init__(self) -> None:
        self.sources: dict[Hashable, set[Hashable]] = defaultdict(set)

    def closedness(self) -> float:
        """Near 1 when the values seen are all that there are. Good-Turing: those seen once foretell new ones."""
        counts = [len(sources) for sources in self.sources.values()]
        return (1 - (counts.count(1) + 0.75) / (sum(counts) + 0.75)) ** 3


class Forms:
    def __init__(self, clean: Clean) -> None:
        self._tallies: dict[tuple[str, Trait], _Tally] = defaultdict(_Tally)
        self._numbers: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._results: Counter[str] = Counter()
        self._with_debris: set[str] = set()
        for number, run in enumerate(clean.runs):
            for call, traits in _traits_of(run).items():
                self._results[call.name] += 1
                if _DEBRIS.search(_text(call)) or _is_broken_json(call):
                    self._with_debris.add(call.name)
                for trait, observed in traits.items():
                    tally = self._tallies[call.name, trait]
                    for value, example in observed.items():
                        # A format is established by many different values; anything else, by many runs.
                        tally.sources[value].add(example if trait[0] in ("format", "length", "decimals") else number)
                for path, values in results_of(run)[call].values.items():
                    self._numbers[call.name, path] += _numbers(values)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for call, traits in _traits_of(run).items():
            findings = [*self._syntax(call), *self._ranges(call, results_of(run)[call])]
            for trait, observed in traits.items():
                if tally := self._tallies.get((call.name, trait)):
                    for value in observed.keys() - tally.sources.keys():
                        findings += _novelty(call, trait, value, observed[value], tally)
            for test, confidence, evidence in findings:
                yield Suspicion("output_corruption", call, confidence, test, evidence, test not in ("syntax", "type"))

    def _syntax(self, call: TracedCall) -> Iterator[tuple[str, float, str]]:
        if call.name in self._with_debris:
            return
        clean = self._results[call.name]
        confidence = 0.75 + 0.22 * earned(clean, 2)
        if _is_broken_json(call):
            yield (
                "syntax",
                confidence,
                f"the result starts as JSON and does not parse; it ends {brief(call.result[-60:])}",
            )
        elif debris := _DEBRIS.search(text := _text(call)):
            # Long text from the web has a stray character now and then.
            dense = len(_DEBRIS.findall(text)) * 500 >= len(text)
            near = brief(text[max(debris.start() - 20, 0) : debris.end() + 20])
            yield "syntax", confidence if dense else 0.3, f"the result has damaged text: {near}"

    def _ranges(self, call: TracedCall, fields: Fields) -> Iterator[tuple[str, float, str]]:
        for path, values in fields.values.items():
            known = self._numbers.get((call.name, path), ())
            if len(known) < 3 or not path:  # A bare number, such as a calculator's, can be anything.
                continue
            support = min(max(len(set(known)), min(len(known), 16) / 2), self._results[call.name])
            low, high = min(known), max(known)
            for value in _numbers(values):
                if value < 0 <= low:
                    strength, doubt = 0.85 if _NEVER_NEGATIVE.search(path) else 0.48, 2
                elif value > 3 * high > 0 or 0 < 5 * value < low or (value == 0 and high < 50 * low):
                    strength, doubt = (0.85, 2) if value > 10 * high else (0.62, 5)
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
            yield "keys", 0.92 * closedness, f"{shown(path)} lacks {', '.join(missing)}, which every clean result has"
        if new := sorted(value.difference(*usual)):
            yield "new keys", 0.4 * closedness, f"{shown(path)} has {', '.join(new)}, which no clean result has"
        return
    if isinstance(example, str) and example and example.lower() in (call.input or "").lower():
        return  # The caller supplied it.
    strength = _STRENGTH[kind]
    if (
        kind == "value"
        and not call.only_reads
        and (isinstance(example, bool) or (isinstance(example, str) and len(usual) == 1))
    ):
        strength = 0.75  # A check may rightly say no. A write that did not work would have raised an error.
    elif kind in ("value", "count") and len(usual) > 2:
        strength = 0.34  # Where there are several values, there is often one more.
    elif kind in ("format", "length") and "x" in usual and str(example).isalnum():
        return  # A random code may happen to have any pattern.
    elif kind == "length" and "9999" not in usual[0]:
        strength *= 0.6  # Ids keep their length. Small numbers do not.
    elif kind in ("format", "length") and not {"a", "text"}.isdisjoint(usual):
        strength *= 0.55  # Names and phrases have no fixed format.
    elif kind == "type" and not path and is_remark(example):
        strength = 0.45  # Many tools answer in a sentence when they have nothing to return.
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
                    traits["script", path][sum(letter > "\u024f" for letter in value[:200]) * 2 > len(value[:200])] = (
                        value
                    )
                traits["length", path][pattern(value, lengths=True)] = value
            elif type(value) in (int, float) and path:
                # A number also has each coarser precision, so that a round one is never news.
                decimals = len(repr(value).partition(".")[2].rstrip("0"))
                for places in (0, 2, 3)[: 1 + (decimals > 0) + (decimals > 2)]:
                    traits["decimals", path][places] = value
            if value is not None:
                traits["value", path][value] = value
    return traits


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
