"""The proxy between real clients and servers that are not our applications."""

import asyncio
import gzip
import json
import socket
from contextlib import asynccontextmanager

import aiohttp
import openai
import pytest
import uvicorn
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.plan_file import Upstream
from chaostrace.chaos.proxy import serve_proxy
from chaostrace.chaos.run import LiveRun
from support import refusing_url


@asynccontextmanager
async def proxied(protocol, url, *rules):
    run = LiveRun(Plan(rules=[Rule(**rule) for rule in rules]))
    async with serve_proxy() as proxy:
        with proxy.attach(run, {"up": Upstream(protocol=protocol, url=str(url))}) as route:
            yield route.address(None, "up"), run


async def test_untouched_traffic_passes_byte_for_byte():
    sent = b'{ "model":"m",  "messages": [ ] }'
    packed = gzip.compress(b'{"odd":   "spacing"}')
    seen = {}

    async def upstream(request):
        seen.update(body=await request.read(), url=request.raw_path, key=request.headers["Authorization"])
        return web.Response(status=418, body=packed, headers={"Content-Encoding": "gzip", "X-Request-Id": "7"})

    async with (
        RawTestServer(upstream) as server,
        proxied("openai", server.make_url("/v1"), {"fault": "tool_failure"}) as (url, run),
        aiohttp.ClientSession(auto_decompress=False, headers={"Authorization": "Bearer k"}) as client,
    ):
        response = await client.post(f"{url}/chat/completions?a=b%20c", data=sent)
        assert (response.status, await response.read(), response.headers["X-Request-Id"]) == (418, packed, "7")
    assert seen == {"body": sent, "url": "/v1/chat/completions?a=b%20c", "key": "Bearer k"}
    assert run.injections == []


async def test_each_event_is_passed_on_before_the_next_exists_and_a_cut_stream_stays_cut():
    delivered = asyncio.Event()

    async def upstream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: one\n\n")
        await delivered.wait()
        request.transport.abort()
        return response

    async with (
        asyncio.timeout(30),
        RawTestServer(upstream) as server,
        proxied("openai", server.make_url("/")) as (url, _),
        aiohttp.ClientSession() as client,
    ):
        response = await client.post(f"{url}/chat/completions", json={"messages": []})
        assert await response.content.readuntil(b"\n\n") == b"data: one\n\n"
        delivered.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_only_a_live_run_s_own_upstreams_can_be_reached():
    async with serve_proxy() as proxy, aiohttp.ClientSession() as client:
        with (
            refusing_url() as dead,
            proxy.attach(LiveRun(Plan()), {"up": Upstream(protocol="mcp", url=dead)}) as route,
        ):
            url = route.address(None, "up")
            assert (await client.post(url)).status == 502
            assert (await client.post(route.address(None, "other"))).status == 404
            assert (await client.post(f"{proxy.origin}/guessed/up")).status == 404
        assert (await client.post(url)).status == 404


async def test_a_loop_reaches_a_streaming_client():
    async def model(request):
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        deltas = [({"role": "assistant", "content": "It is "}, None), ({"content": "42."}, None), ({}, "stop")]
        events = [json.dumps(chunk | {"choices": [{"index": 0, "delta": d, "finish_reason": f}]}) for d, f in deltas]
        return web.Response(
            text="".join(f"data: {e}\n\n" for e in [*events, "[DONE]"]), content_type="text/event-stream"
        )

    asked = {"id": "call_a1b2c3d4e5", "type": "function", "function": {"name": "price", "arguments": '{"id": 1}'}}
    messages = [
        {"role": "user", "content": "How much?"},
        {"role": "assistant", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": asked["id"], "content": "42"},
    ]
    rule = {"fault": "infinite_loop", "target": "price", "params": {"operator": "second_guess"}}
    async with (
        RawTestServer(model) as server,
        proxied("openai", server.make_url("/v1"), rule) as (url, _),
        openai.AsyncOpenAI(base_url=url, api_key="k") as client,
        client.chat.completions.stream(model="m", messages=messages) as stream,
    ):
        (choice,) = (await stream.get_final_completion()).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "It is 42.")
    assert (call.function.name, call.function.arguments) == ("price", '{"id": 1}')
    assert call.id != asked["id"]


class Price(BaseModel):
    euros: int


@asynccontextmanager
async def shop():
    """An MCP server with typed results. `get_price` reports progress, which turns its reply into a stream."""
    server = MCPServer("shop", log_level=None)

    @server.tool()
    async def get_price(item: str, context: Context) -> Price:
        await context.report_progress(1, 2)
        return Price(euros=42)

    @server.tool()
    def get_stock(product: str) -> str:
        return f"7 of {product}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None))
        serving = asyncio.create_task(running.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            running.should_exit = True
            await serving


async def ignore_progress(*progress):
    pass


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_faults_reach_an_mcp_client_in_both_revisions(mode):
    rules = [
        {"fault": "tool_failure", "call": 2},
        {"fault": "output_corruption", "call": 3, "params": {"operator": "shift_number"}},
        {"fault": "tool_misroute", "call": 4, "params": {"operator": "compatible"}},
        {"fault": "output_corruption", "target": "get_stock", "params": {"operator": "alter_text"}},
    ]
    async with (
        shop() as upstream,
        proxied("mcp", upstream, *rules) as (url, run),
        Client(url, mode=mode, validate_tool_results=False) as client,
    ):
        await client.list_tools()
        clean, refused, altered, misrouted = [
            await client.call_tool("get_price", {"item": "tea"}, progress_callback=ignore_progress) for _ in range(4)
        ]
        stock = await client.call_tool("get_stock", {"product": "tea"})
        await client.session.validate_tool_result("get_price", altered)
    assert clean.structured_content == {"euros": 42}
    assert refused.is_error
    assert altered.structured_content == json.loads(altered.content[0].text) != {"euros": 42}
    assert misrouted.content[0].text == "7 of tea"
    assert stock.structured_content["result"] == stock.content[0].text != "7 of tea"
    assert [(injection.rule, injection.outcome) for injection in run.injections] == [(n, "applied") for n in range(4)]
