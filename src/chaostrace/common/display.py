"""Makes untrusted text safe to display, and fit to compare."""

import re
import unicodedata

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_"}
    | {char: f"{{{char}}}" for char in "[]*"}  # After the end of a row, these would be read as its option.
    | {
        char: f"\\text{name}{{}}"
        for char, name in zip(
            "\\{}~^<>|",
            ("backslash", "braceleft", "braceright", "asciitilde", "asciicircum", "less", "greater", "bar"),
            strict=True,
        )
    }
)


def printable(text: str) -> str:
    """Text from a trace may hold escape sequences, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda control: f"\\x{ord(control[0]):02x}", text)


def markdown_cell(text: str) -> str:
    """Escape text for one cell of a Markdown table. An underscore inside a word needs no escaping."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(" ".join(text.split())))


def composed(text: str) -> str:
    """An accent may be saved as part of its letter or after it. This gives the first form, so that both are equal."""
    return unicodedata.normalize("NFC", text)


def shared_start(first: str, second: str) -> int:
    """The length of the two texts' common prefix."""
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def how_often(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def latex_text(text: str) -> str:
    """Text for a LaTeX table or a BibTeX field, on one line, with no character that TeX would act on."""
    return " ".join(printable(text).split()).translate(_LATEX)
