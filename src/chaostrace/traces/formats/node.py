"""JSON that knows where it is, so that every complaint can name its place."""

import re
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from chaostrace.errors import ChaostraceError
from chaostrace.traces.log_events import Signal
from chaostrace.traces.values import TooDeepError, decoded, portable, well_formed

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 60, 2


class MalformedError(ChaostraceError):
    """Trace data that cannot be read."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = place, cause

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Node:
    """A value in a JSON document. A field that is absent or null is a node too, and reads as empty."""

    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, parent: "Node | None" = None, key: str | int = "$") -> None:
        self.value = value
        self._parent = parent
        self._key = key

    def __reduce__(self) -> tuple[Any, ...]:
        """The rest of the document is left behind."""
        return Node, (self.value, None, self.path)

    @property
    def path(self) -> str:
        if self._parent is None:
            return str(self._key)
        return self._parent.path + (f"[{self._key}]" if isinstance(self._key, int) else f".{self._key}")

    def expected(self, what: str) -> MalformedError:
        found = "nothing" if self.value is None else _SHORT.repr(self.value)
        return MalformedError(self.path, f"expected {what}, found {found}")

    def has(self, *keys: str) -> bool:
        """Whether this is an object with all of `keys`, in camelCase or snake_case."""
        return isinstance(self.value, dict) and all(key in self.value or snake_case(key) in self.value for key in keys)

    def field(self, *keys: str) -> "Node":
        """The first of `keys` that has a value, in camelCase or snake_case."""
        fields = self.value
        if isinstance(fields, dict):
            for key in keys:
                if (value := fields.get(key)) is not None or (value := fields.get(key := snake_case(key))) is not None:
                    return Node(value, self, key)
        elif fields is not None:
            raise self.expected("an object")
        return Node(None, self, keys[0])

    def items(self) -> list["Node"]:
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            raise self.expected("a list")
        return [Node(item, self, index) for index, item in enumerate(self.value)]

    def starts_with(self, matches: Callable[["Node"], bool]) -> bool:
        """Whether this is a list whose first item `matches`."""
        return isinstance(self.value, list) and bool(self.value) and matches(Node(self.value[0], self, 0))

    def unpacked(self) -> "Node":
        """A table keeps a list or an object as a string of JSON."""
        return self.holding(decoded(self.value))

    def holding(self, value: Any) -> "Node":
        """Another value in the same place."""
        return Node(value, self._parent, self._key)

    def text(self) -> str:
        if self.value is None:
            return ""
        if not isinstance(self.value, str):
            raise self.expected("a string")
        return well_formed(self.value)

    def content(self) -> Any:
        """The value, whatever its type, fit to be kept."""
        try:
            return portable(self.value)
        except TooDeepError as error:
            raise MalformedError(self.path, str(error)) from None

    def mapping(self) -> dict[str, Any]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.expected("an object")
        return self.content() or {}


class Record(NamedTuple):
    """A file holds records: its JSON documents, the items of those that are lists, or its rows."""

    place: str
    node: Node
    characters: int
    """For an item of a list, the mean."""


@dataclass(frozen=True, slots=True)
class JsonFormat:
    name: str
    """Empty for records that only accompany another format."""
    recognises: Callable[[Node], bool]
    """Never raises, whatever the record."""
    read: Callable[[Node], Iterator[Signal]]
    """Raises `MalformedError`."""


@cache
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
