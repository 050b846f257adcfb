"""A crew whose first agent delegates to a coworker."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool


@tool
def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


def desk(name, **more):
    backstory = f"You staff the {name} desk."
    return Agent(role=name, goal="Help the customer.", backstory=backstory, llm=LLM(model="openai/gpt-4o"), **more)


front = desk("front", allow_delegation=True)
task = Task(description="What does a box of tea cost?", expected_output="A price.", agent=front)
print(Crew(agents=[front, desk("pricing", tools=[get_price]), desk("shipping")], tasks=[task]).kickoff().raw)
