"""The HTTP transport: one request on its way through the proxy."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.driver import drive
from chaostrace.chaos.injector import Injector
from chaostrace.chaos.protocols.base import EVENT_STREAM, Message, Protocol
from chaostrace.faults.base import Call, Forward, Reply

_KEEP_ALIVE_SECONDS = 0.5
_HOP_BY_HOP = frozenset(
    {
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


@dataclass(frozen=True)
class Link:
    """An upstream, as one run reaches it."""

    url: str
    protocol: Protocol
    via: str | None
    """The network's own HTTP proxy, if it is needed to get there."""


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP)


class Exchange:
    def __init__(
        self,
        client: aiohttp.ClientSession,
        incoming: web.BaseRequest,
        request: Message,
        link: Link,
        links: Mapping[str, Link],
    ) -> None:
        self._client = client
        self._incoming = incoming
        self._request = request
        self._link = link
        self._links = links
        self._call: Call | None = None
        self._last: tuple[Reply, Message] | None = None

    async def respond(self, injector: Injector, agent: str | None, proxy_url: str) -> web.StreamResponse:
        protocol = self._link.protocol
        if protocol.describes_upstream(self._request):
            return _whole(protocol.read_description(await self._fetch(self._link, self._request), proxy_url))
        self._call = protocol.read_call(self._request, agent)
        if self._call is None:
            return await self._relay(self._link, self._request)
        result = await drive(injector.arm(self._call, protocol.span_id(self._request)), self._call, self)
        if isinstance(result, Forward):
            return await self._relay(*self._route(result.call))
        reply, original = self._last or (None, None)
        if original and result == reply:
            return _whole(original)
        return _whole(protocol.write_reply(self._request, result, original))

    async def forward(self, call: Call) -> Reply:
        response = await self._fetch(*self._route(call))
        self._last = (self._link.protocol.read_reply(response), response)
        return self._last[0]

    async def stall(self, keep_alive: bool) -> NoReturn:
        """Ends by cancellation, when the caller hangs up."""
        response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM})
        while True:
            if keep_alive:
                await response.prepare(self._incoming)
                await response.write(b": ping\n\n")
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)

    def _route(self, call: Call) -> tuple[Link, Message]:
        if call is self._call:
            return self._link, self._request
        protocol = self._link.protocol
        return self._links.get(protocol.destination(call) or "", self._link), protocol.write_call(self._request, call)

    async def _send(self, link: Link, request: Message, headers: CIMultiDict[str]) -> aiohttp.ClientResponse:
        base, _, own_query = link.url.partition("?")
        address = base if request.path in ("", "/") else base.rstrip("/") + request.path
        query = "&".join(filter(None, (own_query, self._incoming.rel_url.raw_query_string)))
        return await self._client.request(
            self._incoming.method,
            URL(f"{address}?{query}" if query else address, encoded=True),
            headers=headers,
            data=request.body or None,
            allow_redirects=False,
            proxy=link.via,
        )

    async def _fetch(self, link: Link, request: Message) -> Message:
        headers = request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        async with await self._send(link, request, headers) as response:
            return Message(await response.read(), end_to_end(response.headers), status=response.status)

    async def _relay(self, link: Link, request: Message) -> web.StreamResponse:
        """Pass the response on byte for byte, each piece as it arrives."""
        async with await self._send(link, request, request.headers) as upstream:
            headers = end_to_end(upstream.headers)
            if upstream.content.is_eof():
                return _whole(Message(await upstream.read(), headers, status=upstream.status))
            response = web.StreamResponse(status=upstream.status, headers=headers)
            response.content_length = upstream.content_length
            try:
                await response.prepare(self._incoming)
                async for piece in upstream.content.iter_any():
                    await response.write(piece)
            except (aiohttp.ClientError, ConnectionError):
                # One side broke off. A clean ending would pass a cut reply off as a whole one.
                if self._incoming.transport:
                    self._incoming.transport.abort()
            return response


def _whole(message: Message) -> web.Response:
    return web.Response(status=message.status, headers=message.headers, body=message.body)
