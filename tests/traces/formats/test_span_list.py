import io
import json
from datetime import datetime

import duckdb
import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.trace import SpanKind

from chaostrace.traces.files import TraceFileError
from traces.samples import AGENT, ARGUMENTS, EXPECTED, TOOL, console, essentials, phoenix, plain, read


def test_what_the_real_exporter_prints(tmp_path):
    printed = io.StringIO()
    provider = TracerProvider(resource=Resource({"service.name": "trips"}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))
    tracer = provider.get_tracer("tests")
    with (
        tracer.start_as_current_span("invoke_agent planner", kind=SpanKind.CLIENT, attributes=AGENT) as outer,
        pytest.raises(OSError, match="no route"),
        tracer.start_as_current_span("execute_tool weather", attributes=TOOL | {"score": float("nan")}),
    ):
        raise OSError("no route")

    tool, delegation = read(tmp_path, printed.getvalue(), "app.log")

    assert (tool.kind, tool.input, tool.error) == ("tool", ARGUMENTS, "OSError: no route")
    assert (tool.attributes["score"], tool.resource) == ("NaN", {"service.name": "trips"})
    assert tool.parent_id == delegation.span_id == f"{outer.get_span_context().span_id:016x}"
    assert (delegation.kind, delegation.start_ns) == ("delegation", pytest.approx(outer.start_time, abs=2000))


def test_other_output_among_the_spans_is_refused_with_its_line(tmp_path):
    with pytest.raises(TraceFileError, match="line 1, column 1: invalid JSON"):
        read(tmp_path, f"Starting\n{json.dumps(console()[0], indent=4)}\n", "app.log")


def frame_rows():
    """Phoenix's data frame: times in milliseconds, a column for each attribute, and messages gathered into lists."""
    rows = []
    for span in phoenix()["data"]:
        columns = {f"context.{key}": value for key, value in span.pop("context").items()}
        columns["attributes.input.value"] = span.pop("attributes").get("input.value")
        times = {key: int(datetime.fromisoformat(span[key]).timestamp() * 1000) for key in ("start_time", "end_time")}
        rows.append(span | columns | times)
    return rows


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "parquet"])
def test_a_data_frame_in_each_layout(tmp_path, orient):
    rows = frame_rows()
    saved = {
        "columns": {name: {str(at): row[name] for at, row in enumerate(rows)} for name in rows[0]},
        "index": {row["context.span_id"]: row for row in rows},
        "split": {"columns": list(rows[0]), "index": [0, 1], "data": [list(row.values()) for row in rows]},
        "table": {"schema": {}, "data": rows},
    }.get(orient, rows)
    if orient == "parquet":
        (tmp_path / "rows.json").write_text(json.dumps(rows))
        duckdb.execute(f"COPY (FROM '{tmp_path}/rows.json') TO '{tmp_path}/rows.parquet'")
        saved = (tmp_path / "rows.parquet").read_bytes()
    assert essentials(read(tmp_path, saved, "spans [1]?")) == EXPECTED


def test_a_data_frame_saved_as_csv_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(TraceFileError, match=r"it is CSV.* to_json"):
        read(tmp_path, "context.span_id,name\na4d1435416dcd3c7,weather\n", "spans.csv")


def test_nested_attributes_are_read_as_dotted_ones(tmp_path):
    reply = [{"message.role": "assistant", "message.tool_calls": [{"tool_call.function.name": "weather"}]}]
    row = frame_rows()[0] | {"span_kind": "LLM", "attributes.llm.output_messages": reply}
    (span,) = read(tmp_path, row | {"attributes.gen_ai": {"request": {"model": "small"}}})
    assert (span.kind, span.component, "weather" in span.output) == ("llm", "small", True)


@pytest.mark.parametrize(
    "failure",
    [
        {"status": "error"},
        {"status_code": 2},
        {"status": {"status_code": "error"}},
        {"error": "503"},
        {"is_error": True},
    ],
)
def test_each_spelling_of_a_failure(tmp_path, failure):
    assert [span.is_error for span in read(tmp_path, {"spans": [plain()[0] | failure, plain()[0]]})] == [True, False]


@pytest.mark.parametrize("status", ["timed out", {"ok": False}, False])
def test_a_status_that_is_not_understood_is_refused(tmp_path, status):
    with pytest.raises(TraceFileError, match="expected a status"):
        read(tmp_path, [plain()[0] | {"status": status}])


@pytest.mark.parametrize(
    ("extra", "is_healthy"), [({"host": "a"}, True), ({"failed": True}, False), ({"x": [1]}, False)]
)
def test_a_span_that_is_half_understood_is_never_called_healthy(cli, tmp_path, extra, is_healthy):
    (tmp_path / "spans.json").write_text(json.dumps([plain()[0] | extra]))
    cli("import", "spans.json")
    for source in "spans.json", "--stored":
        assert ("No fault found" in cli("diagnose", source).out) == is_healthy
        assert (cli("diagnose", source, "--json").json["failure"] is None) == is_healthy


def test_integer_ids_nested_spans_and_durations(tmp_path):
    agent, tool = plain()
    del tool["parent_span_id"], tool["end_time"]
    tool |= {"span_id": int(tool["span_id"], 16), "start_time": tool["start_time"] / 1e9, "duration": "PT1S"}
    assert essentials(read(tmp_path, agent | {"child_spans": [tool]})) == EXPECTED
