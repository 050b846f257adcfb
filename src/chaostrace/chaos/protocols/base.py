"""What the proxy asks of a protocol."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from multidict import CIMultiDict

from chaostrace.faults.base import Call, Reply

EVENT_STREAM = "text/event-stream"


@dataclass(frozen=True)
class Message:
    """An HTTP request or response, read whole."""

    body: bytes
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    path: str = ""
    """For a request: the part of its path below the upstream's URL."""
    status: int = 200

    @cached_property
    def json(self) -> dict[str, Any]:
        """The body, if it is a JSON object. Anything else gives an empty one."""
        return _json_object(self.body)

    def documents(self) -> list[dict[str, Any]]:
        """The JSON object of each server-sent event, or else of the body."""
        if not self.headers.get("Content-Type", "").startswith(EVENT_STREAM):
            return [self.json]
        events = re.sub(rb"\r\n?", b"\n", self.body).split(b"\n\n")
        return [_json_object(b"\n".join(re.findall(rb"^data: ?(.*)", event, re.MULTILINE))) for event in events]

    def with_json(self, document: dict[str, Any]) -> Self:
        return self._with_body(json.dumps(document), "application/json")

    def with_events(self, data: Iterable[str]) -> Self:
        return self._with_body("".join(f"data: {event}\n\n" for event in data), EVENT_STREAM)

    def _with_body(self, text: str, content_type: str) -> Self:
        headers = self.headers.copy()
        headers["Content-Type"] = content_type
        headers.popall("ETag", None)
        return replace(self, body=text.encode(), headers=headers)


class Protocol(ABC):
    """Speaks for one upstream in one run."""

    @abstractmethod
    def read_call(self, request: Message, agent: str | None) -> Call | None:
        """The call that a request makes. None leaves the request untouched."""

    def write_call(self, request: Message, call: Call) -> Message:
        """The request that makes an altered call."""
        return request

    def destination(self, call: Call) -> str | None:
        """The upstream that takes a call, if that can be another one."""
        return None

    @abstractmethod
    def read_reply(self, response: Message) -> Reply: ...

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        """The response that carries an altered reply, keeping what it can of the `original`."""
        raise NotImplementedError(f"{type(self).__name__} cannot alter replies")

    def describes_upstream(self, request: Message) -> bool:
        """Whether the response tells what the upstream offers, and so must go through `read_description`."""
        return False

    def read_description(self, response: Message, proxy_url: str) -> Message:
        return response

    def span_id(self, request: Message) -> str | None:
        return parent_span_id(request.headers.get("traceparent"))


def parent_span_id(traceparent: object) -> str | None:
    match = re.match(r"[0-9a-f]{2}-[0-9a-f]{32}-([0-9a-f]{16})-", str(traceparent))
    return match[1] if match else None


def member(document: Any, *keys: str | int) -> Any:
    """The value at a path, or None where traffic does not have the shape that its protocol promises."""
    try:
        for key in keys:
            document = document[key]
    except (LookupError, TypeError):
        return None
    return document


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
