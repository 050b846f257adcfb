"""Shortens a value so that its ends and its outline are kept."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

_SHORTEST_TEXT = 24
_MOST_ITEMS = 40
_MOST_RANKED = 500
_DEEPEST = 6
_BARE_NAME = re.compile(r"[\w.\-/:]{1,60}")
_OPAQUE_ID = re.compile(r"(?=\d*[a-f])[0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def bracketed(text: str) -> str:
    """Kept to one line and in brackets, so that text in a trace cannot pass for a span or an instruction."""
    return f"«{_one_line(text).replace('«', '<').replace('»', '>')}»"


def named(name: str) -> str:
    """A name needs brackets only if it could be taken for something else."""
    return name if _BARE_NAME.fullmatch(name) else bracketed(ends(name, 80))


def ends(text: str, characters: int) -> str:
    """The start and the end of a text, on one line."""
    characters = max(characters, _SHORTEST_TEXT)
    text = _one_line(text if len(text) <= 16 * characters else text[: 8 * characters] + text[-8 * characters :])
    return text if len(text) <= characters + 8 else f"{text[: 2 * characters // 3]}…{text[-characters // 3 :]}"


def wording(text: str) -> str:
    """What messages have in common when they differ only in their numbers and ids."""
    return re.sub(r"[a-f\d.]*\d[a-f\d]*", "0", text[:200])


@dataclass(frozen=True)
class Abridger:
    """Writes JSON with bare keys. The fields of an object share the room, and a list keeps its ends and its length."""

    commonness: Callable[[str], int] = lambda _: 0
    """Of a list's texts, the least common are shown first."""
    is_routine: Callable[[str], bool] = lambda _: False
    """Such texts in a list are only counted."""

    def __call__(self, value: Any, room: int) -> str:
        return ends(value, room) if isinstance(value, str) else self._written(value, room, 0)

    def _written(self, value: Any, room: int, depth: int) -> str:
        if isinstance(value, str):
            text = f"{value[:3]}…{value[-2:]}" if _OPAQUE_ID.fullmatch(value) else ends(value, room)
            return json.dumps(text, ensure_ascii=False)
        if not isinstance(value, dict | list) or not value:
            return ends(json.dumps(value, default=str), _SHORTEST_TEXT)
        if room < 0 or depth >= _DEEPEST:
            return f"{{{len(value)} fields}}" if isinstance(value, dict) else f"[{len(value)} items]"
        return self._object(value, room, depth + 1) if isinstance(value, dict) else self._list(value, room, depth + 1)

    def _object(self, value: dict[str, Any], room: int, depth: int) -> str:
        keys, most = list(value), min(max(room // 12, 4), _MOST_ITEMS)
        shown = keys if len(keys) <= most else keys[: most - most // 3] + keys[-(most // 3) :]
        values = self._shared([value[key] for key in shown], room - sum(len(key) + 2 for key in shown), depth)
        fields = [f"{ends(key, 40)}:{text}" for key, text in zip(shown, values, strict=True)]
        if len(shown) < len(keys):
            fields.insert(most - most // 3, f"…{len(keys) - most} more")
        return f"{{{','.join(fields)}}}"

    def _shared(self, values: Sequence[Any], room: int, depth: int) -> list[str]:
        """The smallest go first, and leave what they do not need to the others."""
        written = [""] * len(values)
        order = sorted(range(len(values)), key=lambda at: self._size(values[at], depth))
        for done, at in enumerate(order):
            written[at] = self._written(values[at], room // (len(values) - done), depth)
            room -= len(written[at])
        return written

    def _size(self, value: Any, depth: int) -> int:
        if isinstance(value, str):
            return 0 if self.is_routine(value) else len(value)
        if not isinstance(value, dict | list) or depth >= _DEEPEST:
            return 4
        items = list(value.values()) if isinstance(value, dict) else value
        return sum(self._size(item, depth + 1) + 4 for item in items[:_MOST_ITEMS])

    def _list(self, items: list[Any], room: int, depth: int) -> str:
        order = list(dict.fromkeys([0, len(items) - 1, *range(min(len(items), _MOST_RANKED))]))
        if all(isinstance(item, str) for item in items):
            order = sorted(
                (at for at in order if not self.is_routine(items[at])), key=lambda at: self.commonness(items[at])
            )
        columns = _columns(items)
        heading = f"{','.join(ends(key, 40) for key in columns)}: " if columns else ""
        shown: dict[int, str] = {}
        room -= len(heading)
        for at in order[:_MOST_ITEMS]:
            share = max(room // 2 if at == order[0] and len(order) > 1 else room, 0)
            text = (
                ",".join(self._shared(list(items[at].values()), share, depth))
                if columns
                else self._written(items[at], max(share, min(room, 70)), depth)
            )
            if shown and len(text) > room:
                break
            shown[at], room = text, room - len(text) - 1
        parts = [shown[at] for at in sorted(shown)]
        if len(shown) < len(items):
            left = len(items) - len(shown)
            parts.insert(len(parts) - (len(items) - 1 in shown), f"…{left} more" if order else f"{left} routine")
        return f"[{heading}{(';' if columns else ',').join(parts)}]"


def _columns(items: Sequence[Any]) -> list[str]:
    """The keys of a list of like records, which is written as a table."""
    keys = list(items[0]) if len(items) > 1 and isinstance(items[0], dict) else []
    return keys if len(keys) <= 8 and all(isinstance(item, dict) and list(item) == keys for item in items) else []


def _one_line(text: str) -> str:
    return " ".join(text.split())
