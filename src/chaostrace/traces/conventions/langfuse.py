"""The attributes of Langfuse's SDKs. Observations in a Langfuse export are given the same ones."""

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, text
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import decoded

_KINDS: dict[str, Kind] = {
    "generation": "llm",
    "tool": "tool",
    "agent": "agent",
    "guardrail": "guardrail",
    "retriever": "memory",
    "embedding": "other",
}


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("langfuse.observation.type")).lower())
    model = text(attributes, "langfuse.observation.model.name")
    return Reading(
        kind=kind,
        name=model if kind == "other" else None,
        model=model,
        input=text(attributes, "langfuse.observation.input"),
        output=text(attributes, "langfuse.observation.output"),
        is_error=str(attributes.get("langfuse.observation.level")).strip().upper() == "ERROR",
        error=text(attributes, "langfuse.observation.status_message"),
    )


def _usage(span: Span) -> Usage:
    usage = decoded(span.attributes.get("langfuse.observation.usage_details"))
    return (
        count(usage, "input", "input_tokens", "prompt_tokens", "promptTokens"),
        count(usage, "output", "output_tokens", "completion_tokens", "completionTokens"),
    )


CONVENTION = Convention(frozenset({"langfuse"}), _read, _usage)
