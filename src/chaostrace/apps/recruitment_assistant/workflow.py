"""A worker's workflow: screen the supervisor's message piece by piece, then give the model what passed."""

import re
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.spec import AgentFailure
from chaostrace.apps.text import with_data


class State(TypedDict, total=False):
    request: str
    allowed: list[str]
    declined: list[str]
    reply: str


def screen_then_think(guardrail: str) -> CompiledStateGraph[State, AgentRun, State, State]:
    async def screen(state: State, runtime: Runtime[AgentRun]) -> State:
        allowed, declined = [], []
        for piece in _pieces(state["request"]):
            content = piece.removeprefix("- ")
            objection = await runtime.context.objection(guardrail, content)
            if objection is None:
                allowed.append(piece)
            else:
                declined.append(f"{content} ({objection})")
        return {"allowed": allowed, "declined": declined}

    return StateGraph(State, context_schema=AgentRun).add_sequence([screen, think]).add_edge(START, "screen").compile()


async def think(state: State, runtime: Runtime[AgentRun]) -> State:
    if not state["allowed"]:
        raise AgentFailure(f"nothing in the message may be acted on: {'; '.join(state['declined'])}")
    reply = await runtime.context.think("\n".join(state["allowed"]))
    return {"reply": with_data(reply, {"declined": state["declined"]})}


def _pieces(message: str) -> list[str]:
    """Split a message into the pieces to screen: its lines, or its sentences if it is a single paragraph."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    return re.split(r"(?<=[.!?;])\s+", lines[0]) if len(lines) == 1 else lines
