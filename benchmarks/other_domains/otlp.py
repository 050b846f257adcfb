"""Export a finished run as lines of OTLP JSON."""

import json
import re

from .agent import Agent
from .tracer import Span

STATUS_OK, STATUS_ERROR = 1, 2
CONTENT_ATTRIBUTE = re.compile(
    r"messages|tool\.call\.(arguments|result)|(input|output)\.value|entity\.(input|output)"
    r"|gen_ai\.(prompt|completion)\.|guardrail\.content"
)


def export(run: Agent, capture_content: bool = True) -> str:
    """One batch with every span, sometimes followed by a few of them again, as after an exporter's retry."""
    by_service = {}
    for span in sorted(run.tracer.spans, key=lambda span: span.end_s):
        by_service.setdefault(span.service, []).append(_encode_span(span, run, capture_content))
    lines = _encode_batch(by_service, run.scope)
    if run.noise.random() < 0.06:
        lines += _encode_batch({run.service: by_service[run.service][:4]}, run.scope)
    return lines


def _encode_batch(by_service: dict[str, list[dict]], scope: str) -> str:
    resources = [
        {
            "resource": {"attributes": _encode_attributes({"service.name": service})},
            "scopeSpans": [{"scope": {"name": scope}, "spans": spans}],
        }
        for service, spans in by_service.items()
    ]
    return json.dumps({"resourceSpans": resources}, separators=(",", ":")) + "\n"


def _encode_span(span: Span, run: Agent, capture_content: bool) -> dict:
    attributes = {
        key: value for key, value in span.attributes.items() if capture_content or not CONTENT_ATTRIBUTE.search(key)
    }
    encoded = {
        "traceId": run.tracer.trace_id,
        "spanId": span.id,
        "name": span.name,
        "kind": span.kind,
        "startTimeUnixNano": _nanoseconds(span.start_s),
        "endTimeUnixNano": _nanoseconds(span.end_s),
        "status": {"code": STATUS_OK} if run.marks_success else {},
    }
    if span.parent_id:
        encoded["parentSpanId"] = span.parent_id
    if span.error:
        encoded["status"] = {"code": STATUS_ERROR, "message": str(span.error)}
        if run.records_exception_events:
            details = _encode_attributes({"exception.type": span.error.type, "exception.message": span.error.message})
            encoded["events"] = [{"name": "exception", "timeUnixNano": _nanoseconds(span.end_s), "attributes": details}]
        else:
            attributes["error.type"] = span.error.type
    encoded["attributes"] = _encode_attributes(attributes)
    return encoded


def _nanoseconds(time_s: float) -> str:
    return str(int(time_s * 1e6) * 1000)


def _encode_attributes(attributes: dict) -> list[dict]:
    return [{"key": key, "value": _encode_value(value)} for key, value in attributes.items() if value is not None]


def _encode_value(value) -> dict:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_encode_value(item) for item in value]}}
    return {"stringValue": value}
