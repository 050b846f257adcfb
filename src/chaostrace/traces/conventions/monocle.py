"""Monocle, which numbers a span's entities and keeps content in events."""

from collections.abc import Mapping
from typing import Any

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, event_attributes, text
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[str, Kind] = {
    "inference": "llm",
    "inference.framework": "llm",
    "agentic.tool.invocation": "tool",
    "agentic.invocation": "agent",
    "agentic.delegation": "delegation",
    "retrieval": "memory",
    # These lie inside the framework's span for the same call.
    "inference.modelapi": "other",
    "agentic.mcp.invocation": "other",
}


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("span.type")))
    return Reading(
        kind=kind,
        name=text(attributes, "entity.1.to_agent", "entity.1.name"),
        model=text(attributes, "entity.2.name") if kind == "llm" else None,
        agent=text(attributes, "entity.1.from_agent"),
        input=_content(event_attributes(span, "data.input"), "input", "query"),
        output=_content(event_attributes(span, "data.output"), "response", "output"),
    )


def _content(attributes: Mapping[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(value := attributes.get(key), list):
            # Each message is JSON of its own. Plain arguments stay strings, even those that look like numbers.
            return as_text([decoded(item) if str(item).startswith("{") else item for item in value])
    return text(attributes, *keys)


def _usage(span: Span) -> Usage:
    metadata = event_attributes(span, "metadata")
    return count(metadata, "prompt_tokens"), count(metadata, "completion_tokens")


CONVENTION = Convention(frozenset({"monocle_apptrace", "entity"}), _read, _usage)
