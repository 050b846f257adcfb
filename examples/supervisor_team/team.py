"""A supervisor and one agent, whose tools are on the MCP servers that mcp.json names."""

import asyncio
import json
import os
from datetime import datetime
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor

PRICING = "You look up prices. Call get_price; do not describe the call. Then answer in one sentence."
SUPERVISOR = (
    "You run a shop's help desk. For a price, call transfer_to_pricing; do not describe the call. "
    "Once pricing has replied, repeat its reply word for word. It is now {now:%Y-%m-%d %H:%M:%S}."
)


@wrap_model_call
async def hide_handoff(request, handler):
    """A small model that sees the handoff's result believes that it has already called its tool."""
    question, _handoff, _result, *own = request.messages
    return await handler(request.override(messages=[question, *own]))


async def main():
    model = ChatOpenAI(
        model=os.environ.get("MODEL", "granite-3.3-2b-instruct"),
        api_key=os.environ.get("OPENAI_API_KEY", "none"),
        temperature=0,
        max_tokens=60,
    )
    tools = await MultiServerMCPClient(json.loads(Path("mcp.json").read_text())).get_tools()
    pricing = create_agent(model, tools, system_prompt=PRICING, middleware=[hide_handoff], name="pricing")
    team = create_supervisor([pricing], model=model, prompt=SUPERVISOR.format(now=datetime.now())).compile()
    state = await team.ainvoke({"messages": [("user", "What is the price of tea?")]})
    print(state["messages"][-1].content)


asyncio.run(main())
