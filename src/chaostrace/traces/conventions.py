"""Reads what a span means from its OpenTelemetry GenAI attributes."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chaostrace.traces.span import Kind, Span

_KIND_OF_OPERATION: dict[str, Kind] = {
    "chat": "llm",
    "text_completion": "llm",
    "generate_content": "llm",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "apply_guardrail": "guardrail",
}
_COMPONENT_KEYS: dict[Kind, str] = {
    "llm": "gen_ai.request.model",
    "tool": "gen_ai.tool.name",
    "agent": "gen_ai.agent.name",
    "delegation": "gen_ai.agent.name",
    "guardrail": "gen_ai.guardrail.name",
    "other": "gen_ai.tool.name",
}
_INPUT_KEYS = ("gen_ai.tool.call.arguments", "gen_ai.guardrail.content", "gen_ai.input.messages")
_OUTPUT_KEYS = ("gen_ai.tool.call.result", "gen_ai.guardrail.verdict", "gen_ai.output.messages")


def interpret(span: Span) -> Span:
    """Fill in a freshly read span's kind, agent, component, content and error from its attributes."""
    attributes = span.attributes
    kind = _kind(span)
    return replace(
        span,
        kind=kind,
        agent=None if kind == "delegation" else _text(attributes, "gen_ai.agent.name"),
        component=_text(attributes, _COMPONENT_KEYS[kind]),
        is_error=span.is_error or "error.type" in attributes,
        input=_text(attributes, *_INPUT_KEYS),
        output=_text(attributes, *_OUTPUT_KEYS),
    )


def _kind(span: Span) -> Kind:
    kind = _KIND_OF_OPERATION.get(str(span.attributes.get("gen_ai.operation.name")), "other")
    if kind == "agent" and span.role == "client":
        return "delegation"
    if kind == "tool" and span.role == "server":
        return "other"  # The far end of a call that the caller's span already counts.
    return kind


def _text(attributes: Mapping[str, Any], *keys: str) -> str | None:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return None
