"""Reads chat messages, in whichever provider's or instrumentor's shape they were recorded.

The shapes differ in their nesting and their keys, but each holds the same three things: text, tool calls and tool
results. So one walk looks for those, and there is no reader for each format.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from chaostrace.detectors.content import canonical, digest, parsed

_DEEPEST = 10
_ID_KEY = re.compile(r"(^|[._])id$|Id$")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_MESSAGE_CLASS = re.compile(r"(human|ai|system|tool)(?:message(?:chunk)?)?")
_CALL_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_ARGUMENTS = ("arguments", "args", "input")
_RESULTS = ("response", "result", "output", "content", "contents")
_IS_RESULT = re.compile(r"(tool|function).?(call.?)?(response|result|output|return)$", re.IGNORECASE)
_TEXT_KEYS = ("content", "text", "refusal")
_PRIVATE = re.compile(r"reasoning|thinking|thought")
_MEDIA = re.compile(r"image|audio|video|file|blob|uri|document|inline.?data", re.IGNORECASE)
_MESSAGE_LISTS = ("messages", "contents", "choices", "candidates", "generations", "output", "input")


class ToolUse(NamedTuple):
    """A call that a model asked for."""

    id: str | None
    name: str
    arguments: Any
    """Parsed, if they were given as JSON text that parses."""


class ToolResult(NamedTuple):
    id: str | None
    value: Any


@dataclass(eq=False)
class Message:
    raw: Any
    role: str
    """`system`, `user`, `assistant` or `tool`. Empty if the content is not in the shape of a message."""
    texts: list[str] = field(default_factory=list)
    uses: list[ToolUse] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    has_media: bool = False

    @cached_property
    def text(self) -> str:
        """What it says to its reader. A model's private reasoning is left out."""
        return "\n".join(self.texts).strip()

    @cached_property
    def fingerprint(self) -> int:
        """Equal for equal messages. The ids of tool calls are left out, since they are new in every run."""
        return digest(canonical(without_ids(self.raw)))

    @property
    def is_from_a_person(self) -> bool:
        """Some providers send tool results in the user's role too."""
        return self.role == "user" and not self.results


def messages_in(value: Any) -> list[Message]:
    """The messages of a request. There are none unless every item of its list can be read as one."""
    items = _items(value)
    messages = [_message(item) for item in items]
    return messages if all(message.role for message in messages) else []


def reply_in(value: Any) -> Message:
    """A model's whole reply as one message. Plain text is its own reply."""
    reply = Message(value, "assistant" if isinstance(value, str) else "")
    for item in _items(value) or [value]:
        if _role(item) or (isinstance(item, dict) and any(map(_role, item.values()))):
            reply.role = "assistant"
        _collect(reply, item, "content", None, 0)
    if not reply.role and isinstance(value, dict) and not reply.uses:
        reply.texts = [canonical(value)]  # Structured output.
    reply.texts = list(dict.fromkeys(reply.texts))
    # LangChain records each call twice: parsed, and as the provider sent it.
    reply.uses = list({use.id or number: use for number, use in enumerate(reply.uses)}.values())
    return reply


def without_ids(value: Any, depth: int = 0) -> Any:
    if depth < _DEEPEST and isinstance(value, dict):
        return {key: without_ids(item, depth + 1) for key, item in value.items() if not _is_id(key)}
    return [without_ids(item, depth + 1) for item in value] if depth < _DEEPEST and isinstance(value, list) else value


@lru_cache(maxsize=1024)
def _is_id(key: str) -> bool:
    return bool(_ID_KEY.search(key))


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict) and "role" not in value:
        value = next((value[key] for key in _MESSAGE_LISTS if isinstance(value.get(key), list)), None)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain's batch of one.
    return value if isinstance(value, list) else []


def _role(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    if isinstance(role := item.get("role"), str):
        return _ROLES.get(role.lower(), role.lower())
    # LangChain names a message's class, and OpenAI's Responses API gives calls and results a type but no role.
    path = item.get("id")
    kind = str(path[-1] if isinstance(path, list) and path else item.get("type")).lower()
    if named := _MESSAGE_CLASS.fullmatch(kind):
        return _ROLES.get(named[1], named[1])
    return "tool" if _IS_RESULT.search(kind) else "assistant" if kind.endswith(("_call", "reasoning")) else ""


def _message(item: Any) -> Message:
    message = Message(item, _role(item))
    _collect(message, item, "", None, 0)
    if message.role == "tool" and not message.results:
        message.results.append(ToolResult(None, message.text))
        message.texts = []
    return message


def _collect(message: Message, value: Any, key: str, outer_id: str | None, depth: int) -> None:
    """Add what `value` holds to `message`. `key` is where it was found, and `outer_id` is the nearest id above it."""
    if depth > _DEEPEST or not value or _PRIVATE.search(key):
        return
    if isinstance(value, str):
        message.texts += [value] if key in _TEXT_KEYS else []
    elif isinstance(value, list):
        for item in value:
            _collect(message, item, key, outer_id, depth + 1)
    elif isinstance(value, dict):
        kind = str(value.get("type") or "")
        own_id = next((value[each] for each in _CALL_IDS if isinstance(value.get(each), str)), None)
        name = value.get("name") or value.get("toolName")
        arguments = next((each for each in _ARGUMENTS if each in value), None)
        if _IS_RESULT.search(kind) or _IS_RESULT.search(key) or value.get("tool_call_id"):
            message.results.append(ToolResult(own_id, next((value[each] for each in _RESULTS if each in value), None)))
        elif isinstance(name, str) and (arguments or "function" in key.lower()):
            given = value[arguments] if arguments else {}
            message.uses.append(ToolUse(own_id or outer_id, name, parsed(given) if isinstance(given, str) else given))
        elif _MEDIA.search(kind) or _MEDIA.search(key):
            message.has_media = True
        elif not _PRIVATE.search(kind) and value.get("thought") is not True:
            for inner_key, item in value.items():
                _collect(message, item, inner_key, None if "role" in value else own_id, depth + 1)
