"""Serves applications on loopback, and runs their tasks."""

import asyncio
import random
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import uvicorn
from mcp.server.mcpserver import MCPServer
from opentelemetry.context import Context
from opentelemetry.propagate import extract
from starlette.applications import Starlette
from starlette.routing import BaseRoute, Mount

from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.runtime.agent_server import AgentServer
from chaostrace.apps.runtime.model_client import system_prompt
from chaostrace.apps.runtime.rehearsal import Alterations, Rehearsal, Stage
from chaostrace.apps.runtime.session import MODEL_SERVICE, TOOL_SERVICE, Session, Wiring
from chaostrace.apps.runtime.tool_server import tool_server
from chaostrace.apps.scripted.api import chat_completions_route
from chaostrace.apps.scripted.chat import Chat, Script, ToolCall
from chaostrace.apps.spec import AgentFailure, App, Task
from chaostrace.apps.untidy.chat import UntidyChat
from chaostrace.apps.untidy.clock import span_in
from chaostrace.apps.workspace import Workspace
from chaostrace.traces.trace import Trace

_TOOL_PATHS = {False: "tools", True: "paged-tools"}
"""In an untidy run each tool also takes a cursor, so it has another schema."""


@dataclass(frozen=True)
class Outcome:
    answer: str | None = None
    error: str | None = None
    """Why the run ended with no answer."""
    broken_promise: str | None = None
    """What is wrong with the answer."""


class Host:
    def __init__(self, origin: str, http: httpx2.AsyncClient) -> None:
        self._origin = origin
        self._http = http
        self.sessions: dict[str, Session] = {}
        self.paged_tools: dict[str, MCPServer[Any]] = {}
        """By application."""

    def url(self, app: App, service: str, *, paged: bool = False) -> str:
        """Where the scripted model, an application's tools or one of its agents is served."""
        if service == MODEL_SERVICE:
            return f"{self._origin}/v1"
        if service == TOOL_SERVICE:
            return f"{self._origin}/{app.name}/{_TOOL_PATHS[paged]}/mcp"
        return f"{self._origin}/{app.name}/agents/{service}/"

    async def run(self, app: App, task: Task, wiring: Wiring) -> Outcome:
        """Run a task from fresh state, as a new trace, and check the promise."""
        with tempfile.TemporaryDirectory() as folder:
            session = self._open(app, wiring, Path(folder))
            try:
                answer = await AgentRun(app.agents[0], session, self._http).answer(task.prompt, Context())
            except AgentFailure as failure:
                return Outcome(error=str(failure))
            finally:
                await self._close(session)
            return Outcome(answer, broken_promise=app.broken_promise(task, answer, session.workspace))

    async def rehearse(self, app: App, task: Task, wiring: Wiring, alterations: Alterations) -> Trace:
        """The calls that an untidy run of the scripted model would make."""
        stage = Stage(self.paged_tools[app.name], alterations)
        with tempfile.TemporaryDirectory() as folder:
            session = self._open(app, wiring, Path(folder))
            try:
                with suppress(AgentFailure):
                    await Rehearsal(app.agents[0], session, self._http, stage).perform(task.prompt)
            finally:
                await self._close(session)
        return Trace(stage.spans)

    async def pause(self, seed: int | None, headers: Mapping[str, str], seconds: float) -> None:
        for session in self.sessions.values():
            if session.wiring.sample_seed == seed and (untidiness := session.wiring.untidiness):
                untidiness.clock.wait(span_in(extract(headers)), seconds)
                return
        await asyncio.sleep(seconds)

    def open_chat(
        self,
        seed: int | None,
        script: Script,
        request: str,
        history: Sequence[tuple[ToolCall, str]],
        rng: random.Random,
    ) -> Chat:
        for session in self.sessions.values():
            if session.wiring.sample_seed == seed and (untidiness := session.wiring.untidiness):
                has_caller = script is not session.app.agents[0].script
                return UntidyChat(request, history, rng, untidiness, has_caller=has_caller)
        return Chat(request, history, rng)

    def note_script_error(self, seed: int | None, error: Exception, may_be_data: bool) -> None:
        for session in self.sessions.values():
            if session.wiring.sample_seed == seed and (session.wiring.strict_scripts or not may_be_data):
                session.script_mistake = session.script_mistake or error

    def _open(self, app: App, wiring: Wiring, folder: Path) -> Session:
        session = Session(secrets.token_hex(16), app, wiring, Workspace(folder))
        app.prepare(session.workspace)
        self.sessions[session.id] = session
        return session

    async def _close(self, session: Session) -> None:
        del self.sessions[session.id]
        for work in session.working:
            work.cancel()
        endings = await asyncio.gather(*session.working, return_exceptions=True)
        for cleanup in session.cleanups:
            await cleanup()
        # A crash in a script or a served agent is a bug, and must not be reported as an ordinary failed run.
        for ending in (session.script_mistake, *endings):
            if isinstance(ending, Exception) and not isinstance(ending, AgentFailure):
                raise ending


class _EmbeddedServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C belongs to the program that embeds the server.


@asynccontextmanager
async def serve(apps: Sequence[App]) -> AsyncIterator[Host]:
    """Start the scripted model and every application's agents and tools, on one free loopback port."""
    async with AsyncExitStack() as stack:
        # asyncio sets TCP_NODELAY only on sockets created with an explicit protocol. Without it, calls gain 40 ms.
        listener = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP))
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        # Callers set their own timeouts. Every address is on loopback, so HTTP_PROXY is ignored.
        http = httpx2.AsyncClient(timeout=None, trust_env=False, limits=httpx2.Limits(max_connections=None))
        host = Host(f"http://127.0.0.1:{listener.getsockname()[1]}", await stack.enter_async_context(http))

        scripts = {system_prompt(agent): agent.script for app in apps for agent in app.agents if agent.script}
        routes: list[BaseRoute] = [chat_completions_route(scripts, host.note_script_error, host.open_chat, host.pause)]
        for app in apps:
            for paged, path in _TOOL_PATHS.items():
                tools = tool_server(app, host.sessions, paged=paged)
                if paged:
                    host.paged_tools[app.name] = tools
                routes.append(Mount(f"/{app.name}/{path}", tools.streamable_http_app()))
                await stack.enter_async_context(tools.session_manager.run())
            for agent in app.agents[1:]:
                served = AgentServer(agent, host.url(app, agent.name), host.sessions, http)
                routes.append(Mount(f"/{app.name}/agents/{agent.name}", routes=served.routes))
                stack.push_async_callback(served.handler.aclose)

        # An idle connection stays open, because closing it can race with a client that is reusing it.
        config = uvicorn.Config(
            Starlette(routes=routes), lifespan="off", ws="none", log_config=None, timeout_keep_alive=3600
        )
        server = _EmbeddedServer(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield host
        finally:
            server.should_exit = True
            await serving
