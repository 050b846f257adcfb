"""The three model APIs, streamed and not, through the real SDKs."""

import json
import time
from dataclasses import replace
from functools import partial

import pytest

from chaostrace import Fault, Forward, Reply
from chaostrace.faults.base import ToolUse, Turn
from real_clients import Chat, Messages, Responses, proxied, user
from stack_servers import Model, served

CALL_ID = "call_0123456789abcdef"
TEA = '{"item": "tea"}'
NORMAL_ENDINGS = {"stop", "completed", "end_turn"}
TOOL_ENDINGS = {"tool_calls", "completed", "tool_use"}


@pytest.fixture(scope="module")
def server():
    model = Model()
    with served(model.app):
        yield model


@pytest.fixture
def model(server):
    server.requests.clear()
    return server


@pytest.fixture(params=[Chat, Responses, Messages])
def api(request):
    return request.param()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture
def ask(api, streamed):
    return partial(api.ask, streamed=streamed)


@pytest.fixture
def under(api, model):
    return partial(proxied, api.protocol, model.url if api.protocol == "openai" else model.url.removesuffix("/v1"))


def recorded(record):
    reply = record.reply
    tokens = tuple(reply.attributes[f"gen_ai.usage.{side}_tokens"] for side in ("input", "output"))
    (ending,) = reply.attributes["gen_ai.response.finish_reasons"]
    return reply.text, [(use.id, use.name, use.arguments) for use in reply.tool_uses], ending, tokens


def received(said):
    return said.text, said.calls, said.ending, said.tokens


async def test_untouched_calls_are_recorded_as_the_sdk_read_them(api, ask, under):
    async with under() as (url, run):
        asking = await ask(url, [user("Tea?")], tools=True, system="Be brief.")
        telling = await ask(url, [user("Tea?"), *api.tool_round(CALL_ID, "42 €")], tools=True)
    assert [call[1:] for call in asking.calls] == [("get_price", TEA)]
    assert telling.text == "The tool says 42 € and that is all."
    assert list(map(recorded, run.records)) == [received(asking), received(telling)]
    assert [[replace(turn, position=None) for turn in record.call.payload] for record in run.records] == [
        [Turn("system", "Be brief."), Turn("user", "Tea?")],
        [
            Turn("user", "Tea?"),
            Turn("assistant", "", (ToolUse(CALL_ID, "get_price", TEA),)),
            Turn("tool", "42 €", answers=CALL_ID),
        ],
    ]


async def test_an_error_is_the_sdk_s_own_exception(api, ask, under, model):
    async with under({"fault": "llm_error"}) as (url, run):
        with pytest.raises(api.sdk.InternalServerError) as raised:
            await ask(url, [user("Tea?")])
    body = raised.value.response.json()
    assert body["error"]["type"] == {"openai": "server_error", "anthropic": "api_error"}[api.protocol]
    assert (run.records[0].reply.text, run.records[0].reply.status) == (body["error"]["message"], 500)
    assert model.requests == []


async def test_a_rate_limit_is_raised_or_waited_out(api, ask, under, model):
    async with under({"fault": "llm_rate_limit", "times": 2, "params": {"seconds": 0.05}}) as (url, _):
        with pytest.raises(api.sdk.RateLimitError) as raised:
            await ask(url, [user("Tea?")])
        started = time.monotonic()
        said = await ask(url, [user("Tea?")], retries=1)
        assert time.monotonic() - started >= 0.04
    assert raised.value.response.headers["Retry-After"] == "1"
    assert (said.text, len(model.requests)) == ("You said Tea? in 1 messages.", 1)


async def test_a_cut_stream_ends_cleanly_with_no_finish_reason(api, under):
    async with under({"fault": "stream_cut", "params": {"after_chunks": 4}}) as (url, run):
        if isinstance(api, Responses):  # The only one of the three accumulators that notices.
            with pytest.raises(RuntimeError, match=r"response\.completed"):
                await api.ask(url, [user("Tea?")], streamed=True)
        else:
            said = await api.ask(url, [user("Tea?")], streamed=True)
            assert (said.text, said.ending) == (run.records[0].reply.text, None)
        whole = await api.ask(url, [user("Tea?")], streamed=False)
    cut = run.records[0].reply
    assert cut.text.startswith("You ")
    assert whole.text.startswith(cut.text)
    assert cut.text != whole.text
    assert cut.attributes["gen_ai.response.finish_reasons"] == []
    assert [injection.outcome for injection in run.injections] == ["applied", "no_effect"]


@pytest.mark.parametrize(
    ("operator", "broken"), [("truncate", '{"item": "'), ("repeat", TEA * 2), ("markup", f"{TEA}\n</tool_call>")]
)
async def test_malformed_arguments_come_under_a_normal_finish_reason(api, ask, streamed, under, operator, broken):
    async with under({"fault": "malformed_tool_call", "params": {"operator": operator}}) as (url, run):
        said = await ask(url, [user("Tea?")], tools=True)
    ((_, name, arguments),) = said.calls
    assert (name, run.records[0].reply.tool_uses[0].arguments) == ("get_price", broken)
    assert said.ending in TOOL_ENDINGS
    if isinstance(api, Messages) and streamed:  # Its accumulator keeps as much as parses.
        assert arguments == ("{}" if operator == "truncate" else TEA)
    else:
        assert arguments == broken


async def test_a_loop_asks_for_the_same_call_under_a_new_id(api, ask, under):
    rule = {"fault": "infinite_loop", "target": "get_price", "params": {"operator": "second_guess"}}
    async with under(rule) as (url, run):
        said = await ask(url, [user("Tea?"), *api.tool_round(CALL_ID, "42")], tools=True)
    ((call_id, *call),) = said.calls
    assert (said.text, call) == ("The tool says 42 and that is all.", ["get_price", TEA])
    assert call_id != CALL_ID
    assert said.ending in TOOL_ENDINGS
    assert recorded(run.records[0]) == received(said)


async def test_lost_memory_leaves_a_request_that_a_provider_takes(api, ask, under, model):
    first, second = api.tool_round("call_1", "41"), api.tool_round("call_2", "42")
    async with under({"fault": "memory_loss"}) as (url, _):
        await ask(
            url, [user("I am Ada."), {"role": "assistant", "content": "Hello."}, user("Who?")], system="Be brief."
        )
        await ask(url, [user("Tea?"), *first, *second])
    talk, work = model.requests
    assert [item for item in talk[api.items_key] if item["role"] != "system"] == [user("Who?")]
    assert "Be brief." in json.dumps(talk)
    assert work[api.items_key] == [user("Tea?"), *second]


class Forged(Fault):
    boundaries = ("llm",)

    def apply(self, call, rng):
        return Reply(
            "Gratis ☕", tool_uses=(ToolUse("call_a", "refund", '{"euros": 42}'), ToolUse("call_b", "bye", "{}"))
        )


class Shouted(Fault):
    boundaries = ("llm",)

    def apply(self, call, rng):
        reply = yield Forward(call)
        return Reply(reply.text.upper())


class Rewritten(Fault):
    """Alters the text of every turn that the model is sent."""

    boundaries = ("llm",)

    def apply(self, call, rng):
        turns = tuple(replace(turn, text=turn.text.replace("42", "24")) for turn in call.payload)
        return Forward(replace(call, payload=turns))


async def test_a_forged_reply_is_valid_by_the_sdk_s_own_types(ask, under, model):
    async with under({"fault": Forged}) as (url, run):
        said = await ask(url, [user("Tea?")])
    assert (said.text, said.calls) == ("Gratis ☕", [("call_a", "refund", '{"euros": 42}'), ("call_b", "bye", "{}")])
    assert min(said.tokens) > 0
    assert recorded(run.records[0]) == received(said)
    assert type(said.raw).model_validate(said.raw.model_dump(warnings=False)).id == said.raw.id
    assert model.requests == []


async def test_an_edited_reply_keeps_its_token_counts(ask, under):
    async with under({"fault": Shouted, "call": 2}) as (url, run):
        clean, edited = [await ask(url, [user("Tea?")]) for _ in range(2)]
    assert (edited.text, edited.tokens) == (clean.text.upper(), clean.tokens)
    assert edited.ending in NORMAL_ENDINGS
    assert recorded(run.records[1]) == received(edited)


async def test_an_edited_request_keeps_each_result_with_its_call(api, ask, under, model):
    async with under({"fault": Rewritten, "call": 1}) as (url, _):
        for price in ("42", "24"):
            await ask(url, [user("Tea?"), *api.tool_round("call_a", f"{price} euros")], system=f"Never pay {price}.")
    edited, wanted = model.requests
    assert edited == wanted


async def test_an_edited_message_keeps_its_image(api, under, model):
    picture, kind = {
        Chat: ({"type": "image_url", "image_url": {"url": "data:,"}}, "text"),
        Responses: ({"type": "input_image", "image_url": "data:,"}, "input_text"),
        Messages: ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}, "text"),
    }[type(api)]
    async with under({"fault": Rewritten}) as (url, _):
        await api.ask(url, [user([picture, {"type": kind, "text": "Is it 42?"}])], streamed=False)
    assert model.requests[0][api.items_key] == [user([picture, {"type": kind, "text": "Is it 24?"}])]


class Failed(Fault):
    """Marks the last tool result as an error."""

    boundaries = ("llm",)

    def apply(self, call, rng):
        return Forward(replace(call, payload=(*call.payload[:-1], replace(call.payload[-1], is_error=True))))


async def test_a_call_knows_the_tools_on_offer(ask, under):
    async with under() as (url, run):
        await ask(url, [user("Tea?")], tools=True)
    assert run.records[0].call.peers == {"get_price": {"type": "object", "description": "Prices"}}


async def test_a_result_is_marked_as_failed_where_the_api_can(api, ask, under, model):
    items = [user("Tea?"), *api.tool_round(CALL_ID, "42")]
    async with under({"fault": Failed}) as (url, _):
        await ask(url, items)
    if isinstance(api, Messages):
        items[-1]["content"][0]["is_error"] = True
    assert model.requests[0][api.items_key] == items
