"""Tells the formats apart by their content."""

from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice

from chaostrace.traces.formats import (
    agentchaosbench,
    jaeger,
    langfuse,
    mlflow,
    otlp_json,
    otlp_protobuf,
    sdk_console,
    transcript,
)
from chaostrace.traces.formats.json_stream import read_documents
from chaostrace.traces.formats.node import JsonFormat, MalformedError, Node
from chaostrace.traces.span import Span

JSON_FORMATS = tuple(
    each.FORMAT for each in (otlp_json, jaeger, langfuse, mlflow, sdk_console, agentchaosbench, transcript)
)
FORMAT_NAMES = ", ".join(json_format.name for json_format in JSON_FORMATS)

# How far past a first record of another kind to look for traces, which would make that record a flaw in a trace file.
_LOOKAHEAD_RECORDS = 20


class ForeignJsonError(Exception):
    """Valid JSON that is in none of the formats."""


def read_stream(head: bytes, rest: BufferedIOBase, max_bytes: int) -> Iterator[Span]:
    """The spans in `head` and then `rest`. Each JSON record is recognised by itself, so formats may be mixed."""
    if otlp_protobuf.recognises(head):
        yield from otlp_protobuf.read_file(head, rest, max_bytes)
        return
    records = _records(head, rest, max_bytes)
    recognised = False
    for line, record in records:
        json_format = _format_of(record)
        if json_format is None and not recognised and not _has_traces_ahead(records):
            break
        recognised = True
        try:
            if json_format is None:
                raise record.expected(f"trace data ({FORMAT_NAMES})")
            yield from json_format.read(record)
        except MalformedError as error:
            raise MalformedError(f"{error.place} in the document at line {line}", error.cause) from None
    if not recognised:
        raise ForeignJsonError


def _records(head: bytes, rest: BufferedIOBase, max_bytes: int) -> Iterator[tuple[int, Node]]:
    for line, document in read_documents(head, rest, max_bytes):
        whole = Node(document)
        holds_records = isinstance(document, list) and not transcript.is_message_list(whole)
        for record in whole.items() if holds_records else [whole]:
            if record.value != {}:  # That is how an OTLP request with no spans is written.
                yield line, record


def _format_of(record: Node) -> JsonFormat | None:
    return next((json_format for json_format in JSON_FORMATS if json_format.recognises(record)), None)


def _has_traces_ahead(records: Iterator[tuple[int, Node]]) -> bool:
    return any(_format_of(record) for _, record in islice(records, _LOOKAHEAD_RECORDS))
