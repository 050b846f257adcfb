"""A LangGraph agent whose tools are on the MCP server that mcp.json names."""

import asyncio
import os
from pathlib import Path

from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI


def as_langchain_tool(shop, tool):
    """langchain-mcp-adapters would do this, but it does not import on mcp 2."""

    async def call(**arguments):
        result = await shop.call_tool(tool.name, arguments)
        text = "".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise ToolException(f"Error: {text}")
        return text

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.input_schema,
        coroutine=call,
        handle_tool_error=True,  # The model gets the error and can try again. Without this, the graph raises it.
    )


def build_graph(model, tools):
    async def think(state):
        completion = await model.chat.completions.create(
            model=os.environ.get("MODEL", "scripted"),
            messages=convert_to_openai_messages(state["messages"]),
            tools=[convert_to_openai_tool(tool) for tool in tools],
        )
        reply = completion.choices[0].message
        calls = [call.model_dump() for call in reply.tool_calls or []]
        return {"messages": [{"role": "assistant", "content": reply.content or "", "tool_calls": calls}]}

    builder = StateGraph(MessagesState)
    builder.add_node("think", think)
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "think")
    builder.add_conditional_edges("think", tools_condition)
    builder.add_edge("tools", "think")
    return builder.compile()


async def main():
    server = StdioServerParameters.model_validate_json(Path("mcp.json").read_text())
    async with Client(server) as shop, AsyncOpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none")) as model:
        tools = [as_langchain_tool(shop, tool) for tool in (await shop.list_tools()).tools]
        state = await build_graph(model, tools).ainvoke({"messages": [("user", "What is the price of tea?")]})
    print(state["messages"][-1].content)


asyncio.run(main())
