"""Finds the other agents in a description or a prompt, given one that is listed there."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_AFTER_A_COLON = re.compile(r":\s*([^:\n]+)")
_LONGEST_LEAD = 40
_LONGEST_NAME = 64


def listed_with(chosen: str, texts: Iterable[str]) -> list[str]:
    """The other names in the first list that has `chosen`."""
    same = chosen.casefold()
    paragraphs = (each for text in texts for each in text.split("\n\n") if same in each.casefold())
    for paragraph in paragraphs:
        for names in (*_with_commas(paragraph), *_as_keys(paragraph), *_one_to_a_line(paragraph, chosen)):
            others = [name for name in dict.fromkeys(names) if name and name.casefold() != same]
            if others and same in map(str.casefold, names):
                return others
    return []


def _with_commas(paragraph: str) -> Iterator[list[str]]:
    return ([name.strip(" .'\"[]") for name in found.split(",")] for found in _AFTER_A_COLON.findall(paragraph))


def _as_keys(paragraph: str) -> Iterator[list[str]]:
    for line in paragraph.splitlines():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if "{" in line and isinstance(value := ast.literal_eval(line[line.index("{") :]), dict):
                yield list(map(str, value))


def _one_to_a_line(paragraph: str, chosen: str) -> Iterator[list[str]]:
    """Lines that put the same text before a name, but for a number, and the same mark after it."""
    entry = rf"(?im)^(.{{0,{_LONGEST_LEAD}}}?)(?<![\w-]){re.escape(chosen)}( ?[^\w\s]|$)"
    for lead, mark in re.findall(entry, paragraph)[:2]:
        if lead.strip() or mark:
            before = re.sub(r"\d+", lambda _: r"\d+", re.escape(lead))
            yield re.findall(rf"(?m)^{before}(\w[\w -]{{0,{_LONGEST_NAME}}}?){re.escape(mark) or '$'}", paragraph)
