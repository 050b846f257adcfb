"""MCP sends a result twice, as text and as structured data, and clients read either. So a fault must change both."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from chaostrace.chaos.protocols.message import member, objects, text_of

Form = Literal["plain", "whole", "string", "wrapped", "list", "prose"]
"""How the data goes with the text. There is none (`plain`), or it is the text's JSON (`whole`).

Servers put what is not an object in {"result": ...}: the text itself (`string`), its JSON (`wrapped`), or a `list` that
has a block of text for each item. With `prose`, the text only talks about the data.
"""

_NOT_JSON = object()


def text_of_result(result: Mapping[str, Any]) -> str:
    """A list is read as one JSON array, so that a fault finds its items and their fields."""
    text, data = text_of(result.get("content")), result.get("structuredContent")
    if data is None:
        return text
    if form_of_result(result) == "list":
        return json.dumps(data["result"], ensure_ascii=False)
    return text or json.dumps(data, ensure_ascii=False)


def form_of_result(result: Mapping[str, Any]) -> Form:
    text, data = text_of(result.get("content")), result.get("structuredContent")
    if data is None:
        return "plain"
    value = _parsed(text)
    if not text or value == data:
        return "whole"
    if isinstance(data, dict) and list(data) == ["result"]:
        inner = data["result"]
        blocks = sum(block.get("type") == "text" for block in objects(result, "content"))
        if inner == text:
            return "string"
        if isinstance(inner, list) and inner != value and len(list(_leaves(inner))) == blocks:
            return "list"
        if value is not _NOT_JSON:
            return "wrapped"
    return "whole" if isinstance(value, dict) else "prose"


def form_of_tool(tool: Mapping[str, Any] | None, text: str) -> Form:
    """The form to use for a forged result, where there is no real one to copy."""
    is_object = isinstance(value := _parsed(text), dict)
    if tool is None:  # A client may list the tools only after the call, and then require structured content.
        return "whole" if is_object else "string"
    if not isinstance(schema := tool.get("outputSchema"), dict):
        return "plain"
    if not isinstance(fields := schema.get("properties"), dict) or list(fields) != ["result"]:
        return "whole"
    types = [member(each, "type") for each in (fields["result"], *objects(fields["result"], "anyOf"))]
    if "array" in types and (isinstance(value, list) or "string" not in types):
        return "list"
    if "string" in types:
        return "string"
    return "whole" if is_object and list(value) == ["result"] else "wrapped"


def with_text(result: Mapping[str, Any], text: str, form: Form) -> dict[str, Any]:
    """`result` with both its text and its structured content set to `text`. Blocks that are not text are kept."""
    value, data, texts = _parsed(text), result.get("structuredContent"), [text]
    match form:
        case "list" if isinstance(value, list):
            data, texts = {"result": value}, [_block_text(item) for item in _leaves(value)] or texts
        case "list":
            data = {"result": [text]}
        case "string" | "wrapped":
            data = {"result": text if form == "string" or value is _NOT_JSON else value}
        case "whole" | "prose" if isinstance(value, dict) or type(value) is type(data):
            data = value
        case "whole":
            data = {}
    others = [block for block in objects(result, "content") if block.get("type") != "text"]
    written = {key: kept for key, kept in result.items() if key != "structuredContent"}
    written["content"] = [*({"type": "text", "text": each} for each in texts), *others]
    return written if form == "plain" else written | {"structuredContent": data}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _leaves(items: list[Any]) -> Iterator[Any]:
    """The items that get a block each: a list inside a list is flattened, and null has none."""
    waiting = items[::-1]
    while waiting:
        if isinstance(item := waiting.pop(), list):
            waiting += item[::-1]
        elif item is not None:
            yield item


def _block_text(item: Any) -> str:
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, separators=(",", ":"))
