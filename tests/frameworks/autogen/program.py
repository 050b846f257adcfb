"""A swarm, in which the first agent hands the conversation to one of two others."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMessageTermination
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient


def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


model = OpenAIChatCompletionClient(model="gpt-4o")


def desk(name, **more):
    return AssistantAgent(name, model, system_message=f"You staff the {name} desk.", **more)


desks = [desk("front", handoffs=["pricing", "shipping"]), desk("pricing", tools=[get_price]), desk("shipping")]
answered = TextMessageTermination("front") | TextMessageTermination("pricing") | TextMessageTermination("shipping")
result = asyncio.run(Swarm(desks, termination_condition=answered).run(task="What does a box of tea cost?"))
print(result.messages[-1].to_text())
