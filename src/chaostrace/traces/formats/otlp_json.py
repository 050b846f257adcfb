"""OTLP as JSON: the specification's form, protobuf's own (base64 ids, enum names), and Tempo's envelopes."""

from collections.abc import Callable, Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, MalformedError, Node, snake_case
from chaostrace.traces.log_events import LogEvent, Signal, as_event
from chaostrace.traces.span import Span

_ENVELOPES = ("trace", "result")  # Tempo's API v2, and Jaeger's API v3.
_OTHER_SIGNALS = ("resourceMetrics", "resourceLogs")  # A collector's file exporter writes them among the spans.


def read_request(request: Node, reject: Callable[[MalformedError], None] | None = None) -> Iterator[Span]:
    """A span that cannot be read goes to `reject` if there is one, and is an error otherwise."""
    for batch in request.field("resourceSpans", "batches").items():
        resource = _attributes(batch.field("resource"))
        for group in batch.field("scopeSpans", "instrumentationLibrarySpans").items():
            scope = group.field("scope", "instrumentationLibrary").field("name").text()
            for span in group.field("spans").items():
                try:
                    yield _span(span, resource, scope)
                except MalformedError as error:
                    if reject is None:
                        raise
                    reject(error)


def read_logs(request: Node) -> Iterator[LogEvent]:
    for batch in request.field("resourceLogs").items():
        for group in batch.field("scopeLogs").items():
            for record in group.field("logRecords").items():
                times = (fields.number_ns(record.field(key)) for key in ("timeUnixNano", "observedTimeUnixNano"))
                body = _portable(_value, record.field("body"))
                yield from log_event(record, next(filter(None, times), 0), _attributes(record), body)


def log_event(record: Node, time_ns: int, attributes: dict[str, Any], body: Any) -> Iterator[LogEvent]:
    """Nothing, unless the record holds content and names its span."""
    event = as_event(record.field("eventName").text(), time_ns, attributes, body)
    if event and (span_id := fields.binary_parent_id(record.field("spanId"))):
        yield LogEvent(fields.binary_id(record.field("traceId"), fields.TRACE_DIGITS), span_id, event)


def _span(span: Node, resource: dict[str, Any], scope: str) -> Span:
    attributes = _attributes(span)
    end_ns = fields.number_ns(span.field("endTimeUnixNano"))
    # OTLP leaves out zeros, so a span with no times at all is valid.
    start = fields.start_time(span, "startTimeUnixNano") if end_ns else span.field("startTimeUnixNano")
    start_ns, end_ns = fields.interval(fields.number_ns(start), end_ns, attributes)
    status = span.field("status")
    return interpret(
        Span(
            trace_id=fields.binary_id(span.field("traceId"), fields.TRACE_DIGITS),
            span_id=fields.binary_id(span.field("spanId"), fields.SPAN_DIGITS),
            parent_id=fields.binary_parent_id(span.field("parentSpanId")),
            name=span.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=fields.is_error_code(status.field("code")),
            error=status.field("message").text() or None,
            role=fields.role(span.field("kind").value),
            attributes=attributes,
            events=tuple(
                {
                    "name": event.field("name").text(),
                    "time_ns": fields.number_ns(event.field("timeUnixNano")),
                    "attributes": _attributes(event),
                }
                for event in span.field("events").items()
            ),
            resource=resource,
            scope=scope,
        )
    )


def _attributes(owner: Node) -> dict[str, Any]:
    return attributes_from(owner.field("attributes"))


def attributes_from(pairs: Node) -> dict[str, Any]:
    """From OTLP's list of keys and typed values."""
    return _portable(_mapping, pairs) or {}


def _portable(read: Callable[[Node], Any], node: Node) -> Any:
    try:
        return node.holding(read(node)).content()
    except RecursionError:
        raise node.expected("values that are less deeply nested") from None


def _mapping(pairs: Node) -> dict[str, Any]:
    mapping = {}
    for pair in pairs.items():
        try:
            # Most attributes are strings, and this path is several times faster than the general one.
            key, value = pair.value["key"], pair.value["value"]["stringValue"]
        except (KeyError, TypeError):
            key = value = None
        if type(key) is not str or type(value) is not str:
            key, value = pair.field("key").text(), _value(pair.field("value"))
        mapping[key] = value
    return mapping


def _value(wrapper: Node) -> Any:
    if wrapper.value is None:
        return None
    if not isinstance(wrapper.value, dict):
        raise wrapper.expected('a typed value, such as {"stringValue": "text"}')
    for key, value in wrapper.value.items():
        if value is not None and key in _VALUE_READERS:
            return _VALUE_READERS[key](Node(value, wrapper, key))
    return None


def _integer(node: Node) -> int:
    try:
        if isinstance(node.value, int | str) or (isinstance(node.value, float) and node.value.is_integer()):
            return int(node.value)
    except ValueError:
        pass
    raise node.expected("a whole number")


def _double(node: Node) -> float:
    try:
        return float(node.value)
    except (TypeError, ValueError, OverflowError):
        raise node.expected("a number") from None


def _boolean(node: Node) -> bool:
    if not isinstance(node.value, bool):
        raise node.expected("true or false")
    return node.value


_VALUE_READERS: dict[str, Callable[[Node], Any]] = {
    "stringValue": Node.text,
    "bytesValue": Node.text,
    "intValue": _integer,
    "doubleValue": _double,
    "boolValue": _boolean,
    "arrayValue": lambda node: [_value(item) for item in node.field("values").items()],
    "kvlistValue": lambda node: _mapping(node.field("values")),
}
_VALUE_READERS |= {snake_case(key): reader for key, reader in _VALUE_READERS.items()}


def _is_batch(batch: Node) -> bool:
    return any(batch.has(key) for key in ("resource", "scopeSpans", "instrumentationLibrarySpans"))


def _is_request(node: Node) -> bool:
    if node.has("batches"):  # The word is too common to go by alone.
        return node.value["batches"] == [] or node.field("batches").starts_with(_is_batch)
    return any(node.has(key) for key in ("resourceSpans", *_OTHER_SIGNALS))


def _unwrapped(record: Node) -> Node:
    for key in _ENVELOPES:
        if record.has(key) and _is_request(record.field(key)):
            return record.field(key)
    return record


def _read(record: Node) -> Iterator[Signal]:
    yield from read_request(_unwrapped(record))
    yield from read_logs(_unwrapped(record))


FORMAT = JsonFormat("OTLP", lambda record: _is_request(_unwrapped(record)), _read)
