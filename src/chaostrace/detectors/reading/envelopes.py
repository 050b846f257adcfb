"""Takes a tool's arguments and result out of the wrappers that frameworks put around them."""

import ast
import re
from typing import Any

from chaostrace.detectors.content import parsed

_DEEPEST = 4
# LangChain's ToolMessage, as Python prints it.
_PRINTED_MESSAGE = re.compile(r"""content=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+") .*tool_call_id=""", re.DOTALL)
_BESIDE_CONTENT = {"content", "isError", "structuredContent", "status", "toolUseId", "_meta", "meta", "resultType"}


def bare_arguments(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"} and not value["args"]:
        return value["kwargs"]
    return value


def bare_result(value: Any) -> tuple[Any, bool]:
    """The result itself, and whether a wrapper marked it as an error."""
    failed = False
    for _ in range(_DEEPEST):
        inner = _inside(value)
        if inner is value:
            break
        failed |= isinstance(value, dict) and (value.get("isError") is True or value.get("status") == "error")
        value = parsed(inner) if isinstance(inner, str) else inner
    return value, failed


def _inside(value: Any) -> Any:
    if isinstance(value, str) and (printed := _PRINTED_MESSAGE.match(value)):
        try:
            return ast.literal_eval(printed[1])
        except (ValueError, SyntaxError):
            return value
    if isinstance(value, list) and len(value) == 1 and isinstance(block := value[0], dict):
        # A lone content block.
        return block["text"] if block.get("type") == "text" and "text" in block else block.get("json", value)
    if not isinstance(value, dict):
        return value
    if "content" in value and (
        "tool_call_id" in value or (isinstance(value["content"], list) and value.keys() <= _BESIDE_CONTENT)
    ):
        return value["content"]
    messages = (value.get(key) for key in ("data", "kwargs", "output"))
    return next((m for m in messages if isinstance(m, dict) and "tool_call_id" in m and "content" in m), value)
