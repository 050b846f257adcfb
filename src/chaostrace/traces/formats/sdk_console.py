"""What the OpenTelemetry Python SDK's `ConsoleSpanExporter` and `span.to_json()` write."""

from collections.abc import Iterator

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span


def _recognises(record: Node) -> bool:
    return record.has("context") and (record.has("startTime") or record.field("context").has("spanId"))


def _read(span: Node) -> Iterator[Span]:
    attributes = span.field("attributes").mapping()
    start_ns, end_ns = fields.interval(
        fields.iso_ns(fields.start_time(span, "start_time")), fields.iso_ns(span.field("end_time")), attributes
    )
    context, status, resource = span.field("context"), span.field("status"), span.field("resource")
    yield interpret(
        Span(
            trace_id=fields.binary_id(context.field("trace_id"), fields.TRACE_DIGITS),
            span_id=fields.binary_id(context.field("span_id"), fields.SPAN_DIGITS),
            parent_id=fields.binary_parent_id(span.field("parent_id")),
            name=span.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=fields.is_error_code(status.field("status_code")),
            error=status.field("description").text() or None,
            role=fields.role(span.field("kind").value),
            attributes=attributes,
            events=tuple(
                {
                    "name": event.field("name").text(),
                    "time_ns": fields.iso_ns(event.field("timestamp")),
                    "attributes": event.field("attributes").mapping(),
                }
                for event in span.field("events").items()
            ),
            # Older releases wrote the resource's attributes with no wrapper.
            resource=(resource.field("attributes") if resource.has("attributes") else resource).mapping(),
            scope=span.field("instrumentation_scope").field("name").text(),
        )
    )


FORMAT = JsonFormat("the Python SDK's console output", _recognises, _read)
