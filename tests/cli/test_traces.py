import json
import re
import signal
import subprocess
import sys
import urllib.request
from unittest import mock

import pytest

from chaostrace import Diagnosis


def otlp(number, *, result='{"euros": 4}', error=None):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_price",
        "gen_ai.tool.call.arguments": '{"item": "tea"}',
        "gen_ai.tool.call.result": result,
    }
    root = {"traceId": f"{number:x}" * 32, "spanId": "a" * 16, "name": "checkout", "startTimeUnixNano": "1000000000"}
    root["endTimeUnixNano"] = "1200000000"
    tool = root | {"spanId": "b" * 16, "parentSpanId": "a" * 16, "name": "execute_tool get_price"}
    tool["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    tool["status"] = {"code": 2, "message": error} if error else {}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [root, tool]}]}]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "good.json").write_text(otlp(1))
    (tmp_path / "wrong.json").write_text(otlp(2, result='{"euros": 40}'))
    (tmp_path / "down.json").write_text(otlp(3, error="503 [red]\x1b[2J unavailable"))
    (tmp_path / "both.jsonl").write_text(f"{otlp(4)}\n{otlp(5)}\n")


def faults(line):
    return [(finding["fault"], finding["component"], finding["span_id"]) for finding in line["findings"]]


def test_diagnose_prints_a_line_for_each_trace_and_needs_no_store(cli, tmp_path):
    good, down = cli("diagnose", "good.json", "down.json", "good.json", "--json").json_lines
    assert (good["trace_id"], good["findings"], good["alternatives"]) == ("1" * 32, [], [])
    assert faults(down) == [("tool_failure", "get_price", "b" * 16)]
    assert not (tmp_path / ".chaostrace").exists()


def test_stored_ids_serve_as_traces_references_and_baselines(cli):
    assert cli("import", "good.json", "wrong.json", "--json").json["new_spans"] == 4
    assert "4 spans, 0 new" in cli("import", "good.json", "wrong.json").out
    assert [trace["trace_id"][0] for trace in cli("list", "traces", "--json").json_lines] == ["1", "2"]
    assert faults(cli("diagnose", "2222", "--json").json) == []
    for clean in (
        ("--reference", "1111"),
        ("--reference", "good.json"),
        ("--reference", "both.jsonl"),
        ("--reference", "1111", "--reference", "wrong.json"),
        ("--baseline", "both.jsonl"),
    ):
        assert faults(cli("diagnose", "2222", *clean, "--json").json) == [("output_corruption", "get_price", "b" * 16)]


def test_trace_text_stays_text_in_the_terminal(cli):
    for command in (("diagnose",), ("show",), ("show", "--span", "bbb")):
        out = cli(*command, "down.json").out
        assert "503 [red]\\x1b[2J unavailable" in out
        assert "\x1b" not in out


def test_show_aligns_a_pair_and_names_the_first_divergence(cli):
    out = cli("show", "wrong.json", "--reference", "good.json").out
    assert ">~  bbbbbb   200 ms   200 ms    tool get_price" in out
    assert "First divergence that matters: execute_tool get_price" in out
    alignment = cli("show", "wrong.json", "--reference", "good.json", "--json").json["alignment"]
    assert [pair["difference"] for pair in alignment] == ["same", "changed"]


def test_show_finds_a_benchmark_case_s_reference(cli, benchmark_store):
    flags = ("--apps", "sql_assistant", "--faults", "guardrail_bypass", "--store", benchmark_store, "--json")
    label = cli("list", "cases", *flags).json_lines[0]
    out = cli("show", label["trace_id"][:8], "--store", benchmark_store).out
    assert f"Reference {label['reference_id']}" in out
    assert "from the scripted model" in out
    (fault,) = label["faults"]
    tree, truth, guess = re.split(r"\nLabel: |\nThe evidence detector's guess", out)
    assert f"*{fault['span_id'][:6]}" in tree
    assert f"guardrail_bypass in {fault['component']} ({fault['operator']}" in truth
    assert guess.startswith(", which is right:\n  First divergence that matters")
    assert cli("show", label["trace_id"], "--store", benchmark_store, "--json").json["label"]["faults"] == [fault]


def test_show_says_when_the_guess_is_wrong_and_labels_only_cases(cli, benchmark_store):
    flags = ("--apps", "sql_assistant", "--faults", "tool_misroute", "--store", benchmark_store, "--json")
    case, control = sorted(cli("list", "cases", *flags).json_lines, key=lambda label: not label["faults"])
    with mock.patch("chaostrace.diagnoser.judge.Judge.__call__", lambda _, trace: Diagnosis(trace_id=trace.trace_id)):
        ids = (case["trace_id"], control["trace_id"], case["reference_id"])
        missed, healthy, reference = (cli("show", each, "--store", benchmark_store, "--alone").out for each in ids)
    assert re.search(r"Label: .*\n  tool_misroute in .*guess, which is wrong:\n  No fault found", missed, re.DOTALL)
    assert re.search(r"Label: no_fault.*guess, which is right", healthy, re.DOTALL)
    assert ("Label:" in reference, "The evidence detector's guess:" in reference) == (False, True)


@pytest.mark.slow
def test_detect_takes_one_side_of_the_split(cli, benchmark_store):
    assert (
        cli(
            "export",
            "--out",
            "set",
            "--apps",
            "sql_assistant,recruitment_assistant,book_writer",
            "--store",
            benchmark_store,
        ).code
        == 0
    )
    assert cli("import", "set").code == 0
    train = [label for label in cli("list", "cases", "--json").json_lines if label["split"] == "train"]
    flags = ("--detector", "rules", "--setting", "single", "--split", "train")
    assert cli("detect", *flags, "--dry-run", "--json").json["diagnoses"] == len(train) == 22
    assert "Next: chaostrace score --split train" in " ".join(cli("detect", *flags).out.split())
    missing = [cli("score", *split, "--json").json["scores"][0]["missing"] for split in (("--split", "train"), ())]
    assert missing == [0, 11]
    assert "in the train split" in cli("detect", *flags, "--apps", "sql_assistant").refusal


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diagnose absent.json", "absent.json"),
        ("diagnose good.json --detector investigator", "needs --detector-model"),
        ("diagnose good.json --detector-model openai/x", "uses no model"),
        ("diagnose good.json --false-alarms 5", "above 0 and below 1"),
        ("diagnose good.json --false-alarms 0.1 --detector rules", "only the evidence detector"),
        ("diagnose", "Give trace files, folders or stored ids, or --stored"),
        ("diagnose --stored", "no traces in .chaostrace"),
        ("diagnose abcdef", "no traces in .chaostrace"),
        ("show good.json --span c", "0 spans have an id"),
        ("diagnose good.json cut.json --json", "cut.json: "),
        ("import good.json cut.json", "cut.json: "),
    ],
)
def test_bad_input(cli, tmp_path, arguments, message):
    (tmp_path / "cut.json").write_text(otlp(6)[:200])
    assert message in cli(*arguments.split()).refusal
    assert not (tmp_path / ".chaostrace/traces.duckdb").exists()


def test_other_commands_work_while_collect_runs(cli):
    command = [sys.executable, "-m", "chaostrace", "collect", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as collector:
        try:
            url = collector.stderr.readline().split()[2]
            assert url.startswith("http://127.0.0.1:")
            body = otlp(3, error="503").encode()
            urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})).close()
            assert faults(cli("diagnose", "3333", "--json").json) == [("tool_failure", "get_price", "b" * 16)]
            assert "tool get_price" in cli("show", "3333").out
        finally:
            collector.send_signal(signal.SIGTERM)
    assert collector.returncode == 0


def test_a_trace_is_not_its_own_clean_run(cli):
    clean = ("--baseline", "both.jsonl", "--baseline", "wrong.json", "--reference", "wrong.json")
    assert faults(cli("diagnose", "wrong.json", *clean, "--json").json) == [
        ("output_corruption", "get_price", "b" * 16)
    ]


def test_diagnose_keeps_the_order_of_first_appearance_and_joins_a_trace_s_parts(cli, tmp_path):
    def part(number, index):
        request = json.loads(otlp(number))
        del request["resourceSpans"][0]["scopeSpans"][0]["spans"][1 - index]
        return json.dumps(request)

    (tmp_path / "mixed.jsonl").write_text("\n".join([part(9, 0), part(2, 1), part(7, 1), part(2, 0), part(9, 1)]))
    shown = cli("show", "mixed.jsonl", "--json").json_lines
    assert [(line["trace_id"][0], len(line["spans"])) for line in shown] == [("9", 2), ("2", 2), ("7", 1)]
    assert [line["trace_id"][0] for line in cli("diagnose", "mixed.jsonl", "--json").json_lines] == list("927")


def test_stored_diagnoses_every_trace_once_in_order_of_arrival(cli):
    for file in "down.json", "both.jsonl", "good.json":
        cli("import", file)
    lines = cli("diagnose", "--stored", "--json").json_lines
    assert [(line["trace_id"][0], len(line["findings"])) for line in lines] == [("3", 1), ("4", 0), ("5", 0), ("1", 0)]
    lines = cli("diagnose", "good.json", "wrong.json", "5555", "--stored", "--json").json_lines
    assert [line["trace_id"][0] for line in lines] == list("12345")
