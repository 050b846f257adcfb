"""In every model API a result names its call, and either can be edited in place."""

import json
import random
from dataclasses import replace

import pytest

from chaostrace.chaos.protocols.anthropic import AnthropicMessages
from chaostrace.chaos.protocols.bedrock import Bedrock
from chaostrace.chaos.protocols.gemini import Gemini
from chaostrace.chaos.protocols.message import Message
from chaostrace.chaos.protocols.ollama import OllamaChat
from chaostrace.chaos.protocols.openai_chat import OpenAIChat
from chaostrace.chaos.protocols.openai_responses import OpenAIResponses
from chaostrace.faults.base import Reply, ToolUse, Turn
from real_clients import user

PATHS = {
    OpenAIChat: ("/chat/completions",) * 2,
    OpenAIResponses: ("/responses",) * 2,
    AnthropicMessages: ("/v1/messages",) * 2,
    Gemini: ("/v1/models/m:generateContent", "/v1/models/m:streamGenerateContent"),
    OllamaChat: ("/api/chat",) * 2,
    Bedrock: ("/model/m/converse", "/model/m/converse-stream"),
}


def request_to(kind, streamed=False, **body):
    return Message(b"", path=PATHS[kind][streamed], query="alt=sse").with_json(
        {"model": "m", "stream": streamed} | body
    )


def some_use(rng):
    arguments = json.dumps({"item": rng.choice(["tea", "thé\n", ""])}, ensure_ascii=False)
    return ToolUse(f"call_{rng.getrandbits(48):x}", rng.choice(["get_price", "refund"]), arguments)


async def test_a_result_answers_the_id_that_the_reply_gave(api, ask, under):
    async with under() as (url, run):
        said = await ask(url, [user("Tea?")], tools=True)
        await ask(url, [user("Tea?"), *api.tool_round(said.calls[0][0], "42")], tools=True)
    (use,), (*_, asked, result) = run.records[0].reply.tool_uses, run.records[1].call.payload
    assert use.id
    assert use.id == asked.tool_uses[0].id == result.answers


@pytest.mark.parametrize("kind", PATHS)
def test_calls_are_added_dropped_moved_and_changed_in_a_reply(kind, streamed):
    rng, api, request = random.Random(1), kind("up"), request_to(kind, streamed)
    for _ in range(30):
        response, uses = None, []
        for _ in range(4):
            uses = [rng.choice([use, replace(some_use(rng), id=use.id)]) for use in uses if rng.random() < 0.8]
            uses += [some_use(rng) for _ in range(rng.randrange(3))]
            wanted = Reply(rng.choice(["", "One moment."]), tool_uses=tuple(rng.sample(uses, len(uses))))
            response = api.write_reply(request, wanted, response)
            assert (api.read_reply(response), response.is_stream) == (wanted, streamed)


@pytest.mark.parametrize("kind", PATHS)
def test_calls_and_results_are_changed_in_a_request(kind):
    rng, api, empty = random.Random(2), kind("up"), request_to(kind)
    for _ in range(30):
        turns = [Turn("user", "Tea?")]
        for _ in range(3):
            uses = tuple(some_use(rng) for _ in range(rng.randint(1, 3)))
            turns += [Turn("assistant", "", uses), *(Turn("tool", f"Of {use.id}", answers=use.id) for use in uses)]
        request = api.write_call(empty, replace(api.read_call(empty, None), payload=tuple(turns)))
        call = api.read_call(request, None)
        results = [turn for turn in call.payload if turn.role == "tool"]
        assert [turn.text for turn in results] == [f"Of {use.id}" for turn in call.payload for use in turn.tool_uses]
        assert all(turn.text == f"Of {turn.answers}" for turn in results)
        chosen = rng.choice(results).answers
        edited = tuple(
            replace(
                turn,
                text="Changed" if turn.answers == chosen else turn.text,
                tool_uses=tuple(replace(u, arguments='{"n": 1}') if u.id == chosen else u for u in turn.tool_uses),
            )
            for turn in call.payload
        )
        assert api.read_call(api.write_call(request, replace(call, payload=edited)), None).payload == edited


def test_a_made_up_id_outlasts_a_shorter_history_and_another_spelling():
    def ids(*all_arguments):
        contents = [{"role": "model", "parts": [{"functionCall": {"name": "t", "args": a}}]} for a in all_arguments]
        turns = Gemini("up").read_call(request_to(Gemini, contents=contents), None).payload
        return [turn.tool_uses[0].id for turn in turns]

    whole = ids({"a": 1}, {"a": 2, "b": 3}, {"a": 1})
    assert len(set(whole)) == 3
    assert ids({"b": 3.0, "a": 2.0}) == whole[1:2]


def test_a_compatible_server_s_empty_ids_are_told_apart_and_stay_empty():
    calls = [{"id": "", "type": "function", "function": {"name": "t", "arguments": f'{{"n": {n}}}'}} for n in (1, 2)]
    results = [{"role": "tool", "tool_call_id": "", "content": text} for text in ("first", "second")]
    api, request = (
        OpenAIChat("up"),
        request_to(OpenAIChat, messages=[{"role": "assistant", "tool_calls": calls}, *results]),
    )
    call = api.read_call(request, None)
    asked, first, second = call.payload
    assert first.answers != second.answers
    assert [first.answers, second.answers] == [use.id for use in asked.tool_uses]
    renamed = replace(asked, tool_uses=(asked.tool_uses[0], replace(asked.tool_uses[1], arguments='{"n": 3}')))
    written = api.write_call(request, replace(call, payload=(renamed, first, replace(second, text="third"))))
    assert written.text == request.text.replace("second", "third").replace("2", "3")
