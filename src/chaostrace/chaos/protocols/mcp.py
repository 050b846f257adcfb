"""MCP over streamable HTTP."""

import json
from collections.abc import Mapping
from typing import Any

from chaostrace.chaos.protocols.base import Message, Protocol, member, parent_span_id
from chaostrace.faults.base import Call, Reply


class Mcp(Protocol):
    def __init__(self) -> None:
        self._schemas: dict[str, Mapping[str, Any]] = {}

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        name = member(request.json, "params", "name")
        arguments = member(request.json, "params", "arguments") or {}
        if request.json.get("method") != "tools/call" or not isinstance(name, str) or not isinstance(arguments, dict):
            return None
        peers = {other: schema for other, schema in self._schemas.items() if other != name}
        return Call("tool", name, agent, arguments, peers)

    def write_call(self, request: Message, call: Call) -> Message:
        params = request.json["params"] | {"name": call.target, "arguments": call.payload}
        altered = request.with_json(request.json | {"params": params})
        if "Mcp-Name" in altered.headers:
            altered.headers["Mcp-Name"] = call.target
        return altered

    def read_reply(self, response: Message) -> Reply:
        result = _result(response)
        if "content" not in result:
            return Reply(response.body.decode(errors="replace"), is_error=True)
        text = "\n".join(block["text"] for block in result["content"] if member(block, "type") == "text")
        return Reply(text, is_error=bool(result.get("isError")))

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        result = {"resultType": "complete", **(_result(original) if original else {})}
        others = [block for block in result.get("content", ()) if member(block, "type") != "text"]
        result |= {"content": [{"type": "text", "text": reply.text}, *others], "isError": reply.is_error}
        structured = result.pop("structuredContent", None)
        if structured is not None and not reply.is_error:
            result["structuredContent"] = _restructured(structured, reply.text)
        response = Message(b"", original.headers) if original else Message(b"")
        return response.with_json({"jsonrpc": "2.0", "id": request.json.get("id"), "result": result})

    def describes_upstream(self, request: Message) -> bool:
        return request.json.get("method") == "tools/list"

    def read_description(self, response: Message, proxy_url: str) -> Message:
        for tool in _result(response).get("tools", ()):
            self._schemas[str(member(tool, "name"))] = member(tool, "inputSchema") or {}
        return response

    def span_id(self, request: Message) -> str | None:
        return parent_span_id(member(request.json, "params", "_meta", "traceparent")) or super().span_id(request)


def _result(response: Message) -> dict[str, Any]:
    results = (document.get("result") for document in response.documents())
    return next((result for result in results if isinstance(result, dict)), {})


def _restructured(original: Any, text: str) -> Any:
    """A result is sent twice, as text and as data, and clients read either. The data must follow the text."""
    try:
        value = json.loads(text)
    except ValueError:
        value = text
    # Servers wrap a result that is not an object in {"result": ...}.
    if isinstance(original, dict) and list(original) == ["result"] and member(value, "result") is None:
        return {"result": text if isinstance(original["result"], str) else value}
    return value if isinstance(value, dict) else {}
