"""An OTLP/HTTP receiver."""

import asyncio
import gzip
import io
import json
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from chaostrace.errors import StoreError
from chaostrace.listening import listen
from chaostrace.traces.formats import otlp_json, otlp_protobuf
from chaostrace.traces.formats.node import MalformedError, Node
from chaostrace.traces.span import Span
from chaostrace.traces.values import TooDeepError, well_formed

MAX_BODY_BYTES = 64 * 1024 * 1024
"""Both as sent and after decompression."""

Sink = Callable[[list[Span]], Awaitable[None]]

_PATH = "/v1/traces"
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS = ("identity", "gzip", "deflate")
# A body this small is decoded in less time than it takes to hand it to a thread and back.
_INLINE_BYTES = 64 * 1024
_RPC_CODES = {
    HTTPStatus.NOT_FOUND: code_pb2.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED: code_pb2.UNIMPLEMENTED,
    HTTPStatus.SERVICE_UNAVAILABLE: code_pb2.UNAVAILABLE,
}
_EXTRA_HEADERS = {
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@asynccontextmanager
async def receive_otlp(sink: Sink, *, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve `POST /v1/traces` and yield its URL. A batch is acknowledged only once `sink` has taken it.

    If `sink` raises `StoreError`, the client is told to send the batch again.
    """

    async def handle(request: web.Request) -> web.Response:
        try:
            return _reply(request, HTTPStatus.OK, await _export(request, sink))
        except _RefusalError as refusal:
            code = _RPC_CODES.get(refusal.status, code_pb2.INVALID_ARGUMENT)
            return _reply(request, refusal.status, Status(code=code, message=well_formed(str(refusal))))

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.router.add_route("*", "/{path:.*}", handle)
    # aiohttp would answer bad compressed data itself, and not with a `google.rpc.Status`.
    runner = web.AppRunner(app, access_log=None, auto_decompress=False)
    async with listen(runner, host, port) as origin:
        yield origin + _PATH


async def _export(request: web.Request, sink: Sink) -> ExportTraceServiceResponse:
    encoding = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    _check_request(request, encoding)
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise _too_large() from None
    except (ConnectionError, web.RequestPayloadError):
        raise _RefusalError(HTTPStatus.BAD_REQUEST, "the body did not arrive whole") from None

    if encoding == "identity" and len(body) <= _INLINE_BYTES:
        spans, rejected = _decode(body, encoding, request.content_type)
    else:
        spans, rejected = await asyncio.to_thread(_decode, body, encoding, request.content_type)
    try:
        if spans:
            await sink(spans)
    except StoreError as error:
        raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error

    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = len(rejected)
        response.partial_success.error_message = well_formed(rejected[0])
    return response


def _check_request(request: web.Request, encoding: str) -> None:
    if request.path != _PATH:
        raise _RefusalError(HTTPStatus.NOT_FOUND, f"only traces are received here, at {_PATH}")
    if request.method != "POST":
        raise _RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, f"send traces with POST, not {request.method}")
    if request.content_type not in (_PROTOBUF, _JSON):
        message = f"unsupported Content-Type {request.content_type!r}. Send {_PROTOBUF} or {_JSON}"
        raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
    if encoding not in _ENCODINGS:
        message = f"unsupported Content-Encoding {encoding!r}. Choose from: {', '.join(_ENCODINGS)}"
        raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _too_large()


def _decode(body: bytes, encoding: str, content_type: str) -> tuple[list[Span], list[str]]:
    """The spans, and a complaint for each that was rejected."""
    rejected: list[str] = []

    def reject(error: MalformedError) -> None:
        rejected.append(str(error))

    data = _decompress(body, encoding)
    try:
        if content_type == _PROTOBUF:
            return otlp_protobuf.read_request(otlp_protobuf.parse_request(data, "the body"), reject), rejected
        request = Node(json.loads(data))
        if not isinstance(request.value, dict):
            raise request.expected("an object")
        return list(otlp_json.read_request(request, reject)), rejected
    except MalformedError as error:
        raise _RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
    except RecursionError:
        raise _RefusalError(HTTPStatus.BAD_REQUEST, str(TooDeepError())) from None
    except ValueError as error:
        raise _RefusalError(HTTPStatus.BAD_REQUEST, f"invalid JSON: {error}") from None


def _decompress(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_BODY_BYTES + 1)
            if not inflater.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError("it is cut short")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _RefusalError(HTTPStatus.BAD_REQUEST, f"invalid {encoding} data: {error}") from None
    if len(body) > MAX_BODY_BYTES:
        raise _too_large()
    return body


def _too_large() -> _RefusalError:
    message = f"the body is over the limit of {MAX_BODY_BYTES / 2**20:g} MiB after decompression. Send smaller batches"
    return _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def _reply(request: web.Request, status: HTTPStatus, message: Message) -> web.Response:
    if request.content_type == _JSON:
        body, content_type = MessageToJson(message, indent=None).encode(), _JSON
    else:
        body, content_type = message.SerializeToString(), _PROTOBUF
    return web.Response(status=status, body=body, content_type=content_type, headers=_EXTRA_HEADERS.get(status))
