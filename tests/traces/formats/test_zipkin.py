import pytest

from chaostrace.traces.files import TraceFileError
from traces.samples import AGENT_ID, read, zipkin


@pytest.mark.parametrize("form", ['{"exception": %s}', '"exception":%s', "exception|%s|0"])
def test_an_empty_error_tag_takes_its_message_from_the_annotation(tmp_path, form):
    span = zipkin()[0][0] | {"annotations": [{"timestamp": 1, "value": form % '{"exception.message": "a|b"}'}]}
    span["tags"]["error"] = ""
    (found,) = read(tmp_path, [span])
    assert (found.is_error, found.error, found.resource) == (True, "a|b", {"service.name": "trips"})


def test_the_servers_half_of_a_shared_span_is_kept_below_the_clients(tmp_path):
    span = zipkin()[0][0]
    client, server = read(tmp_path, [span | {"kind": "CLIENT"}, span | {"kind": "SERVER", "shared": True}])
    assert (client.span_id, server.parent_id, server.role) == (AGENT_ID, AGENT_ID, "server")
    assert server.span_id != AGENT_ID


def test_version_1_is_refused_since_its_tags_would_be_lost(tmp_path):
    with pytest.raises(TraceFileError, match="version 2"):
        read(tmp_path, [zipkin()[0][0] | {"binaryAnnotations": [{"key": "error", "value": "x"}]}])
