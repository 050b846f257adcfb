"""Which of a span's attributes and events tell a reader something that its name and content do not."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from chaostrace.detectors.content import parsed
from chaostrace.traces.span import Span

_TELLING = re.compile(
    r"status|state$|finish_?reason|stop_?reason|error|retr(y|ies)|attempt|timeout|deadline|seconds|[._]ms$|duration|latency"
    r"|queue|cache[._]?hit|polic(y|ies)|description|threshold|score",
    re.IGNORECASE,
)
# What instrumentation records of every call. Of these only the telling keys are shown, and of a program's own, all.
_CONVENTIONS = re.compile(
    r"(gen_ai|llm|ai|openinference|traceloop|langfuse|langsmith|mlflow|gcp|otel|http|net|network|server|client|url|rpc|db"
    r"|mcp|jsonrpc|code|thread|chaostrace|input|output|tool|agent|graph|span|metadata|entity|scope|user_agent|exception)\b"
)
_BOOKKEEPING = re.compile(
    r"(^|[._])(u?u?ids?|key|fingerprint|version|timestamp|created_at|\d+)($|\.)|[a-z]Id$|settings|^otel\.|^exception\."
)
_ORDINARY = {
    "ok",
    "unset",
    "200",
    "completed",
    "success",
    "stop",
    "tool_calls",
    "tool_use",
    "end_turn",
    "none",
    "null",
    "",
}
_CONTENT_EVENT = re.compile(r"exception$|gen_ai\.|data\.|metadata$")


def telling_attributes(span: Span) -> Iterator[tuple[str, Any]]:
    content = (span.input, span.output, span.error, span.name, span.component, span.agent)
    for key, value in span.attributes.items():
        if not _may_tell(key, span.kind != "other") or value in content:
            continue
        value = parsed(value) if isinstance(value, str) and value.startswith('["') else value
        value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
        is_repeated = isinstance(value, str) and f'"{value}"' in (span.output or "")[:200] and span.kind != "llm"
        if (
            str(value).lower() not in _ORDINARY
            and not is_repeated
            and not (key in ("error", "error.type") and (span.error or value is True))
        ):
            yield key, value
    if names := [str(each.get("name")) for each in span.events if not _CONTENT_EVENT.match(str(each.get("name")))]:
        yield "events", names


@lru_cache(maxsize=4096)
def _may_tell(key: str, is_a_call: bool) -> bool:
    return not _BOOKKEEPING.search(key) and bool(_TELLING.search(key) or (is_a_call and not _CONVENTIONS.match(key)))
