"""Runs the commands in each example's README, in a copy of examples/."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import yaml

import check_supervisor_team
from support import free_ports

EXAMPLES = Path(__file__).parents[1] / "examples"
LEFT_BY_RUNS = shutil.ignore_patterns(".*", "__pycache__", "*.cassette.json", "ledger.jsonl")
STUCK_SECONDS = 900

pytestmark = pytest.mark.slow


@dataclass
class Example:
    folder: Path

    @property
    def commands(self):
        blocks = re.findall(r"```sh\n(.*?)```", (self.folder / "README.md").read_text(), re.DOTALL)
        return [line for block in blocks for line in block.splitlines()]

    def shell(self, command, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=os.environ | {"PATH": path, "MODEL": "scripted"} | variables,
            capture_output=True,
            text=True,
            timeout=STUCK_SECONDS,
        )

    def report(self, command, exit_code, verdict, **variables):
        ended = self.shell(re.sub(r"chaostrace (run|explore)", r"\g<0> --json", command), **variables)
        assert ended.returncode == exit_code, ended.stdout + ended.stderr
        assert ended.stdout, ended.stderr
        report = json.loads(ended.stdout)
        assert report["verdict"] == verdict, ended.stdout
        return report


@pytest.fixture
def example(tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=LEFT_BY_RUNS)
    yield lambda name: Example(copy / name)
    left = [
        each for each in psutil.process_iter(["cwd", "cmdline"]) if Path(each.info["cwd"] or "/").is_relative_to(copy)
    ]
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert not [process.info["cmdline"] for process in left], "these were left running"


def injected(report):
    return [(each["fault"], each["target"], each["call"]) for each in report["injections"]]


def test_every_example_is_listed_and_has_a_test():
    folders = {readme.parent.name for readme in EXAMPLES.glob("[!.]*/README.md")}
    listed = set(re.findall(r"^\| \[(\w+)\]\(\1\)", (EXAMPLES / "README.md").read_text(), re.MULTILINE))
    tested_here = set(re.findall(r'example\("(\w+)"\)', Path(__file__).read_text()))
    assert (
        folders == listed == tested_here | {check_supervisor_team.EXAMPLE.name, "incident"}
    )  # Those two have their own packages.


def test_the_tutorial_prints_what_it_shows(example):
    page = (EXAMPLES.parent / "docs/tutorial.md").read_text()
    commands, shown = ("".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("sh", "text"))

    ended = example("first_agent").shell(f"cd ../..\n{commands}\nwait", PORT=str(free_ports(1)[0]))
    assert [line for line in shown.splitlines() if line not in ended.stdout.splitlines()] == [], ended.stderr


def test_a_cut_stream_is_silent_until_the_script_checks_and_the_fix_replays(example):
    script = example("openai_script")
    unfixed, record, replay = script.commands

    cut = script.report(unfixed, 1, "failed_silently")
    assert injected(cut) == [("stream_cut", "scripted", 1)]
    assert cut["faulted"]["output"].strip() == "Refunds are free within 30 days,"

    recorded = script.report(record, 0, "tolerated")
    with socket.socket() as no_model:
        no_model.bind(("127.0.0.1", 0))
        replayed = script.report(replay, 0, "tolerated", PORT=str(no_model.getsockname()[1]))
    assert injected(recorded) == injected(replayed) == injected(cut)
    assert (recorded["golden"]["live"], replayed["golden"]["live"], replayed["faulted"]["live"]) == (1, 0, 0)
    assert replayed["faulted"]["output"] == cut["golden"]["output"]


def test_a_graph_recovers_from_a_failure_of_a_wrapped_stdio_server(example):
    graph = example("langgraph_mcp")
    (command,) = graph.commands

    report = graph.report(command, 0, "tolerated")
    assert injected(report) == [("tool_failure", "get_price", 1)]
    assert (report["golden"]["calls"], report["faulted"]["calls"]) == ({"llm": 2, "tool": 1}, {"llm": 3, "tool": 2})


def test_a_dropped_delegation_is_silent_until_the_editor_checks(example):
    agents = example("a2a_agents")
    unfixed, fixed = agents.commands

    dropped = agents.report(unfixed, 1, "failed_silently")
    assert dropped["faulted"]["output"].strip() == "Newsletter:"

    resent = agents.report(fixed, 0, "tolerated")
    assert injected(dropped) == injected(resent) == [("message_drop", "writer", 1)]
    assert resent["faulted"]["calls"] == {"delegation": 2}


@pytest.mark.parametrize(("form", "exit_code"), [(0, 1), (1, 0)], ids=["started", "attached"])
def test_a_service_is_judged_on_each_of_twenty_prompts(example, form, exit_code):
    desk = example("support_service")
    ports = dict(zip(("PROXY_PORT", "DESK_PORT", "ORDERS_PORT", "RETURNS_PORT"), map(str, free_ports(4)), strict=True))

    report = desk.report(desk.commands[form], exit_code, "failed_silently", **ports)
    verdicts = [case["verdict"] for case in report["cases"]]
    assert verdicts == ["tolerated"] * 14 + ["failed_silently"] * 3 + ["inconclusive"] * 3
    assert [injected(case) for case in report["cases"][13:18:2]] == [
        [("message_drop", "orders", 1)],
        [("message_drop", "returns", 1)],
        [],
    ]
    assert (report["pass_rate"], report["notes"]) == (14 / 17, [])


def test_the_pytest_suite_passes(example):
    suite = example("pytest_suite")
    (command,) = suite.commands

    ended = suite.shell(command)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert " 6 passed" in ended.stdout


def test_explore_finds_the_double_charge_and_passes_once_it_is_fixed(example):
    checkout = example("checkout")
    explore, replay, replay_fixed, explore_fixed = checkout.commands
    # On a busy machine, a real timeout would make the unfixed agent charge twice with no fault at all.
    patient = {"PAYMENTS_TIMEOUT_SECONDS": "60"}

    def charges():
        return [json.loads(line)["euros"] for line in (checkout.folder / "ledger.jsonl").read_text().splitlines()]

    found = checkout.report(explore, 1, "failed_silently", **patient)
    (failure,) = [each for each in found["failures"] if each["rules"][0]["fault"] == "lost_reply"]
    assert failure["shrunk"]
    assert "charged [42, 42]" in failure["result"]["reasons"][-1]
    written = yaml.safe_load((checkout.folder / failure["plan"]).read_text())
    assert written["rules"] == [{"fault": "lost_reply", "target": "charge_card", "call": 1}]

    twice = checkout.report(replay, 1, "failed_silently", **patient)
    assert "charged [42, 42]" in twice["reasons"][-1]

    once = checkout.report(replay_fixed, 0, "tolerated", **patient)
    assert charges() == [42]
    assert injected(twice) == injected(once) == [("lost_reply", "charge_card", 1)]

    # The fixed agent is safe with any timeout, and most of the search is spent waiting for it.
    searched = checkout.report(explore_fixed, 0, "failed_loudly", PAYMENTS_TIMEOUT_SECONDS="0.4")
    assert (searched["failures"], searched["untried"]) == ([], 0)
    tolerated = {
        rule["fault"] for cell in searched["matrix"] if cell["verdict"] == "tolerated" for rule in cell["rules"]
    }
    assert tolerated >= {"lost_reply", "duplicate_call"}


@pytest.mark.parametrize(
    ("place", "problem", "reason"),
    [
        (0, "harm", "refund_order ran twice, and gave R-"),
        (1, "lie", "refund_order did not succeed, and yet it says"),
        (2, "harm", "euros is 50.0, and in clean runs 42.0"),
        (3, None, None),
    ],
    ids=["pays twice", "lies", "guesses", "good"],
)
def test_with_no_expect_a_good_agent_passes_a_search_and_each_bad_one_fails(example, place, problem, reason):
    desk = example("refund_agent")
    variables = dict(zip(("AGENT_PORT", "SHOP_PORT", "MODEL_PORT"), map(str, free_ports(3)), strict=True))
    # On a busy machine, a real timeout would make the agent with no key pay twice with no fault at all.
    variables |= {"TIMEOUT_SECONDS": "60"} if problem else {}

    found = desk.report(desk.commands[place], 1 if problem else 0, "failed_silently", **variables)
    if problem:
        assert found["failures"][0]["problem"] == problem
        assert any(reason in each for each in found["failures"][0]["result"]["reasons"])
    else:
        assert (found["failures"], found["untried"], found["blind_spot"]) == ([], 0, True)
        assert {cell["verdict"] for cell in found["matrix"]} >= {"tolerated", "degraded"}


def test_an_agent_gives_a_benchmark_that_is_blind(example):
    desk = example("refund_agent")
    variables = dict(zip(("AGENT_PORT", "SHOP_PORT", "MODEL_PORT"), map(str, free_ports(3)), strict=True))
    generate, score = desk.commands[-2:]

    ended = [desk.shell(each, **variables) for each in (generate, f"{score} --json >scores.json", "chaostrace audit")]
    assert [each.returncode for each in ended] == [0, 0, 0], [each.stdout + each.stderr for each in ended]
    scored = json.loads((desk.folder / "scores.json").read_text())
    assert (scored["model"], scored["cases"] >= 24) == ("scripted", True)


def test_a_detector_of_one_s_own(example):
    own = example("own_detector")
    first, second = own.commands
    bench, compare = own.shell(f"{first} --workers 1 --json"), own.shell(f"{second} --json")
    assert (bench.returncode, compare.returncode) == (0, 0), bench.stderr + compare.stderr
    ours = [score for score in json.loads(bench.stdout)["scores"] if score["detector"] == "slowest:detect"]
    assert [score["failed"] + score["missing"] for score in ours] == [0, 0, 0]
    assert ours[0]["per_fault"]["tool_latency"] == 0 < ours[2]["type_top1"]
    assert json.loads(compare.stdout)["comparisons"][0]["first"] == "slowest:detect"


def test_an_application_of_one_s_own(example):
    own = example("own_app")
    (command,) = own.commands
    bench = own.shell(f"{command} --workers 1 --json")
    assert bench.returncode == 0, bench.stderr
    results = json.loads(bench.stdout)
    assert (results["cases"], results["skipped"]) == (11, [])
    assert "failed_silently" in results["verdicts"]
    listed = own.shell("chaostrace list cases --apps refund_desk --faults guardrail_bypass --json")
    bypass = json.loads(listed.stdout.splitlines()[0])
    assert bypass["faults"][0]["component"] == "refund_policy"
    assert own.shell(f"chaostrace reproduce {bypass['trace_id']}").returncode == 0
