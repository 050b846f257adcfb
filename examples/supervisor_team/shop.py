"""An MCP server on stdio."""

from mcp.server.fastmcp import FastMCP

EUROS = {"tea": 4, "coffee": 5}

server = FastMCP("shop", log_level="WARNING")


@server.tool()
def get_price(item: str) -> str:
    """The price of an item."""
    return f"{item} costs {EUROS[item.lower()]} euros"


server.run()
