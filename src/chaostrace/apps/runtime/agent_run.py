"""One agent answering one request: the context that a workflow's nodes act through."""

import json
from dataclasses import dataclass

import httpx2
from opentelemetry.context import Context

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.delegation import delegate
from chaostrace.apps.runtime.session import Session
from chaostrace.apps.runtime.tool_loop import run_tool_loop
from chaostrace.apps.spec import Agent


@dataclass(frozen=True)
class AgentRun:
    agent: Agent
    session: Session
    http: httpx2.AsyncClient

    async def answer(self, request: str, parent: Context | None = None) -> str:
        attributes = {
            "gen_ai.agent.name": self.agent.name,
            "gen_ai.agent.description": self.agent.description,
            "gen_ai.input.messages": spans.text_message("user", request),
        }
        with spans.operation("invoke_agent", self.agent.name, attributes, context=parent) as span:
            if self.agent.workflow is None:
                reply = await self.think(request)
            else:
                reply = (await self.agent.workflow.ainvoke({"request": request}, context=self))["reply"]
            span.set_attribute("gen_ai.output.messages", spans.text_message("assistant", reply))
            return reply

    async def think(self, request: str) -> str:
        """Run the model, and the tools that it calls, until it replies. Raises `AgentFailure`."""
        return await run_tool_loop(self, request)

    async def delegate(self, callee: str, request: str) -> str:
        """Send a request to another agent over A2A, and return its reply. Raises `AgentFailure`."""
        return await delegate(self, callee, request)

    async def objection(self, guardrail_name: str, content: str) -> str | None:
        """Why a guardrail blocks `content`, or None if it passes."""
        guardrail = self.session.app.guardrail(guardrail_name)
        attributes = {
            "gen_ai.agent.name": self.agent.name,
            "gen_ai.guardrail.name": guardrail.name,
            "gen_ai.guardrail.policy": guardrail.policy,
            "gen_ai.guardrail.content": content,
        }
        with spans.operation("apply_guardrail", guardrail.name, attributes) as span:
            hook = self.session.wiring.guardrail_hook
            reason = await hook(self.agent.name, guardrail.name, content, guardrail.objection)
            status = "pass" if reason is None else "block"
            span.set_attribute("gen_ai.guardrail.status", status)
            span.set_attribute("gen_ai.guardrail.verdict", json.dumps({"verdict": status, "reason": reason}))
            return reason

    def address(self, service: str) -> str:
        return self.session.wiring.address(self.agent.name, service)
