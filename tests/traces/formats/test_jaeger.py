from traces.samples import AGENT_ID, EXPECTED, essentials, jaeger, read


def test_a_bare_trace_has_its_leading_zeros_restored_and_its_process_as_resource(tmp_path):
    spans = read(tmp_path, jaeger()["data"][0])
    assert essentials(spans) == EXPECTED
    assert spans[0].resource == {"service.name": "trips"}


def test_logs_become_events_and_give_the_error(tmp_path):
    export = jaeger()
    fields = {"event": "exception", "exception.type": "OSError", "exception.message": "down"}
    export["data"][0]["spans"][0] |= {
        "tags": [{"key": "otel.status_code", "value": "ERROR"}, {"key": "span.kind", "value": "client"}],
        "logs": [{"timestamp": 7, "fields": [{"key": key, "value": value} for key, value in fields.items()]}],
    }
    span = read(tmp_path, export)[0]
    assert (span.error, span.role, span.events[0]["time_ns"]) == ("OSError: down", "client", 7000)


def test_a_reference_into_another_trace_is_not_a_parent(tmp_path):
    export = jaeger()
    export["data"][0]["spans"][1]["references"] = [{"refType": "FOLLOWS_FROM", "traceID": "ff", "spanID": AGENT_ID}]
    assert read(tmp_path, export)[1].parent_id is None
