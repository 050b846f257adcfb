import json
import os
import re
import signal
import subprocess
import sys
import threading
import time

import duckdb
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from chaostrace.taxonomy import BENCHMARK_FAULTS
from support import completion, http_server

STORED = ("--inputs", 1, "--baseline-runs", 4)
TINY = ("--apps", "sql_assistant", "--faults", "tool_failure", "--inputs", 1, "--baseline-runs", 0, "--workers", 1)
RATES = ("type_top1", "type_top3", "location_top1", "joint_top1", "false_alarm_rate", "precision_at_full_recall")


def by_row(results):
    return {(score["detector"], score["setting"]): score for score in results["scores"]}


def test_bench_prints_json_alone_and_reuses_what_is_stored(cli, benchmark_store):
    finished = cli("bench", *STORED, "--store", benchmark_store, "--json")
    results = finished.json
    scores = by_row(results)
    assert (results["cases"], results["skipped"], results["model"]) == (55, [], "scripted")
    assert {("rules", "single"), ("rules", "baseline"), ("rules", "reference"), ("random", "single")} < set(scores)
    assert all(0 <= score[rate] <= 1 for score in scores.values() for rate in RATES)
    assert list(scores["rules", "single"]["per_fault"]) == list(BENCHMARK_FAULTS)
    assert scores["rules", "baseline"]["joint_top1"] > 2 * scores["prior", "single"]["joint_top1"]
    assert "Cases:" not in finished.err
    assert "--detector-model" in finished.err


def test_evidence_keeps_its_score_and_its_lead_over_plain_rules(cli, benchmark_store):
    """The floors leave room for a busy machine, whose noise can hide a short delay or look like one."""
    scores = by_row(cli("bench", *STORED, "--detector", "evidence,rules", "--store", benchmark_store, "--json").json)
    for setting, floor in {"single": 0.7, "baseline": 0.8, "reference": 0.88}.items():
        evidence, rules = scores["evidence", setting], scores["rules", setting]
        assert evidence["joint_top1"] >= max(floor, rules["joint_top1"] + 0.15), setting
        assert evidence["false_alarm_rate"] <= 2 / evidence["controls"], setting


def test_the_table_names_the_scripted_model(cli, benchmark_store):
    out = cli("bench", *STORED, "--detector", "rules", "--store", benchmark_store).out
    assert out.startswith("55 cases from the scripted model")
    assert re.search(r"^rules \(4 baseline runs\) +reference( +\d+%){6}$", out, re.MULTILINE)
    assert "not comparable" in out


def test_flags_narrow_a_store_to_some_of_its_cases(cli, benchmark_store):
    narrowed = (
        "--apps",
        "SQL-Assistant, book_writer",
        "--faults",
        "Tool_Latency",
        "--store",
        benchmark_store,
        "--json",
    )
    assert cli("detect", *narrowed).json["cases"] == cli("score", *narrowed).json["cases"] == 4
    labels = cli("list", "cases", *narrowed).json_lines
    assert [[fault["fault"] for fault in label["faults"]] for label in labels] == [[], ["tool_latency"]] * 2
    assert {label["model"] for label in labels} == {"scripted"}


def test_the_llm_detector_is_scored_with_bounded_concurrency_and_a_cache(cli, benchmark_store):
    lock, seen = threading.Lock(), {"requests": 0, "active": 0, "most": 0}

    def respond(path, headers, body):
        with lock:
            seen.update(requests=seen["requests"] + 1, active=seen["active"] + 1)
            seen["most"] = max(seen["most"], seen["active"])
        time.sleep(0.05)
        with lock:
            seen["active"] -= 1
        answer = json.dumps({"ranking": ["tool_failure"], "component": "x", "span": 0, "evidence": ""})
        return 200, completion("No idea." if b"The reference is a healthy run" in body else answer)

    with http_server(respond) as url:
        flags = ("--apps", "sql_assistant", "--store", benchmark_store, "--detector", "llm", "--detector-model", "mock")
        flags += ("--detector-base-url", url, "--detector-concurrency", 2)
        scores = by_row(cli("bench", *STORED, *flags, "--json").json)
        requests = seen["requests"]
        again = cli("bench", *STORED, *flags).out
    assert (scores["llm", "single"]["type_top1"], scores["llm", "single"]["usage"]["input_tokens"]) == (0.1, 1100)
    assert (scores["llm", "reference"]["failed"], scores["llm", "reference"]["false_alarm_rate"]) == (11, None)
    assert (seen["most"], seen["requests"]) == (2, requests)
    assert "11 diagnoses failed" in again
    assert "11 from the cache" in again


def test_the_steps_run_one_at_a_time_and_spans_also_reach_another_backend(cli, tmp_path):
    received = []

    def backend(path, headers, body):
        resources = ExportTraceServiceRequest.FromString(body).resource_spans
        received.extend((path, span.span_id.hex()) for r in resources for s in r.scope_spans for span in s.spans)
        return 200, b""

    with http_server(backend) as url:
        assert cli("generate", *TINY, "--seed", 5, "--otlp-endpoint", url, "--json").json["cases"] == 2
    assert "chaostrace detect" in cli("score").refusal
    assert "Diagnosed 2 cases from the scripted model" in cli("detect").out
    assert cli("score", "--json").json["seed"] == 5
    assert "--seed 5" in cli("score", "--seed", 6).refusal
    with duckdb.connect(tmp_path / ".chaostrace/traces.duckdb") as db:
        assert sorted(received) == db.execute("SELECT '/v1/traces', span_id FROM spans ORDER BY 2").fetchall()


def test_another_model_drives_the_apps_and_its_key_is_never_stored(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-private")
    seen = set()

    def idle_model(path, headers, body):
        seen.add((path, headers["Authorization"], json.loads(body)["model"]))
        return 200, completion("I would rather not.")

    with http_server(idle_model) as url:
        flags = ("--faults", "agent_misroute", "--model", "idle", "--base-url", f"{url}/v1")
        summary = cli("generate", *TINY, *flags, "--json").json
    assert seen == {("/v1/chat/completions", "Bearer sk-very-private", "idle")}
    assert (summary["model"], summary["cases"]) == ("idle", 0)
    assert {each["reason"] for each in summary["skipped"]} == {"no golden run: the clean run called no tool"}
    assert not any(b"very-private" in file.read_bytes() for file in (tmp_path / ".chaostrace").iterdir())


def test_a_model_that_goes_down_midway_makes_no_cases(cli):
    def failing_model(path, headers, body):
        return (200, completion("OK")) if b"Say OK" in body else (503, {"error": {}}, {"Retry-After-Ms": 1})

    with http_server(failing_model) as url:
        finished = cli("generate", *TINY, "--model", "flaky", "--base-url", url)
    assert finished.code == 2
    assert "the model flaky keeps failing: Error code: 503" in finished.err.splitlines()[-1]
    assert "no cases" in cli("list", "cases").refusal


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_resumes(cli, stop):
    flags = ["generate", "--apps", "sql_assistant", "--faults", "tool_failure", "--inputs", "2", "--baseline-runs", "0"]
    command = [sys.executable, "-m", "chaostrace", *flags, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Cases: 0/"))
        os.kill(process.pid, stop)
        # Workers inherit the pipe, so it closes only once they have all gone.
        assert "Traceback" not in process.communicate(timeout=60)[1]
    resumed = cli(*flags, "--workers", 1, "--json")
    assert resumed.json["cases"] == 4
    assert "Golden" not in resumed.err
