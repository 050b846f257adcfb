"""HTTP/2 without TLS, which AWS's JavaScript SDK speaks unasked. Each stream is sent to our own port as HTTP/1.1."""

import asyncio
from contextlib import suppress

import aiohttp
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.transports.http.client import Arriving, Client
from chaostrace.chaos.transports.http.network import reset_on_close
from chaostrace.chaos.transports.http.upstream import end_to_end


class Http2Connection(asyncio.Protocol):
    """A body is cut off just past `most_bytes`, so that the proxy refuses it."""

    def __init__(self, client: Client, most_bytes: int) -> None:
        self._client, self._most_bytes = client, most_bytes
        self._http = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        self._arriving: dict[int, tuple[CIMultiDict[str], bytearray]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._heard = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._http.initiate_connection()

    def connection_lost(self, error: Exception | None) -> None:
        for task in self._answering.values():
            task.cancel()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._http.receive_data(data):
                self._take(event)
        except ProtocolError:
            self._flush()
            self._transport.close()
        self._heard.set()
        self._flush()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived(stream_id=stream):
                self._arriving[stream] = (CIMultiDict((str(k), str(v)) for k, v in event.headers), bytearray())
            case events.DataReceived(stream_id=stream):
                _, body = self._arriving[stream]
                body += event.data[: self._most_bytes + 1 - len(body)]
                self._http.acknowledge_received_data(event.flow_controlled_length, stream)
            case events.StreamEnded(stream_id=stream):
                task = self._answering[stream] = asyncio.create_task(self._answer(stream, *self._arriving.pop(stream)))
                task.add_done_callback(lambda _: self._answering.pop(stream))
            case events.StreamReset(stream_id=stream):
                self._arriving.pop(stream, None)
                if stream in self._answering:
                    self._answering[stream].cancel()

    async def _answer(self, stream: int, given: CIMultiDict[str], body: bytearray) -> None:
        host, port = self._transport.get_extra_info("sockname")[:2]
        path, _, query = given.get(":path", "").partition("?")
        headers = end_to_end(CIMultiDict((name, value) for name, value in given.items() if name[0] != ":"))
        headers["Host"] = given.get(":authority") or given["host"]
        try:
            url = URL.build(scheme="http", host=host, port=port).with_path(path, encoded=True)
            url = URL(f"{url}?{query}", encoded=True) if query else url
            response = await self._client.send(given[":method"], url, headers, bytes(body))
            with response, suppress(ProtocolError):  # The caller has given up.
                await self._pass_on(stream, response)
        except (aiohttp.ClientError, ValueError):
            reset_on_close(self._transport)
            self._transport.abort()

    async def _pass_on(self, stream: int, response: Arriving) -> None:
        self._http.send_headers(stream, [(":status", str(response.status)), *end_to_end(response.headers).items()])
        self._flush()
        async for piece in response.content.iter_any():
            rest = memoryview(piece)
            while rest:
                room = min(self._http.local_flow_control_window(stream), self._http.max_outbound_frame_size)
                if room > 0:
                    self._http.send_data(stream, bytes(rest[:room]))
                    self._flush()
                    rest = rest[room:]
                else:
                    self._heard.clear()
                    await self._heard.wait()
        self._http.end_stream(stream)
        self._flush()

    def _flush(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(self._http.data_to_send())
