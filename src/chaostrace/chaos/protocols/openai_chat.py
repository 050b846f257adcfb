"""OpenAI's Chat Completions, streamed or not."""

import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Any

from chaostrace.chaos.protocols.message import Message, member, objects, text_of
from chaostrace.chaos.protocols.model_api import ModelApi, facts, role_of
from chaostrace.faults.base import Reply, ToolUse, Turn


class OpenAIChat(ModelApi):
    path = "/chat/completions"

    def read_item(self, item: Any) -> Iterator[Turn]:
        yield Turn(role_of(item), *_assembled([item]), answers=str(member(item, "tool_call_id") or ""))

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
        message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
        if reply.tool_uses:
            message["tool_calls"] = [
                {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": use.arguments}}
                | ({"index": index} if streams else {})
                for index, use in enumerate(reply.tool_uses)
            ]
        ending = {"index": 0, "finish_reason": "tool_calls" if reply.tool_uses else "stop"}
        counts = {}
        if isinstance(read := (usage := _usage(documents)).get("prompt_tokens"), int):
            written = self.written_tokens(usage.get("completion_tokens"), reply, original)
            counts = {"usage": usage | {"completion_tokens": written, "total_tokens": read + written}}
        response = original or Message(b"")
        if not streams:
            return response.with_json(envelope | {"choices": [ending | {"message": message}]} | counts)
        return response.with_events(
            [
                envelope | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
                envelope | {"choices": [ending | {"delta": {}}]} | counts,
                "[DONE]",
            ]
        )


def _usage(documents: list[dict[str, Any]]) -> dict[str, Any]:
    return next((each["usage"] for each in reversed(documents) if isinstance(each.get("usage"), dict)), {})


def _assembled(pieces: Iterable[Any]) -> tuple[str, tuple[ToolUse, ...]]:
    """One message's text and tool calls, from itself or from the deltas of a stream."""
    text = ""
    uses: dict[str, ToolUse] = {}
    for piece in pieces:
        text += text_of(member(piece, "content"))
        for position, call in enumerate(objects(piece, "tool_calls")):
            index = str(position if call.get("index") is None else call["index"])
            so_far = uses.get(index, ToolUse("", "", ""))
            uses[index] = ToolUse(
                so_far.id or str(call.get("id") or ""),
                so_far.name or str(member(call, "function", "name") or ""),
                so_far.arguments + str(member(call, "function", "arguments") or ""),
            )
    return text, tuple(uses.values())
