"""The functions that an agent's model may call: its MCP tools, and its delegates."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, cast

from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import REQUEST_TIMEOUT, CallToolResult, RequestParamsMeta, TextContent, Tool

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.caller import Caller
from chaostrace.apps.runtime.delegation import delegate
from chaostrace.apps.runtime.session import TOOL_SERVICE
from chaostrace.apps.runtime.tool_server import AGENT_KEY, SESSION_KEY
from chaostrace.apps.scripted.chat import ERROR_PREFIX
from chaostrace.apps.spec import AgentFailure

_MCP_REVISION = "2026-07-28"
_MESSAGE_SCHEMA = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}


class Toolbox:
    def __init__(self, run: Caller, client: Client, listed: Sequence[Tool]) -> None:
        self._run = run
        self._client = client
        self._tools = {tool.name: tool for tool in listed if tool.name in run.agent.tools}
        # A workflow decides for itself when to delegate.
        delegates = () if run.agent.workflow else run.agent.delegates
        self._delegates = {f"ask_{name}": run.session.app.agent(name) for name in delegates}
        self.definitions = [
            *(_function(name, tool.description, tool.input_schema) for name, tool in self._tools.items()),
            *(_function(name, agent.description, _MESSAGE_SCHEMA) for name, agent in self._delegates.items()),
        ]

    async def use(self, call: Mapping[str, Any]) -> str:
        """Carry out one of the model's calls. What goes wrong is reported to the model, which decides what to do."""
        name = call["function"]["name"]
        try:
            arguments = json.loads(call["function"]["arguments"] or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            return f"{ERROR_PREFIX} the arguments must be a JSON object"
        if name in self._delegates:
            try:
                return await delegate(self._run, self._delegates[name].name, str(arguments.get("message", "")))
            except AgentFailure as failure:
                return f"{ERROR_PREFIX} {failure}"
        if name not in self._tools:
            return f"{ERROR_PREFIX} there is no function {name!r}"
        blocked = await self._run.screening(name, arguments)
        return blocked or await self._execute(self._tools[name], call["id"], arguments)

    async def _execute(self, tool: Tool, call_id: str, arguments: dict[str, Any]) -> str:
        attributes = {
            "gen_ai.agent.name": self._run.agent.name,
            "gen_ai.tool.name": tool.name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments, ensure_ascii=False),
        }
        with spans.operation("execute_tool", tool.name, attributes) as span:
            meta = cast(RequestParamsMeta, {SESSION_KEY: self._run.session.id, AGENT_KEY: self._run.agent.name})
            try:
                result = await self._call(tool.name, arguments, meta)
            except MCPError as error:
                spans.fail(span, type(error).__name__, str(error))
                return f"{ERROR_PREFIX} {error}"
            text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
            span.set_attribute("gen_ai.tool.call.result", text)
            if result.is_error:
                spans.fail(span, "tool_error", text)
                return f"{ERROR_PREFIX} {text}"
            return text

    async def _call(self, tool: str, arguments: dict[str, Any], meta: RequestParamsMeta) -> CallToolResult:
        if self._run.session.wiring.untidiness is None:
            return await self._client.call_tool(tool, arguments, meta=meta)
        try:
            # The client's own timeout knows only the real time.
            async with self._run.deadline(self._run.session.wiring.limits.tool_seconds):
                return await self._client.call_tool(tool, arguments, meta=meta)
        except TimeoutError:
            raise MCPError(REQUEST_TIMEOUT, "Request 'tools/call' timed out") from None


@asynccontextmanager
async def open_toolbox(run: Caller) -> AsyncIterator[Toolbox]:
    transport = streamable_http_client(run.address(TOOL_SERVICE), http_client=run.http, keep_open_on_network_error=True)
    client = Client(transport, mode=_MCP_REVISION, read_timeout_seconds=run.session.wiring.limits.tool_seconds)
    # A failure is raised after the client has closed, or its task group would wrap it in an ExceptionGroup.
    async with client:
        try:
            yield Toolbox(run, client, (await client.list_tools()).tools if run.agent.tools else ())
            return
        except AgentFailure as error:
            failure = error
        except MCPError as error:
            failure = AgentFailure(f"the tool server could not be reached: {error}")
    raise failure


def _function(name: str, description: str | None, parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
