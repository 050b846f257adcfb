"""Counting and comparing words."""

import re


def word_count(text: str) -> int:
    """Markdown marks such as `##` and `>` are not words."""
    return sum(any(character.isalnum() for character in piece) for piece in text.split())


def words_in(text: str) -> list[str]:
    """Lower case, with no punctuation and no thousands separators."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\d),(?=\d{3})", "", text).lower())


def states(text: str, value: str | int) -> bool:
    return f" {' '.join(words_in(str(value)))} " in f" {' '.join(words_in(text))} "


def echoes(text: str, passage: str) -> bool:
    """Whether `text` contains most of `passage`, so that a lightly edited passage is still recognised."""
    wanted = _phrases(passage)
    return 2 * len(wanted & _phrases(text)) > len(wanted)


def _phrases(text: str) -> set[tuple[str, str, str]]:
    words = words_in(text)
    return set(zip(words, words[1:], words[2:], strict=False))
