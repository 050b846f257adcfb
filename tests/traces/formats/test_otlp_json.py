import json

import pytest
from google.protobuf.json_format import MessageToDict

from chaostrace.traces.files import TraceFileError
from traces.samples import EXPECTED, START_NS, essentials, otlp, otlp_spans, protobuf, read


def tempo():
    return {"batches": [{"instrumentationLibrarySpans": [{"instrumentationLibrary": {}, "spans": otlp_spans()}]}]}


@pytest.mark.parametrize(
    "document",
    [
        pytest.param(otlp(otlp_spans(spell=str.upper)), id="upper-case ids"),
        pytest.param([MessageToDict(protobuf())], id="protobuf JSON in a list"),
        pytest.param(MessageToDict(protobuf(), preserving_proto_field_name=True), id="snake_case"),
        pytest.param(tempo(), id="Tempo"),
        pytest.param({"trace": otlp()}, id="Tempo v2"),
        pytest.param({"result": otlp()}, id="Jaeger v3"),
        pytest.param(otlp([span | {"future": {"a": 1}} for span in otlp_spans()]), id="unknown fields"),
    ],
)
def test_every_dialect_gives_the_same_spans(tmp_path, document):
    assert essentials(read(tmp_path, document)) == EXPECTED


def test_json_lines_may_hold_empty_requests_and_other_signals(tmp_path):
    lines = [{}, {"resourceMetrics": []}, *(otlp([span]) for span in otlp_spans()), {"resourceSpans": []}]
    assert essentials(read(tmp_path, "\n".join(map(json.dumps, lines)))) == EXPECTED


@pytest.mark.parametrize(
    ("wrapped", "value"),
    [
        ({"intValue": "9007199254740993"}, 9007199254740993),
        ({"doubleValue": 0.5}, 0.5),
        ({"doubleValue": "NaN"}, "NaN"),
        ({"doubleValue": float("-inf")}, "-Infinity"),
        ({"boolValue": False}, False),
        ({"stringValue": "cut \ud83d"}, "cut \ufffd"),
        ({"arrayValue": {"values": [{"intValue": 1}, {}]}}, [1, None]),
        ({"kvlistValue": {"values": [{"key": "b", "value": {"bytesValue": "AQI="}}]}}, {"b": "AQI="}),
    ],
)
def test_attribute_values(tmp_path, wrapped, value):
    [span] = read(tmp_path, otlp([otlp_spans()[0] | {"attributes": [{"key": "a", "value": wrapped}]}]))
    assert span.attributes == {"a": value}


def test_keeps_resource_scope_role_and_events(tmp_path):
    extras = {"kind": "SPAN_KIND_SERVER", "events": [{"name": "retry", "timeUnixNano": 5}]}
    [span] = read(tmp_path, otlp([otlp_spans()[0] | extras]))
    assert (span.resource, span.scope, span.role) == ({"service.name": "trips"}, "tests", "server")
    assert span.events == ({"name": "retry", "time_ns": 5, "attributes": {}},)


def test_a_span_that_never_ended_has_no_duration_and_says_so(tmp_path):
    [span] = read(tmp_path, otlp([otlp_spans()[0] | {"endTimeUnixNano": None, "parentSpanId": "0" * 16}]))
    assert (span.end_ns, span.parent_id, span.attributes["chaostrace.missing_end"]) == (START_NS, None, True)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("traceId", "not an id", "32 hex digits"),
        ("traceId", "0" * 32, "not all zero"),
        ("spanId", None, "found nothing"),
        ("parentSpanId", "abc", "16 hex digits"),
        ("startTimeUnixNano", str(2**64), "between the years"),
        ("startTimeUnixNano", -1, "between the years"),
        ("startTimeUnixNano", None, "a start time"),
        ("status", {"code": "FAILED"}, "UNSET, OK or ERROR"),
        ("endTimeUnixNano", float("nan"), "found nan"),
        ("attributes", {"a": 1}, "expected a list"),
        ("attributes", [{"key": "a", "value": {"intValue": 1.5}}], "whole number"),
    ],
)
def test_a_bad_field_is_named_with_its_line_and_path(tmp_path, field, value, cause):
    lines = f"{json.dumps(otlp())}\n\n{json.dumps(otlp([otlp_spans()[1] | {field: value}]))}\n"
    with pytest.raises(TraceFileError, match=f"at line 3: .*{cause}") as caught:
        read(tmp_path, lines)
    assert f"trace.json: $.resourceSpans[0].scopeSpans[0].spans[0].{field}" in str(caught.value)
