"""How alike two pieces of content are, by the words that they share."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

Words = frozenset[str]

READ_CHARACTERS = 4_000


def words_of(text: str) -> Words:
    return _words_of_start(text[:READ_CHARACTERS])


@lru_cache(maxsize=2048)
def _words_of_start(text: str) -> Words:
    return frozenset(_stems(text))


def phrases_of(text: str) -> Words:
    """Words, and pairs of neighbouring words."""
    stems = _stems(text)
    return frozenset([*stems, *map(" ".join, itertools.pairwise(stems))])


def _stems(text: str) -> list[str]:
    """Lower-case words, cut short. A number counts by its length, since its value is seldom what matters."""
    tokens = re.findall(r"[^\W\d_]+|\d+|[^\w\s.,'\"]", text[:READ_CHARACTERS].lower())
    return ["9" * len(token) if token.isdigit() else token.removesuffix("s")[:8] for token in tokens]


class Vocabulary:
    """Weighs a word by how rare it is among the examples."""

    def __init__(self, examples: Iterable[Words]) -> None:
        distinct = set(examples)
        self._unseen = math.log(len(distinct) + 2)
        counts = Counter(word for example in distinct for word in example)
        self._weights = {word: math.log((len(distinct) + 2) / (count + 1)) for word, count in counts.items()}

    def likeness(self, first: Words, second: Words) -> float:
        """From 0 to 1."""
        shared = self._weight(first & second)
        return shared / math.sqrt(self._weight(first) * self._weight(second)) if shared else 0.0

    def _weight(self, words: Words) -> float:
        return math.fsum(self._weights.get(word, self._unseen) for word in words)
