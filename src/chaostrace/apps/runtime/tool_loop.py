"""Every agent's tool-calling loop, as a LangGraph graph."""

import operator
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from chaostrace.apps.runtime.caller import Caller
from chaostrace.apps.runtime.model_client import ModelClient, system_prompt
from chaostrace.apps.runtime.toolbox import Toolbox, open_toolbox
from chaostrace.apps.spec import AgentFailure
from chaostrace.apps.text import FAILED


class _Conversation(TypedDict):
    messages: Annotated[list[dict[str, Any]], operator.add]


@dataclass(frozen=True)
class _Means:
    model: ModelClient
    toolbox: Toolbox
    model_turns: int


async def _ask_model(state: _Conversation, runtime: Runtime[_Means]) -> _Conversation:
    means = runtime.context
    if sum(message["role"] == "assistant" for message in state["messages"]) == means.model_turns:
        raise AgentFailure(f"no answer after {means.model_turns} steps")
    return {"messages": [await means.model.complete(state["messages"], means.toolbox.definitions)]}


async def _use_tools(state: _Conversation, runtime: Runtime[_Means]) -> _Conversation:
    # One at a time, because a later call may depend on the side effects of an earlier one.
    return {
        "messages": [
            {"role": "tool", "tool_call_id": call["id"], "content": await runtime.context.toolbox.use(call)}
            for call in state["messages"][-1]["tool_calls"]
        ]
    }


async def _after_model(state: _Conversation) -> str:
    return "tools" if state["messages"][-1].get("tool_calls") else END


_LOOP = (
    StateGraph(_Conversation, context_schema=_Means)
    .add_node("model", _ask_model)
    .add_node("tools", _use_tools)
    .add_edge(START, "model")
    .add_conditional_edges("model", _after_model, ["tools", END])
    .add_edge("tools", "model")
    .compile()
)


async def run_tool_loop(run: Caller, request: str) -> str:
    turns = run.session.wiring.limits.model_turns
    opening = [{"role": "system", "content": instructions_of(run)}, {"role": "user", "content": request}]
    async with open_toolbox(run) as toolbox:
        state = await _LOOP.ainvoke(
            _Conversation(messages=opening),
            {"recursion_limit": 2 * turns + 2},
            context=_Means(ModelClient(run), toolbox, turns),
        )
    return final_reply(state["messages"][-1]["content"])


def instructions_of(run: Caller) -> str:
    untidiness = run.session.wiring.untidiness
    return system_prompt(run.agent) + (untidiness.memories(run.agent.name) if untidiness else "")


def final_reply(content: str | None) -> str:
    reply = (content or "").strip()
    if reply.startswith(FAILED):
        raise AgentFailure(reply.removeprefix(FAILED).strip())
    return reply
