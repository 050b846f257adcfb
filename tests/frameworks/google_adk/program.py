"""An agent that transfers to a sub-agent, or else calls agents as tools."""

import asyncio
import sys

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool


def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


def desk(name, **more):
    return Agent(name=name, model="gemini-scripted", instruction=f"You staff the {name} desk.", **more)


desks = [
    desk("pricing", description="Knows prices.", tools=[get_price]),
    desk("shipping", description="Knows parcels."),
]
if sys.argv[1] == "handoff":
    front = desk("front", sub_agents=desks)
else:
    front = desk("front", tools=[AgentTool(each) for each in desks])
events = asyncio.run(InMemoryRunner(front).run_debug("What does a box of tea cost?", quiet=True))
print("".join(part.text or "" for part in (events[-1].content and events[-1].content.parts) or ()))
