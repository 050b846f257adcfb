"""Traceloop's OpenLLMetry. Its models, messages and tokens are in the older GenAI form."""

from chaostrace.traces.conventions.reading import Convention, Reading, text
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[str, Kind] = {"tool": "tool", "agent": "agent", "guardrail": "guardrail"}
_REQUEST_KINDS: dict[str, Kind] = {"chat": "llm", "completion": "llm", "embedding": "other", "rerank": "other"}


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("traceloop.span.kind")))
    kind = kind or _REQUEST_KINDS.get(str(attributes.get("llm.request.type")))
    sent, got = text(attributes, "traceloop.entity.input"), text(attributes, "traceloop.entity.output")
    if kind == "tool":
        sent, got = _unwrapped(sent, "inputs", "input_str"), _unwrapped(got, "output")
    name = text(attributes, "gen_ai.guardrail.name", "traceloop.entity.name")
    return Reading(kind, text(attributes, "gen_ai.request.model") if kind == "other" else name, input=sent, output=got)


def _unwrapped(content: str | None, *keys: str) -> str | None:
    """The LangChain instrumentor wraps a tool's own arguments and result in its callback's `kwargs` and tags."""
    envelope = decoded(content)
    if isinstance(envelope, dict) and "kwargs" in envelope:
        for key in keys:
            if envelope.get(key) is not None:
                return as_text(envelope[key])
    return content


CONVENTION = Convention(frozenset({"traceloop", "llm"}), _read, lambda span: (None, None))
