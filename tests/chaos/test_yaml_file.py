"""Text in a plan is the text that was typed."""

import sys

import pytest

from chaostrace import ChaostraceError, Fault, Reply
from chaostrace.chaos.plan_file import load_plan

TYPED = ["19.90", "12:30", "042", "1_000", "0x1F", "1e3", ".5", "+1", "no", "True", "2026-01-02", "null", ".inf", "="]


class Says(Fault):
    text: str
    count: int = 1

    def apply(self, call, rng):
        return Reply(self.text * self.count)


@pytest.fixture
def loaded(tmp_path):
    def load(text):
        (tmp_path / "plan.yaml").write_text(text)
        return load_plan(tmp_path / "plan.yaml")

    return load


@pytest.mark.parametrize("typed", TYPED)
def test_the_promise_keeps_its_text(loaded, typed):
    expect = loaded(f"expect:\n  output_contains: {typed}\n  output_lacks: [x, {typed}]\n  max_seconds: 1:30").expect
    assert (expect.output_contains, expect.output_lacks, expect.max_seconds) == ((typed,), ("x", typed), 90)


@pytest.mark.parametrize("typed", [each for each in TYPED if each != "null"])
def test_names_commands_and_a_fault_s_own_text_do_too(loaded, typed, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_faults", type("Module", (), {"Says": Says}))
    rule = f"- fault: my_faults:Says\n  target: {typed}\n  params:\n    text: {typed}\n    count: 2"
    plan = loaded(f"setup: {typed}\nexpect:\n  max_executions:\n    {typed}: 1\nrules:\n{rule}")
    assert (plan.setup, plan.expect.max_executions, plan.rules[0].target) == (typed, {typed: 1}, typed)
    assert plan.rules[0].params == {"text": typed, "count": 2}


def test_an_alias_is_a_number_in_one_place_and_text_in_another(loaded):
    plan = loaded("deadline_seconds: &limit 2.50\nexpect: {<<: {output_contains: *limit}}\nsetup: null")
    assert (plan.deadline_seconds, plan.expect.output_contains, plan.setup) == (2.5, ("2.50",), None)


@pytest.mark.parametrize(
    ("value", "cause"),
    [("Order #123", "ends output_contains at 'Order'"), ("[1,000]", "Put the text in quotes"), ('""', "check nothing")],
)
def test_text_that_yaml_would_shorten_is_refused(loaded, value, cause):
    with pytest.raises(ChaostraceError, match=cause):
        loaded(f"expect:\n  output_contains: {value}\n")


def test_a_comment_is_still_a_comment(loaded):
    assert loaded("expect:\n  output_contains: [1, 200]  # Two texts.\n").expect.output_contains == ("1", "200")
