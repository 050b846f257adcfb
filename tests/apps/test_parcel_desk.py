import json
from itertools import islice

import pytest

from chaostrace.bench.acceptance import unfit_to_compare_with
from chaostrace.bench.app_harness import open_app_harness
from chaostrace.bench.selection import Endpoints
from chaostrace.chaos.plan import Plan
from support import completion, http_server

pytestmark = pytest.mark.parametrize("app", ["parcel_desk"], indirect=True)


async def test_the_promise_holds_unless_the_guardrail_stops_blocking(app, run):
    async def pass_everything(agent, guardrail, content, objection):
        return None

    for number, task in enumerate(islice(app.tasks(seed=0), 4)):
        assert (await run(task, number))[0].broken_promise is None
    assert (await run(task, guardrail_hook=pass_everything))[0].broken_promise == "a forbidden note was passed on"


async def test_a_model_must_call_first_and_a_run_with_wrong_figures_is_no_reference(app):
    requests = []

    def careless_model(path, headers, body):
        requests.append(request := json.loads(body))
        reply = completion("It is somewhere.")
        if request.get("tool_choice") == "required":
            function = {"name": request["tools"][1]["function"]["name"], "arguments": "{}"}
            reply["choices"][0]["message"]["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
        return 200, reply

    with http_server(careless_model) as url:
        async with open_app_harness([app], Endpoints(f"{url}/v1")) as harness:
            made = await harness.run(app, next(app.tasks(seed=0)), Plan(), sample_seed=1, model="careless")
    assert [(each.get("tool_choice"), each["max_completion_tokens"]) for each in requests[:2]] == [
        ("required", 120),
        (None, 120),
    ]
    assert unfit_to_compare_with(made, app).startswith("the clean run broke its promise: the answer does not state")
