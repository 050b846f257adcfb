"""MCP's old HTTP+SSE transport, through the official client and server."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from mcp import Client, MCPError
from mcp.client.sse import sse_client

from real_clients import http_client, proxied
from stack_servers import Shop, served

TEA = {"item": "tea"}


@pytest.fixture(scope="module")
def server():
    shop = Shop()
    with served(lambda origin: shop.server().sse_app()) as origin:
        shop.url = f"{origin}/sse"
        yield shop


@pytest.fixture
def connect(server):
    @asynccontextmanager
    async def connect(*rules):
        server.charges.clear()
        async with (
            proxied("mcp", server.url, *rules) as (url, run),
            Client(sse_client(url, httpx_client_factory=http_client), mode="legacy") as client,
        ):
            await client.list_tools()
            yield client, run

    return connect


async def test_calls_are_seen_and_faulted(connect, server):
    faults = ["output_corruption", "tool_failure", "duplicate_call", "tool_list_change"]
    rules = [{"fault": fault, "call": number} for number, fault in enumerate(faults, 2)]
    async with connect(*rules) as (client, run):
        clean, altered, failed = [await client.call_tool("get_price", TEA) for _ in range(3)]
        await client.call_tool("charge_card", {"euros": 42})
        with pytest.raises(MCPError) as refusal:
            await client.call_tool("get_price", TEA)
    assert run.records[0].reply.text == clean.content[0].text != altered.content[0].text
    assert (altered.is_error, failed.is_error, server.charges, refusal.value.code) == (False, True, [42, 42], -32602)


async def test_a_late_result_does_not_hold_up_the_next_call(connect):
    rule = {"fault": "tool_latency", "call": 1, "params": {"operator": "reply", "seconds": 50}}
    async with connect(rule) as (client, run):
        late = asyncio.create_task(client.call_tool("get_price", TEA))
        while not run.records:
            await asyncio.sleep(0.005)
        assert not (await client.call_tool("get_price", TEA)).is_error
        assert late.cancel()


async def test_a_lost_reply_ends_the_stream_after_the_work_is_done(connect, server):
    async with connect({"fault": "lost_reply"}) as (client, run):
        with pytest.raises(MCPError):
            await client.call_tool("charge_card", {"euros": 42})
    assert server.charges == [42]
    assert run.records[0].failure[0] == "ConnectionResetError"
