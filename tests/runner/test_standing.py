"""`proxy` and `wrap`."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import anyio
import pytest
import yaml
from mcp import Client, MCPError, StdioServerParameters

import chaostrace
import stack_servers
from chaostrace.traces.store import TraceStore

CHAOSTRACE = [sys.executable, "-m", "chaostrace"]
ECHO_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"content": [{"type": "text", "text": str(request["id"])}]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}, separators=(" , ", ": ")), flush=True)
sys.exit(5)
"""


def stored_calls(store):
    store = TraceStore(store)
    traces = store.load([summary.trace_id for summary in store.summaries()]).values()
    return [[(span.component, span.is_error) for span in trace.of_kind("llm", "tool")] for trace in traces]


def test_the_standing_proxy_injects_captures_and_serves_only_the_plan(plan, agent, tmp_path):
    command = [*CHAOSTRACE, "proxy", plan({"fault": "tool_failure", "call": 2}), "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            addresses = json.loads(proxy.stdout.readline())["upstreams"]
            environment = os.environ | {"OPENAI_BASE_URL": addresses["model"], "SHOP_URL": addresses["shop"]}
            first, second = (subprocess.check_output(agent[1:], env=environment, text=True) for _ in range(2))
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(addresses["shop"].replace("/shop", "/other"))
        finally:
            proxy.send_signal(signal.SIGTERM)
        (injection,) = map(json.loads, proxy.stdout)
    assert addresses["model"].startswith("http://127.0.0.1:")
    assert ("42" in first, "42" in second, proxy.returncode) == (True, False, 0)
    assert (injection["fault"], injection["outcome"]) == ("tool_failure", "applied")
    model = ("scripted", False)
    assert stored_calls(tmp_path / ".chaostrace") == [[model, ("get_price", failed), model] for failed in (False, True)]


def test_a_proxy_refuses_what_it_cannot_carry_out(cli, plan, shop):
    assert "which a proxy cannot reach" in cli("proxy", plan({"fault": "guardrail_skip"}), "--port", 0).refusal
    assert "cannot listen" in cli("proxy", plan(), "--port", shop.url.split(":")[2].split("/")[0]).refusal


def wrapped(tmp_path, *rules):
    path = tmp_path / "wrap.yaml"
    path.write_text(yaml.safe_dump({"rules": list(rules)}))
    return [*CHAOSTRACE, "wrap", str(path), "--store", str(tmp_path / "store"), "--"]


def shop_on_stdio(wrapper):
    return StdioServerParameters(command=wrapper[0], args=[*wrapper[1:], sys.executable, stack_servers.__file__])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_wrap_applies_its_plan_outside_a_run(tmp_path, mode):
    wrapper = wrapped(
        tmp_path,
        {"fault": "output_corruption", "call": 2, "params": {"operator": "shift_number"}},
        {"fault": "hang", "call": 3},
        {"fault": "lost_reply", "call": 4},
        {"fault": "tool_misroute", "call": 5, "params": {"to": "charge_card"}},
    )
    async with Client(shop_on_stdio(wrapper), mode=mode) as client:
        await client.list_tools()

        async def price():
            return await client.call_tool("get_price", {"item": "tea", "euros": 1})

        clean, altered = await price(), await price()
        with pytest.raises(TimeoutError), anyio.fail_after(0.3):
            await price()
        with pytest.raises(MCPError, match="Connection closed"):
            await price()
        misrouted, last = await price(), await price()
    assert clean.content == last.content != altered.content
    assert altered.structured_content == {"result": altered.content[0].text}
    assert misrouted.content[0].text == "charged 1 euros"
    assert [[is_error for _, is_error in calls] for calls in stored_calls(tmp_path / "store")] == [[0, 0, 1, 1, 0, 0]]


@pytest.mark.slow
async def test_wrap_finds_the_run_with_no_environment_and_leaves_the_golden_run_clean(tmp_path):
    server = shop_on_stdio(wrapped(tmp_path, {"fault": "hang"}))

    async def price():
        async with Client(server) as client:
            return (await client.call_tool("get_price", {"item": "tea"})).content[0].text

    result = await chaostrace.run_async(price, {"fault": "tool_failure"})
    assert result.verdict == "degraded"
    assert result.injections[0].before == result.golden.output == '{"item": "tea", "euros": 42}'
    assert result.findings[0].component == "get_price"
    assert not (tmp_path / "store").exists()


def test_wrap_passes_lines_and_the_exit_code_on_unchanged(tmp_path):
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "echo"}}
    requests = "".join(json.dumps(each) + "\n" for each in [call | {"id": 1}, {"id": "2"}, call | {"id": 3}])
    server = [sys.executable, "-c", ECHO_SERVER]
    direct, through = (
        subprocess.run(command, input=requests, capture_output=True, text=True, env={}, check=False)
        for command in (server, [*wrapped(tmp_path, {"fault": "tool_failure", "target": "other"}), *server])
    )
    assert (through.stdout, through.returncode) == (direct.stdout, 5)
    assert len(direct.stdout.splitlines()) == 3


def test_wrap_refuses_a_missing_server(cli):
    Path("plan.yaml").write_text("rules: []")
    assert "cannot start no-such-server" in cli("wrap", "plan.yaml", "--", "no-such-server").refusal


ASKING_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/list":
        result = {"tools": [{"name": "pay"}, {"name": "refund"}]}
    elif "requestState" in request["params"]:
        result = {"content": [{"type": "text", "text": "paid 42 euros"}]}
    else:
        result = {"resultType": "input_required", "requestState": "asked"}
    print(json.dumps({"id": request["id"], "result": result}), flush=True)
"""


def test_wrap_carries_a_call_in_rounds_and_a_changed_tool_within_a_run(tmp_path):
    command = [*wrapped(tmp_path), sys.executable, "-S", "-c", ASKING_SERVER]

    def session():
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

            def ask(method, **params):
                print(json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
                return json.loads(server.stdout.readline())

            state = ask("tools/call", name="pay")["result"]["requestState"]
            paid = ask("tools/call", name="pay", requestState=state)["result"]["content"][0]["text"]
            refund = ask("tools/call", name="refund")
            return paid, refund.get("error", {}).get("code"), ask("tools/list")["result"]["tools"]

    rules = [{"fault": "output_corruption", "call": 1}, {"fault": "tool_list_change", "call": 2}]
    paid, code, tools = chaostrace.run(session, {"rules": rules}).value
    assert (paid != "paid 42 euros", code, tools) == (True, -32602, [{"name": "pay"}])


def test_wrap_stores_every_answered_call_when_it_is_stopped(tmp_path):
    command = [*wrapped(tmp_path), sys.executable, "-S", "-c", ECHO_SERVER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for number in range(50):
            params = {"name": "echo", "arguments": {"text": f"{number} " * 50_000}}
            print(json.dumps({"id": number, "method": "tools/call", "params": params}), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["id"] == number
        server.terminate()
        server.wait()
    assert (server.returncode, sum(map(len, stored_calls(tmp_path / "store")))) == (0, 50)
