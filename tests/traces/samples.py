"""One small run, written out in each format: an agent whose tool call fails."""

import base64
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from chaostrace.traces.files import read_spans
from chaostrace.traces.span import Span

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
AGENT_ID, TOOL_ID = "00f067aa0ba902b7", "b7ad6b7169203331"
START_NS = 1_735_689_600 * 10**9  # 2025-01-01
SECOND_NS = 10**9
ARGUMENTS = '{"city": "Zürich 🌧"}'
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather", "gen_ai.tool.call.arguments": ARGUMENTS}

EXPECTED = [
    (TRACE_ID, AGENT_ID, None, "agent", "planner", START_NS, 3.0, False, None, None),
    (TRACE_ID, TOOL_ID, AGENT_ID, "tool", "weather", START_NS + SECOND_NS, 1.0, True, "no route", ARGUMENTS),
]


def essentials(spans: Iterable[Span]) -> list[tuple[Any, ...]]:
    return [
        (s.trace_id, s.span_id, s.parent_id, s.kind, s.component, s.start_ns, s.seconds, s.is_error, s.error, s.input)
        for s in sorted(spans, key=lambda span: span.start_ns)
    ]


def read(folder: Path, content: Any, name: str = "trace.json") -> list[Span]:
    """Save bytes, text or a JSON value as a file, and read its spans."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    (folder / name).write_bytes(content)
    return list(read_spans([folder / name]))


def as_base64(hex_id: str) -> str:
    return base64.b64encode(bytes.fromhex(hex_id)).decode()


def otlp_spans(trace_id: str = TRACE_ID, spell: Callable[[str], str] = str) -> list[dict[str, Any]]:
    def span(span_id: str, name: str, start: int, end: int, attributes: dict[str, str]) -> dict[str, Any]:
        return {
            "traceId": spell(trace_id),
            "spanId": spell(span_id),
            "name": name,
            "startTimeUnixNano": str(START_NS + start * SECOND_NS),
            "endTimeUnixNano": str(START_NS + end * SECOND_NS),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    failure = {"parentSpanId": spell(AGENT_ID), "status": {"code": 2, "message": "no route"}}
    return [
        span(AGENT_ID, "invoke_agent planner", 0, 3, AGENT),
        span(TOOL_ID, "execute_tool weather", 1, 2, TOOL) | failure,
    ]


def otlp(spans: list[dict[str, Any]] | None = None) -> dict[str, Any]:
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "trips"}}]}
    group = {"scope": {"name": "tests"}, "spans": otlp_spans() if spans is None else spans}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [group]}]}


def protobuf(trace_id: str = TRACE_ID) -> ExportTraceServiceRequest:
    return ParseDict(otlp(otlp_spans(trace_id, as_base64)), ExportTraceServiceRequest())


def jaeger() -> dict[str, Any]:
    def span(span_id: str, name: str, start: int, seconds: int, tags: dict[str, Any]) -> dict[str, Any]:
        return {
            "traceID": TRACE_ID.lstrip("0"),
            "spanID": span_id.lstrip("0"),
            "operationName": name,
            "startTime": START_NS // 1000 + start * 10**6,
            "duration": seconds * 10**6,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
            "processID": "p1",
        }

    tool = span(TOOL_ID, "execute_tool weather", 1, 1, TOOL | {"error": True, "otel.status_description": "no route"})
    tool["references"] = [{"refType": "CHILD_OF", "traceID": TRACE_ID, "spanID": AGENT_ID}]
    spans = [span(AGENT_ID, "invoke_agent planner", 0, 3, AGENT), tool]
    return {"data": [{"traceID": TRACE_ID, "spans": spans, "processes": {"p1": {"serviceName": "trips"}}}]}


def langfuse() -> dict[str, Any]:
    def observation(span_id: str, kind: str, name: str, start: int, end: int) -> dict[str, Any]:
        times = {"startTime": f"2025-01-01T00:00:0{start}.000Z", "endTime": f"2025-01-01T00:00:0{end}.000Z"}
        return {"id": span_id, "traceId": TRACE_ID, "type": kind, "name": name, **times}

    failure = {"parentObservationId": AGENT_ID, "level": "ERROR", "statusMessage": "no route", "input": ARGUMENTS}
    observations = [
        observation(AGENT_ID, "AGENT", "planner", 0, 3),
        observation(TOOL_ID, "TOOL", "weather", 1, 2) | failure,
    ]
    return {"trace": {"id": TRACE_ID}, "observations": observations}


def mlflow() -> dict[str, Any]:
    def span(span_id: str, kind: str, name: str, start: int, end: int) -> dict[str, Any]:
        return {
            "trace_id": as_base64(TRACE_ID),
            "span_id": as_base64(span_id),
            "name": name,
            "start_time_unix_nano": START_NS + start * SECOND_NS,
            "end_time_unix_nano": START_NS + end * SECOND_NS,
            "status": {"code": "STATUS_CODE_OK", "message": ""},
            "attributes": {"mlflow.spanType": json.dumps(kind)},
        }

    tool = span(TOOL_ID, "TOOL", "weather", 1, 2)
    tool |= {"parent_span_id": as_base64(AGENT_ID), "status": {"code": "STATUS_CODE_ERROR", "message": "no route"}}
    tool["attributes"]["mlflow.spanInputs"] = ARGUMENTS
    return {"info": {"trace_id": f"tr-{TRACE_ID}"}, "data": {"spans": [span(AGENT_ID, "AGENT", "planner", 0, 3), tool]}}


def console() -> list[dict[str, Any]]:
    def span(span_id: str, name: str, start: int, end: int, attributes: dict[str, str]) -> dict[str, Any]:
        return {
            "name": name,
            "context": {"trace_id": f"0x{TRACE_ID}", "span_id": f"0x{span_id}"},
            "start_time": f"2025-01-01T00:00:0{start}.000000Z",
            "end_time": f"2025-01-01T00:00:0{end}.000000Z",
            "attributes": dict(attributes),
        }

    failure = {"parent_id": f"0x{AGENT_ID}", "status": {"status_code": "ERROR", "description": "no route"}}
    return [span(TOOL_ID, "execute_tool weather", 1, 2, TOOL) | failure, span(AGENT_ID, "invoke_agent", 0, 3, AGENT)]


def phoenix() -> dict[str, Any]:
    """A page of the REST API, which takes the kind out of the attributes."""

    def span(span_id: str, kind: str, name: str, start: int, end: int) -> dict[str, Any]:
        return {
            "id": "U3Bhbjox",
            "name": name,
            "context": {"trace_id": TRACE_ID, "span_id": span_id},
            "span_kind": kind,
            "parent_id": None,
            "start_time": f"2025-01-01T00:00:0{start}+00:00",
            "end_time": f"2025-01-01T00:00:0{end}+00:00",
            "status_code": "OK",
            "status_message": "",
            "attributes": {},
            "events": [],
        }

    tool = span(TOOL_ID, "TOOL", "weather", 1, 2) | {"parent_id": AGENT_ID, "attributes": {"input.value": ARGUMENTS}}
    tool |= {"status_code": "ERROR", "status_message": "no route"}
    return {"data": [span(AGENT_ID, "AGENT", "planner", 0, 3), tool], "next_cursor": None}


def plain() -> list[dict[str, Any]]:
    def span(span_id: str, name: str, start: int, end: int, attributes: dict[str, str]) -> dict[str, Any]:
        times = {"start_time": START_NS + start * SECOND_NS, "end_time": START_NS + end * SECOND_NS}
        return {"trace_id": TRACE_ID, "span_id": span_id, "name": name, **times, "attributes": dict(attributes)}

    failure = {"parent_span_id": AGENT_ID, "status": {"code": "ERROR", "message": "no route"}}
    return [span(AGENT_ID, "invoke_agent", 0, 3, AGENT), span(TOOL_ID, "execute_tool weather", 1, 2, TOOL) | failure]


def zipkin() -> list[list[dict[str, Any]]]:
    def span(span_id: str, name: str, start: int, end: int, tags: dict[str, str]) -> dict[str, Any]:
        times = {"timestamp": START_NS // 1000 + start * 10**6, "duration": (end - start) * 10**6}
        service = {"localEndpoint": {"serviceName": "trips"}}
        return {"traceId": TRACE_ID, "id": span_id, "name": name, **times, **service, "tags": dict(tags)}

    tool = span(TOOL_ID, "execute_tool weather", 1, 2, TOOL | {"error": "no route"}) | {"parentId": AGENT_ID}
    return [[span(AGENT_ID, "invoke_agent", 0, 3, AGENT), tool]]


def otlp_logs(span_id: str = TOOL_ID, content: str | None = "Weather in Oslo?") -> dict[str, Any]:
    """A prompt and a reply, as the openai-v2 instrumentation sends them, and one of a program's ordinary logs."""

    def value(given: Any) -> dict[str, Any]:
        if isinstance(given, dict):
            return {"kvlistValue": {"values": [{"key": k, "value": value(v)} for k, v in given.items() if v]}}
        return {"stringValue": given}

    choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": content and "Rain."}}
    bodies = {"gen_ai.user.message": {"content": content}, "gen_ai.choice": choice, "": "Starting"}
    ids = {"traceId": TRACE_ID, "spanId": span_id}
    records = [
        ids | {"eventName": name, "observedTimeUnixNano": str(START_NS + at), "body": value(body)}
        for at, (name, body) in enumerate(bodies.items())
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


JSON_SAMPLES: dict[str, Callable[[], Any]] = {
    sample.__name__: sample for sample in (otlp, jaeger, langfuse, mlflow, console, phoenix, plain, zipkin)
}


@contextmanager
def python_process(program: str, *arguments: object) -> Iterator[subprocess.Popen[str]]:
    """Run `program` in a second process, and wait for the first line that it prints."""
    command = [sys.executable, "-u", "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()
