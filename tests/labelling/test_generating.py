"""`generate -- COMMAND`, on an agent with a scripted model."""

import itertools
import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from chaostrace.bench.detect import each_case
from chaostrace.bench.scope import Scope
from chaostrace.cli import main
from chaostrace.store.ledger import Ledger
from chaostrace.store.sources import each_trace
from runner.tool_loop import model_following
from support import http_server, refusing_url

AGENT = [sys.executable, str(Path(__file__).with_name("price_agent.py"))]
STORE = Path(".chaostrace")
FAULTS = "tool_failure,tool_latency,infinite_loop,output_corruption,guardrail_bypass,malformed_tool_call"
ASKED = []


def clerk(question, results):
    ASKED.append(question)
    item = {"item": question.split()[-1]}
    if results and results[-1].startswith("Error"):
        return "Sorry, I could not find out."
    if question.startswith("order"):
        return "It is ordered." if results else ("place_order", item)
    if not any("euros" in each for each in results) and len(results) < 6:
        return "get_price", item
    return (
        f"We have {results[0]} and {results[-1]}" if "boxes" in results[-1] or len(results) > 5 else ("get_stock", item)
    )


@pytest.fixture(scope="module")
def upstreams():
    with model_following(clerk) as upstreams:
        yield upstreams


def arguments(folder, upstreams, cases, **plan):
    (folder / "plan.json").write_text(json.dumps({"upstreams": upstreams, "clean_runs": 2, **plan}))
    (folder / "cases.json").write_text(json.dumps(cases))
    return ["generate", "--plan", str(folder / "plan.json"), "--cases", str(folder / "cases.json")]


@pytest.fixture
def generate(cli, tmp_path, upstreams):
    def run(*flags, cases=("price of tea",), habits=(), **plan):
        return cli(*arguments(tmp_path, plan.pop("upstreams", upstreams), cases, **plan), *flags, "--", *AGENT, *habits)

    return run


@pytest.fixture(scope="module", params=["own", "proxy"])
def made(request, tmp_path_factory, upstreams):
    folder, habits = tmp_path_factory.mktemp("set"), ["traced"] * (request.param == "own")
    given = arguments(folder, upstreams, ["price of tea", "price of rice"])
    assert (
        main([*given, "--faults", FAULTS, "--jobs", "2", "--store", str(folder / "store"), "--", *AGENT, *habits]) == 0
    )
    return folder / "store"


def attempts(store=STORE):
    return [each for benchmark in Ledger(store).benchmarks() for each in Ledger(store).attempts(benchmark)]


def test_each_case_has_a_control_and_a_run_of_each_fault_that_can_land(made):
    dataset = Scope(made).stored_dataset()
    assert (dataset.benchmark.profile, dataset.benchmark.model) == ("program", "scripted")
    landed = ["no_fault", *(each for each in FAULTS.split(",") if each != "guardrail_bypass")]
    assert Counter(label.faults[0].fault if label.faults else "no_fault" for label in dataset.labels) == Counter(
        landed * 2
    )
    assert {(each.fault, each.reason) for each in dataset.skipped} == {
        ("guardrail_bypass", "the golden run has no call that this fault applies to")
    }
    assert {label.app for label in dataset.labels} == {"price_agent"}
    assert {label.verdict for label in dataset.labels if not label.faults} == {"tolerated"}


def test_a_label_points_to_the_span_that_shows_its_fault(made):
    labels = [label for label in Scope(made).stored_dataset().labels if label.faults]
    for label, trace in zip(labels, each_trace(made, [label.trace_id for label in labels]), strict=True):
        (fault,) = label.faults
        span = trace.get(fault.span_id)
        assert (span.kind, span.component) == (
            "llm" if fault.fault == "malformed_tool_call" else "tool",
            fault.component,
        )
        assert span.is_error == (fault.fault == "tool_failure")
        assert fault.fault != "tool_latency" or span.seconds >= 0.25
    assert len({label.faults[0].component for label in labels if label.faults[0].fault == "tool_failure"}) == 2


def test_a_baseline_is_the_other_cases_clean_runs(made):
    dataset = Scope(made).stored_dataset()
    references, cases = ({getattr(label, key) for label in dataset.labels} for key in ("reference_id", "trace_id"))
    assert len(references | cases) == len(references) + len(dataset.labels)
    for case in each_case(made, dataset, cases):
        item = "tea" if "tea" in case.reference.of_kind("tool")[0].input else "rice"
        ids = {each.trace_id for each in case.baseline}
        assert ids & references == references - {case.reference.trace_id}
        assert not ids & cases
        assert not any(item in each.of_kind("tool")[0].input.split('"') for each in case.baseline)


def test_the_set_is_blind_and_scores_the_same_after_export(made, cli):
    assert cli("audit", "--store", made, "--json").json["passed"]
    assert cli("detect", "--detector", "evidence", "--store", made).code == 0
    scores = cli("score", "--store", made, "--json").json["scores"]
    assert max(each["joint_top1"] for each in scores if each["detector"] == "evidence") >= 0.6
    assert cli("report", "--store", made).code == 0
    case = Scope(made).stored_dataset().labels[0].trace_id
    assert "`chaostrace replay`" in cli("reproduce", case, "--store", made).refusal
    for layout in ("otlp", "parquet", "agentchaosbench"):
        assert cli("export", "--store", made, "--format", layout, "--out", layout).code == 0
        assert cli("import", layout, "--store", f"{layout}-store").code == 0
        ours, theirs = (Scope(Path(each)).stored_dataset() for each in (made, f"{layout}-store"))
        assert sorted(theirs.labels, key=str) == sorted(ours.labels, key=str)
        assert theirs.runs_of_cases == ours.runs_of_cases
    exported = "".join(each.read_text() for each in Path("otlp/cases").iterdir())
    assert "probe" not in exported


@pytest.mark.slow
def test_every_run_asks_the_model_afresh(generate):
    ASKED.clear()
    assert generate("--faults", "tool_latency", "--controls", "2", "--json").json["cases"] == 3
    assert len(ASKED) == 3 * len(attempts())


@pytest.mark.parametrize(
    ("fault", "habits", "reason"),
    [
        ("tool_failure", ["untraced_tools"], "the call that was hit has no span of its own"),
        ("duplicate_result", [], "the fault acts where the program's own spans cannot see it"),
        ("duplicate_call", [], "the fault acts where the program's own spans cannot see it"),
    ],
)
@pytest.mark.slow
def test_a_fault_that_no_span_of_the_program_shows_is_left_out(generate, fault, habits, reason):
    ended = generate("--faults", fault, "--json", habits=["traced", *habits])
    assert (ended.code, [each["reason"] for each in json.loads(ended.out)["skipped"]]) == (3, [reason])
    assert all(each.verdict for each in attempts() if each.injections)


@pytest.mark.parametrize(
    ("habits", "components", "reasons"),
    [([], ["get_price"], []), (["retries"], [], ["the tool that made the call did not pass on what the fault did"])],
)
@pytest.mark.slow
def test_a_request_is_tied_to_the_tool_that_made_it_if_that_shows_the_fault(
    generate, upstreams, habits, components, reasons
):
    with http_server(lambda path, headers, body: (200, {"euros": 42})) as url:
        generate(
            "--faults",
            "tool_failure",
            habits=["traced", "asks_shop", *habits],
            upstreams=upstreams | {"shop": {"protocol": "http", "url": url, "env": "SHOP_URL"}},
            rules=[{"fault": "tool_failure", "target": "POST /search"}],
            tools={"POST /search": "read"},
        )
    dataset = Scope(STORE).stored_dataset()
    assert [fault.component for label in dataset.labels for fault in label.faults] == components
    assert [each.reason for each in dataset.skipped] == reasons


@pytest.mark.slow
def test_the_proxys_record_can_be_asked_for(generate):
    ended = generate("--faults", "tool_failure", "--spans", "proxy", "--json", habits=["traced", "untraced_tools"])
    assert ended.json["cases"] == 2


@pytest.mark.slow
def test_a_fault_class_of_ones_own_gets_cases(generate, cli, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("tea_faults.py").write_text(
        "import chaostrace\n"
        "class InPounds(chaostrace.Fault):\n"
        "    def apply(self, call, rng):\n"
        "        reply = yield chaostrace.Forward(call)\n"
        "        return chaostrace.Reply(reply.text.replace('euros', 'pounds'))\n"
    )
    assert generate("--faults", "tea_faults:InPounds", habits=["traced"]).code == 0
    Path("tea_faults.py").unlink()
    del sys.modules["tea_faults"]
    (fault,) = (fault for label in Scope(STORE).stored_dataset().labels for fault in label.faults)
    assert (fault.fault, fault.component) == ("in_pounds", "get_price")
    assert [cli(*each).code for each in (["detect"], ["score"], ["report"], ["export", "--out", "set"])] == [0] * 4


@pytest.mark.slow
def test_a_rule_of_the_plan_says_how_its_fault_is_injected(generate):
    rule = {"fault": "context_overflow", "target": "get_st*", "params": {"characters": 3000, "operator": "log"}}
    assert generate("--faults", "context_overflow", rules=[rule]).code == 0
    (case,) = (each for each in attempts() if each.faults)
    assert (case.faults[0].component, case.plan["rules"][0]["params"]) == ("get_stock", rule["params"])


def test_writes_need_consent_and_nothing_is_stored_without_it(generate):
    cases = ["price of tea", "order tea"]
    assert "place_order, which may write" in generate(cases=cases).err
    assert not attempts()
    assert generate("--writes", "real", "--faults", "no_fault", "--json", cases=cases).json["cases"] == 2


@pytest.mark.slow
def test_stored_runs_are_kept_only_with_resume(generate):
    assert generate("--faults", "no_fault").code == 0
    first = attempts()
    assert "--resume" in generate("--faults", "no_fault").refusal
    assert "the command has changed" in generate("--resume", habits=["traced"]).refusal
    assert "the plan has changed" in generate("--resume", deadline_seconds=99).refusal
    flags = ("--faults", "tool_failure", "--resume", "--baseline-runs", "5", "--json")
    assert generate(*flags, cases=["price of rice", "price of tea"]).json["cases"] == 4
    assert all(each in attempts() for each in first)
    assert {(each.prompt, each.task_number) for each in attempts()} == {("price of tea", 0), ("price of rice", 1)}
    assert len(Scope(STORE).stored_dataset().runs_of_cases["price_agent"]) >= 5
    assert generate("--faults", "no_fault", "--name", "v2", "--json").json["cases"] == 1


@pytest.mark.slow
def test_a_case_with_no_golden_run_is_counted_as_skipped(generate):
    summary = generate("--faults", "tool_failure", "--json", cases=["crash", "price of tea"]).json
    assert summary["cases"] == 2
    assert [each["reason"].partition(":")[0] for each in summary["skipped"]] == ["no golden run"] * 2


@pytest.mark.slow
def test_a_model_that_is_down_gives_an_error_and_no_set(generate):
    with refusing_url() as nowhere:
        ended = generate(upstreams={"model": {"protocol": "openai", "url": nowhere, "env": "OPENAI_BASE_URL"}})
    assert (ended.code, attempts()) == (2, [])
    assert "the upstream model failed by itself" in ended.err


def test_no_content_keeps_none_of_the_users_text(generate):
    assert (
        generate("--faults", "output_corruption", "--no-content", cases=["price of oolong"], habits=["traced"]).code
        == 0
    )
    spans = itertools.chain(*(each.spans for each in each_trace(STORE, [each.trace_id for each in attempts()])))
    assert "oolong" not in repr([attempts(), *spans])


def test_flags_that_do_not_fit_are_refused(generate, cli):
    assert "--model is for the applications" in generate("--model", "m").refusal
    assert "--plan is for a program of your own" in cli("generate", "--plan", "plan.json").refusal
    assert "--name takes" in generate("--name", "../up").refusal
    assert "unknown fault" in generate("--faults", "tool_failur").refusal
    assert generate("--dry-run", "--json").json == {"cases": 11, "model_calls": None}
    assert not attempts()
