"""Reads a model call's request and reply, in whichever convention they were recorded."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from chaostrace.detectors.content import canonical, parsed
from chaostrace.detectors.evidence.calls import Run, TracedCall, once_per_run

_DEEPEST = 8
_ATTRIBUTE_LIMIT = 128
_FINISH_KEY = re.compile(r"(finish|stop|done)_?reasons?$", re.IGNORECASE)
_FINISH_IN_REPLY = re.compile(r'(?<!\\)"(?:finish|stop|done)_?reason": ?(?:"(\w*)"|null)', re.IGNORECASE)
_NO_REASON = {"", "none", "null", "unknown"}
_ID_KEY = re.compile(r"(^|[._])id$|Id$")


class Turn(NamedTuple):
    role: str
    content: str
    """Without the ids of tool calls, which are new in every run."""


@once_per_run
def conversations(run: Run) -> dict[TracedCall, tuple[Turn, ...]]:
    """The turns of each model request that was captured whole."""
    read = {call: _turns(call) for call in run.of_kind("llm") if not may_lack_attributes(call)}
    return {call: turns for call, turns in read.items() if turns}


def finish_reason(run: Run, call: TracedCall) -> str | None:
    """Empty if the span has a place for one and gives none. None if it has no such place."""
    spans = [call.span, *(span for span in run.trace.descendants(call.span) if span.kind == "llm")]
    stated = [value for span in spans for key, value in span.attributes.items() if _FINISH_KEY.search(key)]
    stated += _FINISH_IN_REPLY.findall(call.output or "")
    words = (word.lower() for value in stated for word in re.findall(r"\w+", str(value)))
    return next((word for word in words if word not in _NO_REASON), "") if stated else None


def may_lack_attributes(call: TracedCall) -> bool:
    """The SDK drops attributes beyond its limit."""
    return len(call.span.attributes) == _ATTRIBUTE_LIMIT


def requested_calls(value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every convention gives a requested call as an object with a name and arguments, somewhere in the reply."""
    if isinstance(value, dict):
        name = value.get("name") or value.get("toolName")
        key = next((key for key in ("arguments", "args", "input") if key in value), None)
        if isinstance(name, str) and key:
            yield name, parsed(value[key]) if isinstance(value[key], str) else value[key]
            return
        value = list(value.values())
    if isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            yield from requested_calls(item, depth + 1)


def without_ids(value: Any, depth: int = 0) -> Any:
    if depth < _DEEPEST and isinstance(value, dict):
        return {key: without_ids(item, depth + 1) for key, item in value.items() if not _is_id(key)}
    return [without_ids(item, depth + 1) for item in value] if depth < _DEEPEST and isinstance(value, list) else value


@lru_cache(maxsize=1024)
def _is_id(key: str) -> bool:
    return bool(_ID_KEY.search(key))


def _turns(call: TracedCall) -> tuple[Turn, ...]:
    messages = parsed(call.input or "")
    if isinstance(messages, dict):
        messages = messages.get("messages")
    if not isinstance(messages, list) or not all(isinstance(each, dict) and "role" in each for each in messages):
        return ()
    return tuple(Turn(str(each["role"]), canonical(without_ids(each))) for each in messages)
