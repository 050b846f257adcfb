"""The tools that a model was offered, as its request declares them."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from chaostrace.detectors.content import parsed
from chaostrace.traces.span import Span

Declaration = Mapping[str, Any]
"""A tool's definition as the request gives it, with its name and perhaps a description, a schema and annotations."""

# GenAI, OpenInference, OpenLLMetry, the Vercel AI SDK and MLflow.
_DEFINITIONS = re.compile(r"(\.|^)(tool\.definitions|tools|tools\.\d+\.tool\.json_schema|functions\.\d+\.name)$")
_DEEPEST = 4


def offered_tools(span: Span) -> dict[str, Declaration]:
    """By name. Empty if the span does not record them."""
    offered: dict[str, Declaration] = {}
    for key, value in span.attributes.items():
        if _holds_definitions(key):
            for each in value if isinstance(value, list | tuple) else [value]:
                if isinstance(each, str):
                    offered |= {each: {}} if key.endswith(".name") else _in_text(each)
                else:
                    offered |= _declarations(each, 0)
    return offered


@lru_cache(maxsize=1024)
def _holds_definitions(key: str) -> bool:
    return _DEFINITIONS.search(key) is not None


@lru_cache(maxsize=256)
def _in_text(text: str) -> dict[str, Declaration]:
    """Cached, because every request of a run repeats the same definitions."""
    return dict(_declarations(parsed(text), 0))


def _declarations(value: Any, depth: int) -> Iterator[tuple[str, Declaration]]:
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        yield value["name"], value
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _declarations(item, depth + 1)
