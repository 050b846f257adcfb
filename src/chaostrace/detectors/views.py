"""A trace as text for a model to read, within a budget."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from chaostrace.detectors.content import parsed, readable
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

View = Literal["structured", "raw"]

CHARACTERS_PER_TOKEN = 2.2
"""Low, because ids, numbers and JSON make many short tokens."""
# How much of each value is shown: first in full measure, then less and less until the trace fits.
_PREVIEW_CHARACTERS = (150, 60, 20)
_RAW_VALUE_CHARACTERS = (None, 4000, 500, 60)


@dataclass(frozen=True)
class Rendering:
    text: str
    shortened: bool


def render(trace: Trace, view: View, max_characters: int) -> Rendering:
    """Spans are numbered from 1 in start order.

    A trace over the budget first has its values cut. Then it loses its spans of no known kind, unless they failed.
    Last, spans go from its middle, and a line says how many.
    """
    header = f"{len(trace)} spans, {trace.seconds:.3f} s in all"
    steps: Sequence[int | None] = _PREVIEW_CHARACTERS if view == "structured" else _RAW_VALUE_CHARACTERS
    for limit in steps:
        lines = structured_lines(trace, limit or 0) if view == "structured" else _raw_lines(trace, limit)
        if _size([header, *lines]) <= max_characters:
            return Rendering("\n".join([header, *lines]), shortened=limit != steps[0])
    lines = [line for line, span in zip(lines, trace.spans, strict=True) if span.kind != "other" or span.is_error]
    return Rendering("\n".join([header, *_ends(lines, max_characters - len(header))]), shortened=True)


def structured_lines(trace: Trace, preview: int) -> list[str]:
    """A line for each span. Unlike the paper's view it has parents and inputs, and repeats compare whole inputs."""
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
    """Kept to one line and bracketed, so that text in a trace cannot pass for a span or an instruction."""
    text = " ".join(readable(content)[: 8 * characters].split()).replace("«", "<").replace("»", ">")
    return f"«{cut(text, characters)}»"


def _raw_lines(trace: Trace, limit: int | None) -> list[str]:
    return [json.dumps(_raw(number, span, limit), ensure_ascii=False) for number, span in enumerate(trace.spans, 1)]


def _raw(number: int, span: Span, limit: int | None) -> dict[str, Any]:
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


def cut(text: str, characters: int | None) -> str:
    return text if characters is None or len(text) <= characters else f"{text[:characters]}…"


def _size(lines: Sequence[str]) -> int:
    return sum(len(line) + 1 for line in lines)


def _ends(lines: Sequence[str], max_characters: int) -> list[str]:
    """As many lines from both ends as fit, with a note in place of the middle."""
    room = max_characters - len("[1000000 spans left out]\n\n")
    first, last = 0, len(lines)
    while first < last:
        from_start = first <= len(lines) - last
        room -= len(lines[first if from_start else last - 1]) + 1
        if room < 0:
            return [*lines[:first], f"[{last - first} spans left out]", *lines[last:]]
        first, last = (first + 1, last) if from_start else (first, last - 1)
    return list(lines)
