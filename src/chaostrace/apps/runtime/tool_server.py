"""An application's tools, served over MCP."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from chaostrace.apps.runtime.session import Session
from chaostrace.apps.spec import App, ToolRefusal
from chaostrace.apps.untidy.gateway import CURSOR
from chaostrace.apps.workspace import PathRefused

SESSION_KEY = "app/session"
"""The `_meta` key that says whose workspace a call works in."""
AGENT_KEY = "app/agent"


def tool_server(app: App, sessions: Mapping[str, Session], *, paged: bool) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(app.name, log_level=None)
    for tool in app.tools:
        server.add_tool(_handler(tool, sessions, paged), description=inspect.getdoc(tool), structured_output=False)
    return server


def _handler(
    tool: Callable[..., Mapping[str, Any]], sessions: Mapping[str, Session], paged: bool
) -> Callable[..., Any]:
    """Wrap `tool` so that it takes the SDK's request context in place of its workspace parameter."""

    async def handle(context: Context[Any, Any], **arguments: Any) -> str:
        meta = context.request_context.meta or {}
        session = sessions.get(str(meta.get(SESSION_KEY)))
        if session is None:
            raise ToolError("the session has ended")
        execute = partial(tool, session.workspace)
        try:
            if session.gateway:
                result = session.gateway.call(str(meta.get(AGENT_KEY)), tool.__name__, arguments, execute)
            else:
                result = execute(**arguments)
            return json.dumps(result, ensure_ascii=False)
        except (ToolRefusal, PathRefused) as refusal:
            raise ToolError(str(refusal)) from refusal

    parameters = [next(iter(inspect.signature(handle).parameters.values()))]
    parameters += list(inspect.signature(tool).parameters.values())[1:]
    if paged:
        parameters.append(inspect.Parameter(CURSOR, inspect.Parameter.KEYWORD_ONLY, default="", annotation=str))
    handle.__name__ = tool.__name__
    handle.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    handle.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return handle
