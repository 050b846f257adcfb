"""HTTP messages, their JSON, and the events of their streams."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

from multidict import CIMultiDict
from pydantic_core import from_json

from chaostrace.chaos.protocols.aws_frames import frame_ends, read_frame, write_frame

EVENT_STREAM = "text/event-stream"
NOT_JSON = object()
_EVENT_END = re.compile(rb"(?>\r\n|\n|\r){2}")
_DATA = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")
_NAMED_PAYLOAD = re.compile(rb'\{"(\w+)": (.*)\}\n?', re.DOTALL)


class Framing:
    """How a stream is divided into events. These are server-sent events."""

    content_type = EVENT_STREAM
    keep_alive = b": ping\n\n"
    """A sign of life that a client passes over."""

    def ends(self, data: bytes, searched: int) -> Iterator[int]:
        """Where each whole event ends. None does within the first `searched` bytes."""
        return (ending.end() for ending in _EVENT_END.finditer(data, max(searched - 2, 0)))

    def data(self, event: bytes) -> bytes:
        return event_data(event)

    def event(self, data: bytes, name: str | None = None) -> bytes:
        return (f"event: {name}\n".encode() if name else b"") + b"data: %s\n\n" % data

    def legible(self, event: bytes) -> bytes:
        """The event as text that can be stored, searched and edited."""
        return event

    def restored(self, legible: bytes) -> bytes:
        return legible


class _JsonLines(Framing):
    content_type = "application/x-ndjson"
    keep_alive = b" "

    def ends(self, data: bytes, searched: int) -> Iterator[int]:
        return (searched + ending.end() for ending in re.finditer(rb"\n", data[searched:]))

    def data(self, event: bytes) -> bytes:
        return event.strip()

    def event(self, data: bytes, name: str | None = None) -> bytes:
        return data + b"\n"


class _AwsFrames(Framing):
    """An event is read as the SDKs show it: an object with its payload under its name."""

    content_type = "application/vnd.amazon.eventstream"
    keep_alive = write_frame(b"ping", b"{}")

    def ends(self, data: bytes, searched: int) -> Iterator[int]:
        return frame_ends(data)

    def data(self, event: bytes) -> bytes:
        frame = read_frame(event)
        return b'{"%s": %s}' % frame if frame else b""

    def event(self, data: bytes, name: str | None = None) -> bytes:
        named = _NAMED_PAYLOAD.fullmatch(data)
        return write_frame(named[1], named[2]) if named else data

    def legible(self, event: bytes) -> bytes:
        return self.data(event) or event

    def restored(self, legible: bytes) -> bytes:
        return self.event(legible)


SERVER_SENT, JSON_LINES, AWS_FRAMES = _FRAMINGS = Framing(), _JsonLines(), _AwsFrames()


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
        """The JSON object of each event that has one, or else of the body."""
        if (framing := framing_of(self.headers)) is None:
            return [self.json]
        return [document for event in Events.of(self.body, framing) if (document := json_object(framing.data(event)))]

    def with_json(self, document: Any) -> Self:
        return self._with_body(json.dumps(document).encode(), "application/json")

    def with_events(
        self, events: Iterable[dict[str, Any] | str], name: str | None = None, framing: Framing = SERVER_SENT
    ) -> Self:
        """`name` is the key of each event's name, for a protocol whose events have one."""
        framed = (
            framing.event(event.encode())
            if isinstance(event, str)
            else framing.event(json.dumps(event).encode(), name and event[name])
            for event in events
        )
        return self._with_body(b"".join(framed), framing.content_type)

    def _with_body(self, body: bytes, content_type: str) -> Self:
        headers = self.headers.copy()
        headers["Content-Type"] = content_type
        return replace(self, body=body, headers=headers)


class Events:
    """Splits a stream into whole events, wherever its pieces break. No byte is lost or changed."""

    def __init__(self, framing: Framing = SERVER_SENT) -> None:
        self.unfinished = b""
        self._framing = framing

    def feed(self, piece: bytes) -> list[bytes]:
        data, start, events = self.unfinished + piece, 0, []
        for end in self._framing.ends(data, len(self.unfinished)):
            events.append(data[start:end])
            start = end
        self.unfinished = data[start:]
        return events

    @classmethod
    def of(cls, body: bytes, framing: Framing = SERVER_SENT) -> list[bytes]:
        events = cls(framing)
        return [*events.feed(body), *filter(None, [events.unfinished])]


def framing_of(headers: Mapping[str, str]) -> Framing | None:
    """None if the message is not a stream."""
    return _framing_named(headers.get("content-type", ""))


@lru_cache(maxsize=64)
def _framing_named(content_type: str) -> Framing | None:
    return next((framing for framing in _FRAMINGS if content_type.lower().startswith(framing.content_type)), None)


def is_event_stream(headers: CIMultiDict[str]) -> bool:
    return framing_of(headers) is not None


def event_data(event: bytes) -> bytes:
    return b"\n".join(_DATA.findall(event))


def _parsed(data: bytes | str) -> Any:
    """pydantic's parser is four times as fast on a long prompt, but refuses half an emoji, which real prompts hold."""
    try:
        return from_json(data)
    except (ValueError, TypeError):
        return json.loads(data)


def json_value(data: bytes | str) -> Any:
    try:
        return _parsed(data)
    except (ValueError, RecursionError):
        return NOT_JSON


def json_object(data: bytes | str) -> dict[str, Any]:
    return document if isinstance(document := json_value(data), dict) else {}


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
