"""What a standing server has answered gets to disk, and what waits for that is bounded."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import aiohttp
import duckdb
import psutil
import pytest

from chaostrace.chaos.censor import environment_censor
from chaostrace.chaos.plan_file import plan_from
from chaostrace.chaos.run import LiveRun, Record
from chaostrace.chaos.spans import spans_of
from chaostrace.chaos.transports.model import tools
from chaostrace.errors import StoreError
from chaostrace.faults.base import Call, Reply, ToolUse, Turn
from chaostrace.runner.standing import capture
from chaostrace.runner.standing.scribe import Batch, Scribe, parcel_of
from chaostrace.runner.standing.serving import standing_proxy
from chaostrace.traces.inbox import Inbox
from chaostrace.traces.store import TraceStore
from support import http_server

HOLDING = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
ASKS_FOR_TEA = {"id": "call_12345678", "type": "function", "function": {"name": "tea", "arguments": "{}"}}


@pytest.fixture
def upstreams():
    def respond(path, headers, body):
        if path == "/mcp":
            return 200, {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "42"}]}}
        asked = {"tool_calls": [ASKS_FOR_TEA]} if b"Ask for tea" in body and b"call_" not in body else {}
        return 200, {"choices": [{"message": {"role": "assistant", "content": "Yes.", **asked}}]}

    with http_server(respond) as url:
        yield {"model": {"protocol": "openai", "url": url}, "shop": {"protocol": "mcp", "url": f"{url}/mcp"}}


@pytest.fixture
def in_process(monkeypatch):
    """The scribe works in a thread, where a test can hold it up."""
    monkeypatch.setattr(capture.ScribeProcess, "__init__", lambda self, *given: vars(self).update(own=Scribe(*given)))
    monkeypatch.setattr(capture.ScribeProcess, "write", lambda self, batch: self.own.write(batch))
    monkeypatch.setattr(capture.ScribeProcess, "close", lambda self: None)
    monkeypatch.setattr(capture, "_FLUSH_SECONDS", 0.01)


def chat(text, *more):
    return {"model": "m", "messages": [{"role": "user", "content": text}, *more]}


@asynccontextmanager
async def serving(upstreams, store, *rules, told=None):
    plan, listener = plan_from({"upstreams": upstreams, "rules": rules}), print if told is None else told.append
    proxy = standing_proxy(plan, store, listener, host="127.0.0.1", port=0)
    async with proxy as origin, aiohttp.ClientSession(origin) as client:

        async def post(body, path="/model/chat/completions", method="POST", **headers):
            given = {"data": body} if isinstance(body, str) else {"json": body}
            async with client.request(method, path, headers=headers, **given) as response:
                assert response.ok
                return await response.json()

        yield post


async def until(holds):
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.01)


def stored(store, kind="llm"):
    return [span for trace in TraceStore(store).traces() for span in trace.of_kind(kind)]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_under_load_loses_no_answered_call(upstreams, tmp_path, stop):
    (tmp_path / "plan.yaml").write_text(json.dumps({"upstreams": upstreams}))
    (tmp_path / "pickle.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-P", "-m", "chaostrace", "proxy", "plan.yaml", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            url = json.loads(proxy.stdout.readline())["upstreams"]["model"] + "/chat/completions"

            def ask(number):
                body = json.dumps(chat(f"Call {number} with t0ken-{number:06}. " + "Tea. " * 40_000)).encode()
                urllib.request.urlopen(urllib.request.Request(url, body, {"X-Api-Key": f"t0ken-{number:06}"})).read()

            with ThreadPoolExecutor(4) as pool:
                list(pool.map(ask, range(48)))
        finally:
            for process in psutil.Process(proxy.pid).children():  # As a service manager does.
                process.send_signal(stop)
            proxy.send_signal(stop)
    said = sorted(
        json.loads(span.input)[0]["parts"][0]["content"].split(".")[0] for span in stored(tmp_path / ".chaostrace")
    )
    assert (proxy.returncode, said) == (0, sorted(f"Call {number} with [redacted]" for number in range(48)))


@pytest.mark.parametrize(("characters", "most"), [(10, 100), (400_000, 4)])
async def test_calls_wait_for_a_scribe_that_is_behind(upstreams, tmp_path, in_process, monkeypatch, characters, most):
    monkeypatch.setattr(capture, "MOST_WAITING_BYTES", 100_000)
    monkeypatch.setattr(capture, "_PARCEL_BYTES", 500_000)
    may_write, write, answered = threading.Event(), Scribe.write, []
    async with serving(upstreams, tmp_path) as post:
        monkeypatch.setattr(Scribe, "write", lambda *given: may_write.wait() and write(*given))

        async def ask():
            for _ in range(2 * most):
                answered.append(await post(chat("a" * characters)))

        asking, before = asyncio.create_task(ask()), None
        while before != len(answered):
            before = len(answered)
            await asyncio.sleep(0.3)
        may_write.set()
        await asking
    assert before <= most
    assert len(stored(tmp_path)) == 2 * most


async def test_a_busy_store_loses_nothing_and_holds_nothing_up(upstreams, tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(capture, "MOST_WAITING_BYTES", 10_000)
    TraceStore(tmp_path).add([])
    holding, told = [sys.executable, "-c", HOLDING, tmp_path / "traces.duckdb"], []
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        async with serving(upstreams, tmp_path, told=told) as post:
            for number in range(60):
                await post(chat(f"Call {number}"))
        assert Inbox(tmp_path).waiting()[1] == 60
    assert ("another program has" in told[0], "spans still wait" in told[-1]) == (True, True)
    assert len(stored(tmp_path)) == 60


async def test_a_full_disk_is_waited_out_or_else_the_loss_is_counted(upstreams, tmp_path, in_process, monkeypatch):
    def full(*_, **__):
        raise StoreError("No space left on device")

    def fill(patch):
        patch.setattr(TraceStore, "add_rows", full)
        patch.setattr(Inbox, "put", full)

    told = []

    async def serve():
        async with serving(upstreams, tmp_path, told=told) as post:
            with monkeypatch.context() as patch:
                fill(patch)
                await post(chat("First"))
                await until(lambda: told)
            await until(lambda: len(told) == 2)
            fill(monkeypatch)
            await post(chat("Second"))
            await post(chat("Third"))

    with pytest.raises(StoreError, match="2 calls could not be stored: No space left"):
        await serve()
    assert ("No space left" in told[0], told[1]) == (True, "calls are being stored again")
    assert len(stored(tmp_path)) == 1


async def test_a_scribe_that_is_killed_is_replaced_and_knows_the_same_credentials(upstreams, tmp_path):
    told, before = [], psutil.Process().children()
    async with serving(upstreams, tmp_path, {"fault": "llm_error", "call": 3}, told=told) as post:
        await post(chat('{"password": "f0und-in-content"}'))
        await post(chat("Hello"), Authorization="Token s3en-in-a-header")
        with pytest.raises(AssertionError):
            await post(chat("Hello again"))
        await until(lambda: told)
        (scribe,) = set(psutil.Process().children()) - set(before)
        scribe.kill()
        await post(chat("Use f0und-in-content and s3en-in-a-header"))
    spans = stored(tmp_path)
    assert (len(spans), "Use [redacted] and [redacted]" in spans[-1].input) == (4, True)


async def test_a_call_that_is_nested_too_deeply_costs_no_other(upstreams, tmp_path, in_process):
    call = '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "tea", "arguments": {"a": %s}}}'
    async with serving(upstreams, tmp_path) as post:
        for depth in 1, 700, 1:
            await post(call % ("[" * depth + "]" * depth), "/shop")
    assert [span.output for span in stored(tmp_path, "tool")] == ["42"] * 3


async def test_a_call_that_the_model_and_the_wire_both_show_is_stored_once(upstreams, tmp_path, in_process):
    rule = {"fault": "output_corruption", "via": "model", "call": 99}
    async with serving(upstreams, tmp_path, rule) as post:
        said = (await post(chat("Ask for tea")))["choices"][0]["message"]
        await post({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "tea"}}, "/shop")
        await post(chat("Something else"))
        await until(lambda: sum(each.spans for each in TraceStore(tmp_path).extents()) >= 2)
        await post(chat("Ask for tea", said, {"role": "tool", "tool_call_id": ASKS_FOR_TEA["id"], "content": "42"}))
    assert [span.component for span in stored(tmp_path, "tool")] == ["tea"]


async def test_calls_that_are_never_answered_do_not_keep_their_prompts(upstreams, tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(tools, "_MOST_OPEN_CHARACTERS", 25_000)
    async with serving(upstreams, tmp_path, {"fault": "output_corruption", "via": "model", "call": 99}) as post:
        for _ in range(10):
            await post(chat("Ask for tea. " + "a" * 10_000))
        await until(lambda: TraceStore(tmp_path).extents() and len(stored(tmp_path, "tool")) == 7)
    assert [span.is_error for span in stored(tmp_path, "tool")] == [False] * 10


def test_a_run_that_never_ends_keeps_only_its_latest_results(monkeypatch):
    monkeypatch.setattr("chaostrace.chaos.run._MOST_REMEMBERED_CHARACTERS", 25_000)
    run, calls = LiveRun(plan_from({})), [Call("tool", "tea", payload={"page": page}) for page in range(5)]
    for call in calls:
        record = run.begin(call)
        record.reply, record.end_ns = Reply("a" * 10_000), 1
    assert len(run.take_ended()) == 5
    assert [run.begin(call).call.earlier is not None for call in calls] == [False, False, False, True, True]


async def test_the_calls_of_a_run_that_no_client_ended_are_stored_by_the_proxy(upstreams, tmp_path, in_process):
    async with serving(upstreams, tmp_path) as post:
        ended, left = [await post({}, "/.chaostrace/runs") for _ in range(2)]
        await post(chat("Its client stores this"), traceparent=ended["traceparent"])
        await post(chat("Left behind"), traceparent=left["traceparent"])
        await post({}, f"/.chaostrace/runs/{ended['id']}", "DELETE")
    assert ["Left behind" in span.input for span in stored(tmp_path)] == [True]


async def test_with_no_store_an_injection_is_still_redacted(upstreams):
    told = []
    async with serving(upstreams, None, {"fault": "memory_loss"}, told=told) as post:
        later = [{"role": role, "content": "Go on"} for role in ("assistant", "user") * 4]
        await post(chat("Use s3en-in-a-header", *later), Authorization="Token s3en-in-a-header")
    assert "Use [redacted]" in told[0].after


def test_a_store_that_cannot_be_used_is_refused_at_the_start(cli, upstreams, tmp_path):
    (tmp_path / "plan.yaml").write_text(json.dumps({"upstreams": upstreams}))
    with duckdb.connect(tmp_path / "traces.duckdb") as db:
        db.execute("CREATE TABLE store_format AS SELECT 99 AS version")
    assert "traces.duckdb" in cli("proxy", tmp_path / "plan.yaml", "--port", 0, "--store", tmp_path).refusal


def test_only_a_batch_that_may_have_been_stored_is_checked_for_repeats(tmp_path, monkeypatch):
    """The check reads from the whole store, so its time and memory would grow for as long as the proxy is up."""

    def batch(number):
        record = Record(Call("llm", "m", payload=()), f"{number:016}", None, "b" * 32, 1, [])
        return Batch(number, [parcel_of([record], [])])

    Scribe(environment_censor(), tmp_path).write(batch(1))
    replacement = Scribe(environment_censor(), tmp_path)
    replacement.write(batch(1))
    monkeypatch.setattr("chaostrace.traces.store._STORED", None)
    replacement.write(batch(2))
    assert [each.spans for each in TraceStore(tmp_path).extents()] == [2]


def test_messages_are_written_as_the_standard_library_writes_them():
    use = ToolUse("call_1", "tea", '{"a": [1,\n2]}')
    for text in "", "a,\n b,", 'é\u2028"\\\x00\x1f\x7f\t😀', "half \ud83d":
        turns = (Turn("user", text), Turn("assistant", text, (use,)), Turn("tool", text, answers=use.id))
        (span,) = spans_of(Record(Call("llm", "m", payload=turns), "a" * 16, None, None, 1, []), "b" * 32, None)
        assert span.input == json.dumps(messages := json.loads(span.input), ensure_ascii=False)
        assert messages[2]["parts"][0]["response"] == text.replace("\ud83d", "\ufffd")
