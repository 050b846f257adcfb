import pytest

from chaostrace.traces.files import TraceFileError
from traces.samples import AGENT_ID, EXPECTED, SECOND_NS, START_NS, TRACE_ID, essentials, mlflow, read


def test_a_page_of_traces(tmp_path):
    assert essentials(read(tmp_path, {"traces": [mlflow()]})) == EXPECTED


def test_schema_version_2(tmp_path):
    span = {
        "name": "planner",
        "context": {"trace_id": f"0x{TRACE_ID}", "span_id": f"0x{AGENT_ID}"},
        "start_time": START_NS,
        "end_time": START_NS + SECOND_NS,
        "status_code": "ERROR",
        "status_message": "gave up",
        "attributes": {"mlflow.spanType": '"AGENT"'},
    }
    assert essentials(read(tmp_path, {"info": {"request_id": "r"}, "data": {"spans": [span]}})) == [
        (TRACE_ID, AGENT_ID, None, "agent", "planner", START_NS, 1.0, True, "gave up", None)
    ]


def test_a_trace_without_its_spans_is_refused(tmp_path):
    with pytest.raises(TraceFileError, match=r"\$\.data\.spans.*expected a list of spans"):
        read(tmp_path, mlflow() | {"data": {}})
