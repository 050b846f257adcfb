"""What the protocols make of traffic that no SDK would send."""

import itertools
import json
import random

import pytest
from multidict import CIMultiDict

import provider_clients as clients
from chaostrace.chaos.protocols.a2a import A2A
from chaostrace.chaos.protocols.anthropic import AnthropicMessages
from chaostrace.chaos.protocols.bedrock import Bedrock
from chaostrace.chaos.protocols.gemini import Gemini
from chaostrace.chaos.protocols.http_api import HttpApi
from chaostrace.chaos.protocols.mcp import Mcp
from chaostrace.chaos.protocols.message import EVENT_STREAM, Events, Message, event_data
from chaostrace.chaos.protocols.ollama import OllamaChat
from chaostrace.chaos.protocols.openai_chat import OpenAIChat
from chaostrace.chaos.protocols.openai_responses import OpenAIResponses
from chaostrace.faults import FAULTS
from chaostrace.faults.base import Reply, ToolUse
from provider_servers import bedrock_reply, gemini_reply, ollama_reply
from real_clients import Chat, Messages, Responses, user
from stack_servers import _chat, _messages, _responses

ROUNDS = 800
TOOL = {"name": "t", "description": "d", "parameters": {"type": "OBJECT"}, "inputSchema": {"json": {}}}
PATHS = {Gemini: "/v1/models/m:streamGenerateContent", Bedrock: "/model/m/converse-stream"}
STREAM = CIMultiDict({"Content-Type": EVENT_STREAM})
ODDITIES = [None, True, 0, -1, 1.5, "", "text", "\ud800", [], {}, [None], [[]], [{}], ["a"], {"type": []}, {"0": 1}]


def split(body, rng):
    cuts = sorted(rng.choices(range(len(body) + 1), k=rng.choice([1, 3, len(body)])))
    events = Events()
    pieces = [body[start:end] for start, end in itertools.pairwise([0, *cuts, len(body)])]
    return [event for piece in pieces for event in events.feed(piece)], events.unfinished


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_the_same_wherever_the_pieces_break(newline):
    rng = random.Random(1)
    for _ in range(300):
        data = [rng.choices(["é☕", "{}", " data: x", "[DONE]"], k=rng.randint(1, 2)) for _ in range(rng.randint(1, 4))]
        lines = [
            line
            for event in data
            for line in (*rng.choice([[], ["event: e"], [": ping", ""]]), *(f"data: {each}" for each in event), "")
        ]
        body = (rng.choice(["", "\ufeff"]) + newline.join([*lines, ""])).encode()
        events, unfinished = split(body, rng)
        assert b"".join(events) + unfinished == body
        assert [found.decode() for found in map(event_data, events) if found] == ["\n".join(each) for each in data]


def test_no_byte_of_a_jumble_is_lost():
    rng = random.Random(2)
    for _ in range(2_000):
        body = b"".join(rng.choices([b"\r", b"\n", b"\r\n", b"data:", b"\xff", b"x"], k=rng.randint(0, 20)))
        events, unfinished = split(body, rng)
        assert b"".join(events) + unfinished == b"".join(Events.of(body)) == body


def model_traffic(api, write):
    items = [user([{"type": "text", "text": "Tea?"}]), *api.tool_round("call_1", "42")]
    request = {"model": "m", api.items_key: items, "system": "s", "instructions": "i", "stream": True}
    replies = [write(request, ["a ", "b"], None), write(request, [], ("call_2", "get_price", "{}"))]
    return [request, request | {"stream": False}], [each for whole, events in replies for each in ([whole], events)]


def provider_traffic(api, write, **more):
    items = [api.item(user("Tea?")), *api.tool_round("call_1", "42")]
    request = {"model": "m", api.items_key: items, **more}
    replies = [write(["a ", "b"], None), write([], ("call_2", "get_price", "{}"))]
    return [request, request | {"stream": False}], [each for whole, events in replies for each in ([whole], events)]


def mcp_traffic():
    schema = {"required": ["a"], "properties": {"a": {"type": "string", "x-mcp-header": "A"}}}
    output = {"properties": {"result": {"type": "array", "anyOf": [{"type": "string"}]}}}
    tools = [{"name": name, "inputSchema": schema, "outputSchema": output} for name in ("t", "u")]
    result = {"content": [{"type": "text", "text": "1"}], "structuredContent": {"result": [1]}, "isError": False}
    params = {"name": "t", "arguments": {"b": "x"}, "_meta": {"traceparent": "00"}}
    replies = [[{"result": result}], [{"result": {"tools": tools}}], [{"error": {"message": "no"}}]]
    replies += [[{"result": {"contents": [{"uri": "a:b", "text": "1"}, {"uri": "a:c", "blob": "AA=="}]}}]]
    read = {"id": 1, "method": "resources/read", "params": {"uri": "a:b", "requestState": "s"}}
    return [{"id": 1, "method": "tools/call", "params": params}, read], replies


def a2a_traffic():
    message = {"parts": [{"text": "a"}, {"data": {"b": 1}}], "contextId": "c", "taskId": "t"}
    artifact = {"artifactId": "a", **message}
    task = {"id": "t", "status": {"state": "working", "message": message}, "artifacts": [artifact]}
    card = {"url": "http://a/rpc", "supportedInterfaces": [{"url": "http://a/rpc", "protocolBinding": "JSONRPC"}]}
    update = {"artifactUpdate": {"taskId": "t", "artifact": artifact, "append": True}}
    methods = ("SendMessage", "message/stream", "GetTask", "tasks/cancel")
    requests = [{"id": 1, "method": method, "params": {"id": "t", "message": message}} for method in methods]
    return requests, [[{"result": {"task": task}}, {"result": update}], [{"result": task}], [card], [{"error": {}}]]


def mangled(value, rng, chance):
    if rng.random() < chance:
        return rng.choice(ODDITIES)
    if isinstance(value, dict):
        return {key: mangled(each, rng, chance) for key, each in value.items() if rng.random() > chance / 2}
    return [mangled(each, rng, chance) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("protocol", "traffic"),
    [
        (OpenAIChat("up"), model_traffic(Chat(), _chat)),
        (OpenAIResponses("up"), model_traffic(Responses(), _responses)),
        (AnthropicMessages("up"), model_traffic(Messages(), _messages)),
        (Gemini("up"), provider_traffic(clients.Gemini(), gemini_reply, tools=[{"functionDeclarations": [TOOL]}])),
        (OllamaChat("up"), provider_traffic(clients.Ollama(), ollama_reply, tools=[{"function": TOOL}])),
        (Bedrock("up"), provider_traffic(clients.Bedrock(), bedrock_reply, toolConfig={"tools": [{"toolSpec": TOOL}]})),
        (Mcp("up"), mcp_traffic()),
        (A2A("up", "", ["other"]), a2a_traffic()),
        (HttpApi("up"), ([{"a": 1, "b": ["x"]}], [[{"a": 1}], [{"a": 1}, {"b": 2}]])),
    ],
    ids=["chat", "responses", "messages", "gemini", "ollama", "bedrock", "mcp", "a2a", "http"],
)
def test_oddly_shaped_json_never_raises(protocol, traffic):
    rng, (requests, replies), calls = random.Random(3), traffic, 0
    altering = [FAULTS["tool_misroute"](operator="compatible"), FAULTS["memory_loss"]()]
    for _ in range(ROUNDS):
        chance = rng.choice([0.03, 0.1, 0.25])
        body = json.dumps(mangled(rng.choice(requests), rng, chance)).encode()
        path = PATHS.get(type(protocol), getattr(protocol, "path", ""))
        request = Message(body, CIMultiDict({"Mcp-Name": "t"}), path)
        documents = [json.dumps(mangled(each, rng, chance)) for each in rng.choice(replies)]
        response = Message(documents[0].encode(), status=rng.choice([200, 200, 200, 500]))
        if len(documents) > 1 or rng.random() < 0.3:
            response = Message("".join(f"data: {each}\n\n" for each in documents).encode(), STREAM)

        assert isinstance(protocol.read_reply(response).text, str)
        assert all(isinstance(protocol.finishes(each), bool) for each in response.documents)
        protocol.read_description(response, "http://proxy")
        hash((protocol.next_round(request, response), protocol.round_of(request)))
        for read in (protocol.describes_upstream, protocol.polled_task, protocol.answer, protocol.trace_context):
            read(request)
        if call := protocol.read_call(request, None):
            calls += 1
            for fault in (each for each in altering if each.subject(call)):
                assert protocol.read_call(protocol.write_call(request, forwarded(fault, call, rng)), None)
            written = protocol.write_reply(request, Reply("new"), rng.choice([response, None]))
            assert "new" in protocol.read_reply(written).text
            if call.boundary == "llm":
                asking = Reply("", tool_uses=(ToolUse("call_3", "refund", "{}"),))
                written = protocol.write_reply(request, asking, response)
                assert [use.name for use in protocol.read_reply(written).tool_uses] == ["refund"]
                protocol.remember(request, asking, written, response)
    assert calls > ROUNDS // 4


def forwarded(fault, call, rng):
    result = fault.apply(call, rng)
    try:
        return next(result).call if hasattr(result, "send") else result.call
    except StopIteration as stop:
        return stop.value.call


@pytest.mark.parametrize("body", [b"", b"\xff\xfe", b"[" * 100_000, b'{"result": ' * 600 + b"1" + b"}" * 600], ids=len)
def test_a_body_that_is_not_json_or_is_very_deep_is_passed_over(body):
    for protocol in (OpenAIChat("up"), OpenAIResponses("up"), AnthropicMessages("up"), Mcp("up"), A2A("up", "", [])):
        message = Message(body, path=getattr(protocol, "path", ""))
        assert protocol.read_call(message, None) is None
        assert isinstance(protocol.read_reply(message).text, str)
        assert protocol.read_description(message, "http://proxy").body == body


def test_a_compatible_server_s_tool_calls_are_told_apart_under_one_index():
    calls = [{"index": 0, "id": name, "function": {"name": name, "arguments": {"on": True}}} for name in "ab"]
    stream = Message(b"").with_events({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls)
    assert OpenAIChat("up").read_reply(stream).tool_uses == tuple(ToolUse(name, name, '{"on": true}') for name in "ab")


def test_a_failed_response_is_recorded_with_its_message():
    failed = {"type": "response.failed", "response": {"error": {"message": "too busy"}, "output": []}}
    for event in (failed, {"type": "error", "message": "too busy"}):
        assert OpenAIResponses("up").read_reply(Message(b"").with_events([event])) == Reply("too busy", is_error=True)


def test_streamed_artifacts_are_extended_or_replaced_and_may_hold_data():
    parts = [("a", {"text": "draft"}, False), ("a", {"text": "Te"}, False), ("b", {"data": {"euros": 42}}, False)]
    updates = [
        {"result": {"artifactUpdate": {"artifact": {"artifactId": name, "parts": [part]}, "append": append}}}
        for name, part, append in [*parts, ("a", {"text": "a"}, True)]
    ]
    assert A2A("up", "", []).read_reply(Message(b"").with_events(updates)).text == 'Tea\n{"euros": 42}'


@pytest.mark.parametrize("fault", ["output_corruption", "context_overflow"])
def test_a_server_s_question_is_not_taken_for_its_result(fault):
    protocol = Mcp("up")
    call = protocol.read_call(Message(b"").with_json({"method": "tools/call", "params": {"name": "t"}}), None)
    question = protocol.read_reply(Message(b"").with_json({"result": {"resultType": "input_required"}}))
    steps = FAULTS[fault]().apply(call, random.Random(0))
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(question)
    assert stop.value.value == question
