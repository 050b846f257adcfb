"""What can be measured of each span of one run, to compare it with others."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from chaostrace.detectors.content import canonical, parsed, readable
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_MOST_VALUES = 200
_MOST_ITEMS = 20
_DEEPEST = 6
_ANSWERING = ("tool", "guardrail", "memory")
_TYPE_NAMES = {str: "text", bool: "a flag", type(None): "null", int: "a number", float: "a number"}

Place = tuple[str | int, ...]
Callee = tuple[str, str]
"""A kind and a name."""


@dataclass(frozen=True, eq=False)
class Call:
    span: Span
    callee: Callee
    question: str
    values: dict[Place, Any]
    """The scalars of its result."""
    fields: frozenset[tuple[str, str]]
    """The names and types of those values."""
    amounts: dict[str, float]


_CALLS: WeakKeyDictionary[Trace, list[Call]] = WeakKeyDictionary()
"""Many cases share one baseline."""


def calls_of(trace: Trace) -> list[Call]:
    if trace not in _CALLS:
        last_prompts: dict[str | None, int] = {}
        _CALLS[trace] = [_call(span, dict(_amounts(trace, span, last_prompts))) for span in trace.spans]
    return _CALLS[trace]


def field_at(place: Place) -> str:
    return ".".join(key for key in place if isinstance(key, str))


def _call(span: Span, amounts: dict[str, float]) -> Call:
    values, question = {}, ""
    if span.kind in _ANSWERING and span.output is not None and not span.is_error:
        values = dict(islice(_scalars(parsed(readable(span.output)), ()), _MOST_VALUES))
        question = canonical(parsed(span.input)) if span.input is not None else span.span_id
    fields = frozenset((field_at(place), _TYPE_NAMES.get(type(value), "")) for place, value in values.items())
    return Call(span, (span.kind, span.component or span.name), question, values, fields, amounts)


def _amounts(trace: Trace, span: Span, last_prompts: dict[str | None, int]) -> Iterator[tuple[str, float]]:
    if trace.is_timed and span.kind in (*_ANSWERING, "llm"):
        yield "time", span.seconds * 1000
    if trace.is_timed and span.kind != "llm" and (span.kind not in _ANSWERING or trace.children(span)):
        yield "own time", _own_ns(trace, span) / 1e6
    if span.kind in _ANSWERING and span.output is not None and not span.is_error:
        yield "size", len(span.output)
    if span.kind == "llm" and span.input is not None:
        yield "prompt growth", max(len(span.input) - last_prompts.get(span.parent_id, 0), 0)
        last_prompts[span.parent_id] = len(span.input)


def _own_ns(trace: Trace, span: Span) -> int:
    """The time in which nothing under it was running."""
    own, reached = 0, span.start_ns
    for child in trace.children(span):
        own += max(min(child.start_ns, span.end_ns) - reached, 0)
        reached = max(reached, child.end_ns)
    return own + max(span.end_ns - reached, 0)


def _scalars(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if not isinstance(value, dict | list) or not value or len(place) > _DEEPEST:
        yield place, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value[:_MOST_ITEMS]):
        yield from _scalars(item, (*place, key))
