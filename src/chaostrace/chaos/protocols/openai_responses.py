"""OpenAI's Responses API, streamed or not."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

from chaostrace.chaos.protocols.message import Message, arguments_of, member, objects, text_of
from chaostrace.chaos.protocols.model_api import ModelApi, content_with, facts, role_of
from chaostrace.faults.base import Reply, ToolUse, Turn

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_NO_DETAILS: dict[str, Any] = {
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


class OpenAIResponses(ModelApi):
    name = "openai"
    path = "/responses"
    items_key = "input"
    instructions_key = "instructions"

    def read_item(self, item: Any) -> Iterator[Turn]:
        kind = str(member(item, "type") or "message")
        if kind == "message":
            yield Turn(role_of(item), text_of(member(item, "content")))
        elif kind.endswith("_output"):
            yield Turn("tool", text_of(item.get("output")), answers=str(item.get("call_id") or ""))
        else:
            yield Turn("assistant", "", (_tool_use(item),) if kind == "function_call" else ())

    def write_item(self, turns: Sequence[Turn], original: Any) -> list[Any]:
        kind = str(member(original, "type"))
        items: list[Any] = []
        for turn in turns:
            if turn.role == "tool":
                kept = original if kind.endswith("_output") else {"type": "function_call_output"}
                items.append(kept | {"call_id": turn.answers, "output": turn.text})
            elif turn.text or not turn.tool_uses:
                content = turn.text if turn.role == "assistant" else content_with(turn.text, original, "input_text")
                items.append({"role": turn.role, "content": content})
            # A reasoning item is refused unless the call that followed it keeps its id.
            kept = original if kind == "function_call" and len(turn.tool_uses) == 1 else {"type": "function_call"}
            items += [kept | _called(use) for use in turn.tool_uses]
        return items

    def read_success(self, response: Message) -> Reply | None:
        whole = self._whole(response)
        if whole.get("error") or "output" not in whole:
            return None
        items = objects(whole, "output")
        text = "".join(text_of(item.get("content")) for item in items if item.get("type") == "message")
        uses = tuple(_tool_use(item) for item in items if item.get("type") == "function_call")
        reason = member(whole, "incomplete_details", "reason") or whole.get("status", "completed")
        known = facts(reason, member(whole, "usage", "input_tokens"), member(whole, "usage", "output_tokens"))
        return Reply(text, tool_uses=uses, attributes=known)

    def finishes(self, event: dict[str, Any]) -> bool:
        return event.get("type") in _ENDINGS

    def _whole(self, response: Message) -> dict[str, Any]:
        """The response object. For a stream that did not finish, as much of one as arrived."""
        if not response.is_stream:
            return response.json
        events = response.documents
        if any(event.get("type") == "error" for event in events):
            return {}
        done = [
            event["item"] for event in events if event.get("type") == "response.output_item.done" and "item" in event
        ]
        for event in events:
            if self.finishes(event) and isinstance(whole := event.get("response"), dict):
                return whole | {"output": whole.get("output") or done}
        text = "".join(str(event.get("delta")) for event in events if event.get("type") == "response.output_text.delta")
        calls = [item for item in objects(done) if item.get("type") != "message"]
        return {"status": None, "output": [{"type": "message", "content": text}, *calls]}

    def write_success(self, request: Message, reply: Reply, original: Message | None) -> Message:
        before = self._whole(original) if original else {}
        old = objects(before, "output")
        item_ids = {str(item.get("call_id") or item.get("type")): item["id"] for item in old if "id" in item}
        items = [item for item in old if item.get("type") not in ("message", "function_call")]
        if reply.text or not reply.tool_uses:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            item_id = item_ids.get("message") or f"msg_{secrets.token_hex(24)}"
            items.append(
                {"id": item_id, "type": "message", "role": "assistant", "status": "completed", "content": content}
            )
        for use in reply.tool_uses:
            item_id = item_ids.get(use.id) or f"fc_{secrets.token_hex(24)}"
            items.append({"id": item_id, "type": "function_call", "status": "completed", **_called(use)})
        whole = {
            "id": f"resp_{secrets.token_hex(24)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": request.json.get("model"),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            **before,
            "status": "completed",
            "output": items,
        }
        usage = before.get("usage") if original else _NO_DETAILS | {"input_tokens": self.read_tokens(request)}
        if isinstance(usage, dict) and isinstance(read := usage.get("input_tokens"), int):
            written = self.written_tokens(usage.get("output_tokens"), reply, original)
            whole["usage"] = usage | {"output_tokens": written, "total_tokens": read + written}
        response = original or Message(b"")
        if not request.json.get("stream"):
            return response.with_json(whole)
        return response.with_events((e | {"sequence_number": n} for n, e in enumerate(_events(whole))), "type")


def _tool_use(item: dict[str, Any]) -> ToolUse:
    return ToolUse(str(item.get("call_id") or ""), str(item.get("name") or ""), arguments_of(item.get("arguments")))


def _called(use: ToolUse) -> dict[str, Any]:
    return {"call_id": use.id, "name": use.name, "arguments": use.arguments}


def _events(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"item_id": item.get("id"), "output_index": index}
        emptied = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(str(item.get("type")), {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
        if item.get("type") == "message":
            (part,) = item["content"]
            place["content_index"] = 0
            yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
            yield {"type": "response.output_text.delta", **place, "delta": part["text"], "logprobs": []}
            yield {"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []}
            yield {"type": "response.content_part.done", **place, "part": part}
        elif item.get("type") == "function_call":
            called = {"name": item["name"], "arguments": item["arguments"]}
            yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
            yield {"type": "response.function_call_arguments.done", **place, **called}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}
