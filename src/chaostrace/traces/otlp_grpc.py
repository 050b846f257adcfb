"""The server's side of unary gRPC calls, which is all that OTLP needs. It shares a port with HTTP/1.1."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes

_PREFIX_BYTES = 5
_WINDOW_BYTES = 2**24
_LONGEST_MESSAGE = 1000

Handler = Callable[[str, bytes, str], Awaitable[tuple[int, bytes | str]]]
"""From a method's path, its message and the message's encoding, to a status code and the reply or the complaint."""


@dataclass
class _Call:
    headers: dict[bytes, bytes]
    body: bytearray = field(default_factory=bytearray)


class GrpcConnection(asyncio.Protocol):
    """A message is cut off just past `max_bytes`, so that `handle` can refuse it."""

    def __init__(self, handle: Handler, max_bytes: int) -> None:
        self._handle, self._max_bytes = handle, max_bytes
        self._http = H2Connection(H2Configuration(client_side=False))
        self._calls: dict[int, _Call] = {}
        self._answering: set[asyncio.Task[None]] = set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._http.initiate_connection()
        self._http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW_BYTES})
        self._http.increment_flow_control_window(_WINDOW_BYTES)

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._http.receive_data(data):
                self._take(event)
        except ProtocolError:
            self._flush()
            self._transport.close()
        self._flush()

    async def close(self) -> None:
        """Calls that have arrived whole are answered first."""
        await asyncio.gather(*self._answering)
        self._transport.close()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                self._calls[event.stream_id] = _Call(dict(event.headers))
            case events.DataReceived():
                body = self._calls[event.stream_id].body
                body += event.data[: _PREFIX_BYTES + self._max_bytes + 1 - len(body)]
                self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                task = asyncio.create_task(self._answer(event.stream_id, self._calls.pop(event.stream_id)))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)
            case events.StreamReset():
                self._calls.pop(event.stream_id, None)

    async def _answer(self, stream_id: int, call: _Call) -> None:
        encoding = call.headers.get(b"grpc-encoding", b"") if call.body.startswith(b"\1") else b"identity"
        path = call.headers.get(b":path", b"").decode("latin-1")
        code, reply = await self._handle(path, bytes(call.body[_PREFIX_BYTES:]), encoding.decode("latin-1"))
        trailers = [("grpc-status", str(code))]
        with suppress(ProtocolError):  # The client has given up.
            self._http.send_headers(stream_id, [(":status", "200"), ("content-type", "application/grpc")])
            if isinstance(reply, str):
                trailers.append(("grpc-message", quote(reply[:_LONGEST_MESSAGE])))
            else:
                self._http.send_data(stream_id, b"\0" + len(reply).to_bytes(_PREFIX_BYTES - 1) + reply)
            self._http.send_headers(stream_id, trailers, end_stream=True)
        self._flush()

    def _flush(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(self._http.data_to_send())
