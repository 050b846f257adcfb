"""Answer one chat completions request."""

import json
import threading
import time
import uuid
from itertools import takewhile
from typing import Any

from engine import Engine, Generation
from grammar import CALLS_CLOSE, CALLS_OPEN, answer_grammar, calling_grammar
from prompt import to_turns
from protocol import ChatRequest, FunctionCall, Message, ToolCall


def complete(engine: Engine, request: ChatRequest, abandoned: threading.Event) -> dict[str, Any]:
    """The body of the reply: tool calls if the model makes new ones, and its answer otherwise.

    Left alone, SmolLM2 often repeats a call for ever. So, unless `tool_choice` demands a call, one that was already
    made since the last user message is dropped, even if it failed. If none is left, the model must answer.
    """
    functions = request.callable_functions()
    turns = to_turns(request.messages, request.tools if functions else [])
    if functions:
        generation = engine.generate(turns, calling_grammar(request, functions), request, abandoned)
        if not (generation.text.startswith(CALLS_OPEN) and generation.text.endswith(CALLS_CLOSE)):
            return _reply(request, generation, [])
        made = [] if request.must_call else _calls_made(request.messages)
        if calls := [call for call in _parse_calls(generation.text) if call.function not in made]:
            return _reply(request, generation, calls)
    return _reply(request, engine.generate(turns, answer_grammar(request), request, abandoned), [])


def _calls_made(messages: list[Message]) -> list[FunctionCall]:
    recent = takewhile(lambda message: message.role != "user", reversed(messages))
    return [call.function for message in recent for call in message.tool_calls or []]


def _parse_calls(text: str) -> list[ToolCall]:
    return [
        ToolCall(
            id=f"call_{uuid.uuid4().hex[:24]}",
            function=FunctionCall(name=call["name"], arguments=json.dumps(call["arguments"], ensure_ascii=False)),
        )
        for call in json.loads(text.removeprefix(CALLS_OPEN).removesuffix(CALLS_CLOSE))
    ]


def _reply(request: ChatRequest, generation: Generation, calls: list[ToolCall]) -> dict[str, Any]:
    if calls:
        message = {"role": "assistant", "content": None, "tool_calls": [call.model_dump() for call in calls]}
        finish_reason = "tool_calls"
    else:
        message = {"role": "assistant", "content": generation.text}
        finish_reason = "length" if generation.truncated else "stop"
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}],
        "usage": {
            "prompt_tokens": generation.prompt_tokens,
            "completion_tokens": generation.completion_tokens,
            "total_tokens": generation.prompt_tokens + generation.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": generation.cached_tokens},
        },
    }
