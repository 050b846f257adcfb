"""`chaostrace explore`, and shrinking."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import chaostrace
from chaostrace.chaos.plan import Rule
from chaostrace.chaos.plan_file import plan_from
from chaostrace.common.redaction.secrets import Secrets
from chaostrace.runner.strategies.explore.candidates import default_faults
from chaostrace.runner.strategies.explore.plan_writing import write_plan
from chaostrace.runner.strategies.explore.shrinking import shrink

ONE_CHARGE = {"expect": {"max_executions": {"charge_card": 1}}, "writes": "real"}
OWN_FAULT = """
from chaostrace import Fault, Forward, Reply

class WrongCurrency(Fault):
    operators = ("dollars", "yen")
    fix_hint = "Check the currency."

    def apply(self, call, rng):
        reply = yield Forward(call)
        return Reply(reply.text.replace("euros", self.choose_operator(rng)))
"""


def explored(cli, *arguments):
    finished = cli("explore", "--json", *arguments)
    return finished.code, json.loads(finished.out)


def test_a_failure_is_found_shrunk_and_replayed(cli, plan, agent):
    path, command = plan(accept=["tolerated", "failed_loudly"], **ONE_CHARGE), [*agent, "pays", "retries", "impatient"]
    code, found = explored(cli, path, "--faults", "lost_reply,llm_error,stream_cut", "--budget", 14, *command)
    (failure,) = found["failures"]
    assert (code, found["verdict"], found["matrix"][0]["verdict"]) == (1, "failed_silently", "failed_silently")
    assert failure["rules"] == [{"fault": "lost_reply", "target": "charge_card", "call": 1}]
    assert found["runs"] <= 14
    assert {cell["rules"][0]["fault"] for cell in found["matrix"]} == {"lost_reply", "llm_error"}
    replayed = cli("run", failure["plan"], *command)
    assert replayed.code == 1
    assert "charge_card executed 2 times" in replayed.out


def test_what_outlasts_the_retries_is_shrunk_to_the_fewest_calls(cli, plan, agent):
    _, found = explored(cli, plan(accept="tolerated"), "--faults", "llm_error", *agent, "retries")
    (failure,) = (each for each in found["failures"] if len(each["rules"]) == 1)
    assert (failure["verdict"], failure["shrunk"]) == ("failed_loudly", True)
    assert failure["rules"] == [{"fault": "llm_error", "target": "scripted", "call": 1, "times": 2}]


def test_faults_that_fail_only_together_are_found(cli, plan, agent):
    _, found = explored(
        cli,
        plan(accept="tolerated"),
        "--faults",
        "connection_reset,lost_reply",
        "--budget",
        30,
        *agent,
        "retries",
        "impatient",
    )
    pairs = [failure["rules"] for failure in found["failures"] if len(failure["rules"]) > 1]
    assert [{(rule["fault"], rule["target"]) for rule in rules} for rules in pairs[:1]] == [
        {("connection_reset", "get_price"), ("lost_reply", "get_price")}
    ]


def test_the_matrix_puts_silent_failures_first_and_says_what_the_budget_missed(cli, plan, agent):
    arguments = ["--faults", "llm_error,duplicate_call,tool_failure", "--budget", 6, "--junit", "j.xml"]
    finished = cli("explore", plan(**ONE_CHARGE), *arguments, *agent, "pays")
    rows = [line.split() for line in finished.out.splitlines()]
    assert rows.index(["duplicate_call", "SILENT", "ok"]) < rows.index(["llm_error", "loud"])
    assert "The budget left 3 faults untried" in finished.out
    assert ElementTree.parse("j.xml").find("testsuite").get("failures") == "2"


def test_nothing_is_left_untried_while_there_are_runs_to_spare(cli, plan, agent):
    _, found = explored(
        cli,
        plan(writes="real"),
        "--budget",
        12,
        "--faults",
        "tool_failure,llm_error,llm_rate_limit,lost_reply,connection_reset",
        *agent,
        "pays",
    )
    assert (found["runs"], found["untried"] > 0) == (12, True)


def test_a_program_that_survives_everything_passes(cli, plan, agent):
    code, found = explored(cli, plan(), "--faults", "duplicate_call", *agent)
    assert (code, found["verdict"], found["failures"], found["runs"]) == (0, "tolerated", [], 2)


def test_a_search_that_could_show_nothing_is_inconclusive(cli, plan, agent):
    code, found = explored(cli, plan(), "--faults", "stream_cut", *agent)
    assert code == 3
    assert "no call that these faults apply to" in found["reasons"][0]


def test_a_cost_limit_stops_the_search_and_the_same_command_goes_on(cli, plan, agent, model):
    search = [
        plan(accept=["tolerated", "failed_silently"], writes="real"),
        "--faults",
        "output_corruption",
        "--budget",
        8,
    ]
    agent = [*agent, "pays"]
    whole = explored(cli, *search, *agent)[1]
    asked_in_one_go, model.requests[:] = len(model.requests), []
    limited = [*search, "--max-cost", 0.2, "--price", "1000,1000", *agent]
    endings = [explored(cli, *limited)]
    while endings[-1][1]["stopped"] and len(endings) < 10:
        endings.append(explored(cli, "--resume", *limited))
    assert [code for code, _ in endings] == [3] * (len(endings) - 1) + [0]
    assert len(endings) > 1
    assert [cell["rules"] for cell in endings[-1][1]["matrix"]] == [cell["rules"] for cell in whole["matrix"]]
    assert len(model.requests) == asked_in_one_go
    assert list(Path(".chaostrace/journal").glob("*.jsonl")) == []


def test_a_written_plan_leaves_out_a_url_s_credential(cli, plan, agent, shop):
    path = plan()
    path.write_text(path.read_text().replace(shop.url, f"{shop.url}?token=s3cret-token-value"))
    _, found = explored(cli, path, "--faults", "connection_reset", "--budget", 3, "--out", "found", *agent)
    written = Path(found["failures"][0]["plan"])
    assert written.parent == Path("found")
    assert "s3cret" not in written.read_text()
    assert yaml.safe_load(written.read_text())["upstreams"]["shop"]["url"] == "${SHOP_UPSTREAM_URL}"


def test_a_variable_does_not_shield_a_credential_beside_it(tmp_path):
    upstreams = {
        "shop": {"protocol": "mcp", "url": "${SHOP:-https://me:hunter2@shop.example}"},
        "bank": {"protocol": "mcp", "url": "https://me:${PASSWORD}@bank.example"},
    }
    plan = plan_from({"upstreams": upstreams, "rules": [{"fault": "hang"}], "setup": f"reset sk-{'a' * 20} $HOME/db"})
    written = yaml.safe_load(write_plan(tmp_path, plan, "failed_loudly", "agent", None, Secrets())[1])
    assert [each["url"] for each in written["upstreams"].values()] == ["${SHOP_UPSTREAM_URL}", upstreams["bank"]["url"]]
    assert written["setup"] == "reset [redacted] $HOME/db"


def test_shrinking_drops_rules_and_finds_the_mildest_delay():
    def fails(rules):
        faults = {rule.fault: rule for rule in rules}
        return "hang" in faults and "tool_latency" in faults and faults["tool_latency"].effect.seconds > 2

    rules = tuple(Rule(fault=name) for name in ("tool_failure", "tool_latency", "llm_error", "hang"))
    slow, hang = shrink(rules, fails)
    assert hang == Rule(fault="hang")
    assert 2 < slow.effect.seconds < 3


def test_a_users_own_fault_is_tried_in_each_variant_and_gives_its_own_hint(cli, plan, agent):
    Path("own_faults.py").write_text(OWN_FAULT)
    _, found = explored(cli, plan(), "--faults", "own_faults:WrongCurrency", *agent)
    (failure,) = found["failures"]
    assert [cell["rules"][0]["params"]["operator"] for cell in found["matrix"]] == ["dollars", "yen"]
    assert failure["result"]["hints"][0] == "Check the currency."
    assert cli("run", failure["plan"], *agent).code == 1
    assert "own_faults:WrongCurrency" in default_faults([Rule(fault="own_faults:WrongCurrency")])


@pytest.mark.parametrize("calls_a_tool", [False, True])
def test_with_no_plan_and_no_model_at_most_one_note_says_so(tmp_path, calls_a_tool):
    @chaostrace.tool
    def get_price():
        return 42

    found = chaostrace.explore(lambda: calls_a_tool and get_price(), faults=["tool_failure"], out=tmp_path)
    about = [note.partition(".")[0] for note in found.notes if note.startswith("No call")]
    assert about == ["No call to a model was seen"] * (not calls_a_tool)
