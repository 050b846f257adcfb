"""What the model APIs have in common."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from multidict import CIMultiDict

from chaostrace.chaos.protocols.base import Protocol
from chaostrace.chaos.protocols.message import Message, member, objects
from chaostrace.faults.base import Call, Reply, Turn
from chaostrace.tokens import CHARACTERS_PER_TOKEN


class ModelApi(Protocol):
    boundary = "llm"
    path: ClassVar[str]
    items_key: ClassVar[str] = "messages"
    instructions_key: ClassVar[str | None] = None
    """Where the system prompt is, if it is not among the items."""
    schema_keys: ClassVar[tuple[str, ...]] = ("parameters",)
    """Where a tool's declaration may have the schema of its arguments."""

    @abstractmethod
    def read_item(self, item: Any) -> Iterator[Turn]:
        """The turns in one item of the request."""

    @abstractmethod
    def write_item(self, turns: Sequence[Turn], original: Any) -> list[Any]:
        """The items for new or altered turns. If they came from one `original`, what turns do not hold is kept."""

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
        model = str(request.json.get("model") or self.upstream)
        return Call("llm", model, agent, turns, peers=self._offered(request), upstream=self.upstream)

    def declared_tools(self, request: Message) -> Iterable[Any]:
        """The objects that give each offered tool's `name`, `description` and schema."""
        return objects(request.json, "tools")

    def _offered(self, request: Message) -> dict[str, dict[str, Any]]:
        offered = {}
        for tool in self.declared_tools(request):
            if isinstance(name := member(tool, "name"), str):
                schema: Any = next((tool[key] for key in self.schema_keys if isinstance(tool.get(key), dict)), {})
                offered[name] = schema | ({"description": tool["description"]} if tool.get("description") else {})
        return offered

    def write_call(self, request: Message, call: Call) -> Message:
        items, originals = self._items(request), self._turns(request)
        document = {key: value for key, value in request.json.items() if key != self.instructions_key}
        instructions = [turn for turn in call.payload if self._is_instruction(turn)]
        if self.instructions_key and instructions:
            unaltered = instructions == [turn for turn in originals if self._is_instruction(turn)]
            joined = "\n".join(turn.text for turn in instructions)
            document[self.instructions_key] = request.json[self.instructions_key] if unaltered else joined
        written: list[Any] = []
        spoken = (turn for turn in call.payload if not self._is_instruction(turn))
        for position, group in itertools.groupby(spoken, lambda turn: turn.position):
            turns = [replace(turn, position=None) for turn in group]
            original = None if position is None else member(items, position)
            unaltered = position is not None and turns == list(self.read_item(original))
            written += [original] if unaltered else self.write_item(turns, original)
        if "model" in document:
            document["model"] = call.target
        return request.with_json(document | {self.items_key: written})

    def _is_instruction(self, turn: Turn) -> bool:
        return self.instructions_key is not None and turn.role == "system" and turn.position is None

    def read_reply(self, response: Message) -> Reply:
        if response.status == 200 and (reply := self.read_success(response)) is not None:
            return reply
        places = (("error", "message"), ("response", "error", "message"), ("message",))
        said = (member(each, *place) for each in response.documents for place in places)
        status = response.status if response.status != 200 else None
        return Reply(next((s for s in said if s and isinstance(s, str)), response.text), is_error=True, status=status)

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
        turns: list[Turn] = []
        if instructions := request.json.get(self.instructions_key or ""):
            turns += (turn for turn in self.read_item({"role": "system", "content": instructions}) if turn.text)
        for position, item in enumerate(self._items(request)):
            turns += (Turn(t.role, t.text, t.tool_uses, t.answers, position, t.is_error) for t in self.read_item(item))
        return tuple(turns)

    def read_tokens(self, request: Message) -> int:
        """For a reply that the model never gave. Callers count on a usage being there."""
        return len(request.body) // CHARACTERS_PER_TOKEN

    def written_tokens(self, tokens: Any, reply: Reply, original: Message | None) -> int:
        """In proportion to the new reply, since a count that did not fit would give the change away."""
        if original is None or not isinstance(tokens, int):
            return _size(reply) // CHARACTERS_PER_TOKEN
        return max(1, round(tokens * _size(reply) / _size(self.read_reply(original))))


def role_of(item: Any) -> str:
    role = str(member(item, "role") or "user")
    return "system" if role == "developer" else role


def content_with(text: str, original: Any, text_type: str = "text") -> str | list[dict[str, Any]]:
    """A message's content, with `text` in place of its own. Images and the like stay."""
    others = [block for block in objects(original, "content") if not isinstance(block.get("text"), str)]
    return [*others, *([{"type": text_type, "text": text}] if text else [])] if others else text


def facts(finish_reason: Any, input_tokens: Any, output_tokens: Any) -> Mapping[str, Any]:
    tokens = {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": output_tokens}
    known: dict[str, Any] = {key: count for key, count in tokens.items() if isinstance(count, int)}
    return known | {"gen_ai.response.finish_reasons": [str(finish_reason)] if finish_reason else []}


def _size(reply: Reply) -> int:
    framing = 40
    return framing + len(reply.text) + sum(2 * framing + len(u.name) + len(u.arguments) for u in reply.tool_uses)
