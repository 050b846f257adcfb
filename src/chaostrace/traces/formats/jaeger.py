"""Jaeger's JSON, from its UI's download or its query API."""

from collections.abc import Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.conventions.reading import text
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span

_MICROSECOND_NS = 1000


def _is_trace(node: Node) -> bool:
    if not node.has("spans"):
        return False
    # Jaeger's own spelling only: any summary of a trace may have a `trace_id` and `spans`.
    return "traceID" in node.value or node.field("spans").starts_with(lambda span: span.has("operationName"))


def _recognises(record: Node) -> bool:
    return _is_trace(record) or (record.has("data") and record.field("data").starts_with(_is_trace))


def _read(record: Node) -> Iterator[Span]:
    for trace in [record] if _is_trace(record) else record.field("data").items():
        if not trace.has("spans"):
            raise trace.expected("a trace with spans")
        processes = trace.field("processes")
        resources = {key: _resource(Node(process, processes, key)) for key, process in processes.mapping().items()}
        for span in trace.field("spans").items():
            yield _span(span, resources.get(span.field("processID").text()) or _resource(span.field("process")))


def _span(span: Node, resource: dict[str, Any]) -> Span:
    tags = _tags(span.field("tags"))
    trace_id = fields.binary_id(span.field("traceID"), fields.TRACE_DIGITS, pad=True)
    start_ns, end_ns = fields.lasting(fields.start_time(span, "startTime"), span.field("duration"), tags)
    return interpret(
        Span(
            trace_id=trace_id,
            span_id=fields.binary_id(span.field("spanID"), fields.SPAN_DIGITS, pad=True),
            parent_id=_parent_id(span, trace_id),
            name=span.field("operationName").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=str(tags.get("error")).lower() == "true" or tags.get("otel.status_code") == "ERROR",
            error=text(tags, "otel.status_description"),
            role=fields.role(tags.get("span.kind")),
            attributes=tags,
            events=tuple(_event(log) for log in span.field("logs").items()),
            resource=resource,
            scope=text(tags, "otel.scope.name", "otel.library.name") or "",
        )
    )


def _parent_id(span: Node, trace_id: str) -> str | None:
    references = span.field("references").items()
    for reference in sorted(references, key=lambda reference: reference.field("refType").value != "CHILD_OF"):
        other = reference.field("traceID")
        # A reference into another trace is a link.
        if other.value is None or fields.binary_id(other, fields.TRACE_DIGITS, pad=True) == trace_id:
            return fields.binary_parent_id(reference.field("spanID"), pad=True)
    return fields.binary_parent_id(span.field("parentSpanID"), pad=True)


def _event(log: Node) -> dict[str, Any]:
    attributes = _tags(log.field("fields"))
    name = str(attributes.pop("event", "log"))
    time_ns = fields.number_ns(log.field("timestamp"), _MICROSECOND_NS)
    return {"name": name, "time_ns": time_ns, "attributes": attributes}


def _resource(process: Node) -> dict[str, Any]:
    service = process.field("serviceName").text()
    return ({"service.name": service} if service else {}) | _tags(process.field("tags"))


def _tags(tags: Node) -> dict[str, Any]:
    return {tag.field("key").text(): tag.field("value").content() for tag in tags.items()}


FORMAT = JsonFormat("Jaeger JSON", _recognises, _read)
