"""The log records that the Python SDK's console exporter prints among its spans."""

from collections.abc import Iterator

from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.formats.otlp_json import log_event
from chaostrace.traces.log_events import LogEvent


def _read(record: Node) -> Iterator[LogEvent]:
    time_ns = fields.any_time_ns(record.field("timestamp", "observedTimestamp"))
    return log_event(record, time_ns, record.field("attributes").mapping(), record.field("body").content())


FORMAT = JsonFormat("", lambda record: record.has("body", "severityNumber", "spanId"), _read)
