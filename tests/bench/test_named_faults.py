"""A user's own fault, and any field fault, in a benchmark."""

import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaostrace import apps
from chaostrace.bench.named_faults import faults_named
from chaostrace.bench.recipes import Scale, rule_among
from chaostrace.bench.sites import Site
from chaostrace.errors import ChaostraceError
from chaostrace.taxonomy import BENCHMARK_FAULTS, FIELD_FAULTS

APP = (Path(__file__).parents[2] / "examples/own_app/refunds.py").read_text()
FAULTS = """
from chaostrace import Fault, Forward, Reply, Stall

class WrongCurrency(Fault):
    def apply(self, call, rng):
        reply = yield Forward(call)
        return Reply(reply.text.replace("euros", "dollars"), reply.is_error)

class Mute(Fault):
    boundaries = ("delegation",)
    def apply(self, call, rng):
        yield Stall(keep_alive=False)

class Overloaded(Fault):
    boundaries = ("llm",)
    def apply(self, call, rng):
        return Reply("overloaded: wrong currency", is_error=True, status=403)

class Hang(WrongCurrency): ...
class Twin(WrongCurrency): name = "wrong_currency"
class Spaced(WrongCurrency): name = "Wrong Currency"
class Needy(WrongCurrency): currency: str
"""
DETECTOR = """
def find(trace, *, baseline, reference):
    odd = [span for span in trace.of_kind("tool") if "dollars" in (span.output or "")]
    return [{"fault": "wrong_currency", "component": span.component} for span in odd[:1]]
"""
TOOL = Site("tool", "clerk", "find_order", 2, 2, 0.01, '{"euros": 5}', blocked=False, input='{"order": "A1"}')


@pytest.fixture(autouse=True)
def _files(cli):
    for name, text in {"own_desk": APP, "own_faults": FAULTS, "own_detector": DETECTOR}.items():
        Path(f"{name}.py").write_text(text)
    yield
    apps._OUTSIDE.clear()


def test_names_are_spelt_as_labels_carry_them():
    given = ["Tool Failure", "own_faults:WrongCurrency", "chaostrace.faults.connection:Hang", "hang"]
    sources = {"tool_failure": "tool_failure", "wrong_currency": "own_faults:WrongCurrency", "hang": "hang"}
    assert faults_named(given) == sources


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (["own_faults:Hang"], "cannot be named 'hang'"),
        (["own_faults:Spaced"], "cannot be named 'Wrong Currency'"),
        (["own_faults:WrongCurrency", "own_faults:Twin"], "both named wrong_currency"),
        (["own_faults:Needy"], "needs a default for `currency`"),
        (["own_faults:Reply"], "not a subclass of chaostrace.Fault"),
        (["wrong_currency"], "unknown fault"),
    ],
)
def test_a_fault_that_could_not_be_labelled_is_refused(given, problem):
    with pytest.raises(ChaostraceError, match=problem):
        faults_named(given)


def test_every_fault_of_a_call_can_be_drawn():
    sites = [
        replace(TOOL, shares_turn=True, has_changed=True, in_session=True),
        replace(TOOL, kind="llm", call=3, result=None, asks_for_tools=True, chunks=6),
        replace(TOOL, kind="delegation", result=None),
        replace(TOOL, kind="guardrail", result=None, blocked=True),
    ]
    for fault in BENCHMARK_FAULTS | FIELD_FAULTS:
        rule, _, site = rule_among(fault, sites, random.Random(0), Scale(1_000))
        assert rule.effect.name == fault
        assert site.kind in rule.effect.boundaries or fault == "infinite_loop"
    assert rule_among("stream_cut", [TOOL], random.Random(0), Scale(1_000)) is None


def test_a_user_s_fault_is_drawn_where_it_changes_something():
    sites = [replace(TOOL, call=call, result="{}") for call in range(3, 30)] + [TOOL]
    drawn = [rule_among("own_faults:WrongCurrency", sites, random.Random(seed), Scale(1_000)) for seed in range(5)]
    assert {(rule.call, severity) for rule, severity, _ in drawn} == {(2, None)}


@pytest.mark.slow
def test_a_user_s_fault_is_labelled_and_its_name_works_without_its_class(cli):
    names = "own_faults:WrongCurrency,own_faults:Mute,own_faults:Overloaded,duplicate_result,guardrail_skip"
    command = ["generate", "--apps", "own_desk:APP", "--faults", names, "--inputs", 1, "--baseline-runs", 1]
    assert cli(*command, "--workers", 1, "--json").json["skipped"] == []
    Path("own_faults.py").write_text(FAULTS.replace("dollars", "pounds"))
    assert "has changed since" in cli(*command).refusal
    Path("own_faults.py").unlink()
    del sys.modules["own_faults"]

    assert cli("detect", "--detector", "own_detector:find", "--setting", "single").code == 0
    (score, _) = cli("score", "--json").json["scores"]
    missed = dict.fromkeys(["mute", "overloaded", "duplicate_result", "guardrail_skip"], 0)
    assert (score["per_fault"], score["failed"]) == ({"wrong_currency": 1} | missed, 0)
    assert cli("score", "--faults", "wrong_currency", "--json").json["scores"][0]["joint_top1"] == 1
    assert cli("report", "--out", "report.html").code == 0
    assert "wrong_currency" in Path("report.html").read_text()
    audited = cli("audit", "--json")
    assert "label words in spans" in [each["name"] for each in json.loads(audited.out)["checks"] if not each["passed"]]

    listed = cli("list", "cases", "--json").out
    for layout in ("otlp", "agentchaosbench", "parquet"):
        assert cli("export", "--format", layout, "--out", layout).code == 0
        assert cli("import", layout, "--store", f"{layout}-store").code == 0
        assert cli("list", "cases", "--json", "--store", f"{layout}-store").out == listed
    labels = [json.loads(line) for line in Path("otlp/labels.jsonl").read_text().splitlines()]
    Path("mine.jsonl").write_text(
        "\n".join(json.dumps({"trace_id": each["trace_id"], "findings": each["faults"]}) for each in labels)
    )
    scored = cli("score", "--labels", "otlp/labels.jsonl", "--predictions", "mine.jsonl", "--json").json
    assert scored["scores"][0]["joint_top1"] == 1
