"""A conversation that the provider keeps, under `previous_response_id` or `conversation`."""

import json
import uuid

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from chaostrace import Fault, Forward, Reply
from chaostrace.faults.base import ToolUse
from real_clients import PRICES, openai_client, proxied, user
from stack_servers import _responses, served


class Keeper:
    """Asks for a price until it has one. Like OpenAI, it refuses a call or a result that lacks the other."""

    def __init__(self):
        self.kept = {None: [], "conv_1": []}
        self.read = []

    def app(self, origin):
        return Starlette(routes=[Route("/responses", self.answer, methods=["POST"])])

    async def answer(self, request):
        body = await request.json()
        items = self.kept[body.get("conversation") or body.get("previous_response_id")] + body["input"]
        calls, results = (
            sorted(item["call_id"] for item in items if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        )
        if calls != results:
            return JSONResponse({"error": {"message": f"Calls {calls} have the results {results}"}}, 400)
        self.read = items
        is_answered = items[-1].get("output") == "42"
        said = (["It is 42."], None) if is_answered else ([], (f"call_{uuid.uuid4().hex}", "get_price", "{}"))
        whole, events = json.loads(json.dumps(_responses(body, *said)).replace("resp_1", f"resp_{uuid.uuid4().hex}"))
        self.kept[body.get("conversation") or whole["id"]] = items + whole["output"]
        if not body.get("stream"):
            return JSONResponse(whole)
        return Response("".join(f"data: {json.dumps(each)}\n\n" for each in events), media_type="text/event-stream")


@pytest.fixture(scope="module")
def keeper():
    server = Keeper()
    with served(server.app) as server.url:
        yield server


@pytest.fixture(params=["previous_response_id", "conversation"])
def converse(request, keeper, streamed):
    """Runs an agent's loop under a rule, and gives the tools that it ran and its answer."""

    async def run(rule, recording=True):
        keeper.kept["conv_1"] = []
        state, items, ran = {"conversation": "conv_1"} if request.param == "conversation" else {}, [user("Tea?")], []
        async with proxied("openai", keeper.url, rule) as (url, live), openai_client(url, max_retries=0) as client:
            live.recording = recording
            while items:
                tools = [{"type": "function", **PRICES}]
                whole = await client.responses.create(model="m", input=items, tools=tools, stream=streamed, **state)
                whole = [event async for event in whole][-1].response if streamed else whole
                calls = [item for item in whole.output if item.type == "function_call"]
                ran += (call.name for call in calls)
                items = [
                    {
                        "type": "function_call_output",
                        "call_id": call.call_id,
                        "output": "42" if call.name == "get_price" else "?",
                    }
                    for call in calls
                ]
                state = state if "conversation" in state else {"previous_response_id": whole.id}
        return ran, whole.output_text

    return run


@pytest.mark.parametrize("recording", [True, False])
async def test_a_loop_fires_and_the_provider_takes_its_results(converse, keeper, recording):
    rule = {"fault": "infinite_loop", "target": "get_price", "call": 1}
    assert await converse(rule, recording) == (["get_price"] * 4, "It is 42.")
    assert [item.get("output") for item in keeper.read].count("42") == 4
    assert keeper.read[0] == user("Tea?")


class Invented(Fault):
    boundaries = ("llm",)

    def apply(self, call, rng):
        return Reply("", tool_uses=(ToolUse("call_x", "refund", "{}"),))


class Replaced(Invented):
    def apply(self, call, rng):
        yield Forward(call)
        return super().apply(call, rng)


@pytest.mark.parametrize("fault", [Invented, Replaced])
async def test_the_model_reads_a_call_that_it_never_made(converse, keeper, fault):
    assert await converse({"fault": fault, "call": 1}) == (["refund", "get_price"], "It is 42.")
    assert keeper.read[0] == user("Tea?")
    assert "refund" in [item.get("name") for item in keeper.read]
