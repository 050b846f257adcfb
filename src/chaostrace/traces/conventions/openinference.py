"""OpenInference, as written by Arize Phoenix's instrumentors."""

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, first, flattened_messages, text
from chaostrace.traces.span import Kind, Span

_KINDS: dict[str, Kind] = {
    "LLM": "llm",
    "TOOL": "tool",
    "AGENT": "agent",
    "GUARDRAIL": "guardrail",
    "RETRIEVER": "memory",
    "EMBEDDING": "other",
    "RERANKER": "other",
}
_NAME_KEYS: dict[Kind | None, tuple[str, ...]] = {
    "tool": ("tool.name",),
    "agent": ("agent.name", "graph.node.id"),
    "other": ("embedding.model_name", "reranker.model_name"),
}


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("openinference.span.kind")).upper())
    # Messages come first, because the `output.value` of a model call often leaves out its tool calls.
    return Reading(
        kind=kind,
        name=text(attributes, *_NAME_KEYS.get(kind, ())),
        model=text(attributes, "llm.model_name"),
        agent=text(attributes, "agent.name"),
        input=first(
            flattened_messages(attributes, "llm.input_messages.", wrapper="message."), text(attributes, "input.value")
        ),
        output=first(
            flattened_messages(attributes, "llm.output_messages.", wrapper="message."), text(attributes, "output.value")
        ),
    )


def _usage(span: Span) -> Usage:
    return count(span.attributes, "llm.token_count.prompt"), count(span.attributes, "llm.token_count.completion")


CONVENTION = Convention(frozenset({"openinference", "llm", "input", "output"}), _read, _usage)
