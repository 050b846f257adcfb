"""The table of fault by verdict, `compare`, and what `score` writes for a paper."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from chaostrace.chaos.injector import Injection
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces.span import Span
from chaostrace.traces.store import TraceStore

TASKS = 8
SPOILT = "a deadline passed, which no rule asked for"


def generated(store, verdict="failed_loudly", app="shop", tool="search"):
    """Each task has a control, a failure that took four attempts, and a delay that was applied and never kept."""
    attempts = []

    def add(task, condition, **more):
        number = sum((each.task_number, each.condition) == (task, condition) for each in attempts)
        fields = {"app": app, "task": f"t{task}", "task_number": task, "prompt": "p", "condition": condition}
        trace_id = f"{len(attempts) + 1:016x}{app.encode().hex():0>16}"
        attempts.append(Attempt(**fields, attempt=number, trace_id=trace_id, **more))

    def hit(fault, call, outcome="applied"):
        return [Injection(0, fault, None, tool, call, None, outcome)]

    for task in range(TASKS):
        add(task, "reference", verdict="tolerated")
        add(task, "no_fault", verdict="tolerated")
        kept = [{"fault": "tool_failure", "component": tool, "call": 1}]
        add(task, "tool_failure", verdict="tolerated", rejection="x", injections=hit("tool_failure", 3, "no_effect"))
        add(task, "tool_failure", verdict=verdict, rejection="no span", injections=hit("tool_failure", 2))
        add(task, "tool_failure", verdict="tolerated", rejection=SPOILT, faults=kept)
        add(task, "tool_failure", verdict=verdict, faults=kept)
        add(task, "tool_latency", verdict="degraded", rejection="it failed", injections=hit("tool_latency", 1))
    TraceStore(Path(store)).add(Span(each.trace_id, "1" * 16, None, "run", 0, 1, input="p") for each in attempts)
    Ledger(Path(store)).begin(Benchmark())
    Ledger(Path(store)).add_attempts(Benchmark(), attempts)


def table(cli, *arguments):
    return cli("score", "--table", "survival", "--json", *arguments).json


def test_every_attempt_in_which_the_fault_was_applied_is_counted_with_no_detector(cli):
    generated(".chaostrace")
    rows = {row["fault"]: row for row in table(cli)["survival"]}
    told = {name: (row["kept"], {v: n for v, n in row["verdicts"].items() if n}) for name, row in rows.items()}
    assert told == {
        "tool_failure": (8, {"failed_loudly": 16, "inconclusive": 8}),
        "tool_latency": (0, {"degraded": 8}),
        "no_fault": (8, {"tolerated": 8}),
    }
    assert "Attempts" in cli("score", "--table", "survival").out
    assert table(cli, "--split", "test")["survival"][1]["attempts"] == 3


@pytest.mark.parametrize("layout", ["otlp", "agentchaosbench", "parquet"])
def test_the_table_survives_export_and_import(cli, layout):
    generated("old")
    cli("export", "--format", layout, "--out", "set", "--store", "old")
    assert cli("import", "set", "--store", "new").code == 0
    assert (
        table(cli, "--store", "new") == table(cli, "--store", "old") == table(cli, "--set", "set") | {"data_set": None}
    )
    paired = cli("compare", "old", "set", "--json").json["paired"]
    assert (paired["overall"]["pairs"], paired["only_before"], paired["only_after"]) == (24, 0, 0)
    # A set may be shared without its labels, so an attempt at the kept case's own place does not name it.
    lines = [json.loads(line) for line in Path("set/attempts.jsonl").read_text().splitlines()]
    assert [line["faults"] for line in lines if line["rejection"] == SPOILT] == [None] * TASKS


def test_two_versions_are_compared_from_two_stores_or_one(cli):
    generated("old")
    generated("new", "tolerated", app="retries")
    generated("old", "tolerated", app="retries")
    apart = cli("compare", "new", "new", "--json").json["paired"]
    assert (apart["conclusion"], apart["overall"]["tolerated"]["difference"]) == ("undecided", 0)
    found = cli("compare", "old", "--apps", "shop,retries", "--json").json["paired"]
    assert (found["conclusion"], found["cases"], found["overall"]["pairs"]) == ("better", TASKS, 24)
    assert [each["tolerated"]["difference"] for each in found["by_fault"].values()] == [1, 0, 0]
    for form in "text", "markdown", "latex":
        said = cli("compare", "old", "--apps", "retries,shop", "--format", form).out
        assert "Worse: it now tolerates fewer faults" in said
        assert "the scripted model" in said
    assert "as --apps OLD,NEW" in cli("compare", "old").refusal


def test_faults_in_other_places_are_no_partners(cli):
    generated("old")
    generated("new", tool="lookup")
    assert "share no trial" in cli("compare", "old", "new").refusal


def test_a_table_and_a_figure_for_a_paper_keep_names_as_text(cli):
    generated(".chaostrace")
    cases = cli("list", "cases", "--json").json_lines
    name = "[a]_&<b>%$#{x}~^.jsonl"
    Path(name).write_text("\n".join(json.dumps({"id": c["trace_id"], "findings": c["faults"]}) for c in cases[:-2]))
    lines = cli("score", "--predictions", name, "--format", "latex", "--figure", "scores.svg").out.splitlines()
    header, row, intervals = (line.split(" & ") for line in [each for each in lines if " & " in each][:3])
    cells = dict(zip(header, row, strict=True))
    assert cells["Detector"] == (
        r"{[}a{]}\_\&\textless{}b\textgreater{}\%\$\#\textbraceleft{}x\textbraceright{}"
        r"\textasciitilde{}\textasciicircum{}.jsonl"
    )
    assert (cells["Joint"], cells["No answer"]) == (r"88\%", r"12\%")
    assert intervals[header.index("Joint")] == r"{\scriptsize[53, 100]}"
    assert r"\begin{tabular}{llrrrrrrr}" in lines
    assert any("the scripted model" in line for line in lines if not line.startswith("%"))

    drawn = ElementTree.parse("scores.svg").getroot()
    assert f"{name}, reference, 12% with no answer" in drawn.itertext()
    joint, _, false_alarms, _ = (float(each.get("cx")) for each in drawn.findall("{*}circle"))
    zero, whole, second_zero, _ = (float(e.get("x")) for e in drawn if e.text in ("0%", "100%") and e.get("fill"))
    assert ((joint - zero) / (whole - zero), false_alarms) == (pytest.approx(7 / 8, abs=0.001), second_zero)
    assert "ends in .svg" in cli("score", "--figure", "scores.png").refusal
