"""A supervisor that hands the conversation to one of two agents. The model's replies are streamed."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor


def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


model = ChatOpenAI(model="scripted", streaming=True)
pricing = create_agent(model, [get_price], name="pricing", system_prompt="You staff the pricing desk.")
shipping = create_agent(model, [], name="shipping", system_prompt="You staff the shipping desk.")
front = create_supervisor([pricing, shipping], model=model, prompt="You staff the front desk.").compile()
print(front.invoke({"messages": [("user", "What does a box of tea cost?")]})["messages"][-1].content)
