"""What the model APIs have in common.

A reply is put together as the one document that it would be unstreamed. A fault's changes are made in that document,
which is then sent or streamed again, so a field that no fault touched survives whether we know of it or not.
"""

import itertools
import json
import marshal
import math
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote, unquote

from multidict import CIMultiDict

from chaostrace.chaos.protocols.base import Protocol
from chaostrace.chaos.protocols.echoes import without_echoes
from chaostrace.chaos.protocols.editing import Block, with_value, without
from chaostrace.chaos.protocols.made_up_ids import numbered, numbered_uses
from chaostrace.chaos.protocols.message import Message, json_object, member, objects
from chaostrace.faults.base import Call, Reply, ToolUse, Turn
from chaostrace.models.tokens import CHARACTERS_PER_TOKEN

RECALLED = -1
"""The position of a turn that the provider keeps, and that the request only refers to."""
INPUT_TOKENS = "gen_ai.usage.input_tokens"
FREE_TEXT: Block = {"properties": {"input": {"type": "string"}}, "required": ["input"]}
"""The schema of a tool that takes text and not JSON. Faults see that text as the argument `input`."""
BUILT_IN: Block = {"builtIn": True}
"""The schema of a tool whose arguments the provider defines, such as a shell. No other tool's would fit it."""
_ERROR_PLACES = (("error", "message"), ("response", "error", "message"), ("error",), ("message",), ("Message",))
_NO_ARGUMENTS = re.compile(r"\s*(\{\s*\}\s*)?")
_UNREAD_APIS = {
    "Gemini's Interactions API": re.compile(r"/interactions/*$"),
    "OpenAI's Assistants API": re.compile(r"/threads/(?:[^/]+/)?runs/*$"),
}
"""In these a model can ask for tools."""
_MOST_REMEMBERED = 2_000
_MOST_READ_BYTES, _ITEM_BYTES = 16 * 2**20, 800
_SAMPLED_BYTES = 128
_UNREAD: tuple[bytes, list[Turn]] = (b"", [])

Path = tuple[str | int, ...]


class ModelApi(Protocol):
    boundary = "llm"
    path: ClassVar[str]
    """A pattern for how the path of a call ends. It may have a group named `model`."""
    items_key: ClassVar[str] = "messages"
    instructions_keys: ClassVar[tuple[str, ...]] = ()
    """Where the system prompt may be, if it is not among the items."""
    schema_keys: ClassVar[tuple[str, ...]] = ("parameters",)
    """Where a tool's declaration may have the schema of its arguments."""
    lacks_ids: ClassVar[bool] = False
    """Whether a tool call may come without an id."""
    event_name_key: ClassVar[str | None] = None

    reason_at: ClassVar[Path]
    reasons: ClassVar[Mapping[str, tuple[str, ...]]]
    """Its finish reasons for `stop`, `tool_use`, `length` and `filtered`. The first of each is the one written."""
    usage_at: ClassVar[Path] = ("usage",)
    token_keys: ClassVar[tuple[str, str, str]] = ("input_tokens", "output_tokens", "total_tokens")
    cached_token_keys: ClassVar[tuple[str, ...]] = ()
    """Counts of input that are given apart from the main one."""
    thought_token_keys: ClassVar[tuple[str, ...]] = ()
    """The same for output."""

    def __init__(self, upstream: str | None) -> None:
        super().__init__(upstream)
        self._path = re.compile(f"(?:{self.path})/*$")
        self._counts: dict[tuple[str, int], int] = {}
        """The provider's count of input tokens, by the model and the size of the request."""
        self._read: dict[tuple[int, int, bytes], tuple[bytes, list[Turn]]] = {}
        self._read_bytes = 0
        self._added: dict[str, None] = {}
        """The ids of the tool calls that faults have added."""

    @abstractmethod
    def read_item(self, item: Any) -> Iterator[Turn]:
        """The turns in one item of the request."""

    @abstractmethod
    def write_item(self, turns: Sequence[Turn], before: Sequence[Turn], original: Block) -> list[Block]:
        """The items for new or altered turns. `before` was read from `original`. What turns do not hold is kept."""

    @abstractmethod
    def assemble(self, events: list[Block]) -> Block:
        """A streamed reply as it would have come whole, or as much of it as arrived."""

    @abstractmethod
    def read_content(self, whole: Block) -> tuple[str, Sequence[ToolUse]] | None:
        """None if the document is not a reply."""

    @abstractmethod
    def blank(self, request: Message) -> Block:
        """A reply that says nothing, for a call that the model never answered."""

    @abstractmethod
    def write_content(self, whole: Block, reply: Reply, before: Reply, request: Message) -> Block:
        """`whole`, which says `before`, with the text and the tool calls of `reply`."""

    @abstractmethod
    def events(self, whole: Block, request: Message) -> Iterable[Block | str]:
        """The reverse of `assemble`."""

    @abstractmethod
    def error_body(self, message: str, status: int) -> Block: ...

    def error_event(self, message: str, status: int) -> Block:
        return self.error_body(message, status)

    def streams(self, request: Message) -> bool:
        return bool(request.json.get("stream"))

    def as_document(self, whole: Block) -> Block:
        """The reply as it is sent unstreamed."""
        return whole

    def declared_tools(self, request: Message) -> Iterable[Any]:
        """The objects that give each offered tool's `name`, `description` and schema."""
        return objects(request.json, "tools")

    def read_instructions(self, given: Any) -> str:
        return "".join(turn.text for turn in self.read_item({"role": "system", "content": given}))

    def write_instructions(self, text: str, old: Any) -> Any:
        return content_with(text, {"content": old})

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if not self._path.search(request.path) or not self.has_items(request):
            return None
        turns, offered = self.turns(request), self._offered(request)
        return Call("llm", self.model(request), agent, turns, peers=offered, upstream=self.upstream)

    def unread_part(self, request: Message) -> str | None:
        found = (name for name, path in _UNREAD_APIS.items() if request.method == "POST" and path.search(request.path))
        return next(found, None) or (super().unread_part(request) if self._path.search(request.path) else None)

    def has_items(self, request: Message) -> bool:
        return self.items_key in request.json or "model" in request.json

    def model(self, request: Message) -> str:
        found = self._path.search(request.path) if self._path.groups else None
        in_path = found and found.groupdict().get("model")
        return unquote(in_path) if in_path else str(request.json.get("model") or self.upstream)

    def items(self, request: Message) -> list[Any]:
        items = request.json.get(self.items_key)
        if isinstance(items, list):
            return items
        return [items if isinstance(items, dict) else {"role": "user", "content": items}] if items else []

    def turns(self, request: Message) -> tuple[Turn, ...]:
        given = filter(None, map(request.json.get, self.instructions_keys))
        turns = [Turn("system", text) for text in map(self.read_instructions, given) if text]
        for position, item in enumerate(self.items(request)):
            turns += self._turns_at(position, item)
        return tuple(numbered(turns) if self.lacks_ids else turns)

    def _turns_at(self, position: int, item: Any) -> list[Turn]:
        """A chat repeats its history in every request, so an item is read once, and its turns are shared."""
        data = marshal.dumps(item, 2)  # From version 3 on, equal values can be written differently.
        key = (position, len(data), data[:: len(data) // _SAMPLED_BYTES + 1])  # Hashing all of it takes longer.
        known, turns = self._read.get(key, _UNREAD)
        if known != data:
            if self._read_bytes > _MOST_READ_BYTES:
                self._read, self._read_bytes = {}, 0
            turns = [replace(turn, position=position) for turn in self.read_item(item)]
            self._read[key] = (data, turns)
            self._read_bytes += 2 * len(data) + _ITEM_BYTES
        return turns

    def _offered(self, request: Message) -> dict[str, Block]:
        offered = {}
        for tool in self.declared_tools(request):
            if isinstance(name := member(tool, "name"), str):
                schemas = [tool[key] for key in self.schema_keys if isinstance(tool.get(key), dict)]
                described = {"description": tool["description"]} if tool.get("description") else {}
                offered[name] = (schemas[0] if schemas else {}) | described
        return offered

    def write_call(self, request: Message, call: Call) -> Message:
        items, originals, document = self.items(request), self.turns(request), dict(request.json)
        instructions = list(filter(self._is_instruction, call.payload))
        if instructions != list(filter(self._is_instruction, originals)):
            key = next(filter(document.get, self.instructions_keys), self.instructions_keys[0])
            text = "\n".join(turn.text for turn in instructions)
            document[key] = self.write_instructions(text, document.get(key))
            document = document if text else without(document, key)
        read_at = {at: list(group) for at, group in itertools.groupby(originals, _position) if at is not None}
        spoken = (turn for turn in call.payload if not self._is_instruction(turn) and turn.position != RECALLED)
        written: list[Any] = []
        for position, group in itertools.groupby(spoken, _position):
            turns, before = list(group), read_at.get(position, [])
            original = member(items, position) if before else None
            kept = original if isinstance(original, dict) else {}
            written += [original] if turns == before else self.write_item(turns, before if kept else [], kept)
        return self.for_model(request.with_json(document | {self.items_key: written}), call.target)

    def for_model(self, request: Message, model: str) -> Message:
        if model == self.model(request):
            return request
        if (found := self._path.search(request.path)) and found.groupdict().get("model"):
            start, end = found.span("model")
            return replace(request, path=request.path[:start] + quote(model, safe="") + request.path[end:])
        return request.with_json(request.json | {"model": model})

    def _is_instruction(self, turn: Turn) -> bool:
        return bool(self.instructions_keys) and turn.role == "system" and turn.position is None

    def whole(self, response: Message) -> Block:
        return self.assemble(response.documents) if response.is_stream else response.json

    def read_reply(self, response: Message) -> Reply:
        if response.status // 100 == 2 and (reply := self.read_whole(self.whole(response))):
            return reply
        documents = (self.whole(response), *response.documents)
        said = (member(each, *place) for each in documents for place in _ERROR_PLACES)
        status = response.status if response.status != 200 else None
        # The status of a stream shows that it had been accepted before the error came.
        attributes = {"http.response.status_code": response.status} if response.is_stream else {}
        text = next((each for each in said if each and isinstance(each, str)), response.text)
        return Reply(text, is_error=True, status=status, attributes=attributes)

    def read_whole(self, whole: Block) -> Reply | None:
        if whole.get("error") or (content := self.read_content(whole)) is None:
            return None
        text, uses = content
        reason, usage = self.read_reason(whole), member(whole, *self.usage_at)
        read = _counts(usage, self.token_keys[0], *self.cached_token_keys)
        known: dict[str, Any] = {INPUT_TOKENS: sum(read)} if read else {}
        if written := _counts(usage, self.token_keys[1], *self.thought_token_keys):
            # Some compatible servers count a model's thoughts only in the total.
            rest = _count(usage, self.token_keys[2]) - sum(read) if read else 0
            known["gen_ai.usage.output_tokens"] = max(sum(written), rest)
        known["gen_ai.response.finish_reasons"] = [str(reason)] if reason else []
        is_cut, is_filtered = reason in self.reasons["length"], reason in self.reasons["filtered"]
        ending: Any = "length" if is_cut else "filtered" if is_filtered else None
        uses = numbered_uses(uses) if uses and self.lacks_ids else tuple(uses)
        return Reply(text, tool_uses=uses, ending=ending, attributes=known)

    def read_reason(self, whole: Block) -> Any:
        return member(whole, *self.reason_at)

    def write_reason(self, whole: Block, reason: str) -> Any:
        return with_value(whole, self.reason_at, reason)

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        if reply.is_error or (reply.status or 200) // 100 != 2:
            return self.write_error(reply)
        whole = self.whole(original) if original and original.status == 200 else {}
        if (before := self.read_whole(whole)) is None:
            original, before = None, Reply("")
            whole = with_value(self.blank(request), (*self.usage_at, self.token_keys[0]), self._read_tokens(request))
        if _ending(reply) != _ending(before) or not self.read_reason(whole):
            whole = self.write_reason(whole, self.reasons[_ending(reply)][0])
        whole = without_echoes(self._alike(self.write_content(whole, reply, before, request)), before, reply)
        whole = self._recounted(whole, reply, before)
        for call_id in {use.id for use in reply.tool_uses} - {use.id for use in before.tool_uses}:
            keep(self._added, call_id, None)
        response = replace(original or Message(b""), status=reply.status or 200)
        if self.streams(request):
            return self.write_stream(response, whole, request)
        return response.with_json(self.as_document(whole))

    def write_stream(self, response: Message, whole: Block, request: Message) -> Message:
        return response.with_events(self.events(whole, request), self.event_name_key, self.framing)

    def _alike(self, whole: Block) -> Block:
        """A program that asked for several answers may read any, so each gets the fault of the first."""
        key = next((key for key in ("choices", "candidates") if len(objects(whole, key)) > 1), None)
        if key is None:
            return whole
        first, *others = objects(whole, key)
        return whole | {key: [first, *(first | {"index": place} for place, _ in enumerate(others, 1))]}

    def made_up_part_of(self, call: Call) -> bool:
        return any(use.id in self._added for turn in call.payload for use in turn.tool_uses)

    def write_error(self, reply: Reply) -> Message:
        headers: CIMultiDict[str] = CIMultiDict()
        if (seconds := reply.retry_after_seconds) is not None:
            headers.update({"Retry-After": str(math.ceil(seconds)), "Retry-After-Ms": str(math.ceil(seconds * 1000))})
        status = reply.status or 500
        return Message(b"", headers, status=status).with_json(self.error_body(reply.text, status))

    def write_stream_error(self, reply: Reply) -> bytes:
        event = self.error_event(reply.text, reply.status or 500)
        return Message(b"").with_events([event], self.event_name_key, self.framing).body

    def remember(self, request: Message, reply: Reply, response: Message, real: Message | None) -> None:
        if real is not None and (count := reply.attributes.get(INPUT_TOKENS)):
            keep(self._counts, (self.model(request), len(request.body)), count)

    def _read_tokens(self, request: Message) -> int:
        """For a reply that the model never gave: what the provider counted for this request, or for the nearest."""
        model, size = self.model(request), len(request.body)
        sizes = [each for name, each in self._counts if name == model]
        if not sizes:
            return size // CHARACTERS_PER_TOKEN
        nearest = min(sizes, key=lambda each: abs(each - size))
        return round(self._counts[model, nearest] * size / nearest)

    def _recounted(self, whole: Block, reply: Reply, before: Reply) -> Any:
        """Output tokens go with the size of the new reply, since a count that did not fit would give it away."""
        usage = member(whole, *self.usage_at)
        read_key, written_key, total_key = self.token_keys
        if not isinstance(read := member(usage, read_key), int):
            return whole
        old, hidden = _count(usage, written_key), _count(usage, f"{written_key}_details", "reasoning_tokens")
        per_character = (old - hidden) / _size(before) if old > hidden else 1 / CHARACTERS_PER_TOKEN
        counts = {written_key: (written := hidden + max(1, round(_size(reply) * per_character)))}
        if total_key in usage:
            counts[total_key] = max(_count(usage, total_key) - old, read) + written
        return with_value(whole, self.usage_at, usage | counts)


def role_of(item: Any) -> str:
    role = str(member(item, "role") or "user")
    return {"developer": "system", "model": "assistant"}.get(role, role)


def content_with(text: str, original: Any, text_type: str = "text", key: str = "content") -> str | list[Block]:
    """A message's content, with `text` in place of its own. Images and the like stay."""
    blocks = objects(original, key)
    others = [block for block in blocks if not isinstance(block.get("text"), str)]
    first = next((block for block in blocks if block not in others), {"type": text_type})
    return [*others, *([first | {"text": text}] if text else [])] if others or len(first) > 2 else text


def parsed(arguments: str) -> Block | None:
    """A tool call's arguments as the object that some APIs want, or None if they are broken."""
    return json_object(arguments) or ({} if _NO_ARGUMENTS.fullmatch(arguments) else None)


def from_free_text(given: Any) -> str:
    return json.dumps({"input": given or ""}, ensure_ascii=False)


def as_free_text(arguments: str) -> str:
    """Arguments that were cut short still begin with our own key."""
    text = json_object(arguments).get("input")
    return text if isinstance(text, str) else arguments.removeprefix('{"input": "')


def object_or_text(arguments: str) -> Block | str:
    """Arguments that do not parse can only be sent as the text that they are."""
    return arguments if (found := parsed(arguments)) is None else found


def keep(memory: dict[Any, Any], key: object, value: object) -> None:
    """A standing proxy is up for days, so the oldest entry makes room."""
    memory[key] = value
    if len(memory) > _MOST_REMEMBERED:
        del memory[next(iter(memory))]


def _position(turn: Turn) -> Any:
    return turn.position


def _ending(reply: Reply) -> str:
    return reply.ending or ("tool_use" if reply.tool_uses else "stop")


def _counts(usage: Any, *keys: str) -> list[int]:
    return [count for key in keys if isinstance(count := member(usage, key), int)]


def _count(usage: Any, *keys: str) -> int:
    return count if isinstance(count := member(usage, *keys), int) else 0


def _size(reply: Reply) -> int:
    framing = 40
    return framing + len(reply.text) + sum(2 * framing + len(u.name) + len(u.arguments) for u in reply.tool_uses)
