"""The proxy's client, against a server that says just what it is told to."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest
from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.transports.http.client import open_client

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@asynccontextmanager
async def asking(*responses):
    """Yields a way to send, and the heads that came on each connection. The server never reads a body."""
    connections, left, writers = [], list(responses), []

    async def serve(reader, writer):
        connections.append(heads := [])
        writers.append(writer)
        while left and (head := await reader.readuntil(b"\r\n\r\n")):
            heads.append(head.decode().splitlines()[:-1])
            writer.write(left.pop(0))
            if b"Content-Length: 0" not in head and b"Content-Length" in head:
                return

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, open_client() as client:
        own = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"

        async def send(method="GET", url=f"http://{own}/a?b=c", headers=(), body=b"", **options):
            with await client.send(method, URL(url), CIMultiDict(headers), body, **options) as response:
                return response.status, await response.content.read()

        yield send, connections, own
        for writer in writers:
            writer.close()


async def test_only_the_given_headers_are_sent_and_the_connection_is_used_again():
    async with asking(OK, OK[:-2], OK) as (send, connections, own):
        assert await send(headers=[("X-Tea", "green"), ("X-Tea", "black")]) == (200, b"ok")
        assert await send("HEAD") == (200, b"")
        assert await send("POST", headers={"Host": "shop.example"}) == (200, b"ok")
    assert connections == [
        [
            ["GET /a?b=c HTTP/1.1", f"Host: {own}", "X-Tea: green", "X-Tea: black"],
            ["HEAD /a?b=c HTTP/1.1", f"Host: {own}"],
            ["POST /a?b=c HTTP/1.1", "Host: shop.example", "Content-Length: 0"],
        ]
    ]


async def test_an_interim_response_is_passed_over():
    async with asking(b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK) as (send, _, _):
        assert await send() == (200, b"ok")


async def test_a_refusal_before_the_body_is_read_arrives_and_ends_the_connection():
    async with asking(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", OK) as (send, connections, _):
        assert await send("POST", body=bytes(32 * 2**20)) == (413, b"")
        assert await send() == (200, b"ok")
    assert len(connections) == 2


async def test_what_is_not_http_is_a_client_error():
    async with asking(b"SSH-2.0-server\r\n\r\n") as (send, _, _):
        with pytest.raises(aiohttp.ClientError):
            await send()


async def test_a_network_proxy_is_given_the_whole_url_and_its_password_each_time():
    async with asking(OK, OK) as (send, connections, own):
        for _ in range(2):
            await send(url="http://shop.invalid/a", via=f"http://me:pw@{own}")
    head = ["GET http://shop.invalid/a HTTP/1.1", "Host: shop.invalid", "Proxy-Authorization: Basic bWU6cHc="]
    assert connections == [[head, head]]
