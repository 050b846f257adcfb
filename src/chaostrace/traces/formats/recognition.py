"""Tells the formats apart by their content."""

from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice

from chaostrace.traces.formats import (
    agentchaosbench,
    console_logs,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    otlp_json,
    otlp_protobuf,
    span_list,
    transcript,
    zipkin,
)
from chaostrace.traces.formats.json_stream import read_documents
from chaostrace.traces.formats.node import JsonFormat, MalformedError, Node
from chaostrace.traces.log_events import Signal

# A list of spans has the loosest shape, so it comes after those that it would also fit.
JSON_FORMATS = tuple(
    each.FORMAT
    for each in (
        otlp_json,
        jaeger,
        langfuse,
        langsmith,
        mlflow,
        zipkin,
        console_logs,
        agentchaosbench,
        span_list,
        transcript,
    )
)
FORMAT_NAMES = ", ".join(json_format.name for json_format in JSON_FORMATS if json_format.name)

# How far past a first record of another kind to look for traces, which would make that record a flaw in a trace file.
_LOOKAHEAD_RECORDS = 20


class ForeignJsonError(Exception):
    """Valid JSON that is in none of the formats."""


def read_stream(head: bytes, rest: BufferedIOBase, max_bytes: int) -> Iterator[Signal]:
    """The spans in `head` and then `rest`. Each JSON record is recognised by itself, so formats may be mixed."""
    if otlp_protobuf.recognises(head):
        yield from otlp_protobuf.read_file(head, rest, max_bytes)
    else:
        yield from read_records(_records(head, rest, max_bytes))


def read_records(records: Iterator[tuple[str, Node]]) -> Iterator[Signal]:
    """Each record comes with its place in the file."""
    recognised = False
    for place, record in records:
        json_format = _format_of(record)
        if json_format is None and not recognised and not _has_traces_ahead(records):
            break
        recognised = True
        try:
            if json_format is None:
                raise record.expected(f"trace data ({FORMAT_NAMES})")
            yield from json_format.read(record)
        except MalformedError as error:
            raise MalformedError(f"{error.place} in {place}", error.cause) from None
    if not recognised:
        raise ForeignJsonError


def _records(head: bytes, rest: BufferedIOBase, max_bytes: int) -> Iterator[tuple[str, Node]]:
    for line, document in read_documents(head, rest, max_bytes):
        whole = Node(document)
        holds_records = isinstance(document, list) and not transcript.is_message_list(whole)
        for record in whole.items() if holds_records else [whole]:
            if record.value != {}:  # That is how an OTLP request with no spans is written.
                yield f"the document at line {line}", record


def _format_of(record: Node) -> JsonFormat | None:
    return next((json_format for json_format in JSON_FORMATS if json_format.recognises(record)), None)


def _has_traces_ahead(records: Iterator[tuple[str, Node]]) -> bool:
    return any(_format_of(record) for _, record in islice(records, _LOOKAHEAD_RECORDS))
