"""Handoffs in a streamed conversation, which the provider may store, or else agents as tools."""

import asyncio
import sys

from agents import Agent, Runner, function_tool

QUESTION = "What does a box of tea cost?"


@function_tool
def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


pricing = Agent("pricing", instructions="You staff the pricing desk.", model="scripted", tools=[get_price])
shipping = Agent("shipping", instructions="You staff the shipping desk.", model="scripted")
front = Agent("front", instructions="You staff the front desk.", model="scripted")


async def with_handoffs():
    agent = front.clone(handoffs=[pricing, shipping])
    result = Runner.run_streamed(agent, QUESTION, auto_previous_response_id=sys.argv[1] == "stored")
    async for _ in result.stream_events():
        pass
    return result


async def with_agents_as_tools():
    tools = [pricing.as_tool("pricing", "Knows prices."), shipping.as_tool("shipping", "Knows parcels.")]
    return await Runner.run(front.clone(tools=tools), QUESTION)


print(asyncio.run(with_agents_as_tools() if sys.argv[1] == "tool" else with_handoffs()).final_output)
