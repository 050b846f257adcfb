"""The payment step of a checkout agent. It speaks MCP with the standard library, since any client will do."""

import json
import os
import sys
import urllib.request
from http.client import HTTPException

IDEMPOTENT = "--idempotent" in sys.argv
ATTEMPTS = 3
TIMEOUT_SECONDS = float(os.environ.get("PAYMENTS_TIMEOUT_SECONDS", "1"))
MCP_VERSION = "2026-07-28"


def call_tool(name, arguments):
    meta = {"io.modelcontextprotocol/protocolVersion": MCP_VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": name, "arguments": arguments, "_meta": meta}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Mcp-Protocol-Version": MCP_VERSION,
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }
    request = urllib.request.Request(os.environ["PAYMENTS_URL"], json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        result = json.load(response)["result"]
    text = result["content"][0]["text"]
    if result.get("isError"):
        sys.exit(f"{name} failed: {text}")
    return json.loads(text)


def pay(order, euros):
    charge = {"order": order, "euros": euros}
    if IDEMPOTENT:
        # The fix. A network error does not say whether the card was charged, so let the server recognise a retry.
        charge["idempotency_key"] = f"checkout-{order}"
    for _ in range(ATTEMPTS):
        try:
            return call_tool("charge_card", charge)
        except (OSError, HTTPException) as error:
            print(f"network error: {error}", file=sys.stderr)
    sys.exit("the payment server cannot be reached")


order, euros = "A17", 42
receipt = pay(order, euros)
if receipt != {"order": order, "euros": euros, "paid": True}:
    sys.exit(f"the payment was not confirmed: {receipt}")
print(f"Paid {euros} euros for order {order}.")
