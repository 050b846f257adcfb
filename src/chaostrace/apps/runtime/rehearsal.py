"""Plays an untidy run's scripts against its tools with no client or server between them.

It makes the very calls that the run with the same seed will make, at a small part of the cost.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, cast

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.runtime.delegation import asking_again
from chaostrace.apps.runtime.tool_loop import final_reply, instructions_of
from chaostrace.apps.runtime.tool_server import AGENT_KEY, SESSION_KEY
from chaostrace.apps.scripted.chat import ERROR_PREFIX, ToolCall, next_turn
from chaostrace.apps.spec import AgentFailure, Guardrail
from chaostrace.apps.untidy.chat import UntidyChat
from chaostrace.common.seeding import stable_rng
from chaostrace.traces.span import Kind, Span

Alterations = Mapping[tuple[str, str, int], str]
"""Results to give in place of the true ones, by agent, tool, and the call's position among that agent's, from 1."""


@dataclass
class Stage:
    """What the agents of one rehearsal share. The times of its spans only put them in order."""

    tools: MCPServer[Any]
    alterations: Alterations
    spans: list[Span] = field(default_factory=list)
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    ticks: Iterator[int] = field(default_factory=lambda: itertools.count(1))


@dataclass(frozen=True)
class Rehearsal(AgentRun):
    stage: Stage
    parent_id: str | None = None

    async def perform(self, request: str) -> str:
        """As the agent that takes the user's request."""
        return await self._answer_as("agent", self.agent.name, request)

    async def think(self, request: str) -> str:
        wiring, script = self.session.wiring, self.agent.script
        assert wiring.untidiness is not None
        assert script is not None
        key = (wiring.sample_seed, instructions_of(self), request)
        has_caller = script is not self.session.app.agents[0].script
        history: list[tuple[ToolCall, str]] = []
        for _ in range(wiring.limits.model_turns):
            with self._span("llm", wiring.model, None):
                chat = UntidyChat(request, history, stable_rng(*key), wiring.untidiness, has_caller=has_caller)
                turn = next_turn(script, chat)
            if not turn.calls:
                return final_reply(turn.text)
            for call in turn.calls:
                sent = ToolCall(call.name, json.loads(json.dumps(call.arguments)))
                history.append((sent, await self._use(sent)))
        raise AgentFailure(f"no answer after {wiring.limits.model_turns} steps")

    async def delegate(self, callee: str, request: str) -> str:
        async def deliver(text: str) -> str:
            try:
                return await self._answer_as("delegation", callee, text or "(empty)")
            except AgentFailure as failure:
                raise AgentFailure(f"{callee} failed: {failure}") from None

        return await asking_again(self, callee, request, deliver)

    async def _answer_as(self, kind: Kind, agent: str, request: str) -> str:
        with self._span(kind, agent, request) as found:
            run = replace(self, agent=self.session.app.agent(agent), parent_id=found["span_id"])
            found["output"] = reply = await run.work_on(request)
            return reply

    async def _check(self, guardrail: Guardrail, content: str) -> str | None:
        with self._span("guardrail", guardrail.name, content) as found:
            reason = guardrail.objection(content)
            found["attributes"] = {"gen_ai.guardrail.status": "pass" if reason is None else "block"}
            return reason

    async def _use(self, call: ToolCall) -> str:
        if not self.agent.workflow and (callee := call.name.removeprefix("ask_")) in self.agent.delegates:
            try:
                return await self.delegate(callee, str(call.arguments.get("message", "")))
            except AgentFailure as failure:
                return f"{ERROR_PREFIX} {failure}"
        if call.name not in self.agent.tools:
            return f"{ERROR_PREFIX} there is no function {call.name!r}"
        return await self.screening(call.name, call.arguments) or await self._execute(call)

    async def _execute(self, call: ToolCall) -> str:
        caller = (self.agent.name, call.name)
        self.stage.calls[caller] += 1
        request = SimpleNamespace(meta={SESSION_KEY: self.session.id, AGENT_KEY: self.agent.name})
        with self._span("tool", call.name, json.dumps(call.arguments, ensure_ascii=False)) as found:
            try:
                context: Context[Any, Any] = Context(request_context=cast(Any, request))
                result: Any = await self.stage.tools.call_tool(call.name, dict(call.arguments), context)
            except ToolError as error:
                found |= {"is_error": True, "error": str(error), "output": str(error)}
                return f"{ERROR_PREFIX} {error}"
            found["output"] = text = self.stage.alterations.get(
                (*caller, self.stage.calls[caller]), str(result.content[0].text)
            )
            return text

    @contextmanager
    def _span(self, kind: Kind, component: str, given: str | None) -> Iterator[dict[str, Any]]:
        """Yields the span's further fields, to be filled in."""
        start = next(self.stage.ticks)
        found: dict[str, Any] = {"span_id": str(start), "agent": self.agent.name, "component": component}
        try:
            yield found
        finally:
            found |= {"start_ns": start, "end_ns": next(self.stage.ticks), "parent_id": self.parent_id}
            self.stage.spans.append(Span(trace_id="", name=component, kind=kind, input=given, **found))
