"""The OpenTelemetry GenAI conventions, their older event and prompt forms, and Google ADK's additions."""

import re
from collections.abc import Mapping
from typing import Any

from chaostrace.traces.conventions.reading import (
    Convention,
    Reading,
    Usage,
    count,
    event_attributes,
    first,
    flattened_messages,
    text,
)
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[str, Kind] = {
    "chat": "llm",
    "text_completion": "llm",
    "generate_content": "llm",
    "embeddings": "other",
    "create_agent": "other",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "apply_guardrail": "guardrail",
    "retrieval": "memory",
    **dict.fromkeys(("create_memory", "search_memory", "update_memory", "upsert_memory", "delete_memory"), "memory"),
}
_NAME_KEYS: dict[Kind | None, tuple[str, ...]] = {
    "tool": ("gen_ai.tool.name",),
    "agent": ("gen_ai.agent.name",),
    "guardrail": ("gen_ai.guardrail.name",),
    "memory": ("gen_ai.memory.store.name", "gen_ai.memory.store.id", "gen_ai.data_source.id"),
    "other": ("gen_ai.tool.name", "gen_ai.request.model"),
}
_INPUT_KEYS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gen_ai.guardrail.content",
    "gen_ai.input.messages",
    "gen_ai.retrieval.query.text",
    "gen_ai.memory.query.text",
    "gen_ai.prompt",
    "gcp.vertex.agent.tool_call_args",
)
_OUTPUT_KEYS = (
    "gen_ai.tool.call.result",
    "gen_ai.guardrail.verdict",
    "gen_ai.output.messages",
    "gen_ai.retrieval.documents",
    "gen_ai.memory.records",
    "gen_ai.completion",
    "gen_ai.output",
    "gcp.vertex.agent.tool_response",
)
_PROMPT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_COMPLETION_EVENTS = {"gen_ai.choice": "assistant"}
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
# ADK sums up parallel calls in one more span, beside the span of each call.
_ADK_MERGED_TOOLS = "(merged tools)"
_NO_CHAT = re.compile(r"agent|workflow|chain|graph|task|loop|cycle|step|team|crew|session|tool|embed|rank", re.I)
"""An operation of another name that names a model is a call to it, unless it is one of these."""


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("gen_ai.operation.name")))
    name = text(attributes, *_NAME_KEYS.get(kind, ()))
    agent = text(attributes, "gen_ai.agent.name")
    if kind == "agent" and span.role == "client":
        kind, agent = "delegation", None
    elif kind == "tool" and (span.role == "server" or name == _ADK_MERGED_TOOLS):
        kind = "other"  # Another span already counts this call.
    return Reading(
        kind=kind,
        name=name,
        model=text(attributes, "gen_ai.request.model", "gen_ai.response.model"),
        agent=agent,
        input=_content(span, _INPUT_KEYS, "prompt", _PROMPT_EVENTS, "gcp.vertex.agent.llm_request"),
        output=_content(span, _OUTPUT_KEYS, "completion", _COMPLETION_EVENTS, "gcp.vertex.agent.llm_response"),
    )


def _content(span: Span, keys: tuple[str, ...], side: str, roles: Mapping[str, str], adk_key: str) -> str | None:
    if (content := text(span.attributes, *keys)) is not None:
        return content
    adk_content = text(span.attributes, adk_key)
    return first(
        flattened_messages(span.attributes, f"gen_ai.{side}."),
        _content_of_events(span, keys, side, roles) if span.events else None,
        None if adk_content == "{}" else adk_content,  # ADK's placeholder for content that it did not capture.
    )


def _content_of_events(span: Span, keys: tuple[str, ...], side: str, roles: Mapping[str, str]) -> str | None:
    messages = [_message(roles[event["name"]], event["attributes"]) for event in span.events if event["name"] in roles]
    return first(
        text(event_attributes(span, _DETAILS_EVENT), *keys),
        text(event_attributes(span, f"gen_ai.content.{side}"), *keys),
        as_text(messages) if messages and _events_have_content(span) else None,
    )


def _events_have_content(span: Span) -> bool:
    """With capture off, the events still come, with ids and finish reasons. They must not pass for empty messages."""
    events = (event for event in span.events if event["name"] in _PROMPT_EVENTS | _COMPLETION_EVENTS)
    messages = (_message("", event["attributes"]) for event in events)
    return any(each.get("content") or each.get("message") or '"arguments"' in str(as_text(each)) for each in messages)


def _message(role: str, attributes: Mapping[str, Any]) -> dict[str, Any]:
    body = decoded(attributes.get("gen_ai.event.content"))
    if not isinstance(body, dict):
        body = {key: value for key, value in attributes.items() if not key.startswith(("gen_ai.", "event."))}
    if isinstance(body.get("message"), dict):  # A choice wraps its message.
        body = body.pop("message") | body
    if role == "tool" and "id" in body:
        body["tool_call_id"] = body.pop("id")
    return {"role": role, **body}


def _read_unnamed_operation(span: Span) -> Reading:
    attributes = span.attributes
    if "gen_ai.operation.name" not in attributes and span.role != "server":
        if "gen_ai.guardrail.name" in attributes:
            return Reading("guardrail", text(attributes, "gen_ai.guardrail.name"))
        if "gen_ai.tool.name" in attributes:
            return Reading("tool", text(attributes, "gen_ai.tool.name"))
        if "gen_ai.request.model" in attributes:
            return Reading("llm")
    operation = str(attributes.get("gen_ai.operation.name", ""))
    if operation and "gen_ai.request.model" in attributes and span.role != "server" and not _NO_CHAT.search(operation):
        return Reading("llm")
    return Reading("other", text(attributes, "gen_ai.tool.name"))


def _usage(span: Span) -> Usage:
    return (
        count(span.attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        count(span.attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    )


CONVENTION = Convention(frozenset({"gen_ai", "gcp"}), _read, _usage)
UNNAMED_OPERATION = Convention(frozenset({"gen_ai"}), _read_unnamed_operation, _usage)
"""Older instrumentors name no operation, or one of their own, so the kind is inferred from what else they record."""
