"""OpenAI's Chat Completions, streamed or not."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from chaostrace.chaos.protocols.message import Message, arguments_of, member, objects, text_of
from chaostrace.chaos.protocols.model_api import ModelApi, content_with, facts, role_of
from chaostrace.faults.base import Reply, ToolUse, Turn


class OpenAIChat(ModelApi):
    name = "openai"
    variables = ("OPENAI_BASE_URL",)
    url_advice = "OpenAI's ends in /v1."
    path = "/chat/completions"

    def declared_tools(self, request: Message) -> Iterable[Any]:
        return (tool.get("function") for tool in objects(request.json, "tools"))

    def read_item(self, item: Any) -> Iterator[Turn]:
        yield Turn(role_of(item), *_assembled([item]), answers=str(member(item, "tool_call_id") or ""))

    def write_item(self, turns: Sequence[Turn], original: Any) -> list[Any]:
        items = []
        for turn in turns:
            kept = original if isinstance(original, dict) and role_of(original) == turn.role else {}
            item = {"role": turn.role, **kept, "content": content_with(turn.text, kept)}
            item.pop("tool_calls", None)
            item |= {"tool_calls": list(map(_tool_call, turn.tool_uses))} if turn.tool_uses else {}
            items.append(item | ({"tool_call_id": turn.answers} if turn.role == "tool" else {}))
        return items

    def read_success(self, response: Message) -> Reply | None:
        documents = response.documents
        choices = [choice for each in documents for choice in objects(each, "choices") if not choice.get("index")]
        if any(each.get("error") for each in documents) or not (choices or response.is_stream):
            return None
        text, uses = _assembled(choice.get("message") or choice.get("delta") for choice in choices)
        reason = next(filter(None, (choice.get("finish_reason") for choice in choices)), None)
        usage = _usage(documents)
        known = facts(reason, usage.get("prompt_tokens"), usage.get("completion_tokens"))
        return Reply(text, tool_uses=uses, attributes=known)

    def finishes(self, event: dict[str, Any]) -> bool:
        return any(choice.get("finish_reason") for choice in objects(event, "choices"))

    def write_success(self, request: Message, reply: Reply, original: Message | None) -> Message:
        streams = bool(request.json.get("stream"))
        documents = original.documents if original else []
        envelope = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion.chunk" if streams else "chat.completion",
            "created": int(time.time()),
            "model": request.json.get("model"),
            **{key: value for each in documents[-1:] for key, value in each.items() if key not in ("usage", "error")},
        }
        message: dict[str, Any] = {"role": "assistant", "content": reply.text}
        if reply.tool_uses:
            message["content"] = reply.text or None
            message["tool_calls"] = [
                _tool_call(use) | ({"index": index} if streams else {}) for index, use in enumerate(reply.tool_uses)
            ]
        ending = {"index": 0, "finish_reason": "tool_calls" if reply.tool_uses else "stop"}
        counts, usage = {}, _usage(documents)
        counted_apart = bool(member(request.json, "stream_options", "include_usage"))
        if original is None and (counted_apart or not streams):
            usage = {"prompt_tokens": self.read_tokens(request)}
        if isinstance(read := usage.get("prompt_tokens"), int):
            written = self.written_tokens(usage.get("completion_tokens"), reply, original)
            counts = {"usage": usage | {"completion_tokens": written, "total_tokens": read + written}}
        response = original or Message(b"")
        if not streams:
            return response.with_json(envelope | {"choices": [ending | {"message": message}]} | counts)
        opening = envelope | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
        last: dict[str, Any] = envelope | {"choices": [ending | {"delta": {}}]}
        closing = [last, envelope | {"choices": []} | counts] if counts and counted_apart else [last | counts]
        return response.with_events([opening, *closing, "[DONE]"])


def _tool_call(use: ToolUse) -> dict[str, Any]:
    return {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": use.arguments}}


def _usage(documents: list[dict[str, Any]]) -> dict[str, Any]:
    return next((each["usage"] for each in reversed(documents) if isinstance(each.get("usage"), dict)), {})


def _assembled(pieces: Iterable[Any]) -> tuple[str, tuple[ToolUse, ...]]:
    """One message's text and tool calls, from itself or from the deltas of a stream."""
    text = ""
    uses: list[ToolUse] = []
    growing: dict[str, int] = {}
    for piece in pieces:
        text += text_of(member(piece, "content"))
        for position, call in enumerate(objects(piece, "tool_calls")):
            index, call_id = str(position if call.get("index") is None else call["index"]), str(call.get("id") or "")
            name = str(member(call, "function", "name") or "")
            # Some compatible servers stream every call under one index.
            if index not in growing or (name and call_id and uses[growing[index]].id not in ("", call_id)):
                growing[index] = len(uses)
                uses.append(ToolUse("", "", ""))
            so_far = uses[growing[index]]
            arguments = so_far.arguments + arguments_of(member(call, "function", "arguments"))
            uses[growing[index]] = ToolUse(so_far.id or call_id, so_far.name or name, arguments)
    return text, tuple(uses)
