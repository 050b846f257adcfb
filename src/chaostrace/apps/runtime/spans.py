"""Spans in the OpenTelemetry GenAI conventions. Each records what its caller sent and got."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode

_tracer = trace.get_tracer("agent-runtime")


@contextmanager
def operation(
    name: str,
    subject: str,
    attributes: Mapping[str, str],
    *,
    kind: SpanKind = SpanKind.INTERNAL,
    context: Context | None = None,
) -> Iterator[Span]:
    # No exception event is recorded, because its stack trace would hold this machine's paths.
    with _tracer.start_as_current_span(
        f"{name} {subject}",
        context,
        kind,
        {"gen_ai.operation.name": name, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except asyncio.CancelledError:
            fail(span, "cancelled", "the caller stopped waiting")
            raise
        except Exception as error:
            fail(span, type(error.__cause__ or error).__name__, str(error))
            raise


def fail(span: Span, error_type: str, message: str) -> None:
    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR, message)


def text_message(role: str, text: str) -> str:
    return messages([{"role": role, "content": text}])


def messages(chat_messages: Sequence[Mapping[str, Any]]) -> str:
    """Chat completion messages in the conventions' role-and-parts form."""
    return json.dumps([{"role": m["role"], "parts": _parts(m)} for m in chat_messages], ensure_ascii=False)


def _parts(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    parts = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    return parts + [{"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", ())]
