"""MLflow Tracing, which encodes every attribute as JSON, strings included."""

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, text
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[str, Kind] = {
    "LLM": "llm",
    "CHAT_MODEL": "llm",
    "TOOL": "tool",
    "AGENT": "agent",
    "GUARDRAIL": "guardrail",
    "MEMORY": "memory",
    "RETRIEVER": "memory",
    "EMBEDDING": "other",
    "RERANKER": "other",
}


def _read(span: Span) -> Reading:
    kind = _KINDS.get(str(_unquoted(span, "mlflow.spanType")).upper())
    model = _unquoted(span, "mlflow.llm.model")
    if kind == "llm" and model is None:
        request = decoded(text(span.attributes, "invocation_params", "mlflow.spanInputs"))
        model = text(request, "model", "model_name") if isinstance(request, dict) else None
    return Reading(
        kind=kind,
        name=model if kind == "other" else None,
        model=model,
        input=_unquoted(span, "mlflow.spanInputs"),
        output=_unquoted(span, "mlflow.spanOutputs"),
    )


def _unquoted(span: Span, key: str) -> str | None:
    value = text(span.attributes, key)
    return as_text(decoded(value)) if value and value.startswith('"') else value


def _usage(span: Span) -> Usage:
    usage = decoded(span.attributes.get("mlflow.chat.tokenUsage"))
    return count(usage, "input_tokens"), count(usage, "output_tokens")


CONVENTION = Convention(frozenset({"mlflow"}), _read, _usage)
