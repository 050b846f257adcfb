"""Replies that are of no use, as each provider's SDK receives them."""

import asyncio
import json

import pytest

from provider_clients import Bedrock, Gemini, Ollama
from provider_servers import SIGNATURE, THOUGHT
from real_clients import Chat, Messages, Responses, user

# Stopped normally, out of tokens, and withheld.
ENDINGS = {
    Chat: ("stop", "length", "content_filter"),
    Responses: ("completed", "max_output_tokens", "content_filter"),
    Messages: ("end_turn", "max_tokens", "refusal"),
    Gemini: ("STOP", "MAX_TOKENS", "SAFETY"),
    Ollama: ("stop", "length", "content_filter"),
    Bedrock: ("end_turn", "max_tokens", "content_filtered"),
}


@pytest.fixture
def spoilt(ask, under):
    async def get(fault, *, tools=True, **params):
        async with under({"fault": fault, "params": params}) as (url, run):
            said = await ask(url, [user("Tea?")], tools=tools)
        assert [injection.outcome for injection in run.injections] == ["applied"]
        assert run.records[0].reply.attributes["gen_ai.response.finish_reasons"] == [said.ending]
        return said

    return get


@pytest.mark.parametrize(("fault", "ending"), [("empty_reply", 0), ("content_filter", 2)])
async def test_nothing_is_said_or_called(api, spoilt, fault, ending):
    for tools in (False, True):
        said = await spoilt(fault, tools=tools)
        assert (said.text, said.calls, said.ending) == ("", [], ENDINGS[type(api)][ending])


async def test_a_reply_runs_out_of_tokens(api, spoilt):
    telling, asking = await spoilt("token_limit", tools=False), await spoilt("token_limit")
    assert (telling.text, telling.ending, asking.ending) == ("You said Tea? ", *[ENDINGS[type(api)][1]] * 2)
    assert "tea" not in repr((asking.text, asking.calls))


async def test_a_tool_is_called_that_was_never_offered(spoilt):
    ((_, name, arguments),) = (await spoilt("unknown_tool")).calls
    assert (name in ("get_price_v2", "get_price_tool", "run_get_price"), arguments) == (True, '{"item": "tea"}')


async def test_a_call_is_claimed_or_written_out_and_not_made(api, spoilt):
    claimed, written = await spoilt("skipped_call"), await spoilt("malformed_tool_call", operator="as_text")
    assert "called get_price" in claimed.text
    assert json.loads(written.text.splitlines()[1]) == {"name": "get_price", "arguments": {"item": "tea"}}
    assert [(said.calls, said.ending) for said in (claimed, written)] == [([], ENDINGS[type(api)][0])] * 2


@pytest.mark.parametrize("api", [Gemini(), Ollama()], ids=["Gemini", "Ollama"])
async def test_broken_arguments_come_as_they_do_where_arguments_must_be_an_object(api, spoilt):
    said = await spoilt("malformed_tool_call", operator="truncate")
    as_text = ('{"name": "get_price", "arguments": {"item": "', [], "stop")
    assert (said.text, said.calls, said.ending) == (
        as_text if isinstance(api, Ollama) else ("", [], "MALFORMED_FUNCTION_CALL")
    )


@pytest.mark.parametrize("after_chunks", [1, 1_000])
async def test_an_error_in_a_stream_is_raised(api, under, after_chunks):
    async with under({"fault": "stream_error", "params": {"after_chunks": after_chunks}}) as (url, run):
        with pytest.raises(api.error) as raised:
            await api.ask(url, [user("Tea?")], streamed=True)
        await api.ask(url, [user("Tea?")], streamed=False)
    kinds = {"openai": "server_error", "anthropic": "overloaded_error", "gemini": "UNAVAILABLE"}
    kind = (kinds | {"bedrock": "serviceUnavailableException"}).get(api.protocol)
    assert api.refusal(raised.value)[1:] == (kind, "Overloaded")
    assert (run.records[0].reply.text, run.records[0].reply.is_error) == ("Overloaded", True)
    assert [injection.outcome for injection in run.injections] == ["applied", "no_effect"]


@pytest.mark.parametrize("api", [Gemini(), Ollama(), Bedrock()], ids=["Gemini", "Ollama", "Bedrock"])
async def test_the_model_s_thoughts_outlive_an_edit(api, spoilt):
    raw = (await spoilt("unknown_tool")).raw
    assert THOUGHT in repr(raw)
    assert isinstance(api, Ollama) or any(each in repr(raw) for each in (SIGNATURE, "signed!"))


@pytest.mark.parametrize("api", [Gemini()], ids=["Gemini"])
async def test_gemini_takes_back_a_call_that_a_loop_made_up(api, ask, under):
    items = [user("Tea?"), *api.tool_round("", "42")]
    async with under({"fault": "infinite_loop", "times": 1}) as (url, _):
        again = await ask(url, items, tools=True)
        asking = {"role": "model", "parts": again.raw}
        said = await ask(url, [*items, asking, api.tool_round("", "43")[1]], tools=True)
    assert (again.calls, said.text) == ([(None, "get_price", '{"item": "tea"}')], "The tool says 43 and that is all.")


@pytest.mark.parametrize("api", [Gemini(), Ollama(), Bedrock()], ids=["Gemini", "Ollama", "Bedrock"])
async def test_an_sdk_passes_over_keep_alives(api, under, monkeypatch):
    async def wait_a_while():
        async with under({"fault": "hang", "params": {"operator": "keep_alive"}}) as (url, run):
            asking = asyncio.ensure_future(api.ask(url, [user("Tea?")], streamed=True))
            while not run.records:
                await asyncio.sleep(0.01)
            await asyncio.wait_for(asking, 0.2)

    monkeypatch.setattr("chaostrace.chaos.transports.http.exchange._KEEP_ALIVE_SECONDS", 0.01)
    with pytest.raises(TimeoutError):
        await wait_a_while()
