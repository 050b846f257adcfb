"""LangSmith's runs, whose content is LangChain's serialised objects or a provider's own request and reply."""

from typing import Any

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, text
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[str, Kind] = {
    "llm": "llm",
    "chat_model": "llm",
    "tool": "tool",
    "retriever": "memory",
    "embedding": "other",
}
_ROLES = {"human": "user", "ai": "assistant"}


def _read(span: Span) -> Reading:
    attributes = span.attributes
    kind = _KINDS.get(str(attributes.get("langsmith.span.kind")).lower())
    # Content that is hidden from LangSmith arrives as empty objects.
    sent, got = (attributes.get(f"langsmith.span.{side}") or None for side in ("inputs", "outputs"))
    is_error = False
    if kind == "llm":
        sent, got = _prompt(sent), _reply(got)
    elif kind == "tool":
        sent, got = _sole(sent, "input"), _fields(_sole(got, "output"))
        if isinstance(got, dict) and got.get("type") == "tool" and "content" in got:
            got, is_error = got["content"], got.get("status") == "error"
    return Reading(
        kind=kind,
        model=text(attributes, "langsmith.metadata.ls_model_name"),
        agent=text(attributes, "langsmith.metadata.lc_agent_name"),
        input=as_text(sent),
        output=as_text(got),
        is_error=is_error,
        error=as_text(got) if is_error else None,
    )


def _sole(value: Any, key: str) -> Any:
    """A value that is not an object is wrapped in one."""
    return value[key] if isinstance(value, dict) and value.keys() == {key} else value


def _fields(value: Any) -> Any:
    if not (isinstance(value, dict) and "lc" in value and isinstance(value.get("kwargs"), dict)):
        return value
    path = value.get("id")
    class_name = str(path[-1]) if isinstance(path, list) and path else ""
    return {"type": class_name.partition("Message")[0].lower()} | value["kwargs"]


def _unbatched(items: Any) -> list[Any]:
    """LangChain records a batch of calls, which nearly always holds one."""
    if not isinstance(items, list):
        return []
    return [item for each in items for item in (each if isinstance(each, list) else [each])]


def _prompt(inputs: Any) -> Any:
    messages = _unbatched(inputs.get("messages")) if isinstance(inputs, dict) else []
    return list(map(_message, messages)) or inputs


def _reply(outputs: Any) -> Any:
    choices = _unbatched(outputs.get("generations") or outputs.get("choices")) if isinstance(outputs, dict) else []
    return [_choice(choice) for choice in choices if isinstance(choice, dict)] or outputs


def _choice(choice: dict[str, Any]) -> Any:
    message = _message(choice.get("message") or {"role": "assistant", "content": choice.get("text")})
    details = choice.get("generation_info")
    reason = (details if isinstance(details, dict) else choice).get("finish_reason")
    return message | {"finish_reason": reason} if reason and isinstance(message, dict) else message


def _message(given: Any) -> Any:
    """In OpenAI's shape, without the ids and counts that differ from run to run."""
    message = _fields(given)
    if not isinstance(message, dict):
        return message
    role = str(message.get("role") or message.get("type")).partition("Message")[0].lower()
    calls = [*_unbatched(message.get("tool_calls")), *_unbatched(message.get("invalid_tool_calls"))]
    details = message.get("response_metadata")
    optional = {
        "tool_calls": list(map(_call, calls)),
        "tool_call_id": message.get("tool_call_id"),
        "refusal": message.get("refusal"),
        "finish_reason": details.get("stop_reason") if isinstance(details, dict) else None,
    }
    return {"role": _ROLES.get(role, role), "content": message.get("content")} | {
        k: v for k, v in optional.items() if v
    }


def _call(call: Any) -> Any:
    if not (isinstance(call, dict) and "args" in call):
        return call
    function = {"name": call.get("name"), "arguments": as_text(call["args"])}
    return {"id": call.get("id"), "type": "function", "function": function}


def _usage(span: Span) -> Usage:
    usage = decoded(span.attributes.get("langsmith.metadata.usage_metadata"))
    return count(usage, "input_tokens"), count(usage, "output_tokens")


CONVENTION = Convention(frozenset({"langsmith"}), _read, _usage)
