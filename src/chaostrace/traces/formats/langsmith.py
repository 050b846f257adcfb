"""LangSmith's runs: from its SDK, its query API, its command line or a bulk export, flat or with `child_runs`."""

from collections.abc import Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.node import JsonFormat, Node
from chaostrace.traces.span import Span

# Exports that keep them beside the run, and not in `extra.metadata`.
_METADATA = ("metadata", "custom_metadata")


def _is_run(node: Node) -> bool:
    return node.has("runType") and (node.has("id") or node.has("runId"))


def _recognises(record: Node) -> bool:
    return _is_run(record) or (record.has("runs") and record.field("runs").starts_with(_is_run))


def _read(record: Node) -> Iterator[Span]:
    runs = [record] if _is_run(record) else record.field("runs").items()
    pending: list[tuple[Node, Span | None]] = [(run, None) for run in reversed(runs)]
    while pending:
        run, enclosing = pending.pop()
        yield (span := _span(run, enclosing))
        pending += [(child, span) for child in reversed(run.field("childRuns").items())]


def _span(run: Node, enclosing: Span | None) -> Span:
    own, parent = run.field("id", "runId"), run.field("parentRunId")
    attributes = _attributes(run) | {"langsmith.span.id": own.content()}
    start_ns = fields.any_time_ns(fields.start_time(run, "startTime"))
    start_ns, end_ns = fields.interval(start_ns, fields.any_time_ns(run.field("endTime")), attributes)
    # The traceback follows the exception, with nothing between them.
    whole_error = run.field("error").text()
    error = whole_error.partition("Traceback (most recent call last)")[0].strip() or whole_error
    if error != whole_error:
        attributes["exception.stacktrace"] = whole_error
    parent_id: str | None
    if enclosing:
        trace_id, parent_id = enclosing.trace_id, enclosing.span_id
    else:
        trace = run.field("traceId") if parent.value or run.field("traceId").value else own
        trace_id = fields.free_id(trace, fields.TRACE_DIGITS)
        parent_id = fields.free_id(parent, fields.SPAN_DIGITS) if parent.value else None
    return interpret(
        Span(
            trace_id=trace_id,
            span_id=fields.free_id(own, fields.SPAN_DIGITS),
            parent_id=parent_id,
            name=run.field("name").text(),
            start_ns=start_ns,
            end_ns=end_ns,
            is_error=bool(error) or run.field("status").text().lower() == "error",
            error=error or None,
            attributes=attributes,
        )
    )


def _attributes(run: Node) -> dict[str, Any]:
    """The names are those that LangSmith's SDK sends over OTLP, so that one convention reads both."""
    extra = run.field("extra").unpacked()
    metadata = run.field(*_METADATA).unpacked().mapping() | extra.field("metadata").mapping()
    usage = run.field("tokenUsage") if run.has("tokenUsage") else run
    attributes = {
        "langsmith.span.kind": run.field("runType").text(),
        "langsmith.span.inputs": run.field("inputs").unpacked().content(),
        "langsmith.span.outputs": run.field("outputs").unpacked().content(),
        "gen_ai.tool.definitions": extra.field("invocation_params").field("tools").content(),
        "gen_ai.tool.call.id": extra.field("tool_call_id").content(),
        "gen_ai.usage.input_tokens": usage.field("promptTokens").content() or None,
        "gen_ai.usage.output_tokens": usage.field("completionTokens").content() or None,
        **{f"langsmith.metadata.{key}": value for key, value in metadata.items()},
    }
    return {key: value for key, value in attributes.items() if value is not None}


FORMAT = JsonFormat("LangSmith runs", _recognises, _read)
