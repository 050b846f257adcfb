"""MCP's JSON-RPC, in both revisions, over streamable HTTP or stdio."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from chaostrace.chaos.protocols.base import Protocol, trace_context
from chaostrace.chaos.protocols.mcp_results import Form, form_of_result, form_of_tool, text_of_result, with_text
from chaostrace.chaos.protocols.message import Message, member, objects
from chaostrace.faults.base import Call, Reply

_PARAMETER_HEADER = "Mcp-Param-"
_FITS_A_HEADER = re.compile(r"(?! |=\?base64\?)[ -~]*(?<! )")


class Mcp(Protocol):
    name = "mcp"
    boundary = "tool"
    url_advice = "An MCP server's usually ends in /mcp."

    def __init__(self, upstream: str | None) -> None:
        super().__init__(upstream)
        self._tools: dict[str, dict[str, Any]] = {}

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        name = member(request.json, "params", "name")
        arguments = member(request.json, "params", "arguments") or {}
        if request.json.get("method") != "tools/call" or not isinstance(name, str) or not isinstance(arguments, dict):
            return None
        peers = {other: self._input_schema(other) for other in self._tools if other != name}
        return Call("tool", name, agent, arguments, peers=peers, upstream=self.upstream)

    def write_call(self, request: Message, call: Call) -> Message:
        params = request.json["params"] | {"name": call.target, "arguments": call.payload}
        altered = request.with_json(request.json | {"params": params})
        # The newer revision repeats the name and some arguments in headers, and a server refuses a mismatch.
        if "Mcp-Name" in (headers := altered.headers):
            headers["Mcp-Name"] = _header_value(call.target)
            if call.target in self._tools:
                for name in [name for name in headers if name.lower().startswith(_PARAMETER_HEADER.lower())]:
                    del headers[name]
                headers.update(list(_parameter_headers(self._input_schema(call.target), call.payload)))
        return altered

    def _input_schema(self, name: str) -> dict[str, Any]:
        schema = self._tools[name].get("inputSchema")
        return schema if isinstance(schema, dict) else {}

    def read_reply(self, response: Message) -> Reply:
        result = _result(response)
        if "content" not in result and "structuredContent" not in result:
            if result:  # The server wants more input, or has started a task.
                return Reply(json.dumps(result), pending="working")
            said = (member(document, "error", "message") for document in response.documents)
            return Reply(str(next(filter(None, said), response.text or f"HTTP {response.status}")), is_error=True)
        return Reply(text_of_result(result), is_error=bool(result.get("isError")))

    def finishes(self, event: dict[str, Any]) -> bool:
        return "result" in event or "error" in event

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        before = _result(original) if original else {}
        form: Form = "plain"
        if not reply.is_error and original and not self.read_reply(original).is_error:
            form = form_of_result(before)
        elif not reply.is_error:
            form = form_of_tool(self._tools.get(request.json["params"]["name"]), reply.text)
        result = with_text(before, reply.text, form) | {"resultType": "complete", "isError": reply.is_error}
        answer = {"jsonrpc": "2.0", "id": request.json.get("id"), "result": result}
        response = Message(b"", original.headers) if original else Message(b"")
        if original and original.is_stream:
            return response.with_events([*(each for each in original.documents if not self.finishes(each)), answer])
        return response.with_json(answer)

    def describes_upstream(self, request: Message) -> bool:
        return request.json.get("method") == "tools/list"

    def read_description(self, response: Message, proxy_url: str) -> Message:
        for tool in objects(_result(response), "tools"):
            self._tools[str(tool.get("name"))] = tool
        return response

    def trace_context(self, request: Message) -> tuple[str, str] | None:
        return trace_context(member(request.json, "params", "_meta", "traceparent")) or super().trace_context(request)


def _result(response: Message) -> dict[str, Any]:
    results = (document.get("result") for document in response.documents)
    return next((result for result in results if isinstance(result, dict)), {})


def _parameter_headers(schema: Any, arguments: Any) -> Iterator[tuple[str, str]]:
    fields = member(schema, "properties")
    for name, field in fields.items() if isinstance(fields, dict) else ():
        value, header = member(arguments, name), member(field, "x-mcp-header")
        if isinstance(value, dict):
            yield from _parameter_headers(field, value)
        elif isinstance(header, str) and isinstance(value, str | int | float):
            yield _PARAMETER_HEADER + header, _header_value(value if isinstance(value, str) else json.dumps(value))


def _header_value(text: str) -> str:
    if _FITS_A_HEADER.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
