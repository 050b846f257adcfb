"""Gets a response: from the upstream, by a detour through Toxiproxy, or from a recording."""

import asyncio
import errno
import ssl
import time
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.driver import Tampering, connection_reset
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.protocols.base import Protocol
from chaostrace.chaos.protocols.message import Events, Message, event_data, framing_of, is_event_stream, json_object
from chaostrace.chaos.replay.cassette import KEPT_HEADERS, Take, whole_pieces
from chaostrace.chaos.replay.tape import Tape
from chaostrace.chaos.replay.world import NotRecorded, World
from chaostrace.chaos.run import Record
from chaostrace.chaos.transports.http.client import Arriving, Client
from chaostrace.chaos.transports.http.compression import READABLE_ENCODINGS, Compressed
from chaostrace.chaos.transports.http.sigv4 import Signer
from chaostrace.chaos.transports.http.stand_in import stand_in
from chaostrace.chaos.transports.http.toxiproxy import Toxiproxy
from chaostrace.common.redaction.names import names_a_secret
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Cut, Toxic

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
    """An upstream, as a run reaches it."""

    name: str
    url: URL
    protocols: Sequence[Protocol]
    is_model: bool
    agent: str | None
    via: str | None
    """The network's own HTTP proxy, if it is needed to get there."""
    tls: ssl.SSLContext | bool = True
    open_tasks: dict[str, tuple[Record, "Link"]] = field(default_factory=dict)
    """Calls whose result will come in answer to a poll, each with the upstream that really has the task."""
    credentials: CIMultiDict[str] = field(default_factory=CIMultiDict, repr=False)
    """For an agent: the headers with which the caller last made itself known to it."""
    cookies: dict[str, str] = field(default_factory=dict, repr=False)
    """The host or domain of each cookie that it has set, by the cookie's `name=value`."""

    @cached_property
    def base(self) -> str:
        return str(self.address("/", "").with_query(None)).rstrip("/")

    def address(self, path: str, query: str) -> URL:
        return _address(self.url, path, query)

    def redirect(self, location: str, path: str, proxy_url: str) -> str:
        """Where an address in the reply to a request for `path` leads the caller: by the proxy, if it can."""
        try:
            moved = str(self.address(path, "").with_query(None).join(URL(location, encoded=True)))
        except ValueError:
            return location
        below = moved.removeprefix(self.base)
        return proxy_url + below if moved.startswith(self.base) and below[:1] in ("", "/", "?", "#") else moved


@dataclass(frozen=True)
class Response:
    status: int
    headers: CIMultiDict[str]
    pieces: AsyncIterator[bytes]
    length: int | None = None
    has_arrived: bool = False
    """Whether all of it can be read without waiting."""


class HandshakeBroken(ConnectionResetError):
    """A toxic ended the TLS handshake, so the call was never delivered."""


@lru_cache(maxsize=256)
def _address(url: URL, path: str, query: str) -> URL:
    base = str(url.with_query(None).with_fragment(None).with_user(None))
    query = "&".join(filter(None, (url.raw_query_string, query)))
    return URL((base.rstrip("/") + path if path else base) + (f"?{query}" if query else ""), encoded=True)


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict([header for header in headers.items() if header[0].lower() not in _HOP_BY_HOP])


def credentials_in(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if names_a_secret(name))


def readable(request: Message, *, plain: bool) -> Message:
    """The request, asking only for encodings that we can read, or for none."""
    if (kept := _readable_among(request.headers.get("Accept-Encoding", "identity"), plain)) is None:
        return request
    headers = request.headers.copy()
    headers["Accept-Encoding"] = kept
    return replace(request, headers=headers)


@lru_cache(maxsize=64)
def _readable_among(encodings: str, plain: bool) -> str | None:
    """None if all are."""
    offered = [each.strip() for each in encodings.split(",")]
    kept = [each for each in offered if each == "identity" or (not plain and each in READABLE_ENCODINGS)]
    return None if kept == offered else ", ".join(kept) or "identity"


def decoder(headers: CIMultiDict[str]) -> Callable[[bytes], bytes]:
    """Undoes a response's compression, piece by piece."""
    if headers.get("Content-Encoding", "").lower() not in READABLE_ENCODINGS:
        return bytes
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def decode(piece: bytes) -> bytes:
        with suppress(zlib.error):
            return inflater.decompress(piece)
        return b""

    return decode


def decoded(status: int, headers: CIMultiDict[str], body: bytes) -> Message:
    if headers.get("Content-Encoding", "").lower() not in READABLE_ENCODINGS:
        return Message(body, headers, status=status)
    plain = CIMultiDict((name, value) for name, value in headers.items() if name.lower() != "content-encoding")
    return Message(decoder(headers)(body), plain, status=status)


@dataclass(frozen=True)
class Source:
    """Where the responses to one incoming request come from."""

    client: Client
    method: str
    query: str
    tape: Tape | None
    toxiproxy: Toxiproxy | None
    compressed: Compressed | None = None
    signer: Signer | None = None
    world: World | None = None
    replayed: list[Take] = field(default_factory=list)

    @asynccontextmanager
    async def open(self, link: Link, request: Message, tamperings: Sequence[Tampering] = ()) -> AsyncIterator[Response]:
        if self.world and (given := await stand_in(self.world, link.protocols, link.base, request)):
            yield Response(given.status, given.headers, in_one_piece(given.body), has_arrived=True)
            return
        toxics = [(toxic, injection) for toxic, injection in tamperings if isinstance(toxic, Toxic)]
        tape = self.tape if link.is_model else None
        url = link.protocols[0].located(link.address(request.path, self.query), request)
        if isinstance(url, Message):
            if not (tape and tape.offline):
                yield Response(url.status, url.headers, in_one_piece(url.body), has_arrived=True)
                return
            url = link.url
        if tape is None or (toxics and not tape.offline):
            with await self._request(url, link, request, toxics) as upstream:
                yield _as_response(upstream)
            return

        asked = tape.request(link.name, self.method, request.path + (self.query and f"?{self.query}"), request.body)
        started = time.monotonic()
        if take := tape.take(asked):
            self.replayed.append(take)
            take = take if tape.keeps_pace else replace(take, pieces=tuple((0, text) for text in take.texts))
            await asyncio.sleep(take.pieces[0][0] if take.pieces else 0)
            headers = CIMultiDict(take.headers)
            yield Response(take.status, headers, _replay(take, started), has_arrived=not is_event_stream(headers))
            return
        if tape.offline:
            raise NotRecorded
        with await self._request(url, link, readable(request, plain=False), ()) as upstream:
            response, timed = _as_response(upstream), list[tuple[float, bytes]]()
            try:
                yield replace(response, pieces=_timing(response, started, timed))
            finally:
                kept = {name: response.headers[name] for name in KEPT_HEADERS if name in response.headers}
                last = Message(b"".join(piece for _, piece in timed), response.headers).documents
                # A client may hang up as soon as it has the last event.
                complete = upstream.content.at_eof() or any(p.finishes(e) for p in link.protocols for e in last[-3:])
                tape.recorded.append(Take(tape.run, asked, response.status, kept, whole_pieces(kept, timed), complete))

    async def _request(
        self, url: URL, link: Link, request: Message, toxics: Sequence[tuple[Toxic, Injection]]
    ) -> Arriving:
        request = self.compressed.restore(request) if self.compressed else request
        response = await self._request_at(url, link, request, toxics)
        # Followed by the client, this redirect would take it around the proxy, or count its call twice.
        if response.status in (307, 308) and (moved := _slash_redirect(url, response)):
            response.close()
            return await self._request_at(moved, link, request, toxics)
        return response

    async def _request_at(
        self, url: URL, link: Link, request: Message, toxics: Sequence[tuple[Toxic, Injection]]
    ) -> Arriving:
        headers, to, via = request.headers, url, link.via
        if link.url.user is not None and "Authorization" not in headers:
            headers = headers.copy()
            headers["Authorization"] = aiohttp.encode_basic_auth(link.url.user, link.url.password or "")
        if self.signer:
            headers = self.signer.signed(self.method, url, headers, request.body)
        if toxics and self.toxiproxy:
            try:
                to = await asyncio.to_thread(self.toxiproxy.detour, url, [toxic for toxic, _ in toxics])
            except ChaostraceError as error:
                for _, injection in toxics:
                    injection.crashed(error)
            else:
                headers, via = headers.copy(), None
                headers.update({"Host": str(url.host_port_subcomponent), "Connection": "close"})
                for toxic, injection in toxics:
                    injection.applied("a clear connection", f"Toxiproxy's {toxic.type} {dict(toxic.attributes)}")
        is_detour, started = to is not url, time.monotonic()
        try:
            return await self.client.send(
                self.method,
                to,
                headers,
                request.body,
                via=via,
                tls=link.tls,
                server_name=url.raw_host if is_detour and url.scheme == "https" else None,
                is_patient=is_detour,  # A toxic also holds up the TLS handshake, which counts as connecting.
            )
        except aiohttp.ClientError as error:
            if not is_detour or isinstance(error, aiohttp.ClientSSLError):
                raise
            if isinstance(error, OSError) and error.errno == errno.ECONNREFUSED:
                for _, injection in toxics:
                    injection.crashed(ChaostraceError(f"Toxiproxy no longer listens at {to.host_port_subcomponent}"))
                raise
            await asyncio.sleep(started + max(toxic.holds_seconds for toxic, _ in toxics) - time.monotonic())
            if isinstance(error, aiohttp.ClientConnectorError):
                raise HandshakeBroken(*connection_reset().args) from error
            raise


def cut(response: Response, wire: Cut, protocol: Protocol, injection: Injection) -> Response:
    """The stream, ended cleanly after so many events, unless it has finished by then."""
    if response.status != 200 or (framing := framing_of(response.headers)) is None:
        return response

    async def pieces() -> AsyncIterator[bytes]:
        events, passed, finished = Events(framing), 0, False
        async for piece in response.pieces:
            for event in events.feed(piece):
                data = framing.data(event)
                finishes = protocol.finishes(json_object(data))
                if data and not finished and (passed == wire.after_chunks or (wire.error and finishes)):
                    ending = f"the error {wire.error.text!r}" if wire.error else "no finish reason"
                    injection.applied("a whole stream", f"closed after {passed} chunks, with {ending}")
                    if wire.error:
                        yield protocol.write_stream_error(wire.error)
                    return
                passed += bool(data)
                finished = finished or finishes
                yield event
        yield events.unfinished

    return Response(response.status, response.headers, pieces())


def ended_after(response: Response, is_last: Callable[[Message], object]) -> Response:
    """The stream up to an event after which the caller will go on, though the upstream may keep it open."""
    if not is_event_stream(response.headers):
        return response

    async def pieces() -> AsyncIterator[bytes]:
        events, decode = Events(), decoder(response.headers)
        async for piece in response.pieces:
            yield piece
            if any(is_last(Message(event_data(event))) for event in events.feed(decode(piece))):
                return

    return replace(response, pieces=pieces())


async def in_one_piece(body: bytes) -> AsyncIterator[bytes]:
    yield body


def _as_response(upstream: Arriving) -> Response:
    content, length = upstream.content, upstream.headers.get("Content-Length")
    headers = end_to_end(upstream.headers)
    return Response(upstream.status, headers, content.iter_any(), int(length) if length else None, content.is_eof())


def _slash_redirect(url: URL, response: Arriving) -> URL | None:
    with suppress(ValueError):
        moved = url.join(URL(response.headers.get("Location", "")))
        if moved.host == url.host and moved.raw_path in (f"{url.raw_path}/", url.raw_path[:-1]):
            return url.with_path(moved.raw_path, encoded=True, keep_query=True)
    return None


async def _timing(response: Response, started: float, timed: list[tuple[float, bytes]]) -> AsyncIterator[bytes]:
    decode = decoder(response.headers)
    async for piece in response.pieces:
        timed.append((time.monotonic() - started, decode(piece)))
        yield piece


async def _replay(take: Take, started: float) -> AsyncIterator[bytes]:
    for (seconds, _), piece in zip(take.pieces, take.on_the_wire(), strict=True):
        await asyncio.sleep(started + seconds - time.monotonic())
        yield piece
    if not take.complete:
        raise aiohttp.ClientPayloadError("the reply broke off")
