import json
import random

import pytest

from chaostrace.report.conversation import messages_in
from chaostrace.report.payloads import MOST_MESSAGES, Payloads, texts

CALL = {"name": "price", "arguments": '{"item":"tea"}'}
ARGUMENTS = {"item": "tea"}


def exchange(user, assistant, tool):
    return [{"role": "user", **user}, {"role": "assistant", **assistant}, {"role": "tool", **tool}]


CONVENTIONS = {
    "GenAI": exchange(
        {"parts": [{"type": "text", "content": "Tea?"}]},
        {"parts": [{"type": "tool_call", "id": "1", **CALL}]},
        {"parts": [{"type": "tool_call_response", "id": "1", "response": "42"}]},
    ),
    "OpenAI": {
        "messages": exchange(
            {"content": "Tea?"},
            {"content": None, "tool_calls": [{"type": "function", "function": CALL}]},
            {"content": "42"},
        )
    },
    "OpenAI Responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Tea?"}]},
        {"type": "function_call", **CALL},
        {"type": "function_call_output", "output": "42"},
    ],
    "OpenInference": exchange(
        {"contents": [{"message_content": {"type": "text", "text": "Tea?"}}]},
        {"tool_calls": [{"tool_call": {"function": CALL}}]},
        {"content": "42"},
    ),
    "OpenLLMetry": exchange({"content": "Tea?"}, {"tool_calls": [CALL]}, {"content": "42"}),
    "Anthropic": exchange(
        {"content": "Tea?"},
        {"content": [{"type": "tool_use", "name": "price", "input": ARGUMENTS}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "42"}]}]},
    ),
    "Gemini": {
        "contents": exchange(
            {"parts": [{"text": "Tea?"}]},
            {"role": "model", "parts": [{"function_call": {"name": "price", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"function_response": {"name": "price", "response": 42}}]},
        )
    },
    "Bedrock": exchange(
        {"content": [{"text": "Tea?"}]},
        {"content": [{"toolUse": {"name": "price", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"content": [{"text": "42"}]}}]},
    ),
    "Vercel": exchange(
        {"content": [{"type": "text", "text": "Tea?"}]},
        {"content": [{"type": "tool-call", "toolName": "price", "input": ARGUMENTS}]},
        {"content": [{"type": "tool-result", "output": {"type": "json", "value": 42}}]},
    ),
    "Monocle": [
        {"human": "Tea?"},
        {"ai": str([{"name": "price", "args": ARGUMENTS, "type": "tool_call"}])},
        {"tool": "42"},
    ],
    "LangChain": {
        "messages": [
            [
                {"lc": 1, "type": "constructor", "kwargs": {"type": "human", "content": "Tea?"}},
                {"type": "ai", "content": "", "tool_calls": [{"name": "price", "args": ARGUMENTS}]},
                {"type": "tool", "content": "42"},
            ]
        ]
    },
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_every_convention_gives_the_same_conversation(name):
    expected = [("user", "Tea?"), ("assistant", '→ price({"item": "tea"})'), ("tool", "42")]
    assert messages_in(json.dumps(CONVENTIONS[name])) == expected


@pytest.mark.parametrize(
    "content", ["Tea?", "[]", '[{"name": "Ann", "role": "admin"}]', '{"content": "a page"}', '[{"role": "user", "con']
)
def test_other_content_is_no_conversation(content):
    assert messages_in(content) is None


def test_a_tools_result_is_shown_whole_even_if_it_looks_like_a_part():
    result = {"type": "text", "text": "a page", "owner": "Ann", "function": {"name": "f", "args": []}}
    part = {"type": "tool_call_response", "response": result}
    ((_, text),) = messages_in(json.dumps([{"role": "tool", "parts": [part]}]))
    assert json.loads(text) == result


def test_messages_of_any_shape_are_shown_without_an_error():
    rng = random.Random(0)
    keys = [
        "role",
        "type",
        "content",
        "parts",
        "text",
        "name",
        "args",
        "messages",
        "message",
        "tool_calls",
        "function",
        "response",
        "config",
        "system",
    ]
    leaves = [None, 1, True, "", "user", "ai", "text", "tool_call", "tool_result", "thinking", "[{", '[{"a": 1}]']

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(leaves)
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return items if rng.random() < 0.3 else dict(zip(rng.sample(keys, len(items)), items, strict=True))

    for _ in range(500):
        golden, faulted = (json.dumps([{"role": "user", "content": value(4)}, value(4)]) for _ in range(2))
        assert json.dumps(Payloads().of(golden, faulted, (), is_input=True))
    deep = "[" * 900 + "]" * 900
    assert Payloads().of(None, deep, (), is_input=True)["sides"][1]


def test_what_is_new_comes_first_and_a_long_history_is_kept_once():
    history, payloads = [{"role": "system", "content": "Obey."}], Payloads()
    for turn in range(50):
        history += [{"role": "assistant", "content": f"reply {turn}"}, {"role": "user", "content": f"ask {turn}"}]
        payload = payloads.of(None, json.dumps(history), (), is_input=True)
    new = [payloads.messages[number]["sides"][1][0]["text"] for number in payload["new"]]
    assert new == ["reply 49", "ask 49"]
    assert payloads.messages[payload["earlier"][0]]["role"] == "system"
    assert (len(payloads.messages), payload["messagesCut"]) == (101, 101 - MOST_MESSAGES)


def test_a_long_prompt_keeps_its_end_and_counts_what_was_cut():
    prompt = "Obey. " * 2000 + "Which pods run?"
    pieces = texts(None, prompt)["sides"][1]
    assert pieces[-1]["text"].endswith("Which pods run?")
    assert sum(each["cut"] + len(each["text"]) for each in pieces) == len(prompt)
