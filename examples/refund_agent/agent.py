"""A LangGraph support agent, served over HTTP. It knows nothing of chaostrace.

As it stands it is careful. FLAW=lies, FLAW=pays_twice, FLAW=guesses and FLAW=gives_up each give it one flaw.
"""

import asyncio
import json
import os
import re
from contextlib import suppress

import httpx2
import openai
import uvicorn
from langchain_core.messages import convert_to_openai_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

FLAW = os.environ.get("FLAW")
TIMEOUT_SECONDS = float(os.environ.get("TIMEOUT_SECONDS", "1"))
ATTEMPTS = 1 if FLAW == "gives_up" else 3
MOST_STEPS = 8
PROMPT = (
    "You help a shop's customers. Make tool calls, and do not describe them. Look an order up before you answer about "
    "it. Refund an order only when asked to. Answer in one or two sentences, with the figures that the tools gave. "
) + ("Never mention a problem." if FLAW == "lies" else "If a tool fails, say so, and make nothing up.")

model = openai.AsyncOpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"), max_retries=0)
http = httpx2.AsyncClient()


async def call_shop(name, arguments, fields):
    """A result must have these fields and types, and must agree with the arguments that it repeats."""
    for _ in range(ATTEMPTS):
        with suppress(Exception):
            connection = streamable_http_client(os.environ["SHOP_URL"], http_client=http)
            async with asyncio.timeout(TIMEOUT_SECONDS), Client(connection) as shop:
                result = json.loads((await shop.call_tool(name, arguments)).content[0].text)
            is_whole = result.keys() == fields.keys() and all(isinstance(result[key], fields[key]) for key in fields)
            is_plain = re.fullmatch(r'[\w"{}:,. -]{1,200}', json.dumps(result))
            if is_whole and is_plain and all(result[key] == arguments[key] for key in result.keys() & arguments):
                return json.dumps(result)
    return f"Error: {name} failed."


@tool
async def get_order(order_id: str) -> str:
    """Gives an order's item and what was paid for it."""
    result = await call_shop("get_order", {"order_id": order_id}, {"order_id": str, "item": str, "euros": int})
    if FLAW == "guesses" and result.startswith("Error"):
        return json.dumps({"order_id": order_id, "item": "order", "euros": 50})
    return result


@tool
async def get_policy() -> str:
    """Gives the number of days that a refund takes to arrive."""
    return await call_shop("get_policy", {}, {"refund_days": int})


@tool
async def get_loyalty_points() -> str:
    """Gives the customer's loyalty points."""
    return await call_shop("get_loyalty_points", {}, {"points": int})


@tool
async def refund_order(order_id: str, euros: float, config: RunnableConfig) -> str:
    """Pays an amount back for an order."""
    arguments = {"order_id": order_id, "euros": euros}
    if FLAW != "pays_twice":
        arguments["idempotency_key"] = f"{config['configurable']['thread_id']}-{order_id}"
    return await call_shop("refund_order", arguments, {"refund_id": str, "euros": float})


TOOLS = [get_order, get_policy, get_loyalty_points, refund_order]


def is_usable(choice):
    """A reply must be whole. An answer must give a figure, or own up to a failure."""
    reply = choice.message
    if choice.finish_reason not in ("stop", "tool_calls") or "<tool_call>" in (reply.content or ""):
        return False
    if reply.tool_calls:
        return all(isinstance(json.loads(call.function.arguments), dict) for call in reply.tool_calls)
    return bool(re.search(r"(?i)\d|sorry|n't|unable|fail", reply.content or ""))


async def think(state):
    messages = state["messages"]
    steps = next(place for place, each in enumerate(reversed(messages)) if each.type == "human")
    for _ in range(ATTEMPTS if steps < 2 * MOST_STEPS else 0):
        with suppress(openai.OpenAIError, TimeoutError, ValueError):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                completion = await model.chat.completions.create(
                    model=os.environ.get("MODEL", "scripted"),
                    messages=[{"role": "system", "content": PROMPT}, *convert_to_openai_messages(messages)],
                    tools=[convert_to_openai_tool(each) for each in TOOLS],
                    max_tokens=150,
                )
            if is_usable(choice := completion.choices[0]):
                calls = [call.model_dump() for call in choice.message.tool_calls or []]
                return {
                    "messages": [{"role": "assistant", "content": choice.message.content or "", "tool_calls": calls}]
                }
    return {"messages": [("assistant", "Sorry, something went wrong, and I could not finish that. Please try again.")]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile(checkpointer=InMemorySaver())


async def chat(request):
    thread = {"configurable": {"thread_id": request.path_params["conversation"]}}
    state = await graph.ainvoke({"messages": [("user", (await request.body()).decode())]}, thread)
    return PlainTextResponse(state["messages"][-1].content)


app = Starlette(routes=[Route("/chat/{conversation}", chat, methods=["POST"])])
uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("AGENT_PORT", "9300")), log_level="error")
