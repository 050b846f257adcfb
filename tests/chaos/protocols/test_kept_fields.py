"""An edit changes what the fault changed, and nothing else."""

import copy
import json
from dataclasses import replace

import pytest

from chaostrace.chaos.protocols.anthropic import AnthropicMessages
from chaostrace.chaos.protocols.bedrock import Bedrock
from chaostrace.chaos.protocols.gemini import Gemini
from chaostrace.chaos.protocols.message import Message
from chaostrace.chaos.protocols.ollama import OllamaChat
from chaostrace.chaos.protocols.openai_chat import OpenAIChat
from chaostrace.chaos.protocols.openai_responses import OpenAIResponses
from chaostrace.faults.base import Reply, ToolUse
from provider_servers import bedrock_reply, gemini_reply, ollama_reply
from stack_servers import _chat, _messages, _responses

CALL = ("call_1", "get_price", '{"item": "tea"}')
SIGNED = {"extra_content": {"google": {"thought_signature": "abc"}}}


def message(document, path=""):
    return Message(b"", path=path).with_json(document)


def with_unknown_fields(value, key=""):
    if isinstance(value, list):
        return list(map(with_unknown_fields, value))
    if not isinstance(value, dict) or key in ("input", "args", "arguments"):
        return value
    return {key: with_unknown_fields(each, key) for key, each in value.items()} | {"novel": key or 1}


@pytest.mark.parametrize(
    ("api", "whole"),
    [
        (OpenAIChat, _chat({"model": "m"}, [], CALL)[0]),
        (OpenAIResponses, _responses({"model": "m"}, [], CALL)[0]),
        (AnthropicMessages, _messages({"model": "m"}, [], CALL)[0]),
        (Gemini, gemini_reply([], CALL)[0]),
        (OllamaChat, ollama_reply([], CALL)[0]),
        (Bedrock, bedrock_reply([], CALL)[0]),
    ],
)
def test_a_renamed_call_is_the_only_change(api, whole):
    api, original = api("up"), message(with_unknown_fields(whole))
    reply = api.read_reply(original)
    renamed = replace(reply, tool_uses=(replace(reply.tool_uses[0], name="get_prize"),))
    written = api.write_reply(message({"stream": False}), renamed, original).json
    expected = json.loads(original.text.replace("get_price", "get_prize"))
    for key in {"total_tokens", "totalTokens"} & set(written.get("usage", ())):  # The stand-ins do not add up.
        expected["usage"][key] = written["usage"][key]
    assert written == expected


def test_streamed_reasoning_and_signatures_are_put_together_and_kept():
    details = {"type": "reasoning.text", "format": "f", "index": 0}
    deltas = [
        {"role": "assistant", "reasoning_content": "ha", "reasoning_details": [details | {"text": "ha"}], "lane": "a"},
        {"role": "assistant", "reasoning_content": "ha", "reasoning_details": [details | {"text": "ha"}], "lane": "a"},
        {"reasoning_content": None, "reasoning_details": [{"type": "reasoning.encrypted", "index": 0, "data": "x"}]},
        {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "t", "arguments": "{"}, **SIGNED}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
    ]
    original = Message(b"").with_events({"choices": [{"delta": delta}]} for delta in deltas)
    broken = Reply("", tool_uses=(ToolUse("c", "t", "{"),))
    written = OpenAIChat("up").write_reply(message({"stream": True}), broken, original)
    assert written.documents[0]["choices"][0]["delta"] == {
        "role": "assistant",
        "content": None,
        "lane": "a",
        "reasoning_content": "haha",
        "reasoning_details": [details | {"text": "haha"}, *deltas[2]["reasoning_details"]],
        "tool_calls": [
            {"index": 0, "id": "c", "type": "function", "function": {"name": "t", "arguments": "{"}} | SIGNED
        ],
    }


def test_a_made_up_call_has_the_signature_of_the_call_before_it():
    earlier = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "t"}, **SIGNED}]}
    original = message(_chat({"model": "m"}, ["Done."], None)[0])
    again = Reply("", tool_uses=(ToolUse("b", "t", "{}"),))
    written = OpenAIChat("up").write_reply(message({"messages": [earlier, {"role": "tool"}]}), again, original)
    (call,) = written.json["choices"][0]["message"]["tool_calls"]
    assert (call["id"], call["extra_content"]) == ("b", SIGNED["extra_content"])


@pytest.mark.parametrize(
    ("text", "calls", "order"),
    [
        ("Hi", "ab", "r1 fc_a r2 msg r3 fc_b"),
        ("Hi", "b", "r2 msg r3 fc_b"),
        ("Hi", "azb", "r1 fc_a new r2 msg r3 fc_b"),
        ("", "zb", "r1 fc_a r2 msg r3 fc_b"),
        ("Done", "", "r2 msg"),
    ],
)
def test_reasoning_stays_with_the_item_after_it(text, calls, order):
    a, b = ({"type": "function_call", "id": f"fc_{each}", "call_id": each, "name": "t"} for each in "ab")
    said = {"type": "message", "id": "msg", "content": [{"type": "output_text", "text": "Hello"}]}
    output = [each for n, item in enumerate((a, said, b), 1) for each in ({"type": "reasoning", "id": f"r{n}"}, item)]
    reply, api = Reply(text, tool_uses=tuple(ToolUse(each, "t", "{}") for each in calls)), OpenAIResponses("up")
    written = api.write_reply(message({}), reply, message({"output": output}))
    assert " ".join(item["id"] if len(item["id"]) < 9 else "new" for item in written.json["output"]) == order
    assert api.read_reply(written) == reply


def parallel_calls(api):
    """A request with calls of the tools a, b and a, whose results are 1, 2 and 3."""
    rounds = list(zip("xyz", "aba", "123", strict=True))
    if api is Gemini:
        calls = [{"function_call": {"name": name}} for _, name, _ in rounds]
        results = [{"function_response": {"name": name, "response": {"n": text}}} for _, name, text in rounds]
        items = [{"role": "model", "parts": calls}, {"role": "user", "parts": [results[1], results[0], results[2]]}]
        return message({"contents": items}, "/v1/models/m:generateContent")
    if api is OllamaChat:
        calls = [{"function": {"name": name}} for _, name, _ in rounds]
        items = [{"role": "assistant", "tool_calls": calls}, *({"role": "tool", "content": r[2]} for r in rounds)]
        return message({"messages": items}, "/api/chat")
    if api is Bedrock:
        calls = [{"toolUse": {"toolUseId": key, "name": name}} for key, name, _ in rounds]
        results = [{"toolResult": {"toolUseId": key, "content": [{"json": {"n": text}}]}} for key, _, text in rounds]
    else:
        calls = [{"type": "tool_use", "id": key, "name": name} for key, name, _ in rounds]
        results = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, _, text in rounds]
    results.append({"type": "text", "text": "Go on.", "cache_control": {"type": "ephemeral"}})
    items = [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    return message({"messages": items}, "/model/m/converse" if api is Bedrock else "/v1/messages")


@pytest.mark.parametrize("api", [Gemini, OllamaChat, Bedrock, AnthropicMessages])
def test_each_parallel_result_names_its_call_and_can_be_changed_alone(api):
    request, api = parallel_calls(api), api("up")
    before = copy.deepcopy(request.json)
    call = api.read_call(request, None)
    results = {turn.answers: turn.text for turn in call.payload if turn.role == "tool"}
    assert [results[use.id].strip('{"n: }') for use in call.payload[0].tool_uses] == ["1", "2", "3"]
    turns = tuple(replace(turn, text=turn.text.replace("3", "9")) for turn in call.payload)
    assert api.write_call(request, replace(call, payload=turns)).json == json.loads(request.text.replace("3", "9"))
    assert request.json == before
