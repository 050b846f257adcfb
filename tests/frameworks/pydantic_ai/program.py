"""An agent whose tools run two other agents."""

from pydantic_ai import Agent

front = Agent("openai-responses:scripted", instructions="You staff the front desk.")
pricing_desk = Agent("openai-responses:scripted", instructions="You staff the pricing desk.")
shipping_desk = Agent("openai-responses:scripted", instructions="You staff the shipping desk.")


@pricing_desk.tool_plain
def get_price(item: str) -> dict:
    """The price of a box."""
    return {"item": item, "euros": 42, "in_stock": True}


@front.tool_plain
async def pricing(question: str) -> str:
    """Knows prices."""
    return (await pricing_desk.run(question)).output


@front.tool_plain
async def shipping(question: str) -> str:
    """Knows parcels."""
    return (await shipping_desk.run(question)).output


print(front.run_sync("What does a box of tea cost?").output)
