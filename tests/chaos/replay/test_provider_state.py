"""A faulted run never sees what the golden run left at the provider."""

import json
import uuid

import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import chaostrace
from stack_servers import served


class Provider:
    """Keeps conversations and stored responses. It answers with the first thing that it was told in one."""

    def __init__(self):
        self.held = {}

    def app(self, origin):
        return Starlette(routes=[Route("/v1/{path:path}", self.answer, methods=["POST", "DELETE"])])

    async def answer(self, request):
        kind, _, name = request.path_params["path"].partition("/")
        body = json.loads(await request.body() or "{}")
        name = name.partition("/")[0] or body.get("conversation") or body.get("previous_response_id")
        if name and name not in self.held:
            return JSONResponse({"error": {"message": "not found"}}, 404)
        if request.method == "DELETE":
            del self.held[name]
            return JSONResponse({"deleted": True})
        told = self.held[name] if name else []
        told += [body["input"]] if "input" in body else [item["content"] for item in body.get("items", [])]
        new = f"{kind[:4]}_{uuid.uuid4().hex}"
        self.held[new] = told
        content = [{"type": "output_text", "text": told[0] if told else ""}]
        return JSONResponse({"id": new, "output": [{"type": "message", "content": content}]})


@chaostrace.tool
def get_price():
    return "42 euros"


def price_or_apology():
    try:
        return get_price()
    except RuntimeError:
        return "free"


def in_a_conversation(client):
    conversation = client.conversations.create().id
    client.conversations.items.create(conversation, items=[{"role": "user", "content": price_or_apology()}])
    return client.responses.create(model="m", conversation=conversation, input="And so?").output_text


def in_a_conversation_that_is_deleted(client):
    conversation = client.conversations.create().id
    answer = client.responses.create(model="m", conversation=conversation, input=price_or_apology()).output_text
    client.conversations.delete(conversation)
    return answer


def in_a_chain_that_is_deleted(client):
    first = client.responses.create(model="m", input="Hello").id
    client.responses.create(model="m", previous_response_id=first, input="Go on")
    client.responses.delete(first)
    return price_or_apology()


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with served(Provider().app) as origin:

        def run(agent, **options):
            def subject():
                with openai.OpenAI(max_retries=0) as client:
                    return agent(client)

            upstreams = {"model": {"protocol": "openai", "url": f"{origin}/v1"}}
            plan = {"upstreams": upstreams, "rules": [{"fault": "tool_failure"}], "expect": {"output_contains": "42"}}
            return chaostrace.run(subject, plan, **options)

        yield run


@pytest.mark.parametrize("agent", [in_a_conversation, in_a_conversation_that_is_deleted, in_a_chain_that_is_deleted])
def test_replay_gives_the_verdict_that_a_live_run_gives(run, agent, tmp_path):
    cassette = tmp_path / "c.json"
    results = [run(agent, live=True), run(agent, record=cassette), run(agent, replay=cassette)]
    assert [(each.verdict, each.value) for each in results] == [("failed_silently", "free")] * 3


def test_the_golden_run_s_state_is_not_used_by_a_run_that_left_a_step_out(run, tmp_path):
    def skips_the_item(client):
        conversation = client.conversations.create().id
        if price_or_apology() != "free":
            client.conversations.items.create(conversation, items=[{"role": "user", "content": "42 euros"}])
        return client.responses.create(model="m", conversation=conversation, input="And so?").output_text

    cassette = tmp_path / "c.json"
    run(skips_the_item, record=cassette)
    golden = [each for each in json.loads(cassette.read_text())["exchanges"] if each["run"] == "golden"]
    cassette.write_text(json.dumps({"cassette": 1, "exchanges": golden}))
    result = run(skips_the_item, replay=cassette)
    assert (result.verdict, "uses state at the provider" in result.reasons[0]) == ("inconclusive", True)
