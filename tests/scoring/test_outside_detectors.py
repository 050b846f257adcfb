"""Detectors from outside the package."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from chaostrace.bench.detect import Case
from support import completion, http_server

DETECTORS = """
import json, os, random, time
from chaostrace import Diagnosis, Finding

def log(*words):
    with open("calls", "a") as calls:
        print(json.dumps(words), file=calls)
    return sum(1 for _ in open("calls"))

remembered = []

def nosy(trace, *, baseline, reference):
    print("thinking")
    remembered.extend([reference] * bool(reference))
    log(trace.trace_id, len(baseline), reference is not None, len(remembered))
    return [{"fault": "Tool_Failure", "component": span.component} for span in trace.of_kind("tool") if span.is_error]

def unruly(trace, *, baseline, reference):
    match log():
        case 1: raise KeyError("oops")
        case 2: os._exit(9)
        case 3: time.sleep(600)
        case 4: return None
        case 5: return [Finding(fault="gremlins", component="x")]
    return Diagnosis(trace_id="ignored")

def paid(trace, *, baseline, reference):
    log(trace.trace_id)
    return {"findings": [{"component": "x"}], "usage": json.loads(os.environ["USAGE"])}

def gathers(trace, *, baseline, reference):
    log(os.getpid())
    while log(os.getpid()) and len(set(open("calls"))) < 3:
        time.sleep(0.05)
    return []

def slow(trace, *, baseline, reference):
    log(trace.trace_id)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return []
"""


@pytest.fixture
def flags(cli, benchmark_store):
    """A store of its own, with one application's cases."""
    Path("mine.py").write_text(DETECTORS)
    assert cli("export", "--out", "set", "--apps", "sql_assistant", "--store", benchmark_store).code == 0
    assert cli("import", "set").code == 0


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()] if Path("calls").exists() else []


@pytest.mark.usefixtures("flags")
def test_an_entry_point_s_detector_sees_only_what_its_setting_allows(cli, monkeypatch, tmp_path):
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[chaostrace.detectors]\nnosy = mine:nosy\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert cli("detect", "--detector", "nosy,rules", "--json").json["cases"] == 11
    seen = calls()
    assert Counter((baseline, has_reference) for _, baseline, has_reference, _ in seen) == {
        (0, False): 11,
        (4, False): 11,
        (4, True): 11,
    }
    assert {remembered for _, _, has_reference, remembered in seen if not has_reference} == {0}
    assert [trace_id for trace_id, *_ in seen] == sorted(trace_id for trace_id, *_ in seen)
    results = cli("score", "--compare", "nosy,rules", "--json").json
    assert results["scores"][0]["per_fault"]["tool_failure"] == 1
    assert results["scores"][0]["levels"]["agent"]["coverage"] > 0
    assert [each["setting"] for each in results["comparisons"]] == ["single", "baseline", "reference"]
    assert results["reference_gains"][0]["over"] == "baseline"
    assert len(cli("score", "--detector", "nosy", "--json").json["scores"]) == 3 + 1
    assert "nosy" in cli("list", "detectors").out


@pytest.mark.usefixtures("flags")
def test_a_crash_a_hang_and_a_bad_answer_each_cost_one_case(cli):
    finished = cli("detect", "--detector", "mine:unruly", "--setting", "single", "--detector-timeout", 2)
    assert "5 diagnoses failed" in finished.out
    (score, _) = cli("score", "--json").json["scores"]
    assert (score["failed"], score["missing"], len(calls())) == (5, 0, 11)
    out = cli("score").out
    for reason in ("raised KeyError at mine.py:", "ended with code 9", "no answer within 2 s"):
        assert reason in out


@pytest.mark.usefixtures("flags")
@pytest.mark.parametrize(
    ("usage", "price", "code", "asked"),
    [
        ({"calls": 1, "cost_usd": 0.5}, (), 3, 2),
        ({"input_tokens": 250}, ("--price", "1000,0"), 3, 4),
        ({"input_tokens": 250}, (), 2, 1),
    ],
)
def test_max_cost_counts_what_a_detector_reports_even_with_a_bad_answer(cli, monkeypatch, usage, price, code, asked):
    monkeypatch.setenv("USAGE", json.dumps(usage))
    finished = cli("detect", "--detector", "mine:paid", "--setting", "single", "--max-cost", 1, *price)
    assert (finished.code, len(calls())) == (code, asked)
    assert ("Stopped at $1 " if code == 3 else "give --price") in " ".join((finished.out + finished.err).split())


@pytest.mark.slow
@pytest.mark.usefixtures("flags")
def test_concurrency_gives_a_detector_so_many_cases_at_a_time(cli):
    """No case ends until three processes have one."""
    assert cli("detect", "--detector", "mine:gathers", "--setting", "single", "--detector-concurrency", 3).code == 0
    (score, _) = cli("score", "--json").json["scores"]
    assert (score["failed"], score["missing"], len({pid for (pid,) in calls()})) == (0, 0, 3)


@pytest.mark.usefixtures("flags")
def test_a_killed_pass_goes_on_if_asked_and_a_finished_one_starts_afresh(cli, monkeypatch):
    command = ["detect", "--detector", "mine:slow", "--setting", "single", "--resume"]
    with monkeypatch.context() as patch:
        patch.setenv("PAUSE", "0.3")
        with subprocess.Popen([sys.executable, "-m", "chaostrace", *command], stderr=subprocess.PIPE) as process:
            while len(calls()) < 6 and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGKILL)
            process.communicate(timeout=60)  # The detector's process holds the pipe too.
    before = len(calls())
    assert cli(*command).code == 0
    assert len(calls()) - before < 11 == len({trace_id for (trace_id,) in calls()})
    assert cli("score", "--json").json["scores"][0]["missing"] == 0
    before = len(calls())
    assert cli(*command).code == 0
    assert len(calls()) - before == 11


@pytest.mark.usefixtures("flags")
@pytest.mark.slow
def test_no_score_mixes_in_what_an_earlier_version_of_a_detector_said(cli, monkeypatch):
    command, diagnose = ["detect", "--detector", "mine:slow", "--setting", "single"], Case.diagnose
    assert cli(*command).code == 0
    with monkeypatch.context() as patch:
        patch.setattr(Case, "diagnose", lambda *given: diagnose(*given) if len(calls()) < 15 else interrupt())
        assert cli(*command).code == 130
    assert cli("score", "--json").json["scores"][0]["missing"] == 7
    assert (cli(*command).code, len(calls())) == (0, 15 + 11)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.usefixtures("flags")
def test_repeats_ask_the_model_again_and_a_cost_limit_stops_and_resumes(cli):
    asked = []

    def respond(path, headers, body):
        asked.append(body)
        ranking = ["tool_failure"] if asked.count(body) == 1 else ["no_fault"]
        return 200, completion(json.dumps({"ranking": ranking, "component": "run_query", "span": 0, "evidence": ""}))

    with http_server(respond) as url:
        command = ["detect", "--detector", "llm", "--setting", "single", "--repeats", 2, "--json"]
        command += ["--detector-model", "mock", "--detector-base-url", url, "--detector-concurrency", 1]
        assert cli(*command, "--dry-run").json["detector_model_calls"] == 22
        stopped = cli(*command, "--max-cost", 0.5, "--price", "1000,0")
        assert (stopped.code, len(asked)) == (3, 5)
        assert "Stopped at $0.5" in json.loads(stopped.out)["stopped"]
        assert cli(*command).code == 0
    (score, _) = cli("score", "--json").json["scores"]
    assert (len(asked), score["repeats"], score["type_top1"], score["false_alarm_rate"]) == (22, 2, 0.05, 0.5)
    assert score["flaky_rate"] == 2 * score["levels"]["component"]["coverage"]
    assert score["per_diagnosis"]["input_tokens"] == 100
