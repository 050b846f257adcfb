"""What the three model APIs have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from multidict import CIMultiDict

from chaostrace.chaos.protocols.base import Protocol
from chaostrace.chaos.protocols.message import Message, member
from chaostrace.faults.base import Call, Reply, Turn


class ModelApi(Protocol):
    path: ClassVar[str]
    items_key: ClassVar[str] = "messages"
    instructions_key: ClassVar[str | None] = None
    """Where the system prompt is, if it is not among the items."""

    @abstractmethod
    def read_item(self, item: Any) -> Iterator[Turn]:
        """The turns in one item of the request."""

    @abstractmethod
    def read_success(self, response: Message) -> Reply | None:
        """None if the response holds no reply."""

    @abstractmethod
    def write_success(self, request: Message, reply: Reply, original: Message | None) -> Message: ...

    def error_body(self, message: str, status: int) -> dict[str, Any]:
        kinds = {429: ("requests", "rate_limit_exceeded"), 400: ("invalid_request_error", None)}
        kind, code = kinds.get(status, ("server_error", None))
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if not request.path.rstrip("/").endswith(self.path) or not request.json:
            return None
        if self.items_key not in request.json and "model" not in request.json:
            return None
        turns = self._turns(request)
        return Call("llm", str(request.json.get("model") or self.upstream), agent, turns, upstream=self.upstream)

    def write_call(self, request: Message, call: Call) -> Message:
        items, originals = self._items(request), set(self._turns(request))
        written: dict[Any, Any] = {}
        instructions = None
        for index, turn in enumerate(call.payload):
            if turn in originals and turn.position is not None:
                written[turn.position] = items[turn.position]
            elif turn.role == "system" and self.instructions_key:
                instructions = request.json[self.instructions_key] if turn in originals else turn.text
            else:
                written["new", index] = {"role": turn.role, "content": turn.text}
        document = {key: value for key, value in request.json.items() if key != self.instructions_key}
        if self.instructions_key and instructions is not None:
            document[self.instructions_key] = instructions
        if "model" in document:
            document["model"] = call.target
        return request.with_json(document | {self.items_key: list(written.values())})

    def read_reply(self, response: Message) -> Reply:
        if response.status == 200 and (reply := self.read_success(response)) is not None:
            return reply
        said = (member(each, "error", "message") for each in response.documents)
        status = response.status if response.status != 200 else None
        return Reply(str(next(filter(None, said), response.text)), is_error=True, status=status)

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        if not reply.is_error:
            return self.write_success(request, reply, original if original and original.status == 200 else None)
        headers: CIMultiDict[str] = CIMultiDict()
        if (seconds := reply.retry_after_seconds) is not None:
            headers.update({"Retry-After": str(math.ceil(seconds)), "Retry-After-Ms": str(math.ceil(seconds * 1000))})
        status = reply.status or 500
        return Message(b"", headers, status=status).with_json(self.error_body(reply.text, status))

    def _items(self, request: Message) -> list[Any]:
        items = request.json.get(self.items_key)
        return items if isinstance(items, list) else [{"role": "user", "content": items}] if items else []

    def _turns(self, request: Message) -> tuple[Turn, ...]:
        turns = [*self.read_item({"role": "system", "content": request.json.get(self.instructions_key or "")})]
        turns = [turn for turn in turns if turn.text]
        for position, item in enumerate(self._items(request)):
            turns += (replace(turn, position=position) for turn in self.read_item(item))
        return tuple(turns)

    def written_tokens(self, tokens: Any, reply: Reply, original: Message | None) -> int:
        """In proportion to the new reply, since a count that did not fit would give the change away."""
        if original is None or not isinstance(tokens, int):
            return _size(reply) // 4
        return max(1, round(tokens * _size(reply) / _size(self.read_reply(original))))


def role_of(item: Any) -> str:
    role = str(member(item, "role") or "user")
    return "system" if role == "developer" else role


def facts(finish_reason: Any, input_tokens: Any, output_tokens: Any) -> Mapping[str, Any]:
    tokens = {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": output_tokens}
    known: dict[str, Any] = {key: count for key, count in tokens.items() if isinstance(count, int)}
    return known | {"gen_ai.response.finish_reasons": [str(finish_reason)] if finish_reason else []}


def _size(reply: Reply) -> int:
    framing = 40
    return framing + len(reply.text) + sum(2 * framing + len(u.name) + len(u.arguments) for u in reply.tool_uses)
