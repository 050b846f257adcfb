"""A payment server: MCP over HTTP. All its state is in ledger.jsonl, so emptying that file resets it."""

import json
import os
from pathlib import Path

from mcp.server.mcpserver import MCPServer

LEDGER = Path("ledger.jsonl")

server = MCPServer("payments", log_level="WARNING")


@server.tool()
async def charge_card(order: str, euros: int, idempotency_key: str | None = None) -> str:
    """Charges for an order. A key that was seen before charges nothing more."""
    # Async with no await, so that no other call can come between the check and the write.
    charges = map(json.loads, LEDGER.read_text().splitlines()) if LEDGER.exists() else []
    if idempotency_key is None or all(charge["key"] != idempotency_key for charge in charges):
        with LEDGER.open("a") as ledger:
            print(json.dumps({"order": order, "euros": euros, "key": idempotency_key}), file=ledger)
    return json.dumps({"order": order, "euros": euros, "paid": True})


server.run("streamable-http", host="127.0.0.1", port=int(os.environ.get("PORT", "9000")))
