"""OTLP's binary encoding."""

import base64
from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from chaostrace.traces.conventions import interpret
from chaostrace.traces.span import Role, Span

_ROLES: dict[int, Role] = {2: "server", 3: "client", 4: "producer", 5: "consumer"}


def read_request(request: ExportTraceServiceRequest) -> list[Span]:
    spans: list[Span] = []
    for resource_spans in request.resource_spans:
        resource = _mapping(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            spans += (
                interpret(
                    Span(
                        trace_id=span.trace_id.hex(),
                        span_id=span.span_id.hex(),
                        parent_id=span.parent_span_id.hex() or None,
                        name=span.name,
                        start_ns=span.start_time_unix_nano,
                        end_ns=span.end_time_unix_nano,
                        is_error=span.status.code == Status.STATUS_CODE_ERROR,
                        error=span.status.message or None,
                        role=_ROLES.get(span.kind, "internal"),
                        attributes=_mapping(span.attributes),
                        events=tuple(
                            {"name": e.name, "time_ns": e.time_unix_nano, "attributes": _mapping(e.attributes)}
                            for e in span.events
                        ),
                        resource=resource,
                        scope=scope_spans.scope.name,
                    )
                )
                for span in scope_spans.spans
            )
    return spans


def _mapping(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match which := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _mapping(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case _:
            return getattr(value, which)
