"""The two views of AgentChaosBench, which show each span by itself and cut its values at the end."""

import json
from collections import Counter
from typing import Any

from chaostrace.detectors.content import cut, parsed, readable
from chaostrace.detectors.views.abridging import bracketed
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace


def paper_lines(trace: Trace, preview: int) -> list[str]:
    """A line for each span. To the paper's fields it adds parents and inputs, and repeats compare whole inputs."""
    numbers = {span.span_id: number for number, span in enumerate(trace.spans, 1)}
    repeats = Counter((span.parent_id, span.name, span.input) for span in trace.spans)
    lines = []
    for span in trace.spans:
        parts = [f"#{numbers[span.span_id]}"]
        if span.parent_id in numbers:
            parts.append(f"in #{numbers[span.parent_id]}")
        parts += [span.kind, json.dumps(span.name[:100], ensure_ascii=False), f"{span.seconds * 1000:.0f}ms"]
        if span.is_error:
            parts.append(f"ERROR {_preview(span.error or '', preview)}")
        if span.input is not None and (count := repeats[span.parent_id, span.name, span.input]) > 1:
            parts.append(f"repeats={count}")
        # A model's input is the conversation so far, which the earlier lines already show.
        if span.input is not None and span.kind != "llm":
            parts.append(f"input={_preview(span.input, preview)}")
        # In a transcript, what the user says between replies is in no other span.
        if span.kind == "llm" and not trace.is_timed and (said := _last_user_message(span)):
            parts.append(f"user={_preview(said, preview)}")
        if span.output is not None and span.output != span.error:
            parts.append(f"size={len(span.output)} output={_preview(span.output, preview)}")
        lines.append(" ".join(parts))
    return lines


def _last_user_message(span: Span) -> str | None:
    messages = parsed(span.input or "")
    last = messages[-1] if isinstance(messages, list) and messages else None
    return json.dumps([last], ensure_ascii=False) if isinstance(last, dict) and last.get("role") == "user" else None


def _preview(content: str, characters: int) -> str:
    return bracketed(cut(" ".join(readable(content)[: 8 * characters].split()), characters))


def raw_lines(trace: Trace, limit: int) -> list[str]:
    return [json.dumps(_raw(number, span, limit), ensure_ascii=False) for number, span in enumerate(trace.spans, 1)]


def _raw(number: int, span: Span, limit: int) -> dict[str, Any]:
    return {
        "number": number,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "name": span.name,
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "status": {"error": cut(span.error or "", limit)} if span.is_error else {},
        "attributes": {k: cut(v, limit) if isinstance(v, str) else v for k, v in span.attributes.items()},
    }
