import functools
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import filelock
import pytest

from chaostrace.traces.store import TraceStore
from support import http_server, refusing_url


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench --apps sql_asistant", "unknown app 'sql_asistant'. Did you mean 'sql_assistant'?"),
        ("bench --faults tool_failure,meteor", "unknown fault 'meteor'. Choose from: tool_failure, "),
        ("bench --faults tcp_reset", "so it needs `chaostrace run`"),
        ("bench --apps json:dumps", "is a function, and not a chaostrace.App"),
        ("bench --detector nowhere:detect", "cannot load nowhere:detect"),
        ("bench --detector math:sqrt", "must be a function of (trace, *, baseline, reference)"),
        ("bench --max-cost -1", "--max-cost must be"),
        ("bench --price 3", "--price must be IN,OUT"),
        ("bench --model m --base-url http://127.0.0.1:1 --max-cost 1", "needs the price of m"),
        ("generate --workers 2 --scheduler tcp://127.0.0.1:1", "cannot go with --scheduler"),
        ("score --labels l.jsonl", "needs --predictions"),
        ("score --table everything", "unknown table"),
        ("export --out set", "Run `chaostrace generate`"),
        ("audit .", "is not a data set"),
        ("bench --apps ,", "--apps is empty"),
        ("bench --inputs 0", "--inputs"),
        ("bench --profile easy", "'easy' is not one of"),
        ("bench --imputs 1", "No such option"),
        ("bench --detector psychic", "unknown detector 'psychic'"),
        ("bench --detector llm", "needs --detector-model"),
        ("bench --detector-model scripted", "the scripted model cannot diagnose"),
        ("bench --detector-model mystery", "PROVIDER/MODEL"),
        ("bench --detector-model openai/gpt-5-mini", "Set OPENAI_API_KEY"),
        ("bench --model gpt-5-mini", "Set OPENAI_API_KEY"),
        ("bench --base-url http://127.0.0.1/v1", "--base-url needs --model"),
        ("bench --model m --base-url 127.0.0.1:8000", "must be an http or https URL"),
        ("bench --otlp-endpoint http://me:secret@127.0.0.1", "may not hold a password"),
        ("score", "Run `chaostrace generate`"),
        ("detect", "Run `chaostrace generate`"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(cli, tmp_path, arguments, message):
    assert message in cli(*arguments.split()).refusal
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("part", ["draw_task", "prepare"])
def test_a_mistake_in_a_user_s_application_is_one_line(cli, tmp_path, part):
    example = (Path(__file__).parents[2] / "examples/own_app/refunds.py").read_text()
    broken = f"import dataclasses\nAPP = dataclasses.replace(APP, name='{part}', {part}=lambda given: given.nothing)"
    (tmp_path / f"{part}_app.py").write_text(example + broken)
    finished = cli("generate", "--apps", f"{part}_app:APP", "--inputs", 1, "--baseline-runs", 0, "--workers", 1)
    assert (finished.code, "Traceback" in finished.err) == (2, False)
    assert f"the application {part} raised AttributeError at {part}_app.py:" in finished.err


@pytest.mark.parametrize(
    ("name", "right", "wrong", "cause"),
    [
        ("key", "chat.data[order]", "chat.data['x']", "raised KeyError at key_app.py:36"),
        ("typo", "chat.data[order]", "chta.data[order]", "raised NameError at typo_app.py:36"),
        ("listed", '{"refund": Screen("refund_policy", "reason")}', "[]", "screens must be a dict"),
    ],
)
def test_a_mistake_in_an_agent_stops_the_command_before_a_run_is_stored(cli, tmp_path, name, right, wrong, cause):
    example = (Path(__file__).parents[2] / "examples/own_app/refunds.py").read_text()
    (tmp_path / f"{name}_app.py").write_text(example.replace(right, wrong))
    finished = cli("generate", "--apps", f"{name}_app:APP", "--inputs", 1, "--baseline-runs", 0, "--workers", 1)
    assert (finished.code, cause in finished.err) == (2, True), finished.err
    assert not cli("list", "traces", "--json").out


def test_an_unreachable_model(cli):
    with refusing_url() as url:
        assert (
            "cannot reach the model local at 127.0.0.1:" in cli("bench", "--model", "local", "--base-url", url).refusal
        )


def test_a_server_that_wants_a_key(cli):
    with http_server(lambda *request: (401, {"error": {"message": "no"}})) as url:
        assert "needs a key. Set OPENAI_API_KEY" in cli("bench", "--model", "local", "--base-url", url).refusal


def test_a_store_that_is_a_file(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "cannot use notes as a store" in cli("bench", "--store", "notes").refusal
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.slow
def test_a_store_that_another_process_holds_loses_nothing(cli, benchmark_store, monkeypatch):
    impatient = functools.partialmethod(TraceStore.__init__, wait_seconds=0.2)
    monkeypatch.setattr(TraceStore, "__init__", impatient)
    hold = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, benchmark_store / "traces.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "the store is busy" in cli("bench", "--store", benchmark_store).refusal
        assert "the store is busy" in cli("detect", "--store", benchmark_store).refusal
    assert cli("detect", "--detector", "random", "--store", benchmark_store, "--json").json["cases"] == 55


def test_two_commands_do_not_generate_in_one_store(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("chaostrace.store.generating.BUSY_WAIT_SECONDS", 0.1)
    with filelock.FileLock(tmp_path / "generate.lock"):
        assert "another command is generating" in cli("generate", "--store", tmp_path).refusal


def test_a_ledger_from_a_newer_release_is_refused(cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "has format 99" in cli("score", "--store", tmp_path).refusal


def test_help_imports_no_heavy_library():
    probe = "import sys; from chaostrace.cli import main; main(['bench', '--help']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert "--detector-model" in out
    assert {"litellm", "langgraph", "openai", "mcp", "a2a", "duckdb"}.isdisjoint(out.splitlines()[-1].split())
