"""Zipkin's JSON, version 2: a list of spans, or the query API's list of such lists."""

from collections.abc import Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.conventions.reading import text
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span
from chaostrace.traces.values import decoded

_MICROSECOND_NS = 1000


def _is_span(node: Node) -> bool:
    if not node.has("id") or "traceId" not in node.value or node.has("attributes") or node.has("startTime"):
        return False
    return any(node.has(key) for key in ("localEndpoint", "binaryAnnotations")) or node.has("timestamp", "duration")


def _recognises(record: Node) -> bool:
    return _is_span(record) or record.starts_with(_is_span)


def _read(record: Node) -> Iterator[Span]:
    return map(_span, [record] if _is_span(record) else record.items())


def _span(span: Node) -> Span:
    if span.has("binaryAnnotations"):
        raise span.field("binaryAnnotations").expected("the `tags` of Zipkin's version 2. Export from /api/v2")
    tags = span.field("tags").mapping()
    start_ns, end_ns = fields.lasting(fields.start_time(span, "timestamp"), span.field("duration"), tags)
    span_id = fields.binary_id(span.field("id"), fields.SPAN_DIGITS, pad=True)
    parent_id = fields.binary_parent_id(span.field("parentId"), pad=True)
    if span.field("shared").value is True:  # The server's half of a call, which has the id of the client's half.
        span_id, parent_id = fields.free_id(Node(f"server {span_id}"), fields.SPAN_DIGITS), span_id
    service = span.field("localEndpoint").field("serviceName").text()
    # The tag marks an error even when it is empty, and holds the message.
    error = text(tags, "error")
    return interpret(
        Span(
            trace_id=fields.binary_id(span.field("traceId"), fields.TRACE_DIGITS, pad=True),
            span_id=span_id,
            parent_id=parent_id,
            name=span.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=error not in (None, "false") or text(tags, "otel.status_code") in ("ERROR", "STATUS_CODE_ERROR"),
            error=text(tags, "otel.status_description") or (None if error in ("", "true", "false") else error),
            role=fields.role(span.field("kind").value),
            attributes=tags,
            events=tuple(map(_event, span.field("annotations").items())),
            resource={"service.name": service} if service else {},
            scope=text(tags, "otel.scope.name", "otel.library.name") or "",
        )
    )


def _event(annotation: Node) -> dict[str, Any]:
    """Exporters write an event as `{"name": {...}}`, as `"name": {...}`, as `name|{...}|0`, or as its name."""
    name = annotation.field("value").text()
    attributes: dict[str, Any] = {}
    before, _, after = name.partition("|")
    for form in decoded(name), decoded(f"{{{name}}}"), {before: decoded(after.rpartition("|")[0])}:
        if isinstance(form, dict) and len(form) == 1 and isinstance(next(iter(form.values())), dict):
            ((name, attributes),) = form.items()
            break
    time_ns = fields.number_ns(annotation.field("timestamp"), _MICROSECOND_NS)
    return {"name": name, "time_ns": time_ns, "attributes": attributes}


FORMAT = JsonFormat("Zipkin JSON", _recognises, _read)
