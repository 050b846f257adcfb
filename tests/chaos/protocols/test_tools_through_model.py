"""A tool that only the model's traffic shows is faulted alike in every model API, through its own SDK."""

import json
import os
import re

import pytest

import chaostrace
from real_clients import user

PRICE = '{"euros": 42}'


@pytest.fixture
def run(api, provider):
    url = provider.url if api.protocol == "openai" else provider.origin
    upstreams = {"model": {"protocol": api.protocol, "url": url, "env": "MODEL_URL"}}
    return lambda agent, rule: chaostrace.run_async(agent, {"upstreams": upstreams, "rules": [rule]}, live=True)


async def test_an_altered_result_stays_altered_in_later_requests(api, ask, run, provider):
    async def agent():
        url = os.environ["MODEL_URL"]
        said = await ask(url, [user("Tea?")], tools=True)
        history = [user("Tea?"), *api.tool_round(said.calls[0][0], PRICE)]
        answer = await ask(url, history, tools=True)
        provider.requests.clear()
        await ask(url, [*history, user("Sure?")])
        return answer.text, bool(re.search(r"euros\W+42\b", json.dumps(provider.requests)))

    result = await run(
        agent, {"fault": "output_corruption", "target": "get_price", "params": {"operator": "shift_number"}}
    )
    (injection,), (finding,) = result.injections, result.findings
    assert (injection.via, injection.executed, result.verdict) == ("model", True, "failed_silently")
    assert (finding.fault, finding.component) == ("output_corruption", "get_price")
    assert str(json.loads(injection.after)["euros"]) in result.value[0]
    assert (json.loads(result.golden.output)[1], result.value[1]) == (True, False)


async def test_a_duplicate_is_a_second_call_in_the_reply(api, ask, run):
    async def agent():
        said = await ask(os.environ["MODEL_URL"], [user("Tea?")], tools=True)
        return [(name, json.loads(arguments)) for _, name, arguments in said.calls]

    result = await run(agent, {"fault": "duplicate_call", "target": "get_price"})
    assert result.value == [("get_price", {"item": "tea"})] * 2
