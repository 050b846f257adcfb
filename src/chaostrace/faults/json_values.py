"""Finds and edits the values in a tool's JSON result."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Place:
    """A position in a document, which can be read and written."""

    holder: Any
    key: str | int

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    def put(self, value: Any) -> None:
        self.holder[self.key] = value


class Document:
    """A result to edit. Text that is neither JSON nor a printed Python dict or list is one string."""

    def __init__(self, text: str) -> None:
        self._is_printed = False
        try:
            self.root = Place([json.loads(text)], 0)
            self.is_json = True
        except ValueError:
            printed = _printed_value(text)
            self.is_json = self._is_printed = printed is not None
            self.root = Place([text if printed is None else printed], 0)
        # Keep the tool's own JSON formatting, or the formatting alone would reveal the fault.
        self._indent = 2 if text[1:2] == "\n" else None
        self._separators = None if self._indent or '": ' in text or '":' not in text else (",", ":")
        self._ascii = "\\u" in text

    def places(self, *types: type) -> list[Place]:
        """Every place whose value has exactly one of these types, in document order."""
        return [place for place in _walk(self.root) if type(place.value) in types]

    def text(self) -> str:
        if self._is_printed or not self.is_json:
            return str(self.root.value)
        return json.dumps(self.root.value, indent=self._indent, separators=self._separators, ensure_ascii=self._ascii)


def _printed_value(text: str) -> Any:
    """Python's frameworks often give a model `str(result)`."""
    if text.startswith(("{'", "[")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := ast.literal_eval(text), dict | list) and repr(value) == text:
                return value
    return None


def _walk(place: Place) -> Iterator[Place]:
    yield place
    value = place.value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _walk(Place(value, key))
