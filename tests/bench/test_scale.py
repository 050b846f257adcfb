"""Clusters, resuming, cost and rate limits."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import psutil
import pytest

from chaostrace.apps import APP_NAMES
from chaostrace.bench.selection import tasks_for
from chaostrace.errors import StoreError
from chaostrace.store.ledger import Ledger
from support import completion, http_server, refusing_url

SMALL = ["--apps", "sql_assistant", "--faults", "agent_misroute", "--baseline-runs", "0"]
HOSTED = ["--apps", "parcel_desk", *SMALL[2:], "--workers", "1", "--model", "m"]


def desk_reply(body):
    """A model that keeps the parcel desk's promise: it makes the one call, and then repeats its result."""
    last = json.loads(body)["messages"][-1]
    reply = completion(last["content"])
    if last["role"] == "user" and "tools" in json.loads(body):
        name, arguments = "track_parcel", re.search(r"(?P<parcel>P\d+)", last["content"])
        if arguments is None:
            name, arguments = "quote_postage", re.search(r"(?P<kilograms>\d+) kg to (?P<country>\w+)", last["content"])
        function = {"name": name, "arguments": json.dumps(arguments.groupdict())}
        reply["choices"][0]["message"]["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
    return reply


def stored_once(cli):
    """The runs that count, after checking that the stored traces are exactly those of the attempts."""
    runs = cli("list", "runs", "--json").json_lines
    with duckdb.connect(".chaostrace/traces.duckdb", read_only=True) as db:
        counts = dict(db.execute("SELECT trace_id, count(*) FROM spans GROUP BY 1").fetchall())
    assert counts == {run["trace_id"]: run["span_count"] for run in runs if run["trace_id"]}
    counted = [(run["task"], run["condition"]) for run in runs if not run["rejection"]]
    assert len(counted) == len(set(counted))
    return counted


@pytest.mark.parametrize("app", APP_NAMES)
def test_each_application_has_thousands_of_tasks(app):
    assert len({task.id for task in tasks_for(app, 0, 2000, baseline=False)}) == 2000


def test_spans_whose_labels_never_came_are_not_kept(cli, monkeypatch):
    def die(*arguments):
        raise StoreError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "add_attempts", die)
        assert cli("generate", *SMALL, "--inputs", 1, "--workers", 1).code == 2
    assert len(cli("list", "traces", "--json").json_lines) == 1
    assert cli("generate", *SMALL, "--inputs", 1, "--workers", 1).code == 0
    assert len(stored_once(cli)) == 3


@pytest.mark.slow
def test_a_cluster_loses_a_worker_and_no_case(cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        address = cluster.scheduler_address
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "1"]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(worker, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
                pids = client.run(os.getpid)
                command = [sys.executable, "-m", "chaostrace", "generate", *SMALL, "--inputs", "6", "--json"]
                pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
                with subprocess.Popen([*command, "--scheduler", address], **pipes) as process:
                    said = list(itertools.takewhile(lambda line: "Cases: 0/" not in line, process.stderr))
                    while not (busy := [name for name, tasks in client.processing().items() if tasks]):
                        assert process.poll() is None, "".join(said)
                    assert psutil.Process(process.pid).children() == []
                    os.kill(pids[busy[0]], signal.SIGKILL)
                    out, err = process.communicate(timeout=200)
        finally:
            for each in workers:
                each.kill()
                each.wait()
    assert process.returncode == 0, err
    assert (json.loads(out)["cases"], len(stored_once(cli))) == (12, 18)
    assert list(elsewhere.iterdir()) == []


def test_a_missing_scheduler_is_one_line(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("chaostrace.bench.cluster.CONNECT_SECONDS", 0.5)
    with refusing_url() as url:
        assert "cannot reach a Dask scheduler" in cli("generate", "--scheduler", url.replace("http", "tcp")).refusal


def test_a_dry_run_counts_what_is_missing_and_touches_nothing(cli, benchmark_store):
    flags = ["--apps", "sql_assistant", "--inputs", 2, "--baseline-runs", 4, "--dry-run", "--json"]
    new = cli("bench", *flags, "--model", "hosted", "--price", "1,2").json
    assert (new["cases"], new["runs"], new["diagnoses"]) == (22, 28, 22 * 10)
    assert 5 * 28 < new["model_calls"] < 30 * 28
    assert new["cost_usd"] == pytest.approx((new["input_tokens"] + 2 * new["output_tokens"]) / 1e6)
    assert cli("generate", *flags, "--price", "1,2").json["cost_usd"] == 0
    assert list(Path().iterdir()) == []
    assert cli("generate", *flags, "--store", benchmark_store).json["runs"] == 12


def test_a_cost_limit_stops_generation_and_the_same_command_goes_on(cli):
    with http_server(lambda path, headers, body: (200, desk_reply(body))) as url:
        command = ["generate", *HOSTED, "--inputs", 2, "--base-url", url, "--json"]
        stopped = cli(*command, "--max-cost", 1.25, "--price", "1000,0")
        assert (stopped.code, json.loads(stopped.out)["cases"]) == (3, 1)
        assert "Stopped at $1.8 " in json.loads(stopped.out)["stopped"]
        assert cli(*command, "--max-cost", 5, "--price", "1000,0").json["cases"] == 4
    assert len(stored_once(cli)) == 6


def test_a_cost_limit_holds_when_the_server_states_no_usage(cli, benchmark_store):
    silent = completion("Done.")
    del silent["usage"]
    limit = ["--max-cost", 0.01, "--price", "1000,0"]
    with http_server(lambda *request: (200, silent)) as url:
        assert cli("generate", *SMALL, "--workers", 1, "--model", "m", "--base-url", url, *limit).code == 3
        assert cli("export", "--out", "set", "--apps", "sql_assistant", "--store", benchmark_store).code == 0
        assert "Next: chaostrace detect --store s" in cli("import", "set", "--store", "s").out
        judge = ["--detector", "llm", "--detector-model", "m", "--detector-base-url", url]
        assert cli("detect", *judge, "--store", "s", *limit).code == 3


def test_rate_limits_slow_the_run_and_reach_no_case(cli):
    numbers, answered = itertools.count(), []

    def limited(path, headers, body):
        # Bursts of two are hidden by the client's retries. A burst of twelve outlasts several attempts.
        if (number := next(numbers)) % 3 != 2 or 5 <= number < 17:
            return 429, {"error": {"message": "Rate limit reached"}}, {"Retry-After-Ms": 1}
        answered.append(body)
        return 200, desk_reply(body)

    with http_server(limited) as url:
        summary = cli("generate", *HOSTED, "--inputs", 1, "--base-url", url, "--json").json
    assert (summary["cases"], summary["skipped"]) == (2, [])
    assert len(answered) == len(set(answered))
    runs = cli("list", "runs", "--json").json_lines
    assert {run["draw"] for run in runs} == {0}
    assert all("the model failed" in run["rejection"] for run in runs if run["attempt"] == 0)
    control = next(run for run in runs if run["condition"] == "no_fault" and not run["rejection"])
    assert not any(span["is_error"] for span in cli("show", control["trace_id"], "--json").json["spans"])
    assert cli("reproduce", control["trace_id"], "--json").json["replayed"] == 6


@pytest.mark.parametrize("failing_draws", [1, 2])
def test_a_conversation_that_the_server_cannot_handle_is_redrawn_once(cli, failing_draws):
    seeds = {}

    def brittle(path, headers, body):
        seed = json.loads(body).get("seed")
        if seed is not None and seeds.setdefault(seed, len(seeds)) < failing_draws:
            return 500, {"error": {"message": "Failed to parse tool call arguments"}}, {"Retry-After-Ms": 1}
        return 200, desk_reply(body)

    with http_server(brittle) as url:
        finished = cli("generate", *HOSTED, "--inputs", 1, "--base-url", url, "--json")
    if failing_draws == 2:
        assert finished.code == 2
        assert "keeps failing: Error code: 500" in finished.err
    else:
        assert (finished.json["cases"], finished.json["skipped"]) == (2, [])
        references = [run for run in cli("list", "runs", "--json").json_lines if run["condition"] == "reference"]
        assert [(run["draw"], bool(run["rejection"])) for run in references] == [*[(0, True)] * 3, (1, False)]
