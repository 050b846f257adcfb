"""Reads what spans carry: JSON, Python literals, or messages."""

import hashlib
import json
from typing import Any

from chaostrace.common.literals import parsed as parsed

_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False)


def canonical(value: Any) -> str:
    """The same for equal values, whatever their key order and spacing."""
    return _CANONICAL.encode(value)


def digest(value: object) -> int:
    """Stands in for a large value made of text, numbers and tuples. Unlike `hash`, it is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(value).encode(errors="replace"), digest_size=8).digest())


def readable(content: str) -> str:
    """The words and calls in a list of role-and-parts messages. Other content is returned as it is."""
    if not content.startswith('[{"role"'):
        return content
    try:
        return " ".join(_part_text(part) for message in json.loads(content) for part in message["parts"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return content


def cut(text: str, characters: int | None) -> str:
    return text if characters is None or len(text) <= characters else f"{text[:characters]}…"


def brief(value: Any, characters: int = 80) -> str:
    """A value on one line, cut short, for a sentence."""
    text = value if isinstance(value, str) else canonical(value)
    text = " ".join(text[: 4 * characters].split())
    text = text if len(text) <= characters else f"{text[:characters]}…"
    return f'"{text}"' if isinstance(value, str) else text


def quoted(value: Any) -> str:
    """As `brief`, with room for an error's whole message."""
    return brief(value, 160)


def ending(text: str) -> str:
    return brief(text[-60:])


def _part_text(part: dict[str, Any]) -> str:
    if part.get("type") == "tool_call":
        return f"{part.get('name')}({part.get('arguments')})"
    return str(part.get("content", part.get("response", "")))
