import pytest

from chaostrace.traces.files import TraceFileError
from traces.samples import EXPECTED, essentials, otlp, protobuf, read


def length_prefixed(data):
    return len(data).to_bytes(4) + data


def test_gives_the_same_spans_as_json(tmp_path):
    assert read(tmp_path, protobuf().SerializeToString(), "export") == read(tmp_path, otlp())


def test_length_prefixed_requests(tmp_path):
    spans = read(tmp_path, length_prefixed(protobuf().SerializeToString()) * 2, "export")
    assert essentials(spans[:2]) == essentials(spans[2:]) == EXPECTED


def test_a_request_whose_first_bytes_look_like_json(tmp_path):
    request = protobuf()
    del request.resource_spans[0].scope_spans[0].spans[1]
    [span] = request.resource_spans[0].scope_spans[0].spans
    span.ClearField("attributes")
    span.name += "x" * (ord("{") - request.resource_spans[0].ByteSize())
    assert request.SerializeToString().startswith(b"\n{\n")
    assert [found.name for found in read(tmp_path, request.SerializeToString(), "export")] == [span.name]


@pytest.mark.parametrize(("frame", "cause"), [(bytes, "cut short"), (length_prefixed, "byte 0: the file ends")])
def test_a_cut_file_is_refused(tmp_path, frame, cause):
    with pytest.raises(TraceFileError, match=cause):
        read(tmp_path, frame(protobuf().SerializeToString())[:-9], "export")


@pytest.mark.parametrize(("field", "value"), [("span_id", b""), ("trace_id", bytes(16)), ("end_time_unix_nano", 2**63)])
def test_an_invalid_span_is_named(tmp_path, field, value):
    request = protobuf()
    setattr(request.resource_spans[0].scope_spans[0].spans[1], field, value)
    with pytest.raises(TraceFileError, match=r"scope_spans\[0\]\.spans\[1\]: expected"):
        read(tmp_path, request.SerializeToString())
