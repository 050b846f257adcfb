"""A proxy that many runs share. The token in a request's URL says which run and which agent it belongs to."""

import secrets
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from chaostrace.chaos.exchange import Exchange, Link, end_to_end
from chaostrace.chaos.injector import Injector
from chaostrace.chaos.plan import Upstream
from chaostrace.chaos.protocols.a2a import A2A
from chaostrace.chaos.protocols.base import Message, Protocol
from chaostrace.chaos.protocols.mcp import Mcp
from chaostrace.chaos.protocols.openai_chat import OpenAIChat

MAX_REQUEST_BYTES = 128 * 1024 * 1024
_CONNECT_SECONDS = 30

Address = Callable[[str | None, str], str]
"""The proxy's URL for (a calling agent, if known) and (an upstream's name)."""


@dataclass(frozen=True)
class _Caller:
    agent: str | None
    injector: Injector
    links: Mapping[str, Link]


class Proxy:
    def __init__(self, client: aiohttp.ClientSession) -> None:
        self._client = client
        self._callers: dict[str, _Caller] = {}
        self.origin = ""

    @contextmanager
    def attach(self, injector: Injector, upstreams: Mapping[str, Upstream]) -> Iterator[Address]:
        """Serve one run. Its addresses lead only to `upstreams`, and stop working when the block ends."""
        links = {
            name: Link(upstream.url, _protocol(name, upstreams), _network_proxy(upstream.url))
            for name, upstream in upstreams.items()
        }
        tokens: dict[str | None, str] = {}

        def address(agent: str | None, upstream: str) -> str:
            if agent not in tokens:
                tokens[agent] = secrets.token_hex(12)
                self._callers[tokens[agent]] = _Caller(agent, injector, links)
            return f"{self.origin}/{tokens[agent]}/{upstream}"

        try:
            yield address
        finally:
            for token in tokens.values():
                del self._callers[token]

    async def handle(self, incoming: web.Request) -> web.StreamResponse:
        token, _, rest = incoming.rel_url.raw_path[1:].partition("/")
        name, slash, below = rest.partition("/")
        caller = self._callers.get(token)
        if caller is None or name not in caller.links:
            return web.Response(status=404, text="Not Found")
        request = Message(await incoming.read(), end_to_end(incoming.headers), slash + below)
        exchange = Exchange(self._client, incoming, request, caller.links[name], caller.links)
        try:
            return await exchange.respond(caller.injector, caller.agent, f"{self.origin}/{token}/{name}")
        except aiohttp.ClientError:
            return web.Response(status=502, text="Bad Gateway")


@asynccontextmanager
async def serve_proxy() -> AsyncIterator[Proxy]:
    """Listen on a free loopback port."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        # How long a reply may take is for the caller to say.
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
    ) as client:
        proxy = Proxy(client)
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", proxy.handle)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, auto_decompress=False, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            proxy.origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield proxy
        finally:
            await runner.cleanup()


def _protocol(name: str, upstreams: Mapping[str, Upstream]) -> Protocol:
    match upstreams[name].protocol:
        case "openai":
            return OpenAIChat()
        case "mcp":
            return Mcp()
        case "a2a":
            return A2A(name, upstreams[name].url, [other for other, to in upstreams.items() if to.protocol == "a2a"])


@cache
def _network_proxy(url: str) -> str | None:
    address = urlsplit(url)
    if address.hostname in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(address.netloc):
        return None
    return urllib.request.getproxies().get(address.scheme)
