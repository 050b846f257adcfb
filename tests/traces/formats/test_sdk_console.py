import io
import json

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.trace import SpanKind

from chaostrace.traces.files import TraceFileError
from traces.samples import AGENT, ARGUMENTS, TOOL, console, read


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
