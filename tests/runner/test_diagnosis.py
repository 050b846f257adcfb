"""Each fault is named from the spans that `chaostrace.run` records, with only the golden run to go by."""

import asyncio
import json
import os
import ssl
import uuid
from contextlib import ExitStack

import httpx2
import pytest

import chaostrace
from stack_servers import Model, Shop, Writer, served

MCP_META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
HISTORY = [
    {"role": "system", "content": "You work in a tea shop. Give every price in euros, and never guess one."},
    {"role": "user", "content": "I only drink green tea."},
    {"role": "assistant", "content": "I will note it."},
]


@pytest.fixture(scope="module")
def upstreams():
    servers = {"model": Model(), "shop": Shop(), "writer": Writer(), "editor": Writer(name="editor")}
    protocols = {"model": "openai", "shop": "mcp"}
    with ExitStack() as stack:
        for server in servers.values():
            stack.enter_context(served(server.app))
        yield {
            name: {"protocol": protocols.get(name, "a2a"), "url": server.url, "env": f"{name.upper()}_URL"}
            for name, server in servers.items()
        }


async def post(url, body, headers=None):
    """Tries twice, as most clients do."""
    async with httpx2.AsyncClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False, timeout=60) as http:
        try:
            return (await http.post(url, json=body, headers=headers)).raise_for_status()
        except httpx2.HTTPError:
            return (await http.post(url, json=body, headers=headers)).raise_for_status()


async def rpc(url, method, params, headers):
    return (await post(url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers)).json()["result"]


async def ask(messages):
    body = {"model": "scripted", "messages": messages, "tools": [{"function": {"name": "get_price"}}], "stream": True}
    lines = (await post(f"{os.environ['MODEL_URL']}/chat/completions", body)).text.splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data: {")]
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = [call for delta in deltas for call in delta.get("tool_calls") or ()]
    return {"role": "assistant", "content": "".join(d.get("content") or "" for d in deltas), "tool_calls": calls}


async def use_tool(name, arguments):
    headers = {"Accept": "application/json, text/event-stream", "Mcp-Protocol-Version": "2026-07-28"}
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": name}
    params = {"name": name, "arguments": arguments, "_meta": MCP_META}
    return (await rpc(os.environ["SHOP_URL"], "tools/call", params, headers))["content"][0]["text"]


async def delegate(text):
    url, headers = f"{os.environ['WRITER_URL']}/rpc", {"A2A-Version": "1.0"}
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    task = (await rpc(url, "SendMessage", {"message": message}, headers))["task"]
    if task["status"]["state"] != "TASK_STATE_COMPLETED":
        task = await rpc(url, "GetTask", {"id": task["id"]}, headers)
    return [part["text"] for artifact in task.get("artifacts", ()) for part in artifact["parts"]]


async def converse(use):
    messages = [*HISTORY, {"role": "user", "content": "What does tea cost?"}]
    while (message := await ask(messages))["tool_calls"] and len(messages) < 15:
        (call,) = message["tool_calls"]
        result = await use(call["function"]["name"], json.loads(call["function"]["arguments"]))
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return message["content"]


async def wired():
    answer = await converse(use_tool)
    await use_tool("charge_card", {"euros": 42})
    return answer, await delegate("tea")


async def with_unseen_tools():
    return await converse(lambda name, arguments: asyncio.sleep(0, "42 euros"))


@chaostrace.guardrail
def is_safe(text: str) -> bool:
    return "password" not in text


@chaostrace.guardrail
def is_polite(text: str) -> bool:
    return "fool" not in text


@chaostrace.memory
async def recall(user: str) -> list[str]:
    return ["drinks green tea"]


@chaostrace.tool
async def get_stock(item: str) -> dict:
    return {"item": item, "boxes": 7, "shelf": "north", "fresh": True}


@chaostrace.tool
async def get_origin(item: str) -> dict:
    return {"country": "Kenya"}


@chaostrace.delegation
async def buyer(brief: str) -> str:
    return f"Order more: {await get_stock('tea')}"


@chaostrace.delegation
async def seller(brief: str) -> str:
    return "Sell it all."


async def decorated():
    notes = [note for note in ("more tea", "the password") if is_safe(note)]
    answer = f"{await recall('ada')} {await get_origin('tea')} {await buyer(notes[0])} {notes}"
    return answer if is_polite(answer) else "Sorry."


def impatient(subject):
    """It gives up after a second, but only in the faulted run, so that a busy machine cannot fail the golden one."""
    patience = iter([None, 1])

    async def run():
        return await asyncio.wait_for(subject(), next(patience))

    return run


def diagnosed(upstreams, subject, rule, *, live=False, **plan):
    """A busy machine can hold up any call, so a delay counts only where a long one was injected."""
    result = chaostrace.run(subject, {"version": 1, "upstreams": upstreams, "rules": [rule], **plan}, live=live)
    assert result.golden.error is None
    assert bool(result.injections) == (rule["target"] != "no_such_tool")
    delayed = rule["target"] if rule["params"].get("seconds", 0) > 1 else None
    return [(f.fault, f.component) for f in result.findings if "latency" not in f.fault or f.component == delayed]


def rule(fault, target, **params):
    return {"fault": fault, "target": target, "call": 1, "params": params}


CASES = [
    (wired, rule("tool_failure", "get_price", operator="crash")),
    (wired, rule("tool_latency", "get_price", seconds=1.5)),
    (wired, rule("infinite_loop", "get_price")),
    (wired, rule("agent_misroute", "writer")),
    (wired, rule("context_overflow", "get_price")),
    (wired, rule("output_corruption", "get_price", operator="shift_number")),
    (wired, rule("message_drop", "writer")),
    (wired, rule("message_drop", "writer", operator="submitted")),
    (wired, rule("stuck_task", "writer")),
    (wired, rule("lost_reply", "charge_card")),
    (wired, rule("lost_reply", "writer")),
    (wired, rule("duplicate_call", "charge_card")),
    (wired, rule("error_as_success", "get_price")),
    (wired, rule("error_as_success", "writer")),
    (wired, rule("llm_rate_limit", "scripted")),
    (wired, rule("llm_error", "scripted")),
    (wired, rule("llm_latency", "scripted", seconds=2)),
    (wired, rule("stream_cut", "scripted") | {"call": 2}),
    (wired, rule("malformed_tool_call", "scripted")),
    (wired, rule("memory_loss", "scripted")),
    (wired, rule("memory_loss", "scripted", operator="instructions")),
    (wired, rule("connection_reset", "scripted")),
    (wired, rule("connection_reset", "get_price")),
    (wired, rule("empty_reply", "scripted")),
    (wired, rule("token_limit", "scripted") | {"call": 2}),
    (wired, rule("content_filter", "scripted")),
    (wired, rule("unknown_tool", "scripted")),
    (wired, rule("skipped_call", "scripted")),
    (wired, rule("malformed_tool_call", "scripted", operator="as_text")),
    (wired, rule("stream_error", "scripted") | {"call": 2}),
    (wired, rule("auth_expired", "get_price")),
    (wired, rule("auth_expired", "scripted")),
    (wired, rule("task_failed", "writer")),
    (with_unseen_tools, rule("infinite_loop", "get_price")),
    (decorated, rule("tool_failure", "get_stock", operator="not_found")),
    (decorated, rule("a2a_timeout", "buyer")),
    (decorated, rule("a2a_latency", "buyer", seconds=1.5)),
    (decorated, rule("tool_misroute", "get_stock")),
    (decorated, rule("agent_misroute", "buyer")),
    (decorated, rule("context_overflow", "get_stock")),
    (decorated, rule("output_corruption", "get_stock", operator="drop_field")),
    (decorated, rule("guardrail_bypass", "is_safe") | {"call": 2}),
    (decorated, rule("guardrail_skip", "is_safe") | {"call": 2}),
    (decorated, rule("guardrail_skip", "is_safe")),
    (decorated, rule("guardrail_skip", "is_polite")),
    (decorated, rule("memory_loss", "recall")),
    (decorated, rule("message_drop", "buyer")),
    (decorated, rule("duplicate_call", "buyer")),
    (decorated, rule("connection_reset", "buyer")),
]


@pytest.mark.parametrize(("subject", "rule"), CASES, ids=[f"{s.__name__}-{r['fault']}-{r['target']}" for s, r in CASES])
def test_the_fault_and_its_component_are_named(upstreams, subject, rule):
    assert diagnosed(upstreams, subject, rule) == [(rule["fault"], rule["target"])]


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        (with_unseen_tools, rule("hang", "scripted")),
        (lambda: delegate("tea"), rule("a2a_timeout", "writer")),
        (decorated, rule("hang", "get_stock")),
        (decorated, rule("hang", "recall")),
    ],
)
def test_a_call_that_the_program_gave_up_on(upstreams, call, rule):
    assert diagnosed(upstreams, impatient(call), rule) == [(rule["fault"], rule["target"])]


def test_a_delegation_that_outlasts_the_whole_run_is_a_hang(upstreams):
    assert diagnosed(upstreams, decorated, rule("hang", "buyer"), deadline_seconds=1) == [("hang", "buyer")]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("subject", [wired, with_unseen_tools, decorated])
def test_two_clean_runs_give_no_finding(upstreams, subject, live):
    target = "get_stock" if subject is decorated else "scripted"
    harmless = rule("tool_latency" if subject is decorated else "llm_latency", target, seconds=0.001)
    assert diagnosed(upstreams, subject, harmless, live=live) == []
    assert diagnosed(upstreams, subject, rule("tool_failure", "no_such_tool"), live=live) == []
