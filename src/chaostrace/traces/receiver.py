"""An OTLP/HTTP receiver."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from google.protobuf.message import DecodeError
from google.rpc.code_pb2 import INVALID_ARGUMENT
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from chaostrace.traces.formats.otlp_protobuf import read_request
from chaostrace.traces.span import Span

MAX_BODY_BYTES = 64 * 1024 * 1024
_PROTOBUF = "application/x-protobuf"

Sink = Callable[[list[Span]], Awaitable[None]]


@asynccontextmanager
async def receive_otlp(sink: Sink, *, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve `POST /v1/traces` and yield its URL. A batch is acknowledged only once `sink` has taken it."""

    async def export(request: web.Request) -> web.Response:
        try:
            spans = read_request(ExportTraceServiceRequest.FromString(await request.read()))
        except DecodeError as error:
            status = Status(code=INVALID_ARGUMENT, message=str(error))
            return web.Response(status=400, body=status.SerializeToString(), content_type=_PROTOBUF)
        await sink(spans)
        return web.Response(body=ExportTraceServiceResponse().SerializeToString(), content_type=_PROTOBUF)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.router.add_post("/v1/traces", export)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield f"http://{host}:{runner.addresses[0][1]}/v1/traces"
    finally:
        await runner.cleanup()
