"""A proxy that many runs share. The token in a request's URL says which run and which agent it belongs to."""

import asyncio
import logging
import os
import re
import secrets
import ssl
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache, partial
from typing import Any

from aiohttp import web

from chaostrace.chaos.plan_file import Upstream
from chaostrace.chaos.protocols.message import Message
from chaostrace.chaos.protocols.registry import PROTOCOLS, protocols_for
from chaostrace.chaos.replay.tape import Tape
from chaostrace.chaos.run import Doubt, LiveRun
from chaostrace.chaos.transports.http.api_exchange import ApiExchange
from chaostrace.chaos.transports.http.client import HEADER_BYTES, Client, open_client
from chaostrace.chaos.transports.http.compression import decompressed
from chaostrace.chaos.transports.http.exchange import Exchange
from chaostrace.chaos.transports.http.mcp_exchange import McpExchange, McpLink, is_listening
from chaostrace.chaos.transports.http.mirror import Mirror
from chaostrace.chaos.transports.http.network import network_proxy
from chaostrace.chaos.transports.http.oauth import below_its_upstream, is_for_signing_in
from chaostrace.chaos.transports.http.routing import Router
from chaostrace.chaos.transports.http.sigv4 import Signer
from chaostrace.chaos.transports.http.toxiproxy import Toxiproxy
from chaostrace.chaos.transports.http.upstream import Link, Source, credentials_in, end_to_end
from chaostrace.chaos.transports.model.tools import ModelTools
from chaostrace.common.installation import require_full_package
from chaostrace.common.listening import accept, listen
from chaostrace.common.redaction.secrets import Secrets
from chaostrace.errors import ChaostraceError

MAX_REQUEST_BYTES = 128 * 1024 * 1024
_PARENT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;]|$)")
_EXCHANGES: dict[str, type[Exchange]] = {"mcp": McpExchange, "http": ApiExchange}
_NO_MIRROR = Mirror(())
_STRAY = "a call for the upstream {} began at the proxy's root, and was refused. Give it a url that has no path"


class Route:
    """A set of upstreams behind the proxy, and the run that their calls now belong to."""

    def __init__(self, origin: str, run: LiveRun, links: Mapping[str, Link], tokens: dict[str, "_Caller"]) -> None:
        self.run = run
        self.tape: Tape | None = None
        self.tools: ModelTools | None = None
        self.toxiproxy: Toxiproxy | None = None
        self.router: Router[Route] | None = None
        """For a route that runs share: finds the route whose run a call belongs to."""
        self.admit: Callable[[int], Awaitable[None]] | None = None
        """Waits until a request of so many bytes may go on."""
        self.links = links
        self.apis = [link for link in links.values() if link.protocols[0].name == "http"]
        self.in_flight: dict[asyncio.Task[Any], web.BaseRequest] = {}
        self.tokens: dict[str | None, str] = {}
        self._origin = origin
        self._all_tokens = tokens

    def address(self, agent: str | None, upstream: str) -> str:
        """The proxy's URL for a calling agent, if it is known, and an upstream's name."""
        if agent not in self.tokens:
            self.tokens[agent] = secrets.token_hex(12)
            self._all_tokens[self.tokens[agent]] = (self, agent)
        return f"{self._origin}/{self.tokens[agent]}/{upstream}"

    async def hang_up(self) -> None:
        """End the calls that are still open, so that the run's records are complete. A listening stream is no call."""
        calls = {task: request for task, request in self.in_flight.items() if not is_listening(request)}
        for task, request in calls.items():
            if request.transport:
                request.transport.abort()
            task.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def leave(self, idle: LiveRun) -> None:
        """The run is over. Later calls belong to `idle`."""
        tools, self.run, self.tape, self.tools = self.tools, idle, None, None
        await self.hang_up()
        if tools:
            tools.close()

    def owner(self, link: Link, request: Message) -> "Route":
        if self.router is None or self.router.is_idle:
            return self
        trace_id, _ = link.protocols[0].trace_context(request) or (None, None)
        checksum = zlib.crc32(
            request.body, zlib.crc32(f"{link.name} {request.method} {request.path}".encode(errors="replace"))
        )
        return self.router.owner(link.name, trace_id, is_call=_is_call(link, request), checksum=checksum) or self


_Caller = tuple[Route, str | None]


class Proxy:
    def __init__(self, client: Client, known: Secrets) -> None:
        self._client = client
        self._secrets = known
        self._callers: dict[str, _Caller] = {}
        self._standing: Route | None = None
        self._own_ports: dict[int, str] = {}
        """For each, the path that its upstream has at the main port."""
        self.origin = ""
        self.runner: web.AppRunner

    @contextmanager
    def attach(self, run: LiveRun, upstreams: Mapping[str, Upstream], *, standing: bool = False) -> Iterator[Route]:
        """Its addresses lead only to `upstreams`, and stop working when the block ends.

        A standing route needs no token: upstream NAME is served at `/NAME`.
        """
        links = {name: _link(name, upstreams) for name in upstreams}
        for link in links.values():
            self._secrets.learn_url(link.url)
        route = Route(self.origin, run, links, self._callers)
        self._standing = route if standing else self._standing
        try:
            yield route
        finally:
            self._standing = None if standing else self._standing
            for token in route.tokens.values():
                del self._callers[token]

    @asynccontextmanager
    async def stand_in(self, route: Route, name: str, upstream: Upstream) -> AsyncIterator[str]:
        """What a program is given in place of the upstream's URL. It ends as that does, so that it joins paths alike.

        A client may take a bare origin for its host and port alone, and so that gets a port, and no token. The proxy
        adds no credential to such an address.
        """
        url, address = route.links[name].url, route.address(None, name)
        ending = (
            upstream.address().raw_path.removeprefix(url.raw_path.rstrip("/")).rstrip("/")
            + "/" * upstream.has_final_slash
        )
        if not (PROTOCOLS[upstream.protocol].joins_paths and str(url).rstrip("/") == str(url.origin())):
            yield address + ending
            return
        async with accept(self.runner, "127.0.0.1", 0, http2=self.http2_connection) as origin:
            port = int(origin.rpartition(":")[2])
            self._own_ports[port] = address.removeprefix(self.origin)
            try:
                yield origin + ending
            finally:
                del self._own_ports[port]

    def http2_connection(self) -> asyncio.Protocol | None:
        try:
            require_full_package("HTTP/2")
        except ChaostraceError as error:
            _warn_once(f"A call was refused. Set its client to HTTP/1.1. {error}")
            return None
        from chaostrace.chaos.transports.http.http2 import Http2Connection

        return Http2Connection(self._client, MAX_REQUEST_BYTES)

    async def handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        port = incoming.get_extra_info("sockname", ("", 0))[1] if self._own_ports else 0
        path, prefix = incoming.rel_url.raw_path, self._own_ports.get(port)
        path = (prefix + path if prefix else below_its_upstream(path))[1:]
        token, _, rest = path.partition("/")
        route, agent = self._callers.get(token, (None, None))
        if route is None and self._standing:
            route, token, rest = self._standing, "", path
        name, slash, below = rest.partition("/")
        # An upstream would resolve `..` to a path outside the one that the plan names.
        if route is None or name not in route.links or _PARENT_SEGMENT.search(incoming.path):
            self._doubt_stray(incoming.rel_url.raw_path)
            served = f" The upstreams are at: /{', /'.join(route.links)}" if route and not token else ""
            return web.Response(status=404, text=f"Not Found.{served}")
        link, links = route.links[name], route.links
        method, query = incoming.method, incoming.rel_url.raw_query_string
        request = Message(
            await _body_of(incoming), end_to_end(incoming.headers), slash + below, method=method, query=query
        )
        signer = Signer.of(method, incoming.rel_url, incoming.headers, request.body)
        request, compressed = decompressed(request, MAX_REQUEST_BYTES)
        proxy_url = f"{self.origin}/{token}/{name}" if token else f"http://{incoming.host}/{name}"
        proxy_url = f"http://127.0.0.1:{port}" if prefix else proxy_url
        mirror = _NO_MIRROR
        if route.apis:
            mirror = Mirror(
                (api, proxy_url if api is link else self._address_of(api, token, incoming.host))
                for api in sorted(route.apis, key=lambda api: api is not link)
            )
            # A model may pass an address on to a tool, and so must know it as the program does.
            request = request if link.is_model else mirror.restored(request)
        route = route.owner(link, request)
        if route.admit:
            await route.admit(len(request.body))
        if (run := route.run).is_late:
            return web.Response(status=408, text="Request Timeout", headers={"X-Should-Retry": "false"})
        self._secrets.learn(incoming.headers)
        if query:
            self._secrets.learn(incoming.query)
        source = Source(self._client, method, request.query, route.tape, route.toxiproxy, compressed, signer, run.world)
        if link.protocols[0].boundary == "delegation":
            link.credentials.update(credentials_in(request.headers))
        task = asyncio.current_task()
        assert task is not None
        route.in_flight[task] = incoming
        if route.router:
            route.router.unowned[task] = partial(_is_call, link, request)
        try:
            kind = _EXCHANGES.get(link.protocols[0].name, Exchange)
            exchange = kind(incoming, request, link, links, run, source, proxy_url, mirror, route.tools)
            response = await exchange.respond(agent or link.agent)
            if run.recording and run.first_answers.get(name) != "" and not is_for_signing_in(request.path):
                run.answered(name, f"{incoming.method} {link.address(request.path, '').path}", response.status)
            return response
        finally:
            del route.in_flight[task]
            if route.router:
                route.router.unowned.pop(task, None)

    def _address_of(self, link: Link, token: str, host: str) -> str:
        path = f"/{token}/{link.name}"
        own = (f"http://127.0.0.1:{port}" for port, at in self._own_ports.items() if at == path)
        return next(own, self.origin + path) if token else f"http://{host}/{link.name}"

    def _doubt_stray(self, path: str) -> None:
        """A link from the root has lost the proxy's own path, which alone says whose call it is."""
        routes = {route for route, _ in self._callers.values()} | {self._standing}
        for link in (link for route in routes if route for link in route.apis):
            doubt = Doubt(_STRAY.format(link.name))
            if (base := link.url.raw_path.rstrip("/")) and f"{path}/".startswith(f"{base}/"):
                for run in (route.run for route in routes if route and doubt not in route.run.doubts):
                    run.doubt(doubt)


@asynccontextmanager
async def serve_proxy(
    known: Secrets | None = None, *, host: str = "127.0.0.1", port: int = 0, own_routes: Sequence[web.RouteDef] = ()
) -> AsyncIterator[Proxy]:
    """Credentials that pass through the proxy are added to `known`, for redaction. `own_routes` are not forwarded."""
    async with open_client() as client:
        proxy = Proxy(client, known or Secrets())
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.add_routes(own_routes)
        app.router.add_route("*", "/{path:.*}", proxy.handle)
        runner = proxy.runner = web.AppRunner(
            app,
            access_log=None,
            handler_cancellation=True,
            auto_decompress=False,
            shutdown_timeout=0.1,
            max_line_size=HEADER_BYTES,
            max_field_size=HEADER_BYTES,
        )
        async with listen(runner, host, port, http2=proxy.http2_connection) as proxy.origin:
            assert runner.server is not None
            routed, own = runner.server.request_handler, tuple(route.path.partition("{")[0] for route in own_routes)

            async def dispatch(request: web.BaseRequest) -> web.StreamResponse:
                """Routing is slow, and needed only for our own paths and to answer `Expect`."""
                is_plain = "Expect" not in request.headers and not request.path.startswith(own)
                response = await (proxy.handle if is_plain else routed)(request)
                await asyncio.sleep(0)  # As the client does before it writes.
                return response

            runner.server.request_handler = dispatch
            yield proxy


async def _body_of(request: web.BaseRequest) -> bytes:
    """As its own `read`, which copies a long prompt several times."""
    pieces, size = [], 0
    while piece := await request.content.readany():
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, size)
    return b"".join(pieces)


def _is_call(link: Link, request: Message) -> bool:
    return any(protocol.read_call(request, None) for protocol in link.protocols)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _link(name: str, upstreams: Mapping[str, Upstream]) -> Link:
    upstream = upstreams[name]
    try:
        url = PROTOCOLS[upstream.protocol].base_of(upstream.address())
    except ChaostraceError as error:
        raise ChaostraceError(f"upstream {name}: {error}") from None
    # One server may be listed twice, to tell its callers apart.
    peers = [other for other, to in upstreams.items() if to.protocol == upstream.protocol and to.url != upstream.url]
    protocols = protocols_for(upstream.protocol, name, url, peers)
    authority = os.environ.get("SSL_CERT_FILE") if url.scheme == "https" else None
    tls = _trusting(authority) if authority else True
    kind = McpLink if upstream.protocol == "mcp" else Link
    return kind(name, url, protocols, upstream.is_model, upstream.agent, network_proxy(url), tls)


def _trusting(authority: str) -> ssl.SSLContext:
    """Trust SSL_CERT_FILE as well as the system's certificates. aiohttp would read it only at import, and alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(authority)
    except OSError as error:
        raise ChaostraceError(f"cannot read certificates from SSL_CERT_FILE ({authority}): {error.strerror}") from None
    context.load_default_certs()
    with suppress(OSError):
        context.load_verify_locations(ssl.get_default_verify_paths().openssl_cafile)
    return context
