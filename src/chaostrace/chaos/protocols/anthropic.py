"""Anthropic's Messages API, streamed or not."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from chaostrace.chaos.protocols.message import Message, json_object, member, objects, text_of
from chaostrace.chaos.protocols.model_api import ModelApi, content_with, facts, role_of
from chaostrace.faults.base import Reply, ToolUse, Turn

_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error", 504: "timeout_error", 529: "overloaded_error"}
_READ_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_NO_ARGUMENTS = re.compile(r"\s*(\{\s*\}\s*)?")
# For each kind of delta: its own key, and that of the block's field that it extends.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


class AnthropicMessages(ModelApi):
    name = "anthropic"
    variables = ("ANTHROPIC_BASE_URL",)
    url_advice = "Anthropic's does not end in /v1."
    path = "/messages"
    instructions_key = "system"
    schema_keys = ("input_schema",)

    def read_item(self, item: Any) -> Iterator[Turn]:
        results = [block for block in objects(item, "content") if block.get("type") == "tool_result"]
        for block in results:
            answers, failed = str(block.get("tool_use_id") or ""), bool(block.get("is_error"))
            yield Turn("tool", text_of(block.get("content")), answers=answers, is_error=failed)
        if (text := text_of(member(item, "content"))) or not results:
            yield Turn(role_of(item), text, _tool_uses(item))

    def write_item(self, turns: Sequence[Turn], original: Any) -> list[Any]:
        old = objects(original, "content")
        results = {str(block.get("tool_use_id")): block for block in old if block.get("type") == "tool_result"}
        others = [block for block in old if block.get("type") not in ("text", "tool_use", "tool_result")]
        items: list[Any] = []
        for turn in turns:
            role = "user" if turn.role == "tool" else turn.role
            if not items or items[-1]["role"] != role:
                items.append({"role": role, "content": []})
            blocks = items[-1]["content"]
            if turn.role == "tool":
                result = results.get(turn.answers, {"type": "tool_result", "tool_use_id": turn.answers})
                if text_of(result.get("content")) != turn.text:
                    result = result | {"content": content_with(turn.text, result)}
                marked = bool(result.get("is_error")) == turn.is_error
                blocks.append(result if marked else result | {"is_error": turn.is_error})
                continue
            if text_of(old) == turn.text:
                others = [block for block in old if block in others or block.get("type") == "text"]
            elif turn.text:
                others.append({"type": "text", "text": turn.text})
            blocks += others
            blocks += [_tool_block(use) | {"input": json_object(use.arguments)} for use in turn.tool_uses]
            others = []
        items[-1]["content"] += others
        return items

    def read_success(self, response: Message) -> Reply | None:
        whole = _whole(response)
        if "content" not in whole:
            return None
        read = [count for key in _READ_TOKENS if isinstance(count := member(whole, "usage", key), int)]
        known = facts(whole.get("stop_reason"), sum(read) if read else None, member(whole, "usage", "output_tokens"))
        return Reply(text_of(whole["content"]), tool_uses=_tool_uses(whole), attributes=known)

    def finishes(self, event: dict[str, Any]) -> bool:
        return bool(member(event, "delta", "stop_reason")) or event.get("type") == "message_stop"

    def error_body(self, message: str, status: int) -> dict[str, Any]:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def write_success(self, request: Message, reply: Reply, original: Message | None) -> Message:
        before = _whole(original) if original else {}
        blocks = [block for block in objects(before, "content") if block.get("type") not in ("text", "tool_use")]
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
        blocks += map(_tool_block, reply.tool_uses)
        usage = before["usage"] if isinstance(before.get("usage"), dict) else {}
        written = self.written_tokens(usage.get("output_tokens"), reply, original)
        whole = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": request.json.get("model"),
            **before,
            "content": blocks,
            "stop_reason": "tool_use" if reply.tool_uses else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": self.read_tokens(request), **usage, "output_tokens": written},
        }
        response = original or Message(b"")
        if request.json.get("stream"):
            return response.with_events(_events(whole), "type")
        for block in blocks:
            # Arguments that do not parse can only be sent as the text that they are.
            if isinstance(text := block.get("input"), str) and (json_object(text) or _NO_ARGUMENTS.fullmatch(text)):
                block["input"] = json_object(text)
        return response.with_json(whole)


def _tool_block(use: ToolUse) -> dict[str, Any]:
    return {"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments}


def _tool_uses(message: Any) -> tuple[ToolUse, ...]:
    return tuple(
        ToolUse(str(block.get("id")), str(block.get("name")), _arguments(block))
        for block in objects(message, "content")
        if block.get("type") == "tool_use"
    )


def _arguments(block: dict[str, Any]) -> str:
    given = block.get("input")
    return given if isinstance(given, str) and given else json.dumps(given or {}, ensure_ascii=False)


def _whole(response: Message) -> dict[str, Any]:
    """The message, put together if it was streamed. A streamed tool call's input is left as text."""
    if not response.is_stream:
        return response.json
    whole: dict[str, Any] = {}
    usage: dict[str, Any] = {}
    blocks: dict[str, dict[str, Any]] = {}
    for event in response.documents:
        match event:
            case {"type": "error"}:
                return {}
            case {"type": "message_start", "message": dict(message)}:
                whole = dict(message)
                usage = dict(message["usage"]) if isinstance(message.get("usage"), dict) else {}
            case {"type": "content_block_start", "index": index, "content_block": dict(block)}:
                blocks[str(index)] = dict(block)
            case {"type": "content_block_delta", "index": index, "delta": {"type": str(kind)}} if kind in _DELTAS:
                source, key = _DELTAS[kind]
                growing = blocks.setdefault(str(index), {})
                so_far = growing.get(key)
                growing[key] = (so_far if isinstance(so_far, str) else "") + str(event["delta"].get(source, ""))
            case {"type": "message_delta", "delta": dict(delta)}:
                whole |= delta
                usage |= event["usage"] if isinstance(event.get("usage"), dict) else {}
    return whole | {"content": list(blocks.values()), "usage": usage}


def _events(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        grown = {kind: keys for kind, keys in _DELTAS.items() if isinstance(block.get(keys[1]), str)}
        emptied = {key: {} if key == "input" else "" for _, key in grown.values()}
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        for kind, (source, key) in grown.items():
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, source: block[key]}}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": whole["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
