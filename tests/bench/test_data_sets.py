"""Export, import, audit and reproduce."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import load_dataset
from chaostrace.cli import main
from chaostrace.scoring.audit import audit
from chaostrace.scoring.marks import marks_of
from chaostrace.store.records import Benchmark
from chaostrace.store.sources import each_trace
from chaostrace.traces.trace import Trace
from support import without_digests

TWO_APPS = ("--apps", "sql_assistant,social_media_manager")


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture(scope="module")
def dataset(benchmark_store):
    return load_dataset(benchmark_store, Benchmark(), Selection())


@pytest.fixture(scope="module")
def traces(benchmark_store, dataset):
    return {trace.trace_id: trace for trace in each_trace(benchmark_store, dataset.trace_ids)}


@pytest.fixture(scope="module")
def exported(benchmark_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    assert main(["export", "--out", str(folder), "--store", str(benchmark_store), *TWO_APPS]) == 0
    return folder


def test_an_export_is_laid_out_as_promised(exported):
    labels, index = read_lines(exported / "labels.jsonl"), read_lines(exported / "index.jsonl")
    card = json.loads((exported / "card.json").read_text())
    assert sorted(path.stem for path in (exported / "cases").iterdir()) == [label["trace_id"] for label in labels]
    assert {path.stem for path in (exported / "references").iterdir()} == {label["reference_id"] for label in labels}
    assert len(list(exported.glob("baseline/sql_assistant/*.json"))) == 4
    assert set(index[0]) == {"trace_id", "app", "task", "reference_id", "split", "path"}
    assert (card["model"], card["seed"], card["counts"]["cases"]) == ("scripted", 0, 22)
    assert {"chaostrace", "mcp"} < set(card["versions"])
    train, test = map(set, card["split"].values())
    assert (len(train), len(test), train & test) == (1, 1, set())
    assert "the scripted model (not a real LLM)" in (exported / "README.md").read_text()


@pytest.mark.parametrize("layout", ["otlp", "agentchaosbench"])
@pytest.mark.slow
def test_a_round_trip_gives_the_same_spans_labels_and_scores(cli, benchmark_store, traces, layout):
    def scores(store):
        assert cli("detect", "--store", store, "--detector", "rules,random", *TWO_APPS).code == 0
        found = cli("score", "--store", store, "--json", *TWO_APPS).json["scores"]
        wanted = (each for each in found if each["detector"] in ("rules", "random", "prior"))
        return [each | {"per_diagnosis": None} for each in wanted if each["variant"] in (None, "4 baseline runs")]

    assert cli("export", "--format", layout, "--out", "set", "--store", benchmark_store, *TWO_APPS).code == 0
    assert cli("import", "set", "--store", "other", "--json").json["cases"] == 22
    assert cli("import", "set", "--store", "other", "--json").json["new_spans"] == 0
    back = load_dataset(Path("other"), Benchmark(), Selection())
    there = load_dataset(benchmark_store, Benchmark(), Selection(tuple(TWO_APPS[1].split(","))))
    assert (back.labels, back.baselines) == (there.labels, there.baselines)
    assert all(trace.spans == traces[trace.trace_id].spans for trace in each_trace(Path("other"), back.trace_ids))
    assert scores("other") == scores(benchmark_store)
    assert "since it was imported" in cli("reproduce", back.labels[0].trace_id, "--store", "other").refusal


def test_a_set_in_their_own_layout_is_read(cli):
    def case(label, uid, level):
        spans = [
            {"id": "root", "name": "crew", "start_time": "2026-01-01T00:00:00Z", "duration_ms": 900},
            {
                "id": "s",
                "parent_id": "root",
                "name": "search._use",
                "start_time": "2026-01-01 00:00:00.1",
                "level": level,
            },
        ]
        path = Path("set", "Shop", label, "case_01.json")
        path.parent.mkdir(parents=True)
        document = {"schema": "agentic_fault_case/v1", "case_uid": uid, "question": "?"}
        path.write_text(json.dumps(document | {"trace": {"trace_id": f"t-{uid}", "spans": spans}}))
        location = {"kind": "tool", "name": "tool_call search"} if level == "ERROR" else None
        return json.dumps({"case_uid": uid, "fault_type": label, "location": location})

    labels = [case("tool_failure", "Shop/1", "ERROR"), case("no_fault", "Shop/2", "DEFAULT")]
    Path("set/labels.jsonl").write_text("\n".join(labels))
    assert cli("import", "set").code == cli("detect", "--detector", "evidence").code == 0
    assert [cli("show", case["trace_id"]).code for case in cli("list", "cases", "--json").json_lines] == [0, 0]
    results = cli("score", "--json").json
    assert (results["model"], results["cases"]) == ("unknown", 2)
    assert [(each["joint_top1"], each["false_alarm_rate"]) for each in results["scores"][:3]] == [(1, 0)] * 3


def test_a_damaged_or_clashing_set_imports_nothing(cli, exported, benchmark_store):
    assert "is in use" in cli("export", "--out", exported, "--store", benchmark_store).refusal
    shutil.copytree(exported, "set")
    without_digests("set")
    next(Path("set/references").iterdir()).unlink()
    assert "lacks 1 of its traces" in cli("import", "set").refusal
    Path("set/card.json").write_text('{"data_set": 2}')
    assert "Upgrade chaostrace" in cli("import", "set").refusal
    assert not Path(".chaostrace").exists()


def test_labels_that_are_left_out_are_remarked_on(cli, exported):
    shutil.copytree(exported, "set")
    without_digests("set")
    labels = Path("set/labels.jsonl")
    labels.write_text(labels.read_text().partition("\n")[2])
    assert "1 case with no line in labels.jsonl" in cli("import", "set").err
    labels.unlink()
    assert "the set has no labels.jsonl" in cli("import", "set").err


def test_baselines_are_found_without_the_card(cli, benchmark_store, dataset):
    cli("export", "--format", "agentchaosbench", "--out", "set", "--store", benchmark_store, "--apps", "sql_assistant")
    Path("set/card.json").unlink()
    assert cli("import", "set").code == 0
    back = load_dataset(Path(".chaostrace"), Benchmark(model="unknown"), Selection())
    assert back.baselines == {"sql_assistant": dataset.baselines["sql_assistant"]}


def test_our_set_passes_the_audit_and_a_label_in_a_file_name_does_not(cli, exported, benchmark_store):
    found = cli("audit", "--store", benchmark_store, "--json").json
    assert found["passed"]
    assert (guessed := {check["name"]: check["accuracy"] for check in found["checks"]})["label from span count"] < 0.5
    assert guessed["fault and place from structure"] > 0.7
    shutil.copytree(exported, "set")
    leaked = min(Path("set/cases").iterdir())
    leaked.rename(leaked.with_stem("wrong_tool-1"))
    finished = cli("audit", "set")
    assert finished.code == 1
    assert [line.split("  ")[0] for line in finished.out.splitlines() if "LEAK" in line] == [
        "label words in ids and paths"
    ]


def answer(label):
    return label.faults[0].fault if label.faults else "no_fault"


def in_root(change):
    def plant(label, trace, number):
        root = trace.roots[0]
        return label, Trace([*trace.spans, replace(root, **change(root, label, number))])

    return plant


def on_the_hit_span(change):
    def plant(label, trace, number):
        hit = [trace.get(fault.span_id) for fault in label.faults]
        return label, Trace([*trace.spans, *(replace(span, **change(span)) for span in hit)])

    return plant


def in_trace_id(label, trace, number):
    return label.model_copy(update={"trace_id": f"{label.trace_id[:9]}{number:x}{label.trace_id[10:]}"}), trace


def on_one_tool(label, trace, number):
    tool = {"sql_assistant": "run_query"}.get(label.app) or ONE_TOOL.setdefault(
        label.app, trace.of_kind("tool")[0].component
    )
    return label.model_copy(update={"faults": [f.model_copy(update={"component": tool}) for f in label.faults]}), trace


ONE_TOOL = {}


@pytest.mark.parametrize(
    ("check", "plant"),
    [
        ("label words in spans", in_root(lambda root, label, n: {"output": f"done ({answer(label).title()})"})),
        ("keys only under a fault", in_root(lambda root, label, n: {"attributes": {"x": 1} if label.faults else {}})),
        ("label from prompt", in_root(lambda root, label, n: {"input": f"{root.input} ticket-{n}"})),
        ("label from start time", in_root(lambda root, label, n: {"start_ns": n * 10**9 + root.start_ns % 1000})),
        ("label from an attribute", in_root(lambda root, label, n: {"resource": {**root.resource, "build": f"1.{n}"}})),
        ("marks on the span that was hit", on_the_hit_span(lambda span: {"name": f"{span.name} *"})),
        ("marks on the span that was hit", on_the_hit_span(lambda span: {"events": ({"name": "hook"},)})),
        ("label from ids", in_trace_id),
        ("location from app", on_one_tool),
    ],
)
def test_a_planted_leak_is_caught(dataset, traces, check, plant):
    numbers = {name: number for number, name in enumerate(sorted(set(map(answer, dataset.labels))))}
    planted = [plant(label, traces[label.trace_id], numbers[answer(label)]) for label in dataset.labels]
    marks = {label.reference_id: marks_of(traces[label.reference_id]) for label in dataset.labels}
    marks |= {label.trace_id: marks_of(trace, [each.span_id for each in label.faults]) for label, trace in planted}
    found = audit([label for label, _ in planted], marks, {})
    assert check in [each.name for each in found.checks if not each.passed]
    assert not found.passed


@pytest.mark.parametrize(("control_calls", "leaks"), [("needed", False), ("needed optional other", True)])
def test_faults_on_the_only_tool_that_a_task_needs_are_no_leak(dataset, traces, control_calls, leaks):
    faulty = next(label for label in dataset.labels if label.faults)
    faults = [faulty.faults[0].model_copy(update={"component": "needed"})]
    labels = [faulty.model_copy(update={"trace_id": f"{n:032x}", "faults": faults if n else []}) for n in range(25)]

    def calling(tools):
        return replace(marks_of(traces[faulty.trace_id]), components={"tool": frozenset(tools.split())})

    marks = dict.fromkeys([faulty.reference_id, *(each.trace_id for each in labels)], calling("needed optional other"))
    found = audit(labels, marks | {labels[0].trace_id: calling(control_calls)}, {})
    assert {check.name: check.passed for check in found.checks}["location from app"] is not leaks


@pytest.mark.parametrize("fault", ["output_corruption", "infinite_loop", "guardrail_bypass", "no_fault"])
def test_a_case_is_reproduced_from_its_record(cli, benchmark_store, dataset, fault):
    label = next(each for each in dataset.labels if each.app == "social_media_manager" and answer(each) == fault)
    again = cli("reproduce", label.trace_id[:10], "--store", benchmark_store, "--json").json
    assert (again["reproduced"], again["verdict"], again["missed"]) == (True, label.verdict, 0)
    assert again["replayed"] > 0
    assert {each["fault"] for each in again["injections"]} == {fault} - {"no_fault"}


def test_a_record_that_no_longer_holds_is_not_reproduced(cli, benchmark_store, dataset):
    label = next(each for each in dataset.labels if answer(each) == "tool_failure")
    shutil.copytree(benchmark_store, "copy")
    with closing(sqlite3.connect("copy/ledger.sqlite")) as db, db:
        changes = "'$.plan.rules[0].call', 99, '$.versions.mcp', '0.1'"
        db.execute(f"UPDATE attempts SET record = json_set(record, {changes}) WHERE condition = 'tool_failure'")
    finished = cli("reproduce", label.trace_id, "--store", "copy")
    assert finished.code == 1
    for words in ("Not reproduced", "- tool_failure on", "made with mcp 0.1"):
        assert words in finished.out
