import json
import re

import pytest

from chaostrace.traces.conventions import token_usage
from chaostrace.traces.files import TraceFileError
from chaostrace.traces.formats.node import snake_case
from traces.samples import EXPECTED, TRACE_ID, essentials, langfuse, read

OBSERVATIONS = langfuse()["observations"]
SNAKE_CASE = [{snake_case(key): value for key, value in observation.items()} for observation in OBSERVATIONS]


@pytest.mark.parametrize(
    "export",
    [
        pytest.param({"id": TRACE_ID, "observations": SNAKE_CASE}, id="a trace from the Python client"),
        pytest.param({"trace": {"id": TRACE_ID, "observations": OBSERVATIONS}}, id="nested in the trace"),
        pytest.param({"data": OBSERVATIONS, "meta": {"page": 1}}, id="a page of observations"),
        pytest.param("\n".join(map(json.dumps, OBSERVATIONS)), id="one observation a line"),
    ],
)
def test_every_shape_gives_the_same_spans(tmp_path, export):
    assert essentials(read(tmp_path, export)) == EXPECTED


def test_free_ids_map_to_stable_hex_and_are_kept(tmp_path):
    uuid = "3F2504E0-4F89-41D3-9A0C-0305E82C3301"
    export = [
        OBSERVATIONS[0] | {"traceId": uuid, "id": "step one"},
        OBSERVATIONS[1] | {"traceId": uuid, "id": uuid, "parentObservationId": "step one"},
    ]
    agent, tool = read(tmp_path, export)
    assert agent.trace_id == tool.trace_id == "3f2504e04f8941d39a0c0305e82c3301"
    assert tool.parent_id == agent.span_id == "52831d1d544eb10c"
    assert re.fullmatch("[0-9a-f]{16}", tool.span_id)
    assert [span.attributes["langfuse.observation.id"] for span in (agent, tool)] == ["step one", uuid]


def test_a_generation_with_the_original_span_in_its_metadata(tmp_path):
    metadata = {"attributes": {"user.id": "u1"}, "resourceAttributes": {"service.name": "trips"}, "step": 2}
    generation = {"type": "GENERATION", "model": "m", "usage": {"input": 9, "output": 4}, "output": {"content": "hi"}}
    [span] = read(tmp_path, OBSERVATIONS[0] | generation | {"metadata": json.dumps(metadata)})
    assert (span.kind, span.component, span.output, token_usage(span)) == ("llm", "m", '{"content": "hi"}', (9, 4))
    assert span.attributes.items() >= {"user.id": "u1", "langfuse.observation.metadata.step": 2}.items()
    assert span.resource == {"service.name": "trips"}


@pytest.mark.parametrize(
    "start", ["2025-01-01 00:00:00", "2025-01-01T01:00:00+01:00", "2025-01-01T00:00:00.000000000Z"]
)
def test_times_are_in_utc_unless_they_say_otherwise(tmp_path, start):
    assert essentials(read(tmp_path, OBSERVATIONS[0] | {"startTime": start})) == EXPECTED[:1]


@pytest.mark.parametrize(
    ("start", "cause"), [("01/02/2025", "ISO 8601"), ("9999-01-01T00:00:00Z", "between the years")]
)
def test_a_bad_time_is_refused(tmp_path, start, cause):
    with pytest.raises(TraceFileError, match=rf"\$\.startTime.*{cause}"):
        read(tmp_path, OBSERVATIONS[0] | {"startTime": start})


def test_a_listing_says_to_export_traces_in_full(tmp_path):
    with pytest.raises(TraceFileError, match="export each trace in full"):
        read(tmp_path, {"data": [{"id": TRACE_ID, "timestamp": "2025-01-01", "observations": ["a", "b"]}]})


def test_an_unknown_level_does_not_pass_as_success(tmp_path):
    assert read(tmp_path, OBSERVATIONS[0] | {"level": " error "})[0].is_error
    with pytest.raises(TraceFileError, match=r"\$\.level.*found 'FATAL'"):
        read(tmp_path, OBSERVATIONS[0] | {"level": "FATAL"})
