"""An agent that starts quickly, and can export its own spans. Its arguments switch habits on."""

import json
import os
import random
import sys
import time
import traceback
import urllib.request
from contextlib import contextmanager

HABITS, SPANS = set(sys.argv[1:]), []
random.seed(1)  # So every run has the same ids.
TRACE, ROOT = f"{random.getrandbits(128):032x}", f"{random.getrandbits(64):016x}"


def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


@contextmanager
def span(operation, key, name, given):
    is_root = operation == "invoke_agent"
    attributes = {"gen_ai.operation.name": operation, key: name, "input.value": json.dumps(given)}
    own = {"traceId": TRACE, "name": f"{operation} {name}", "startTimeUnixNano": time.time_ns()}
    own |= {"spanId": ROOT} if is_root else {"spanId": f"{random.getrandbits(64):016x}", "parentSpanId": ROOT}
    try:
        yield lambda value: attributes.update({"output.value": json.dumps(value)})
    except Exception as error:
        own["status"], attributes["exception.stacktrace"] = {"code": 2, "message": str(error)}, traceback.format_exc()
        raise
    finally:
        listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        if operation != "execute_tool" or "untraced_tools" not in HABITS:
            SPANS.append(own | {"endTimeUnixNano": time.time_ns(), "attributes": listed})


def get_price(item):
    for tries_left in (1, 0) if "asks_shop" in HABITS else ():
        try:
            return post(f"{os.environ['SHOP_URL']}/search", {"item": item})
        except OSError:
            if not (tries_left and "retries" in HABITS):
                raise
    return {"item": item, "euros": 42}


def get_stock(item):
    return {"item": item, "boxes": 17}


def place_order(item):
    return {"order": "A-1"}


def use(name, arguments):
    try:
        with span("execute_tool", "gen_ai.tool.name", name, arguments) as gave:
            gave(result := globals()[name](**arguments))
    except Exception as error:
        return f"Error: {error}"
    return json.dumps(result)


def ask(messages):
    schema = {"type": "object", "properties": {"item": {"type": "string"}}}
    names = ("get_price", "get_stock", "place_order")
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in names]
    with span("chat", "gen_ai.request.model", "scripted", messages) as gave:
        asked = {"model": "scripted", "messages": messages, "tools": tools}
        gave(reply := post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", asked)["choices"][0]["message"])
    return reply


messages = [{"role": "user", "content": sys.stdin.read()}]
try:
    with span("invoke_agent", "gen_ai.agent.name", "clerk", messages[0]["content"]):
        if "crash" in messages[0]["content"]:
            sys.exit("out of tea")
        while calls := (reply := ask(messages)).get("tool_calls"):
            messages.append(reply)
            for call in calls:
                result = use(call["function"]["name"], json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    print(reply["content"])
finally:
    if "traced" in HABITS:
        post(os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"], {"resourceSpans": [{"scopeSpans": [{"spans": SPANS}]}]})
