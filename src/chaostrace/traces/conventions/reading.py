"""What one convention can tell about a span, and the look-ups that conventions share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from chaostrace.traces.span import Kind, Span
from chaostrace.traces.values import as_text

Usage = tuple[int | None, int | None]
"""Input and output tokens."""

# Real messages go seven deep. The cap keeps a key of endless dots from nesting without limit.
_MAX_KEY_PARTS = 16


class Reading(NamedTuple):
    """None leaves a field to the other conventions on the span."""

    kind: Kind | None = None
    name: str | None = None
    """The tool, agent, guardrail or memory. It counts only if the span turns out to be of `kind`."""
    model: str | None = None
    agent: str | None = None
    input: str | None = None
    output: str | None = None
    is_error: bool = False
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Convention:
    namespaces: frozenset[str]
    """It is asked only about spans with an attribute or event whose name starts with one of these, up to a dot."""
    read: Callable[[Span], Reading]
    usage: Callable[[Span], Usage]


def text(attributes: Mapping[str, Any], *keys: str) -> str | None:
    """The first of `keys` that has a value, as text."""
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return as_text(value)
    return None


def first(*candidates: str | None) -> str | None:
    """Like `or`, except that empty content is content."""
    for candidate in candidates:
        if candidate is not None:
            return candidate
    return None


def count(attributes: object, *keys: str) -> int | None:
    """The first of `keys` that holds a whole number. Some exports write every attribute as a string."""
    if isinstance(attributes, Mapping):
        for key in keys:
            digits = str(attributes.get(key)).removesuffix(".0")
            if digits.isdecimal() and len(digits) < 19:
                return int(digits)
    return None


def event_attributes(span: Span, name: str) -> Mapping[str, Any]:
    """The attributes of the last event called `name`."""
    for event in reversed(span.events):
        if event["name"] == name:
            attributes: Mapping[str, Any] = event["attributes"]
            return attributes
    return {}


def flattened_messages(attributes: Mapping[str, Any], prefix: str, *, wrapper: str = "") -> str | None:
    """Gather `{prefix}N.{wrapper}role` and its like into a JSON list of messages, in the order of N."""
    messages: dict[str, Any] = {}
    for key, value in attributes.items():
        if not key.startswith(prefix):
            continue
        index, _, field = key[len(prefix) :].partition(".")
        if not (index.isdecimal() and field):
            continue
        *parents, leaf = index, *field.removeprefix(wrapper).split(".", _MAX_KEY_PARTS)
        node = messages
        for part in parents:
            if not isinstance(node.get(part), _Branch):
                node[part] = _Branch()
            node = node[part]
        node[leaf] = value
    return as_text(_with_lists(_Branch(messages))) if messages else None


class _Branch(dict[str, Any]):
    """A level made from dotted keys, as opposed to an attribute's own value, which must not be changed."""


def _with_lists(node: Any) -> Any:
    if not isinstance(node, _Branch):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda index: (len(index), index))]
    return {key: _with_lists(value) for key, value in node.items()}
