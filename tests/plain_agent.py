"""An agent that needs only the standard library, so that it starts quickly. Its arguments switch habits on."""

import json
import os
import sys
import time
import urllib.request

HABITS = set(sys.argv[1:])
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "Mcp-Protocol-Version": "2026-07-28"}
MCP_META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def post(url, body, headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    attempts = 2 if "retries" in HABITS else 1
    for left in reversed(range(attempts)):
        try:
            with urllib.request.urlopen(request, timeout=1.5 if "impatient" in HABITS else None) as response:
                return json.load(response)
        except OSError:
            if not left:
                raise
    return None


def use_tool(name, arguments):
    params = {"name": name, "arguments": arguments, "_meta": MCP_META}
    headers = MCP_HEADERS | {"Mcp-Method": "tools/call", "Mcp-Name": name}
    reply = post(os.environ["SHOP_URL"], {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers)
    return reply["result"]["content"][0]["text"]


def ask(messages):
    body = {
        "model": "hosted" if "pays" in sys.argv else "scripted",
        "messages": messages,
        "tools": [{"function": {"name": "get_price"}}],
    }
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    return post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)["choices"][0]["message"]


messages = [{"role": "user", "content": os.environ.get("QUESTION", "What does tea cost?")}]
while (message := ask(messages)).get("tool_calls"):
    (call,) = message["tool_calls"]
    result = use_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
if "pays" in HABITS:
    use_tool("charge_card", {"euros": 42})
print(message["content"], time.time() if "dates" in HABITS else "")
