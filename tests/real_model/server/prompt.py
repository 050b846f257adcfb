"""Turn OpenAI's messages into the system, user and assistant turns that SmolLM2 was trained on."""

import json
from itertools import groupby
from pathlib import Path
from string import Template

from grammar import CALLS_CLOSE, CALLS_OPEN
from protocol import ApiError, FunctionCall, Message, Tool

# Adapted from the model card of HuggingFaceTB/SmolLM2-1.7B-Instruct (Apache 2.0), whose own wording forbids text.
_TOOLS = Template(Path(__file__).with_name("tools_prompt.txt").read_text().strip())


def to_turns(messages: list[Message], tools: list[Tool]) -> list[dict[str, str]]:
    """The conversation, with `tools` described in its system turn and tool results given as user turns."""
    names: dict[str, str] = {}
    turns = []
    for role, group in groupby(messages, lambda message: message.role):
        if role == "tool":
            # The card has no format for results, and the model echoes any that are wrapped in tags.
            turns.append({"role": "user", "content": "\n".join(_result(message, names) for message in group)})
            continue
        for message in group:
            names |= {call.id: call.function.name for call in message.tool_calls or []}
            turns.append({"role": "system" if role == "developer" else role, "content": _content(message)})
    if tools:
        described = _TOOLS.substitute(tools=json.dumps([tool.model_dump(exclude_none=True) for tool in tools]))
        own = [turns.pop(0)["content"]] if turns[0]["role"] == "system" else []
        turns.insert(0, {"role": "system", "content": "\n\n".join([*own, described])})
    return turns


def _content(message: Message) -> str:
    if not message.tool_calls:
        return message.text
    calls = ", ".join(_call(call.function) for call in message.tool_calls)
    return f"{message.text}{CALLS_OPEN}[{calls}]{CALLS_CLOSE}"


def _call(function: FunctionCall) -> str:
    # Arguments go in unparsed, since a history may hold malformed ones.
    return f'{{"name": {json.dumps(function.name)}, "arguments": {function.arguments}}}'


def _result(message: Message, names: dict[str, str]) -> str:
    if message.tool_call_id not in names:
        raise ApiError(
            f"tool_call_id {message.tool_call_id!r} is not among the earlier calls {list(names)}. "
            "Send the assistant message that made the call first.",
            param="messages",
        )
    return f"Result of {names[message.tool_call_id]}: {message.text}"
