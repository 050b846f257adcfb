"""MLflow's `Trace.to_json()`, in schema versions 2 and 3."""

from collections.abc import Iterator

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span


def _is_trace(node: Node) -> bool:
    if not node.has("info", "data"):
        return False
    return node.field("data").has("spans") or any(node.field("info").has(key) for key in ("traceId", "requestId"))


def _recognises(record: Node) -> bool:
    return _is_trace(record) or (record.has("traces") and record.field("traces").starts_with(_is_trace))


def _read(record: Node) -> Iterator[Span]:
    for trace in [record] if _is_trace(record) else record.field("traces").items():
        spans = trace.field("data").field("spans")
        if spans.value is None:
            raise spans.expected("a list of spans")
        yield from map(_span, spans.items())


def _span(span: Node) -> Span:
    attributes = span.field("attributes").mapping()
    start_ns, end_ns = fields.interval(
        fields.number_ns(fields.start_time(span, "start_time_unix_nano", "start_time")),
        fields.number_ns(span.field("end_time_unix_nano", "end_time")),
        attributes,
    )
    # Version 2 keeps the ids in `context`, and the status in the span itself.
    ids = span.field("context") if span.has("context") else span
    status = span.field("status") if span.has("status") else span
    return interpret(
        Span(
            trace_id=fields.binary_id(ids.field("trace_id"), fields.TRACE_DIGITS),
            span_id=fields.binary_id(ids.field("span_id"), fields.SPAN_DIGITS),
            parent_id=fields.binary_parent_id(span.field("parent_span_id", "parent_id")),
            name=span.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=fields.is_error_code(status.field("code", "status_code")),
            error=status.field("message", "status_message", "description").text() or None,
            attributes=attributes,
            events=tuple(
                {
                    "name": event.field("name").text(),
                    "time_ns": fields.number_ns(event.field("time_unix_nano", "timestamp")),
                    "attributes": event.field("attributes").mapping(),
                }
                for event in span.field("events").items()
            ),
        )
    )


FORMAT = JsonFormat("MLflow traces", _recognises, _read)
