"""Usage: shop.py PORT. The MCP server of the returns desk. Its orders are made up from their numbers."""

import random
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

ITEMS = ("glass teapot", "desk lamp", "wool blanket", "bread knife", "wall clock", "garden hose", "coffee grinder")
server = MCPServer("shop", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(readOnlyHint=True), structured_output=False)
def get_order(order: str) -> dict:
    """Look up an order."""
    rng = random.Random(order)
    return {
        "order": order,
        "item": rng.choice(ITEMS),
        "euros": rng.randrange(12, 180),
        "days_old": rng.randrange(2, 28),
    }


@server.tool(annotations=ToolAnnotations(readOnlyHint=True), structured_output=False)
def get_parcel(order: str) -> dict:
    """Track a parcel."""
    return {"order": order, "carrier": random.Random(order).choice(("DHL", "GLS", "PostNL")), "state": "delivered"}


@server.tool(structured_output=False)
def refund_order(order: str, euros: int) -> dict:
    """Pay a refund."""
    return {"refund": f"R{random.randrange(1000, 9999)}", "order": order, "euros": euros}


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
