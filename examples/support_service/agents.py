"""Usage: agents.py orders|returns PORT. Each is an A2A agent that answers from a table."""

import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "a2a_agents"))
from protocol import agent_server

STATES = ("being packed", "on its way", "delivered")
RETURN_DAYS = {"kettle": 30, "teapot": 30, "mug": 14, "tea": 7, "voucher": 90}


async def orders(question):
    """Says where an order is."""
    number = int(re.search(r"\d+", question)[0])
    return f"Order {number} is {STATES[number % len(STATES)]}."


async def returns(question):
    """Says how long an item can be returned."""
    item = next(word for word in re.findall(r"\w+", question) if word in RETURN_DAYS)
    return f"You have {RETURN_DAYS[item]} days to return it."


name, port = sys.argv[1:]
agent_server(name, {"orders": orders, "returns": returns}[name], int(port)).run()
