"""The proxy between real clients and servers that are not our applications."""

import asyncio
import gzip
import json
import socket
import time
import zlib
from contextlib import asynccontextmanager

import aiohttp
import httpx2
import openai
import pytest
import uvicorn
from aiohttp import web
from aiohttp.test_utils import RawTestServer, TestServer
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from yarl import URL

from chaostrace.chaos.plan import Plan
from chaostrace.chaos.plan_file import Upstream
from chaostrace.chaos.run import LiveRun
from chaostrace.chaos.transports.http.proxy import serve_proxy
from chaostrace.errors import ChaostraceError
from real_clients import Chat, proxied, served_over_tls, user
from stack_servers import Model, served
from support import completion, refusing_url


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


async def test_an_https_upstream_is_trusted_only_with_its_authority(tmp_path, monkeypatch):
    model = Model()
    with served_over_tls(model.app, tmp_path) as authority:
        async with proxied("openai", model.url) as (url, run):
            with pytest.raises(openai.InternalServerError, match="502"):
                await Chat().ask(url, [user("Tea?")], streamed=True)
        assert "CERTIFICATE_VERIFY_FAILED" in run.records[0].failure[1]
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        async with proxied("openai", model.url) as (url, run):
            said = await Chat().ask(url, [user("Tea?")], streamed=True)
    assert said.text == run.records[0].reply.text == "You said Tea? in 1 messages."
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ChaostraceError, match=r"SSL_CERT_FILE .*absent\.pem"):
        async with proxied("openai", model.url):
            pass


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
async def test_a_compressed_reply_passes_as_it_is_and_is_still_recorded(encoding, pack, streamed):
    text = json.dumps(completion("42 €"))
    packed = pack((f"data: {text}\r\n\r\n" if streamed else text).encode())

    async def upstream(request):
        assert request.headers["Accept-Encoding"] == encoding
        kind = "text/event-stream" if streamed else "application/json"
        response = web.StreamResponse(headers={"Content-Encoding": encoding, "Content-Type": kind})
        await response.prepare(request)
        for start in range(0, len(packed), 50):
            await response.write(packed[start : start + 50])
            await asyncio.sleep(0.002)
        return response

    async with (
        RawTestServer(upstream) as server,
        proxied("openai", server.make_url("/v1")) as (url, run),
        aiohttp.ClientSession(auto_decompress=False, headers={"Accept-Encoding": f"br, {encoding}"}) as client,
    ):
        response = await client.post(f"{url}/chat/completions", json={"messages": []})
        assert (await response.read(), response.headers["Content-Encoding"]) == (packed, encoding)
    assert run.records[0].reply.text == "42 €"


async def test_an_encoding_that_cannot_be_read_keeps_its_label():
    async def upstream(request):
        return web.Response(body=b"\x0b\x02\x80hello\x03", headers={"Content-Encoding": "br"})

    async with (
        RawTestServer(upstream) as server,
        proxied("openai", server.make_url("/v1"), {"fault": "malformed_tool_call"}) as (url, _),
        aiohttp.ClientSession(auto_decompress=False) as client,
    ):
        response = await client.post(f"{url}/chat/completions", json={"messages": []})
        assert (await response.read(), response.headers["Content-Encoding"]) == (b"\x0b\x02\x80hello\x03", "br")


@pytest.mark.parametrize("protocol", ["openai", "mcp", "a2a"])
async def test_requests_that_are_not_calls_pass_untouched(protocol):
    upload = b"--x\r\nContent-Disposition: form-data; name=f\r\n\r\n" + bytes(range(256)) * 8_000 + b"\r\n--x--\r\n"
    requests = [
        ("GET", "/models?after=a%2Fb&x=..", b"", {"Authorization": f"Bearer {'x' * 20_000}"}),
        ("HEAD", "/files/1", b"", {}),
        ("HEAD", "/.well-known/agent-card.json", b"", {}),
        ("DELETE", "/responses/resp_1", b"", {"Mcp-Session-Id": "7"}),
        ("POST", "/files", upload, {"Content-Type": "multipart/form-data; boundary=x"}),
        ("POST", "/chat/completions", b"\xff not JSON", {"Content-Type": "text/plain"}),
        ("POST", "/moderations", b'{"model": "m", "input": "tea"}', {}),
        ("POST", "", b'[{"method": "tools/call"}]', {}),
        ("PUT", "/a%20b/..c", gzip.compress(b"{}"), {"Content-Encoding": "gzip"}),
    ]
    seen = []

    async def upstream(request):
        seen.append((request.method, request.raw_path, await request.read(), request.headers.copy()))
        del seen[-1][-1]["Host"]
        return web.Response(status=203, body=b"\x00\xff", headers=[("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")])

    async def answers(base):
        for method, path, body, headers in requests:
            got = await client.request(method, URL(base + path, encoded=True), data=body or None, headers=headers)
            yield got.status, await got.read(), got.content_length, got.headers.getall("Set-Cookie")

    app = web.Application(client_max_size=len(upload) + 1)
    app.router.add_route("*", "/{path:.*}", upstream)
    server = TestServer(app)
    await server.start_server(auto_decompress=False, max_field_size=30_000)
    async with (
        server,
        proxied(protocol, server.make_url("/v1"), {"fault": "connection_reset"}) as (url, run),
        aiohttp.ClientSession() as client,
    ):
        direct, relayed = [[each async for each in answers(base)] for base in (str(server.make_url("/v1")), url)]
    assert relayed == direct
    assert [(*each[:3], sorted(each[3].items())) for each in seen[len(requests) :]] == [
        (*each[:3], sorted(each[3].items())) for each in seen[: len(requests)]
    ]
    assert run.records == []


async def test_dots_cannot_leave_an_upstream_s_path():
    reached = []

    async def upstream(request):
        reached.append(request.raw_path)
        return web.Response()

    paths = ["/..", "/../admin", "/a/../../admin", "/%2e%2E/admin", "/..%2Fadmin", "/..%5Cadmin", "/..;/admin", "/a..b"]
    async with (
        RawTestServer(upstream) as server,
        proxied("openai", server.make_url("/v1")) as (url, _),
        aiohttp.ClientSession() as client,
    ):
        statuses = [(await client.get(URL(url + path, encoded=True))).status for path in paths]
    assert (statuses, reached) == ([404] * 7 + [200], ["/v1/a..b"])


@pytest.mark.parametrize("path", ["/old/file", "/.well-known/agent.json"])
async def test_a_redirect_leads_back_to_the_proxy_if_it_stays_within_the_upstream(path):
    async def upstream(request):
        return web.Response(status=302, headers={"Location": request.headers["X-To"]})

    async with (
        RawTestServer(upstream) as server,
        proxied("a2a", server.make_url("/v1?key=1")) as (url, _),
        aiohttp.ClientSession() as client,
    ):
        origin = str(server.make_url("/")).rstrip("/")
        wanted = {
            f"{origin}/v1/new?a=%20": f"{url}/new?a=%20",
            f"{origin}/v1": url,
            "/v1/new": f"{url}/new",
            "../new": f"{url}/new",
            "/v10/login": f"{origin}/v10/login",
        }
        got = {to: await client.get(url + path, headers={"X-To": to}, allow_redirects=False) for to in wanted}
    assert {to: response.headers["Location"] for to, response in got.items()} == wanted


async def test_a_completion_that_takes_six_seconds_is_not_cut_off():
    model = Model(pause_seconds=6)
    with served(model.app):
        async with proxied("openai", model.url) as (url, _):
            started = time.monotonic()
            said = await Chat().ask(url, [user("Tea?")], streamed=False)
    assert (said.text, said.ending) == ("You said Tea? in 1 messages.", "stop")
    assert time.monotonic() - started > 5.5


@pytest.mark.parametrize("rules", [[], [{"fault": "malformed_tool_call"}], [{"fault": "stream_cut"}]])
async def test_an_upstream_that_dies_midway_is_an_error_and_not_a_short_reply(rules):
    async def upstream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        chunk = {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "It "}}]}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await asyncio.sleep(0.02)
        request.transport.abort()
        return response

    async with RawTestServer(upstream) as server, proxied("openai", server.make_url("/v1"), *rules) as (url, run):
        with pytest.raises((openai.APIConnectionError, httpx2.TransportError)):
            await Chat().ask(url, [user("Tea?")], streamed=True)
    assert (run.records[0].reply, run.records[0].failure[0]) == (None, "ConnectionResetError")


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
