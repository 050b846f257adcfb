"""HTTP messages, their JSON, and server-sent events."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from multidict import CIMultiDict

EVENT_STREAM = "text/event-stream"
_EVENT_END = re.compile(rb"(?>\r\n|\n|\r){2}")
_DATA = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")


@dataclass(frozen=True)
class Message:
    """An HTTP request or response, read whole."""

    body: bytes
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    path: str = ""
    """For a request: the part of its path below the upstream's URL."""
    status: int = 200
    method: str = "POST"
    query: str = ""

    @cached_property
    def json(self) -> dict[str, Any]:
        """The body, if it is a JSON object. Anything else gives an empty one."""
        return json_object(self.body)

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def is_stream(self) -> bool:
        return is_event_stream(self.headers)

    @cached_property
    def documents(self) -> list[dict[str, Any]]:
        """The JSON object of each server-sent event that has one, or else of the body."""
        if not self.is_stream:
            return [self.json]
        return [document for event in Events.of(self.body) if (document := json_object(event_data(event)))]

    def with_json(self, document: dict[str, Any]) -> Self:
        return self._with_body(json.dumps(document), "application/json")

    def with_events(self, events: Iterable[dict[str, Any] | str], name: str | None = None) -> Self:
        """`name` is the key of each event's name, for a protocol whose events have one."""
        lines = (
            (f"event: {event[name]}\n" if name and isinstance(event, dict) else "")
            + f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
            for event in events
        )
        return self._with_body("".join(lines), EVENT_STREAM)

    def _with_body(self, text: str, content_type: str) -> Self:
        headers = self.headers.copy()
        headers["Content-Type"] = content_type
        headers.popall("ETag", None)
        return replace(self, body=text.encode(), headers=headers)


class Events:
    """Splits a stream into whole events, wherever its pieces break. No byte is lost or changed."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, piece: bytes) -> list[bytes]:
        data, start, events = self.unfinished + piece, 0, []
        for ending in _EVENT_END.finditer(data, max(len(self.unfinished) - 2, 0)):
            events.append(data[start : ending.end()])
            start = ending.end()
        self.unfinished = data[start:]
        return events

    @classmethod
    def of(cls, body: bytes) -> list[bytes]:
        events = cls()
        return [*events.feed(body), *filter(None, [events.unfinished])]


def is_event_stream(headers: CIMultiDict[str]) -> bool:
    return headers.get("Content-Type", "").lower().startswith(EVENT_STREAM)


def event_data(event: bytes) -> bytes:
    return b"\n".join(_DATA.findall(event))


def json_object(data: bytes | str) -> dict[str, Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def member(document: Any, *keys: str | int) -> Any:
    """The value at a path, or None if the document does not have that shape."""
    try:
        for key in keys:
            document = document[key]
    except (LookupError, TypeError):
        return None
    return document


def objects(document: Any, *keys: str | int) -> list[dict[str, Any]]:
    """The objects in the list at a path."""
    items = member(document, *keys)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def arguments_of(given: Any) -> str:
    """A tool call's arguments as text. Some compatible servers send them as an object."""
    return given if isinstance(given, str) else "" if given is None else json.dumps(given, ensure_ascii=False)


def text_of(content: Any) -> str:
    """A string, or the text in a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in objects(content) if isinstance(block.get("text"), str))
