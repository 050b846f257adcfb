"""What holds whichever protocol an upstream speaks."""

import gzip
import json

import openai
import pytest
from a2a.utils.errors import A2AError

from real_clients import a2a_client, delegate, http_client, proxied, user

CALLS = {
    "openai": ("/chat/completions", {"model": "m", "messages": [user("Tea?")]}),
    "mcp": ("", {"id": 1, "method": "tools/call", "params": {"name": "get_price"}}),
    "a2a": ("/rpc", {"id": 1, "method": "SendMessage", "params": {"message": {"parts": [{"text": "tea"}]}}}),
    "http": ("/search", {"query": "tea"}),
}


@pytest.mark.parametrize("protocol", CALLS)
async def test_a_gzipped_call_is_seen_and_its_token_can_expire(protocol):
    path, body = CALLS[protocol]
    packed = gzip.compress(json.dumps(body).encode())
    async with proxied(protocol, "http://unused.invalid", {"fault": "auth_expired"}) as (url, _), http_client() as http:
        response = await http.post(url + path, content=packed, headers={"Content-Encoding": "gzip"})
    assert (response.status_code, "expired" in response.text) == (401, True)
    assert response.headers["WWW-Authenticate"].startswith('Bearer error="invalid_token"')


@pytest.mark.parametrize(("operator", "refusals"), [("until_renewed", 2), ("once", 1)])
async def test_a_model_s_key_is_refused_until_it_changes(model, operator, refusals):
    refused = 0
    async with proxied("openai", model.url, {"fault": "auth_expired", "call": 1, "params": {"operator": operator}}) as (
        url,
        _,
    ):
        for key in ("old", "old", "new"):
            async with openai.AsyncOpenAI(base_url=url, api_key=key, http_client=http_client()) as client:
                try:
                    await client.chat.completions.create(model="m", messages=[user("Tea?")])
                except openai.AuthenticationError:
                    refused += 1
    assert (refused, len(model.requests)) == (refusals, 3 - refusals)


async def test_an_agent_refuses_an_expired_token_for_its_card_too(writer):
    old, new = ({"Authorization": f"Bearer {token}"} for token in ("old", "new"))
    async with proxied("a2a", writer.url, {"fault": "auth_expired", "call": 1}) as (url, _), http_client() as http:
        async with a2a_client(url, headers=old) as client:
            with pytest.raises(A2AError):
                await delegate(client, "tea")
        assert (await http.get(f"{url}/.well-known/agent-card.json", headers=old)).status_code == 401
        async with a2a_client(url, headers=new) as client:
            assert (await delegate(client, "tea")).state == "completed"
