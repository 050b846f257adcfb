"""OpenAI's Chat Completions, streamed or not."""

import json
from collections.abc import Iterable
from typing import Any

from chaostrace.chaos.protocols.base import Message, Protocol, member
from chaostrace.faults.base import Call, Reply, ToolUse


class OpenAIChat(Protocol):
    def read_call(self, request: Message, agent: str | None) -> Call | None:
        messages = request.json.get("messages")
        if not request.path.endswith("/chat/completions") or not isinstance(messages, list):
            return None
        previous = None
        if member(messages, -1, "role") == "tool":
            previous = _turn([next((m for m in reversed(messages) if member(m, "role") != "tool"), None)])
        model = str(request.json.get("model"))
        return Call("llm", model, agent, previous_turn=previous if previous and previous.tool_uses else None)

    def read_reply(self, response: Message) -> Reply:
        choices = [choice for document in response.documents() if (choice := member(document, "choices", 0))]
        if response.status != 200 or not choices:
            return Reply(response.body.decode(errors="replace"), is_error=True)
        return _turn(member(choice, "message") or member(choice, "delta") for choice in choices)

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        if original is None:
            return super().write_reply(request, reply, original)
        documents = [document for document in original.documents() if document]
        message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
        if reply.tool_uses:
            message["tool_calls"] = [
                {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": use.arguments}}
                for use in reply.tool_uses
            ]
        ending = {"index": 0, "finish_reason": "tool_calls" if reply.tool_uses else "stop"}
        envelope = documents[-1] | self._usage(documents[-1], self.read_reply(original), reply)
        if not request.json.get("stream"):
            return original.with_json(envelope | {"choices": [ending | {"message": message}]})
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        chunks: list[dict[str, Any]] = [
            documents[0] | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            envelope | {"choices": [ending | {"delta": {}}]},
        ]
        return original.with_events([*map(json.dumps, chunks), "[DONE]"])

    @staticmethod
    def _usage(document: dict[str, Any], before: Reply, after: Reply) -> dict[str, Any]:
        """Token counts in proportion to the new reply, since a count that did not fit would give the change away."""
        written, read = (member(document, "usage", key) for key in ("completion_tokens", "prompt_tokens"))
        if not isinstance(written, int) or not isinstance(read, int):
            return {}
        written = max(1, round(written * _size(after) / _size(before)))
        return {"usage": document["usage"] | {"completion_tokens": written, "total_tokens": read + written}}


def _size(reply: Reply) -> int:
    framing = 40
    return framing + len(reply.text) + sum(2 * framing + len(u.name) + len(u.arguments) for u in reply.tool_uses)


def _turn(pieces: Iterable[Any]) -> Reply:
    """One assistant message, from itself or from the deltas of a stream."""
    text = ""
    uses: dict[Any, ToolUse] = {}
    for piece in pieces:
        if isinstance(content := member(piece, "content"), str):
            text += content
        for position, call in enumerate(member(piece, "tool_calls") or ()):
            index = position if member(call, "index") is None else call["index"]
            so_far = uses.get(index, ToolUse("", "", ""))
            uses[index] = ToolUse(
                so_far.id or str(member(call, "id") or ""),
                so_far.name or str(member(call, "function", "name") or ""),
                so_far.arguments + str(member(call, "function", "arguments") or ""),
            )
    return Reply(text, tool_uses=tuple(uses.values()))
