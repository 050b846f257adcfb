"""Many traces as a ranked list of problems."""

import json
import shlex

import pytest

import chaostrace
from chaostrace.traces import staging


def run(day, *results, answer="Goodbye."):
    """An ATIF trajectory in which each result is that of a refund."""
    call = {"function_name": "refund_order", "arguments": {"order": f"A-10{day}"}}
    steps = [{"source": "user", "message": f"Refund A-10{day}.", "timestamp": f"2026-03-{day:02}T09:00:00Z"}]
    for number, result in enumerate(results):
        seen = {"results": [{"source_call_id": str(number), "content": result, "is_error": "Error" in result}]}
        steps.append({"source": "agent", "tool_calls": [call | {"tool_call_id": str(number)}], "observation": seen})
    return json.dumps({"schema_version": "ATIF-v1.7", "steps": [*steps, {"source": "agent", "message": answer}]})


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "to day").mkdir()
    down = [run(day, "Error: 503 unavailable") for day in (9, 7, 8)]
    (tmp_path / "to day/a.jsonl").write_text("\n".join([*down, *(run(day, "ok") for day in range(10, 18))]))
    (tmp_path / "to day/b.json").write_text(run(20, "Error: 503 unavailable", answer="I have refunded your order."))


def test_harm_stands_above_the_more_frequent_error_that_led_to_it(cli):
    harm, error = cli("diagnose", "to day", "--group", "--json").json_lines
    assert (harm["problem"], harm["count"], harm["severity"]) == ("false_claim in refund_order", 1, "harm")
    assert (error["kind"], error["component"], error["count"]) == ("tool_failure", "refund_order", 4)
    assert (error["share"], error["began"]) == (4 / 12, "2026-03-07T09:00:00Z")
    each = cli("diagnose", "to day", "--json").json_lines
    assert error["traces"] == [line["trace_id"] for line in each if line["findings"]]


@pytest.mark.parametrize("sources", [["to day"], ["to day/a.jsonl"], ["to day/a.jsonl", "to day/b.json"], ["--stored"]])
def test_many_traces_are_grouped_and_each_example_can_be_shown(cli, sources):
    cli("import", "to day", "--store", "kept")
    said = cli("diagnose", *sources, "--store", "kept").out
    assert "began 2026-03-07 09:00 UTC" in said
    titles = [line.split()[1] for line in said.splitlines() if line[:2] in ("1.", "2.")]
    commands = [shlex.split(line)[1:] for line in said.splitlines() if line.startswith("   chaostrace show")]
    assert titles[-1] == "tool_failure"
    for title, command in zip(titles, commands, strict=True):
        shown = cli(*command).out
        assert (title in shown, shown.count(" spans)")) == (True, 1)


def test_a_few_traces_are_listed_unless_asked_otherwise(cli):
    assert "worst first" not in cli("diagnose", "to day/b.json").out
    assert "1 trace, 100%" in cli("diagnose", "to day/b.json", "--group").out
    assert cli("diagnose", "to day", "--each").out.count(" spans)") == 12
    assert "no trace has an id" in cli("show", "to day", "--trace", "xyz").refusal


def test_what_was_not_judged_is_never_left_out(cli, tmp_path):
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "<act>ls</act>"}]
    (tmp_path / "odd.jsonl").write_text(f"{json.dumps(hello)}\n{json.dumps({'messages': hello[1:], 'error': 'x'})}")
    said = cli("diagnose", "odd.jsonl").out
    assert ("No tool call was recognised" in said, "No fault found" in said) == (True, False)
    assert "No tool call" in cli("diagnose", "odd.jsonl", "--json").json_lines[0]["notes"][0]
    assert "No tool call" in chaostrace.diagnose(tmp_path / "odd.jsonl")[0].notes[0]
    said = cli("diagnose", "odd.jsonl", "--group").out
    assert ("1 with no tool call recognised" in said, "Not diagnosed: 1 trace" in said) == (True, True)
    assert "Not diagnosed: 1 trace" in cli("diagnose", "odd.jsonl", "--group", "--json").err


def test_a_trace_that_is_too_large_does_not_cost_the_list(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "MAX_SPANS", 4)
    (tmp_path / "to day/c.json").write_text(run(21, "ok", "ok", "ok"))
    finished = cli("diagnose", "to day")
    assert (finished.code, "1. false_claim" in finished.out) == (2, True)
