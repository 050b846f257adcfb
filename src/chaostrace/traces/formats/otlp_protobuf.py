"""OTLP's binary encoding: one request, or the length-prefixed requests of a collector's file exporter."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.json_stream import too_large
from chaostrace.traces.formats.node import MalformedError
from chaostrace.traces.log_events import LogEvent, Signal, as_event
from chaostrace.traces.span import Span
from chaostrace.traces.values import portable

_FIRST_FIELD, _SECOND_FIELD = b"\x0a", b"\x12"
_PREFIX_BYTES = 4
_Request = TypeVar("_Request", ExportTraceServiceRequest, ExportLogsServiceRequest)


def recognises(head: bytes) -> bool:
    # The first field's tag is also a newline, but JSON never holds the second's, which every span and attribute has.
    return _SECOND_FIELD in head and (head.startswith(_FIRST_FIELD) or _is_length_prefixed(head))


def _is_length_prefixed(head: bytes) -> bool:
    return head[:1] < _FIRST_FIELD and head[_PREFIX_BYTES:].startswith(_FIRST_FIELD)


def read_file(head: bytes, rest: io.BufferedIOBase, max_bytes: int) -> Iterator[Signal]:
    start = io.BytesIO(head)

    def take(size: int) -> bytes:
        data = start.read(size)
        return data + rest.read(size - len(data))

    if not _is_length_prefixed(head):
        if len(data := take(max_bytes + 1)) > max_bytes:
            raise too_large("byte 0", max_bytes)
        yield from _spans_or_logs(data, f"bytes 0 to {len(data)}")
        return
    offset = 0
    while prefix := take(_PREFIX_BYTES):
        place, size = f"the request at byte {offset}", int.from_bytes(prefix)
        if size > max_bytes:
            raise too_large(place, max_bytes)
        if len(data := take(size)) < size or len(prefix) < _PREFIX_BYTES:
            raise MalformedError(place, "the file ends in the middle of it")
        try:
            yield from _spans_or_logs(data, place)
        except MalformedError as error:
            raise MalformedError(place if error.place == place else f"{error.place} of {place}", error.cause) from None
        offset += _PREFIX_BYTES + size


def _spans_or_logs(data: bytes, place: str) -> Sequence[Signal]:
    """A request does not say what it holds. No span has a field that could pass for a log record's time."""
    try:
        return read_request(data, place)
    except MalformedError:
        with suppress(MalformedError):
            if any(record.time_unix_nano or record.observed_time_unix_nano for record in _log_records(data, place)):
                return read_logs(data, place)
        raise


def read_logs(data: bytes, place: str) -> list[LogEvent]:
    events = []
    for record in _log_records(data, place):
        time_ns = record.time_unix_nano or record.observed_time_unix_nano
        name = getattr(record, "event_name", "")  # Older releases of the protocol have it as an attribute.
        event = as_event(name, time_ns, _mapping(record.attributes), _value(record.body))
        if event and (len(record.trace_id), len(record.span_id)) == (16, 8):
            events.append(LogEvent(record.trace_id.hex(), record.span_id.hex(), event))
    return events


def _log_records(data: bytes, place: str) -> list[LogRecord]:
    request = _parsed(ExportLogsServiceRequest, data, place)
    return [record for batch in request.resource_logs for group in batch.scope_logs for record in group.log_records]


def _parsed(kind: type[_Request], data: bytes, place: str) -> _Request:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise MalformedError(place, "invalid OTLP protobuf: it is cut short, damaged or too deeply nested") from None


def read_request(data: bytes, place: str, reject: Callable[[MalformedError], None] | None = None) -> list[Span]:
    """A span that cannot be read goes to `reject` if there is one, and is an error otherwise."""
    spans: list[Span] = []
    for batch_index, batch in enumerate(_parsed(ExportTraceServiceRequest, data, place).resource_spans):
        resource = _mapping(batch.resource.attributes)
        for group_index, group in enumerate(batch.scope_spans):
            scope = group.scope.name
            for index, span in enumerate(group.spans):
                if (flaw := _flaw(span)) is None:
                    spans.append(_span(span, resource, scope))
                    continue
                error = MalformedError(f"resource_spans[{batch_index}].scope_spans[{group_index}].spans[{index}]", flaw)
                if reject is None:
                    raise error
                reject(error)
    return spans


def _flaw(span: trace_pb2.Span) -> str | None:
    for name, value, size in ("trace_id", span.trace_id, 16), ("span_id", span.span_id, 8):
        if len(value) != size or not any(value):
            return f"expected a {name} of {size} bytes, not all zero, found {value[:32].hex() or 'nothing'}"
    if len(span.parent_span_id) not in (0, 8):
        return f"expected a parent_span_id of 8 bytes, found {span.parent_span_id[:32].hex()}"
    if (latest := max(span.start_time_unix_nano, span.end_time_unix_nano)) > fields.MAX_TIME_NS:
        return f"expected a time between the years 1970 and 2262, found {latest}"
    return None


def _span(span: trace_pb2.Span, resource: dict[str, Any], scope: str) -> Span:
    attributes = _mapping(span.attributes)
    start_ns, end_ns = fields.interval(span.start_time_unix_nano, span.end_time_unix_nano, attributes)
    parent_id, status = span.parent_span_id, span.status
    return interpret(
        Span(
            trace_id=span.trace_id.hex(),
            span_id=span.span_id.hex(),
            parent_id=parent_id.hex() if any(parent_id) else None,
            name=span.name,
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=status.code == trace_pb2.Status.STATUS_CODE_ERROR,
            error=status.message or None,
            role=fields.ROLES.get(span.kind, "internal"),
            attributes=attributes,
            events=tuple(
                {"name": event.name, "time_ns": event.time_unix_nano, "attributes": _mapping(event.attributes)}
                for event in span.events
            ),
            resource=resource,
            scope=scope,
        )
    )


def _mapping(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match which := value.WhichOneof("value"):
        case "string_value":
            return value.string_value
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _mapping(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value":
            return portable(value.double_value)
        case _:
            return getattr(value, which)
