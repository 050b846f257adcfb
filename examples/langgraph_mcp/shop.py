"""An MCP server on stdio."""

from mcp.server.mcpserver import MCPServer

EUROS = {"tea": 4, "coffee": 5}

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def get_price(item: str) -> str:
    """The price of an item."""
    return f"{item} costs {EUROS[item]} euros"


server.run()
