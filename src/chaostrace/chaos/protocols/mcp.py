"""MCP's JSON-RPC, in both revisions, over streamable HTTP or stdio."""

import json
from collections.abc import Mapping
from typing import Any

from chaostrace.chaos.protocols.base import Protocol, trace_context
from chaostrace.chaos.protocols.message import Message, member, objects, text_of
from chaostrace.faults.base import Call, Reply


class Mcp(Protocol):
    def __init__(self, upstream: str | None) -> None:
        super().__init__(upstream)
        self._schemas: dict[str, Mapping[str, Any]] = {}
        self._result_keys: dict[str, list[str]] = {}

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        name = member(request.json, "params", "name")
        arguments = member(request.json, "params", "arguments") or {}
        if request.json.get("method") != "tools/call" or not isinstance(name, str) or not isinstance(arguments, dict):
            return None
        peers = {other: schema for other, schema in self._schemas.items() if other != name}
        return Call("tool", name, agent, arguments, peers, self.upstream)

    def write_call(self, request: Message, call: Call) -> Message:
        params = request.json["params"] | {"name": call.target, "arguments": call.payload}
        altered = request.with_json(request.json | {"params": params})
        if "Mcp-Name" in altered.headers:
            altered.headers["Mcp-Name"] = call.target
        return altered

    def read_reply(self, response: Message) -> Reply:
        result = _result(response)
        if "content" not in result and "structuredContent" not in result:
            if result:  # The server wants more input, or has started a task.
                return Reply(json.dumps(result), pending="working")
            said = (member(document, "error", "message") for document in response.documents)
            return Reply(str(next(filter(None, said), response.text or f"HTTP {response.status}")), is_error=True)
        text = text_of(result.get("content"))
        if not text and result.get("structuredContent") is not None:
            text = json.dumps(result["structuredContent"], ensure_ascii=False)
        return Reply(text, is_error=bool(result.get("isError")))

    def finishes(self, event: dict[str, Any]) -> bool:
        return "result" in event or "error" in event

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        result = {**(_result(original) if original else {}), "resultType": "complete"}
        others = [block for block in objects(result, "content") if block.get("type") != "text"]
        blocks = len(objects(result, "content")) - len(others)
        result |= {"content": [{"type": "text", "text": reply.text}, *others], "isError": reply.is_error}
        structured = result.pop("structuredContent", None)
        if structured is None and (keys := self._result_keys.get(request.json["params"]["name"])) is not None:
            structured = dict.fromkeys(keys, "")
        if structured is not None and not reply.is_error:
            result["structuredContent"] = _restructured(structured, reply.text, blocks)
        answer = {"jsonrpc": "2.0", "id": request.json.get("id"), "result": result}
        response = Message(b"", original.headers) if original else Message(b"")
        if original and original.is_stream:
            return response.with_events([*(each for each in original.documents if not self.finishes(each)), answer])
        return response.with_json(answer)

    def describes_upstream(self, request: Message) -> bool:
        return request.json.get("method") == "tools/list"

    def read_description(self, response: Message, proxy_url: str) -> Message:
        for tool in objects(_result(response), "tools"):
            name, schema = str(tool.get("name")), tool.get("inputSchema")
            self._schemas[name] = schema if isinstance(schema, dict) else {}
            if isinstance(fields := member(tool, "outputSchema", "properties"), dict):
                self._result_keys[name] = list(fields)
        return response

    def trace_context(self, request: Message) -> tuple[str, str] | None:
        return trace_context(member(request.json, "params", "_meta", "traceparent")) or super().trace_context(request)


def _result(response: Message) -> dict[str, Any]:
    results = (document.get("result") for document in response.documents)
    return next((result for result in results if isinstance(result, dict)), {})


def _restructured(original: Any, text: str, blocks: int) -> Any:
    """A result is sent twice, as text and as data, and clients read either. The data must follow the text."""
    values = _json_values(text)
    value = values[0] if len(values) == 1 else text
    # Servers wrap a result that is not an object in {"result": ...}, and send a list as a block for each item.
    if isinstance(original, dict) and list(original) == ["result"] and member(value, "result") is None:
        if isinstance(items := original["result"], list) and len(items) == blocks:
            return {"result": values or text.splitlines()}
        return {"result": text if isinstance(original["result"], str) else value}
    return value if isinstance(value, dict) else {}


def _json_values(text: str) -> list[Any]:
    """The values in a run of JSON texts. None at all if any of it is something else."""
    values, rest = [], text.strip()
    try:
        while rest:
            value, end = json.JSONDecoder().raw_decode(rest)
            values.append(value)
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return []
    return values
