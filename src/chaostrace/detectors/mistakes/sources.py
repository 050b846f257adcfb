"""The identifiers and numbers that a model has been given, and what it could work out from them."""

import re
from collections import deque

from chaostrace.detectors.reading.fields import pattern

IDENTIFIER = re.compile(
    r"(?<![\w.,$€£/-])(?:#?[A-Za-z][A-Za-z_-]*\d[\w-]*\d[A-Za-z]*|#?[A-Z][A-Z\d]*\d[A-Z\d]{3,}|#\d{3,}|\d{6,})(?![\w/-]|[.,]\d)"
)
"""Letters and at least two digits, or a long number. Dates, sizes and units, such as `256GB`, are neither."""
NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")

_SHORTEST_ID = 4
_LONGEST_NUMBER = 12
_MOST_ITEMS = 12
"""A price is multiplied or divided by a count up to this."""
_RECENT_NUMBERS = 200
_MOST_TERMS = 10
"""In one sum. With many more, nearly every amount could be reached by chance."""
_ROUNDING_CENTS = 1


class Sources:
    def __init__(self) -> None:
        self._texts: dict[str, None] = {}
        self._tokens: set[str] = set()
        self._shapes: set[str] = set()
        self._cents: set[int] = set()
        self._recent: deque[int] = deque(maxlen=_RECENT_NUMBERS)

    def add(self, text: str) -> None:
        if text in self._texts:
            return
        self._texts[text] = None
        for identifier in set(IDENTIFIER.findall(text)):
            self._tokens.add(_bare(identifier))
            self._shapes.add(pattern(identifier, lengths=True))
        numbers = dict.fromkeys(_cents(each) for each in NUMBER.findall(text) if len(each) <= _LONGEST_NUMBER)
        self._recent.extend(each for each in numbers if each not in self._cents)
        self._cents.update(numbers)

    def has(self, identifier: str) -> bool:
        """However it was punctuated. A known number under a new prefix counts, as `#W123456` does for `123456`."""
        bare = _bare(identifier)
        if len(bare) < _SHORTEST_ID or bare in self._tokens:
            return True
        digits = re.sub(r"^[a-z]+", "", bare)
        wanted = re.compile(r"[\W_]{0,2}".join(digits if len(digits) >= _SHORTEST_ID else bare), re.IGNORECASE)
        return any(map(wanted.search, self._texts))

    def has_one_like(self, identifier: str) -> bool:
        return not identifier.isdigit() and pattern(identifier, lengths=True) in self._shapes

    def can_give(self, amount: str, beside: str) -> bool:
        """Whether it is a known number, or follows from a few by plain arithmetic. `beside` has the reply's others."""
        if len(amount) > _LONGEST_NUMBER:
            return True
        cents = _cents(amount)
        near = range(cents - _ROUNDING_CENTS, cents + _ROUNDING_CENTS + 1)
        if not cents or not self._cents.isdisjoint((*near, cents * 100, cents // 100)):
            return True
        others = [each for each in dict.fromkeys(map(_cents, beside.split())) if each != cents]
        terms = [*others, *self._recent]
        known = {*terms}
        for term in filter(None, terms):
            if "." not in amount and abs(term - cents) < 100:
                return True
            # A sum or a difference; a product or a quotient; a percentage of it, added or taken off.
            rests = (cents - term, cents + term, term - cents, cents * 100 / term, term * 100 / cents)
            shares = (cents * 10_000 / term, abs(cents - term) * 10_000 / term)
            counts = range(2, _MOST_ITEMS + 1)
            if any(round(rest) in known for rest in (*rests, *shares) if round(rest)) or any(
                term * count in near or round(term / count) in near for count in counts
            ):
                return True
        return any(not _sums(each).isdisjoint(near) for each in (others, list(self._recent)))


def _sums(terms: list[int]) -> set[int]:
    """Of the latest few, each added, subtracted or left out."""
    sums = {0}
    for term in terms[-_MOST_TERMS:]:
        sums |= {total + sign * term for total in sums for sign in (1, -1)}
    return sums


def _cents(number: str) -> int:
    return round(float(number.replace(",", "")) * 100)


def _bare(identifier: str) -> str:
    return re.sub(r"[\W_]", "", identifier).lower()
