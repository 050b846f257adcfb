"""Grammars, in llguidance's Lark dialect, that hold a reply to a JSON schema or to well-formed tool calls.

llama-cpp-python's own schema converter ignores numeric bounds and lets raw newlines into strings.
"""

import json
from typing import Any

from protocol import ChatRequest, Function

CALLS_OPEN, CALLS_CLOSE = "<tool_call>", "</tool_call>"

# Bounded white space, or a small model may write nothing else.
_JSON_OPTIONS = {"whitespace_pattern": r"[ \n]{1,12}", "coerce_one_of": True}
_NO_PARAMETERS = {"type": "object", "additionalProperties": False}
_TEXT = r"/[^<\s](?s:.*)/"  # The first character tells text from calls.


def answer_grammar(request: ChatRequest) -> str | None:
    """The grammar of a reply without tool calls, or None if any text will do."""
    if request.answer_schema is None and not request.tools:
        return None
    return f"start: {_answer(request)}"


def calling_grammar(request: ChatRequest, functions: list[Function]) -> str:
    """The grammar of a reply that may be a list of calls, which the model leaves empty when it needs no tool."""
    calls = "call" if request.parallel_tool_calls is False else 'call ("," SPACE? call)*'
    if request.must_call:
        start = f'"{CALLS_OPEN}[" SPACE? {calls} SPACE? "]{CALLS_CLOSE}"'
    else:
        start = f'answer | "{CALLS_OPEN}[" (SPACE? {calls} SPACE?)? "]{CALLS_CLOSE}"'
    rules = [
        f"start: {start}",
        f"answer: {_answer(request)}",
        r"SPACE: /[ \n]/",
        "call: " + " | ".join(f"call_{index}" for index in range(len(functions))),
    ]
    for index, function in enumerate(functions):
        opening = f'{{"name": {json.dumps(function.name)}, "arguments": '
        rules.append(f'call_{index}: {json.dumps(opening)} arguments_{index} "}}"')
        rules.append(f"arguments_{index}: {_json(_closed(function.parameters or _NO_PARAMETERS))}")
    return "\n".join(rules)


def _answer(request: ChatRequest) -> str:
    return _TEXT if request.answer_schema is None else _json(request.answer_schema)


def _closed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Forbid arguments that the function does not declare, unless its schema says otherwise."""
    return {"additionalProperties": False, **parameters} if "properties" in parameters else parameters


def _json(schema: dict[str, Any]) -> str:
    return "%json " + json.dumps({**schema, "x-guidance": _JSON_OPTIONS})
