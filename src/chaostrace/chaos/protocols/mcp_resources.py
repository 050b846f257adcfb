"""The result of `resources/read`, as text."""

from collections.abc import Mapping
from typing import Any

from chaostrace.chaos.protocols.message import objects


def text_of_resource(result: Mapping[str, Any]) -> str:
    """A resource that is only binary is read as its base64."""
    key = _key(result)
    return "\n".join(str(part[key]) for part in objects(result, "contents") if key in part)


def with_resource_text(result: Mapping[str, Any], uri: str, text: str) -> dict[str, Any]:
    """`result`, with `text` in its first part. Binary parts beside the text stay."""
    key, parts = _key(result), objects(result, "contents")
    first = next((part for part in parts if key in part), {"uri": uri})
    contents = [first | {key: text}, *(part for part in parts if key not in part)]
    return {"ttlMs": 0, "cacheScope": "private", **result, "contents": contents}


def _key(result: Mapping[str, Any]) -> str:
    parts = objects(result, "contents")
    return "blob" if parts and not any("text" in part for part in parts) else "text"
