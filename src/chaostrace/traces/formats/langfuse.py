"""Langfuse exports: a trace from the UI or the API, a page of traces or observations, or bare observations."""

from collections.abc import Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span
from chaostrace.traces.values import decoded

# The names are those that Langfuse's SDKs send over OTLP, so that one convention reads both.
_ATTRIBUTES = {
    "langfuse.observation.type": ("type",),
    "langfuse.observation.input": ("input",),
    "langfuse.observation.output": ("output",),
    "langfuse.observation.level": ("level",),
    "langfuse.observation.status_message": ("statusMessage",),
    "langfuse.observation.model.name": ("model", "providedModelName"),
    "langfuse.observation.model.parameters": ("modelParameters",),
    "langfuse.observation.usage_details": ("usageDetails", "usage"),
    "langfuse.observation.cost_details": ("costDetails",),
    "langfuse.observation.completion_start_time": ("completionStartTime",),
    "langfuse.observation.prompt.name": ("promptName",),
}
_LEVELS = ("DEBUG", "DEFAULT", "WARNING", "ERROR")


def _is_observation(node: Node) -> bool:
    return node.has("id", "traceId", "type", "startTime")


def _is_trace(node: Node) -> bool:
    if node.has("trace") and node.field("trace").has("id"):
        return node.has("observations") or node.field("trace").has("observations")
    return node.has("observations") and (
        node.has("id", "timestamp")
        or node.field("observations").starts_with(lambda first: first.has("id", "startTime"))
    )


def _is_item(node: Node) -> bool:
    return _is_trace(node) or _is_observation(node)


def _recognises(record: Node) -> bool:
    return _is_item(record) or (record.has("data") and record.field("data").starts_with(_is_item))


def _read(record: Node) -> Iterator[Span]:
    for item in [record] if _is_item(record) else record.field("data").items():
        if not _is_trace(item):
            yield _span(item, item.field("traceId"))
            continue
        trace = item.field("trace") if item.has("trace") else item
        # The UI lists the observations twice: beside the trace with their content, and inside it without.
        for observation in (item if item.has("observations") else trace).field("observations").items():
            if isinstance(observation.value, str):
                raise observation.expected("an observation (a listing has only their ids: export each trace in full)")
            yield _span(observation, observation.field("traceId") if observation.has("traceId") else trace.field("id"))


def _span(observation: Node, trace: Node) -> Span:
    metadata = decoded(observation.field("metadata").content())
    metadata = metadata if isinstance(metadata, dict) else {"value": metadata} if metadata else {}
    attributes, resource, scope = (_take(metadata, key) for key in ("attributes", "resourceAttributes", "scope"))
    attributes |= {f"langfuse.observation.metadata.{key}": value for key, value in metadata.items()}
    for attribute, keys in _ATTRIBUTES.items():
        if (value := observation.field(*keys).content()) is not None:
            attributes[attribute] = value

    level = observation.field("level")
    if level.text().strip().upper() not in ("", *_LEVELS):
        raise level.expected(f"one of {', '.join(_LEVELS)}")

    own, parent = observation.field("id"), observation.field("parentObservationId")
    trace_id, span_id = fields.free_id(trace, fields.TRACE_DIGITS), fields.free_id(own, fields.SPAN_DIGITS)
    for attribute, original, mapped in (
        ("langfuse.trace.id", trace, trace_id),
        ("langfuse.observation.id", own, span_id),
    ):
        if str(original.value).lower() != mapped:
            attributes[attribute] = original.content()

    start_ns = fields.iso_ns(fields.start_time(observation, "startTime"))
    is_instant = observation.field("type").text().upper() == "EVENT"
    end_ns = fields.iso_ns(observation.field("endTime")) or (start_ns if is_instant else 0)
    start_ns, end_ns = fields.interval(start_ns, end_ns, attributes)
    return interpret(
        Span(
            trace_id=trace_id,
            span_id=span_id,
            parent_id=None if parent.value in (None, "") else fields.free_id(parent, fields.SPAN_DIGITS),
            name=observation.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            attributes=attributes,
            resource=resource,
            scope=str(scope.get("name") or ""),
        )
    )


def _take(metadata: dict[str, Any], key: str) -> dict[str, Any]:
    """Remove a part of the original OpenTelemetry span, which Langfuse keeps in the metadata."""
    part = decoded(metadata.get(key))
    if not isinstance(part, dict):
        return {}
    del metadata[key]
    return part


FORMAT = JsonFormat("Langfuse exports", _recognises, _read)
