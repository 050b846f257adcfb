"""Sends a request just as it is given: with no header of our own, no redirect, no cookie and no second try.

aiohttp's connector makes and keeps the connections, and its parser reads the responses. Its session is left out, since
all that it adds would have to be switched off, and would still take a fifth of the proxy's time.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from ssl import SSLContext
from typing import Any, Self

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage, StreamWriter
from yarl import URL

HEADER_BYTES = 64 * 1024
"""aiohttp's default of 8 KB would refuse a large bearer token that the other side accepts."""
_CONNECTING = aiohttp.ClientTimeout(sock_connect=30)
_PATIENT = aiohttp.ClientTimeout()
_IDLE_SECONDS = 4
"""Servers commonly close idle connections at 5 s. We close ours sooner, or that race would look like a fault."""
_USUALLY_EMPTY = ("GET", "HEAD", "OPTIONS", "TRACE")
_AUTOMATIC_HEADERS = ("Accept", "Accept-Encoding", "User-Agent")
_READING: dict[str, Any] = {
    "read_until_eof": True,
    "auto_decompress": False,
    "max_line_size": HEADER_BYTES,
    "max_field_size": HEADER_BYTES,
}


class Arriving:
    """A response whose head has come. It holds its connection until its `with` block ends."""

    def __init__(self, connection: Connection, head: RawResponseMessage, content: aiohttp.StreamReader) -> None:
        self._connection = connection
        self.status, self.headers, self.content = head.code, head.headers, content

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A server may answer before it has read the whole request, and then the rest must not precede the next."""
        transport = self._connection.transport
        if transport and self.content.at_eof() and not transport.get_write_buffer_size():
            self._connection.release()
        else:
            _hang_up(self._connection)


class Client:
    """It has no read timeout, which is for the proxy's caller to choose."""

    def __init__(self, connector: aiohttp.BaseConnector) -> None:
        self._connector, self._loop = connector, asyncio.get_running_loop()
        self._way_to = lru_cache(maxsize=256)(self._new_way_to)

    async def send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes,
        *,
        via: str | None = None,
        tls: SSLContext | bool = True,
        server_name: str | None = None,
        is_patient: bool = False,
    ) -> Arriving:
        """`via` is an HTTP proxy. A patient client takes as long as it must to connect. Errors are aiohttp's own."""
        # A write wakes another process. Requests that came together are first all read, which takes a tenth less time.
        await asyncio.sleep(0)
        way = self._way_to(url.origin(), via, tls, server_name)
        try:
            connection = await self._connector.connect(way, [], _PATIENT if is_patient else _CONNECTING)
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError(f"Connection timeout to host {url.origin()}") from error
        except aiohttp.ClientError:
            raise
        except OSError as error:
            raise aiohttp.ClientOSError(*error.args) from error
        try:
            protocol = connection.protocol
            assert protocol is not None
            protocol.set_response_params(skip_payload=method == "HEAD", **_READING)
            sent = way.headers.copy()  # The host, and what the connector has added for a proxy.
            sent.update(headers)
            if body or method not in _USUALLY_EMPTY:
                sent["Content-Length"] = str(len(body))
            target = str(url) if via and url.scheme == "http" else url.raw_path_qs
            writer = StreamWriter(protocol, self._loop)
            await writer.write_headers(f"{method} {target} HTTP/1.1", sent)
            await writer.write(body, drain=False)
            writer.set_eof()
            while True:
                head, content = await protocol.read()
                if head.code == 101 or not 100 <= head.code < 200:
                    return Arriving(connection, head, content)
        except BaseException as error:
            _hang_up(connection)
            if isinstance(error, HttpProcessingError):
                raise aiohttp.ClientPayloadError(f"the response is not HTTP: {error.message}") from error
            raise

    def _new_way_to(
        self, origin: URL, via: str | None, tls: SSLContext | bool, server_name: str | None
    ) -> aiohttp.ClientRequest:
        """The connector is told where to go by a request, which is never sent."""
        return aiohttp.ClientRequest(
            "GET",
            origin,
            loop=self._loop,
            skip_auto_headers=_AUTOMATIC_HEADERS,
            proxy=URL(via) if via else None,
            ssl=tls,
            server_hostname=server_name,
        )


@asynccontextmanager
async def open_client() -> AsyncIterator[Client]:
    async with aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS) as connector:
        yield Client(connector)


def _hang_up(connection: Connection) -> None:
    """A plain close would wait to send what the server may never read."""
    if connection.transport and connection.transport.get_write_buffer_size():
        connection.transport.abort()
    connection.close()
