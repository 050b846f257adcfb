"""Users' text, made fit to show."""

import re


def printable(text: str) -> str:
    """Text from a trace may hold escape sequences, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda control: f"\\x{ord(control[0]):02x}", text)


def markdown_cell(text: str) -> str:
    """Text that stays text, on one line of a table. An underscore inside a word is no emphasis."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(" ".join(text.split())))


def shared_start(first: str, second: str) -> int:
    """How many characters come before the two differ."""
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
