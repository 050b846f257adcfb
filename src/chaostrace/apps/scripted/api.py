"""The scripted model's chat completions endpoint."""

import json
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from chaostrace.apps.scripted import CONTEXT_TOKENS
from chaostrace.apps.scripted.chat import Chat, Script, ToolCall, Turn, next_turn
from chaostrace.apps.text import MEMORY_HEADING
from chaostrace.common.seeding import stable_rng
from chaostrace.models.names import SCRIPTED_MODEL
from chaostrace.models.tokens import CHARACTERS_PER_TOKEN

OnError = Callable[[int | None, Exception, bool], None]
"""Called with a request's seed, the exception that its script raised, and whether bad data could explain it."""
OpenChat = Callable[[int | None, Script, str, Sequence[tuple[ToolCall, str]], random.Random], Chat]
"""Takes a request's seed, its script, the user's message, the calls so far and the script's generator."""
Pause = Callable[[int | None, Mapping[str, str], float], Awaitable[None]]
"""Takes a request's seed, its headers, and the seconds that its reply takes."""


def chat_completions_route(
    scripts: Mapping[str, Script], on_error: OnError, open_chat: OpenChat, pause: Pause
) -> Route:
    """`scripts` maps a system prompt to the script that plays it. The request's `seed` fixes every draw."""

    async def complete(request: Request) -> JSONResponse:
        body = await request.json()
        messages = body["messages"]
        prompt_tokens = _tokens([messages, body.get("tools")])
        if prompt_tokens > CONTEXT_TOKENS:
            return _refusal(
                f"This model's maximum context length is {CONTEXT_TOKENS} tokens. However, your messages resulted in "
                f"{prompt_tokens} tokens. Please reduce the length of the messages.",
                "context_length_exceeded",
            )
        script = scripts.get(messages[0]["content"].partition(MEMORY_HEADING)[0])
        if script is None:
            return _refusal("The scripted model plays only the sample applications' agents.", "unsupported_value")
        key = (body.get("seed"), messages[0]["content"], messages[1]["content"])
        chat = open_chat(key[0], script, messages[1]["content"], _history(messages), stable_rng(*key))
        rng = stable_rng(*key, len(messages))
        try:
            turn = next_turn(script, chat)
            message = _message(turn, rng)
        except Exception as error:
            on_error(key[0], error, False)
            return _refusal("The script failed.", "unsupported_value")
        if turn.stumble:
            on_error(key[0], turn.stumble, True)
        completion_tokens = _tokens(message)
        await pause(key[0], request.headers, _latency_seconds(completion_tokens, rng))
        return JSONResponse(
            {
                "id": f"chatcmpl-{uuid.uuid4().hex[:24]}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": SCRIPTED_MODEL,
                "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if turn.calls else "stop"}],
                "usage": {
                    "prompt_tokens": prompt_tokens,
                    "completion_tokens": completion_tokens,
                    "total_tokens": prompt_tokens + completion_tokens,
                },
            }
        )

    return Route("/v1/chat/completions", complete, methods=["POST"])


def _history(messages: Sequence[Mapping[str, Any]]) -> list[tuple[ToolCall, str]]:
    calls = {
        call["id"]: ToolCall(call["function"]["name"], _arguments(call["function"]["arguments"]))
        for message in messages
        for call in message.get("tool_calls") or ()
    }
    return [(calls[message["tool_call_id"]], message["content"]) for message in messages if message["role"] == "tool"]


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text  # This matches none of the script's calls, so the script makes the call again.


def _message(turn: Turn, rng: random.Random) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn.text}
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{rng.randbytes(12).hex()}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in turn.calls
        ]
    return message


def _latency_seconds(completion_tokens: int, rng: random.Random) -> float:
    """A hosted model's latency at about a hundredth of its scale: a fixed cost, a cost per token and a long tail."""
    seconds = (0.004 + 0.00006 * completion_tokens) * rng.lognormvariate(0, 0.4)
    return seconds * rng.uniform(3, 8) if rng.random() < 0.03 else seconds


def _tokens(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False)) // CHARACTERS_PER_TOKEN


def _refusal(message: str, code: str) -> JSONResponse:
    error = {"message": message, "type": "invalid_request_error", "param": "messages", "code": code}
    return JSONResponse({"error": error}, status_code=400)
