"""One agent answering one request. A workflow's nodes get it as their LangGraph context."""

from opentelemetry.context import Context

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.caller import Caller
from chaostrace.apps.runtime.delegation import delegate
from chaostrace.apps.runtime.tool_loop import run_tool_loop


class AgentRun(Caller):
    async def answer(self, request: str, parent: Context | None = None) -> str:
        attributes = {
            "gen_ai.agent.name": self.agent.name,
            "gen_ai.agent.description": self.agent.description,
            "gen_ai.input.messages": spans.text_message("user", request),
        }
        with spans.operation("invoke_agent", self.agent.name, attributes, context=parent) as span:
            reply = await self.work_on(request)
            span.set_attribute("gen_ai.output.messages", spans.text_message("assistant", reply))
            return reply

    async def work_on(self, request: str) -> str:
        if self.agent.workflow is None:
            return await self.think(request)
        reply: str = (await self.agent.workflow.ainvoke({"request": request}, context=self))["reply"]
        return reply

    async def think(self, request: str) -> str:
        """Run the model, and the tools that it calls, until it replies. Raises `AgentFailure`."""
        return await run_tool_loop(self, request)

    async def delegate(self, callee: str, request: str) -> str:
        """Send a request to another agent over A2A, and return its reply. Raises `AgentFailure`."""
        return await delegate(self, callee, request)
