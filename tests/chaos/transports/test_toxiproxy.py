"""The five TCP faults. Each test runs on the stand-in, and on a real `toxiproxy-server` if one is on PATH."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
import openai
import psutil
import pytest
import yaml
from yarl import URL

import chaostrace
from chaostrace.chaos.transports.http.toxiproxy import open_toxiproxy
from chaostrace.faults import FAULTS
from real_clients import PATIENCE_SECONDS, Chat, failure, openai_client, served_over_tls, user
from stack_servers import Model, served
from support import OUTSIDE_DATA, http_server, refusing_url
from toxiproxy_stand_in import stand_in

RECORDED = OUTSIDE_DATA / "toxiproxy-api.jsonl"
ANSWER = "You said ☕? in 1 messages."
# Its golden run ends at once, and its faulted run waits for a reply that the toxic withholds.
PROGRAM = """
import os, urllib.request
body = b'{"model": "m", "messages": [{"role": "user", "content": "Tea?"}]}'
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(os.environ["MODEL_URL"] + "/chat/completions", body)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def real_server():
    if not (program := shutil.which("toxiproxy-server")):
        pytest.skip("toxiproxy-server is not on PATH")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # It picks its own port, so there is no moment at which another process could take it.
    with psutil.Popen([program, "-host", "127.0.0.1", "-port", "0"], **quiet) as server:
        try:
            (listener,) = wait_for(lambda: [c for c in server.net_connections() if c.status == psutil.CONN_LISTEN])
            yield f"127.0.0.1:{listener.laddr.port}"
        finally:
            server.kill()


class Server:
    def __init__(self, address, client):
        self.address, self.api = address, client

    def proxies(self):
        return self.api.get("/proxies").json()

    def is_toxic(self):
        return any(proxy["toxics"] for proxy in self.proxies().values())


@pytest.fixture(scope="module", params=[stand_in, real_server], ids=["stand_in", "real_server"])
def server(request):
    with request.param() as address, httpx2.Client(base_url=f"http://{address}", trust_env=False) as client:
        yield Server(address, client)


@pytest.fixture
def toxiproxy(server):
    yield server
    for name in server.proxies():
        server.api.delete(f"/proxies/{name}")


@pytest.fixture(scope="module")
def model():
    model = Model()
    with served(model.app):
        yield model


def plan_for(address, model, fault, call=None, **params):
    rule = {"fault": fault, "params": params} | ({"call": call} if call else {})
    upstreams = {"model": {"protocol": "openai", "url": model.url, "env": "MODEL_URL"}}
    return {"toxiproxy": address, "upstreams": upstreams, "rules": [rule]}


async def ask():
    return (await Chat().ask(os.environ["MODEL_URL"], [user("☕?")], streamed=True)).text


def causes(error):
    return [error, *causes(error.__cause__ or error.__context__)] if error else []


def test_the_api_answers_as_a_real_server_was_recorded_to(toxiproxy):
    if not RECORDED.exists():
        pytest.skip("the exchanges recorded from a real server are not beside this checkout")
    lines = RECORDED.read_text().splitlines()
    by_case = {each["case"]: each for each in map(json.loads, lines)}
    with refusing_url() as upstream, socket.create_server(("127.0.0.1", 0)) as busy:
        # The recorded ports are not ours, so each gives way to one that is.
        ours = {
            by_case["create on a free port"]["request"]["upstream"]: upstream.removeprefix("http://"),
            by_case["listen port in use"]["request"]["listen"]: f"127.0.0.1:{busy.getsockname()[1]}",
        }

        def moved(line):
            for recorded, address in ours.items():
                line = line.replace(recorded, address)
            return json.loads(line)

        for line in lines:
            asked = moved(line)
            got = toxiproxy.api.request(asked["method"], asked["path"], json=asked["request"])
            if got.status_code == 201:
                ours[asked["response"]["listen"]] = got.json()["listen"]
            wanted = moved(line)
            assert (got.status_code, got.json() if got.content else "") == (wanted["status"], wanted["response"]), line
    assert len(lines) > 10


@pytest.mark.parametrize(
    ("fault", "params", "least_seconds"),
    [
        ("tcp_latency", {"seconds": 0.2}, 0.15),
        ("tcp_bandwidth", {"kilobytes_per_second": 8}, 0.12),  # The reply has about 2 KB.
        ("tcp_slice", {"size_bytes": 20, "pause_seconds": 0.002}, 0.1),
    ],
    ids=["tcp_latency", "tcp_bandwidth", "tcp_slice"],
)
async def test_a_slow_connection_delivers_the_right_reply_late(toxiproxy, model, fault, params, least_seconds):
    result = await chaostrace.run_async(ask, plan_for(toxiproxy.address, model, fault, **params))
    assert (result.verdict, result.value) == ("tolerated", ANSWER)
    assert result.faulted.seconds > least_seconds
    assert result.injections[0].after.startswith("Toxiproxy's")
    assert toxiproxy.proxies() == {}


async def test_tcp_slice_reaches_the_caller_in_pieces_that_split_characters(toxiproxy):
    def upstream(path, headers, body):
        return 200, '{"said": "☕☕☕☕☕☕☕☕"}'.encode()

    def pieces():
        with httpx2.stream("POST", f"{os.environ['MODEL_URL']}/responses", json={"model": "m"}, trust_env=False) as got:
            return list(got.iter_raw())

    with http_server(upstream) as url:
        plan = plan_for(toxiproxy.address, Model(url), "tcp_slice", size_bytes=2, pause_seconds=0.005)
        result = await chaostrace.run_async(pieces, plan)
    assert b"".join(result.value) == upstream(None, None, None)[1]
    assert len(result.value) > 1


async def test_tcp_timeout_withholds_the_reply_until_one_side_gives_up(toxiproxy, model):
    async def agent():
        async with openai_client(os.environ["MODEL_URL"], timeout=limits.pop(0), max_retries=0) as client:
            return (await client.responses.create(model="m", input="Tea?")).output_text

    limits = [None, None]
    closed = await chaostrace.run_async(agent, plan_for(toxiproxy.address, model, "tcp_timeout", seconds=0.2))
    assert failure(closed) == ("failed_loudly", "raised APIConnectionError")
    assert closed.faulted.seconds > 0.15
    limits = [None, 0.5]
    left_open = await chaostrace.run_async(agent, plan_for(toxiproxy.address, model, "tcp_timeout"))
    assert failure(left_open) == ("failed_loudly", "raised APITimeoutError")


async def test_tcp_reset_hits_only_its_call_and_reaches_the_caller_as_a_reset(toxiproxy, model):
    async def attempt():
        try:
            return await ask()
        except openai.APIConnectionError as error:
            return "reset" if any(isinstance(each, ConnectionResetError) for each in causes(error)) else "closed"

    async def agent():
        return [await attempt() for _ in range(3)]

    result = await chaostrace.run_async(agent, plan_for(toxiproxy.address, model, "tcp_reset", call=2), live=True)
    assert (result.value, [injection.call for injection in result.injections]) == ([ANSWER, "reset", ANSWER], [2])


async def test_https_is_verified_against_the_upstream_s_name_through_the_detour(toxiproxy, tmp_path, monkeypatch):
    secure = Model()
    with served_over_tls(secure.app, tmp_path, "localhost") as authority:
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        secure.url = secure.url.replace("127.0.0.1", "localhost")
        plan = partial(plan_for, toxiproxy.address, secure)
        slow = await chaostrace.run_async(ask, plan("tcp_latency", seconds=0.05))
        reset = await chaostrace.run_async(ask, plan("tcp_reset"))
    assert (slow.verdict, slow.value) == ("tolerated", ANSWER)
    assert failure(reset) == ("failed_loudly", "raised APIConnectionError")


async def test_a_proxy_that_has_gone_makes_the_run_inconclusive(toxiproxy, model):
    async def agent():
        await ask()
        for name in toxiproxy.proxies():
            toxiproxy.api.post(f"/proxies/{name}", json={"enabled": False})
        return await ask()

    result = await chaostrace.run_async(agent, plan_for(toxiproxy.address, model, "tcp_latency", seconds=0.01))
    assert result.verdict == "inconclusive"
    assert "Toxiproxy no longer listens" in result.reasons[0]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_proxies_are_removed_after_an_exception(toxiproxy, model, error):
    def agent():
        body = {"model": "m", "input": "Tea?"}
        httpx2.post(f"{os.environ['MODEL_URL']}/responses", json=body, trust_env=False, timeout=PATIENCE_SECONDS)
        made.append(len(toxiproxy.proxies()))
        if made[-1]:
            raise error

    made = []
    with suppress(KeyboardInterrupt):
        chaostrace.run(agent, plan_for(toxiproxy.address, model, "tcp_latency", seconds=0.01))
    assert (made, toxiproxy.proxies()) == ([0, 1], {})


@contextmanager
def stalled_command(toxiproxy, model, folder):
    """`chaostrace run`, in the middle of a call through Toxiproxy."""
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan_for(toxiproxy.address, model, "tcp_timeout")))
    command = [sys.executable, "-m", "chaostrace", "run", "plan.yaml", "--", sys.executable, "-S", "-c", PROGRAM]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or toxiproxy.is_toxic())
            assert process.poll() is None
            yield process
        finally:
            process.kill()


def test_proxies_are_removed_after_sigterm(toxiproxy, model, tmp_path):
    with stalled_command(toxiproxy, model, tmp_path) as process:
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) != 0
    assert toxiproxy.proxies() == {}


def test_the_next_run_sweeps_up_after_kill_9_and_leaves_other_proxies_alone(toxiproxy, model, tmp_path):
    with stalled_command(toxiproxy, model, tmp_path) as process:
        (orphan,) = toxiproxy.proxies()
        with open_toxiproxy(toxiproxy.address):
            assert list(toxiproxy.proxies()) == [orphan]  # Its owner is still alive.
        process.kill()
    others = ["redis", f"chaostrace-another_machine-{process.pid}-0a"]
    for name in others:
        toxiproxy.api.post(
            "/proxies", json={"name": name, "listen": "127.0.0.1:0", "upstream": URL(model.url).authority}
        )
    before = toxiproxy.proxies()
    del before[orphan]
    result = chaostrace.run(ask, plan_for(toxiproxy.address, model, "tcp_latency", seconds=0.01))
    assert (result.verdict, sorted(before), toxiproxy.proxies()) == ("tolerated", sorted(others), before)


def test_no_proxy_is_made_once_the_run_has_ended(toxiproxy, model):
    with open_toxiproxy(toxiproxy.address) as ended:
        pass
    with pytest.raises(chaostrace.ChaostraceError, match="has ended"):
        ended.detour(URL(model.url), [FAULTS["tcp_reset"]().toxic()])
    assert toxiproxy.proxies() == {}


@pytest.fixture
def refusal(cli, model):
    def run(address):
        Path("plan.yaml").write_text(yaml.safe_dump(plan_for(address, model, "tcp_reset")))
        line = cli("run", "plan.yaml", "--", sys.executable, "-S", "-c", "open('ran', 'w')").refusal
        assert not Path("ran").exists()
        return line

    return run


def test_a_missing_server_is_one_line_before_anything_runs(refusal):
    with refusing_url() as url:
        assert f"none answers at {URL(url).authority}. Start toxiproxy-server" in refusal(URL(url).authority)


def test_another_kind_of_server_is_one_line(refusal):
    with http_server(None) as url:  # It answers GET with a page of HTML.
        assert "the address of Toxiproxy's API" in refusal(url)


def test_a_missing_extra_is_one_line(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "toxiproxy.api", None)
    with refusing_url() as url:
        assert 'pip install ".[toxiproxy]"' in refusal(url)
