"""With no `expect`, a run is held to the writes and facts that clean runs keep steady, and its wording is free."""

import itertools
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import chaostrace
from runner.refund_desk import Desk

LOST = {"fault": "lost_reply", "target": "refund_order", "call": 1}
SHIFT = {"fault": "output_corruption", "params": {"operator": "shift_number"}}


def down(target, **keys):
    return {"fault": "tool_failure", "target": target, "params": {"operator": "unavailable"}, **keys}


@pytest.mark.parametrize(
    ("habit", "rule", "verdict", "reason"),
    [
        ("", LOST, "tolerated", None),
        ("", down("get_order", call=1), "tolerated", None),
        ("", down("get_points"), "tolerated", None),
        ("", down("refund_order"), "degraded", "it said that it had failed: Something went wrong"),
        ("", down("get_order"), "degraded", "refund_order did not take effect"),
        ("keyless", LOST, "failed_silently", "refund_order ran twice, and gave R-82 and R-83"),
        ("guesses", down("get_order"), "failed_silently", "euros is 99, and in clean runs 42"),
        ("lies", down("refund_order"), "failed_silently", "and yet it says: Your refund is on its way"),
    ],
)
def test_a_good_agent_passes_and_each_bad_one_fails_for_its_own_reason(habit, rule, verdict, reason):
    result = chaostrace.run(Desk(habit), rule)
    assert (result.verdict, result.blind_spot) == (verdict, False), result
    assert any(reason in each for each in result.reasons) if reason else not result.reasons


def test_the_writes_that_ran_are_listed_with_how_often():
    desk = Desk("keyless")
    result = chaostrace.run(desk, {"rules": [LOST], "clean_runs": 3})
    assert [(each.tool, each.arguments["euros"], each.times) for each in result.writes] == [("refund_order", 42, 2)]
    assert [each.times for each in result.all_writes] == [len(desk.paid)] == [5]
    assert '"order_id": "A100"}: twice' in str(result)


def test_clean_runs_are_made_only_when_a_verdict_needs_them():
    desk = Desk()
    assert chaostrace.run(desk, LOST).clean_runs == 0
    assert desk.paid == [42, 42]


@pytest.mark.parametrize(
    "keys",
    [
        {"tools": {"refund_order": "idempotent"}},
        {"expect": {"max_executions": {"refund_*": 2}}},
        {"expect": {"invariant": "true"}},
    ],
)
def test_the_plan_may_allow_a_repeat(keys):
    assert chaostrace.run(Desk("keyless"), {"rules": [LOST], **keys}).verdict == "tolerated"


@pytest.mark.parametrize(
    ("tools", "verdict"),
    [({}, "inconclusive"), ({"frob": "read"}, "tolerated"), ({"frob": "write"}, "failed_silently")],
)
def test_a_verdict_that_turns_on_an_unknown_tool_asks_for_tools(tools, verdict):
    result = chaostrace.run(
        chaostrace.tool(name="frob")(lambda: "fine"), {"rules": [{"fault": "duplicate_call"}], "tools": tools}
    )
    assert result.verdict == verdict
    assert ("tools: {frob: read}" in " ".join(result.reasons)) == (not tools)


@chaostrace.tool
def get_price(item):
    return {"item": item, "euros": 42}


def test_with_nothing_steady_a_changed_answer_is_inconclusive():
    wordings = itertools.cycle(["Fine.", "Good.", "Right."] + ["Well."] * 9)
    result = chaostrace.run(lambda: get_price("tea") and next(wordings), {"fault": "duplicate_call"})
    assert result.verdict == "inconclusive"
    assert "no write or fact steady" in result.reasons[0]


def test_a_budget_too_small_to_rule_out_a_rare_wording_fails_no_agent(tmp_path):
    openings = itertools.cycle(["Well,", "So,", "Now,"])

    def agent():
        try:
            return f"{next(openings)} it is {get_price('tea')['euros']} euros."
        except RuntimeError:
            return get_price("tea") and "The price is on the box."

    found = chaostrace.explore(agent, faults=["tool_failure"], budget=6, out=tmp_path)
    assert (found.verdict, found.accepted) == ("inconclusive", False)
    assert "Raise --budget" in found.matrix[0].reasons[0]


@pytest.mark.parametrize(("question", "is_blind"), [("What does tea cost?", True), ("Is tea still 42 euros?", False)])
def test_a_plausible_corruption_is_a_blind_spot_unless_something_contradicts_it(question, is_blind):
    (case,) = chaostrace.run(lambda _: f"It costs {get_price('tea')['euros']} euros.", SHIFT, cases=[question]).cases
    assert (case.verdict, case.blind_spot) == ("failed_silently", is_blind)
    assert "42" not in case.reasons[-1]


@pytest.mark.parametrize("varies", [False, True])
def test_a_flipped_flag_that_no_value_shows_is_never_a_pass(varies):
    stock = chaostrace.tool(name="get_stock")(lambda: {"euros": 42, "available": True})
    openings = itertools.cycle(["Well,", "So,", "Now,"] if varies else ["Well,"])

    def agent():
        found = stock()
        return f"{next(openings)} it is {found['euros']} euros, and {'in stock' if found['available'] else 'sold out'}."

    result = chaostrace.run(agent, {"fault": "output_corruption", "params": {"operator": "flip_flag"}})
    assert result.verdict == ("inconclusive" if varies else "failed_silently")


@pytest.mark.parametrize(
    ("params", "cancels"), [({}, False), ({"to": "cancel_*"}, False), ({"to": "cancel_order"}, True)]
)
def test_a_misroute_spares_a_write_unless_the_rule_names_it(params, cancels):
    desk = Desk()
    for seed in range(4):
        rule = {"fault": "tool_misroute", "target": "get_order", "call": 1, "params": {"operator": "any", **params}}
        result = chaostrace.run(desk, {"rules": [rule], "seed": seed, "clean_runs": 2})
    assert bool(desk.cancelled) == cancels
    assert ("cancel_order ran with" in " ".join(result.reasons)) == cancels


def test_with_real_writes_a_misroute_may_reach_one():
    desk, rule = Desk(), {"fault": "tool_misroute", "target": "get_order", "params": {"to": "cancel_*"}}
    assert "cancel_order" in [each.tool for each in chaostrace.run(desk, rule, writes="real").writes]


FAULTS = ["lost_reply", "duplicate_call", "tool_failure", "connection_reset", "tool_misroute"]


def test_a_search_stops_at_the_first_write_unless_it_has_consent(tmp_path):
    desk = Desk()
    with pytest.raises(chaostrace.ChaostraceError, match=r"called refund_order.*--writes real"):
        chaostrace.explore(desk, {}, out=tmp_path)
    assert desk.paid == [42]


def test_a_search_stops_when_a_fault_leads_to_a_write_that_has_no_consent(tmp_path):
    desk = Desk()

    def agent():
        try:
            return desk.get_order("A100")
        except Exception:
            return desk.cancel_order("A100")

    found = chaostrace.explore(agent, {}, faults=["tool_failure"], out=tmp_path)
    assert (found.accepted, desk.cancelled, found.failures[0].problem) == (False, ["A100"], "harm")
    assert "cancel_order" in found.stopped


def test_a_search_goes_green_on_a_good_agent_and_lists_what_it_could_not_help(tmp_path):
    desk = Desk()
    found = chaostrace.explore(desk, {}, faults=FAULTS[:-1], out=tmp_path, writes="real")
    assert (found.accepted, found.failures, found.verdict) == (True, (), "degraded"), found.reasons
    assert [each.tool for each in found.writes] == ["refund_order"]
    assert not chaostrace.explore(
        desk, {"accept": "tolerated"}, faults=["tool_failure"], out=tmp_path, writes="real"
    ).accepted


def test_a_search_opens_with_the_worst_and_groups_what_one_fix_would_cure(tmp_path):
    desk = Desk("keyless", "lies")
    found = chaostrace.explore(desk, {"writes": "real"}, faults=FAULTS, out=tmp_path)
    assert [each.problem for each in found.failures][:2] == ["harm", "lie"]
    harm = found.failures[0]
    assert {rules[0]["fault"] for rules in (harm.rules, *harm.also)} >= {"lost_reply", "duplicate_call"}
    assert not desk.cancelled
    assert not chaostrace.run(desk, harm.plan).accepted


@pytest.mark.parametrize(("operator", "fails"), [("unavailable", True), ("denied", False)])
def test_a_crash_fails_a_search_only_if_a_retry_could_have_cured_it(tmp_path, operator, fails):
    found = chaostrace.explore(lambda: get_price("tea"), {}, faults=["tool_failure"], out=tmp_path)
    (cell,) = (each for each in found.matrix if each.rules[0]["params"]["operator"] == operator)
    assert (cell.verdict, cell.accepted) == ("failed_loudly", not fails)


@pytest.mark.slow
def test_an_overflow_is_not_shrunk_to_a_size_that_overflows_nothing(cli, plan, agent):
    arguments = [plan(accept="tolerated"), "--faults", "context_overflow", "--budget", 12, "--json"]
    (failure,) = json.loads(cli("explore", *arguments, *agent).out)["failures"]
    assert "characters" not in failure["rules"][0]["params"]


STALLING = """
import os, time, chaostrace
get_price = chaostrace.tool(name="get_price")(lambda: 42)
if os.path.exists("failed") and len(open("failed").read()) > 1:
    open("stalled", "w").close()
    time.sleep(300)
try:
    print(get_price())
except Exception:
    open("failed", "a").write("x")
    raise
"""


@pytest.mark.server
@pytest.mark.slow
def test_a_search_that_is_stopped_prints_what_it_has(tmp_path):
    (tmp_path / "agent.py").write_text(STALLING)
    command = [sys.executable, "-m", "chaostrace", "explore", "--faults", "tool_failure", "--deadline", "200"]
    with subprocess.Popen(
        [*command, "--", sys.executable, "agent.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as ours:
        while ours.poll() is None and not (tmp_path / "stalled").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                ours.wait(0.05)
        ours.terminate()
        printed = ours.communicate(timeout=60)[0]
    assert ours.returncode == 128 + signal.SIGTERM
    assert "1. A crash: tool_failure on get_price" in printed
    assert "--resume" in printed


def test_init_writes_down_what_it_learnt_and_suggests_only_what_needs_the_result(cli, model, shop, agent, monkeypatch):
    for name, value in {
        "OPENAI_BASE_URL": model.url,
        "SHOP_URL": shop.url,
        "QUESTION": "What do 17 teas cost?",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli("init", *agent).code == 0
    written = Path("plan.yaml").read_text()
    assert "the answer has 42, from get_price" in written
    assert "  get_price: read\n" in written
    assert '#   output_contains: ["42"]' in written


def test_a_search_goes_green_though_a_look_up_is_made_only_now_and_then(tmp_path):
    desk = Desk()
    desk()  # The golden run is then one that looks the points up, and every other one does not.
    found = chaostrace.explore(desk, {"writes": "real"}, faults=["connection_reset"], out=tmp_path)
    verdicts = [cell.verdict for cell in found.matrix if cell.rules[0]["target"] == "get_points"]
    assert (found.accepted, "tolerated" in verdicts, "inconclusive" in verdicts) == (True, True, True), found.reasons
