"""`run --cases` and `explore --cases`, and what changed since an earlier `explore`."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import chaostrace

DOWN = {"fault": "tool_failure", "target": "get_price", "call": 1}
ASKING = """
import json, os, sys, urllib.request
question = sys.stdin.read()
assert question == sys.argv[1].removeprefix("q=")
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": question}]}).encode()
for left in range(question.startswith("retry"), -1, -1):
    try:
        print(json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))["choices"])
        break
    except OSError:
        assert left
"""
ASKER = ["--", sys.executable, "-S", "-c", ASKING, "q={input}"]


@chaostrace.tool
def get_price(item):
    return "42"


def shopper(habit):
    if habit.startswith("chat"):
        return "Hello"
    if habit.startswith("broken"):
        raise ValueError("no tea")
    try:
        return get_price("tea")
    except Exception:
        return get_price("tea") if habit.startswith("retry") else "It costs 99"


def test_each_case_has_a_verdict_and_those_not_reached_are_counted_apart():
    result = chaostrace.run(shopper, DOWN, cases=["retry", "invent", "chat"])
    assert [(case.name, case.verdict, case.reached) for case in result.cases] == [
        ("retry", "tolerated", True),
        ("invent", "failed_silently", True),
        ("chat", "inconclusive", False),
    ]
    assert (result.verdict, result.accepted, result.pass_rate) == ("failed_silently", False, 0.5)
    assert result.cases[1].findings[0].component == "get_price"
    for words in ("chat    not reached", "Pass rate: 1 of 2, 50% (95% interval 9% to 91%)", "The worst case is invent"):
        assert words in str(result)


@pytest.mark.parametrize(
    ("cases", "least", "verdict", "accepted"),
    [
        (["retry", "chat"], None, "tolerated", True),
        (["chat"], 0, "inconclusive", False),
        (["retry", "invent"], 0.5, "failed_silently", True),
        (["retry", "invent"], 0.51, "failed_silently", False),
        (["retry", "broken"], None, "inconclusive", False),
        (["retry", "broken"], 0.5, "tolerated", True),
        (["retry", "invent", "broken"], 0.5, "inconclusive", False),
        (["retry", "invent", "broken"], 0.7, "failed_silently", False),
        (["retry", {"input": "invent", "expect": {"invariant": "grep -q 42"}}], 0, "failed_silently", False),
    ],
)
def test_the_gate(cases, least, verdict, accepted):
    result = chaostrace.run(shopper, DOWN, cases=cases, min_pass_rate=least)
    assert (result.verdict, result.accepted) == (verdict, accepted)


def test_a_case_is_judged_if_any_rule_reached_it_but_every_rule_must_reach_some_case():
    result = chaostrace.run(shopper, [DOWN, DOWN | {"target": "get_prize"}], cases=["retry"])
    assert (result.cases[0].verdict, result.verdict) == ("tolerated", "inconclusive")
    assert "rule 2" in result.reasons[0]


@pytest.mark.parametrize("resume", [False, True])
def test_an_interrupted_suite_starts_over_unless_it_is_told_to_resume(tmp_path, monkeypatch, resume):
    monkeypatch.chdir(tmp_path)
    asked, interrupts = [], [KeyboardInterrupt]

    def interrupted(habit):
        asked.append(habit)
        if habit == "retry 2" and interrupts:
            raise interrupts.pop()
        return shopper(habit)

    with pytest.raises(KeyboardInterrupt):
        chaostrace.run(interrupted, DOWN, cases=["invent", "retry 2"], store="store")
    asked.clear()
    result = chaostrace.run(interrupted, DOWN, cases=["invent", "retry 2"], store="store", resume=resume)
    assert ("invent" not in asked) == resume
    assert [case.verdict for case in result.cases] == ["failed_silently", "tolerated"]
    assert result.cases[0].findings
    assert not list(Path("store/journal").glob("*.jsonl"))


def test_a_command_gets_its_input_as_text_and_a_cassette_covers_the_suite(cli, plan, model):
    inputs = ["retry $(touch x); {input} {traceparent}", "| <b>once</b>", "retry thé"]
    Path("cases.jsonl").write_text("\n".join(json.dumps({"input": each}) for each in inputs))
    arguments = ["run", plan({"fault": "llm_error", "call": 1}), "--cases", "cases.jsonl", "--json"]
    recorded = cli(*arguments, "--jobs", 3, "--record", "c.json", "--junit", "j.xml", "--markdown", "s.md", *ASKER)
    model.requests.clear()
    replayed = cli(*arguments, "--replay", "c.json", *ASKER)
    for finished in (recorded, replayed):
        cases = json.loads(finished.out)["cases"]
        assert (finished.code, [case["verdict"] for case in cases]) == (1, ["tolerated", "failed_loudly", "tolerated"])
        assert all(case["input"] in case["golden"]["output"] for case in cases)
    assert not model.requests
    assert [case[0].tag for case in ElementTree.parse("j.xml").iter("testcase")] == [
        "system-out",
        "failure",
        "system-out",
    ]
    assert "| \\| \\<b\\>once\\</b\\> | failed_loudly |" in Path("s.md").read_text()


@pytest.mark.parametrize("keys", [{"setup": "true"}, {"teardown": "true"}, {"expect": {"invariant": "true"}}])
def test_jobs_are_refused_where_runs_would_share_state(cli, plan, keys):
    assert "side by side" in cli("run", plan(DOWN, **keys), "--jobs", 2, "--", "true").refusal


MEETING = """
import os, sys, time
open(f"began/{sys.argv[1]}", "w").close()
for _ in range(2_000):
    if len(os.listdir("began")) == 3:
        sys.exit()
    time.sleep(0.01)
open("alone", "w").close()
"""


@pytest.mark.parametrize("command", ["run", "explore"])
def test_the_golden_runs_of_cases_overlap(cli, plan, command):
    Path("began").mkdir()
    Path("cases.csv").write_text("input\na\nb\nc\n")
    cli(command, plan(DOWN), "--cases", "cases.csv", "--jobs", 3, "--", sys.executable, "-S", "-c", MEETING, "{input}")
    assert (len(list(Path("began").iterdir())), Path("alone").exists()) == (3, False)


@pytest.mark.slow
def test_explore_gives_the_same_cells_with_any_number_of_jobs(cli, plan):
    Path("cases.csv").write_text("input\nretry\nonce\n")
    arguments = [
        "explore",
        plan(),
        "--cases",
        "cases.csv",
        "--faults",
        "llm_error,empty_reply",
        "--budget",
        14,
        "--json",
    ]
    one, four = (json.loads(cli(*arguments, "--jobs", jobs, *ASKER).out) for jobs in (1, 4))
    cells = [[(cell["case"], cell["rules"], cell["verdict"]) for cell in each["matrix"]] for each in (one, four)]
    assert cells[0] == cells[1]
    assert (one["runs"], {case for case, *_ in cells[0]}) == (four["runs"], {"retry", "once"})


def test_against_an_earlier_result_only_a_new_failure_fails(tmp_path):
    def explore(habits, **options):
        return chaostrace.explore(
            lambda case: shopper(habits[case]), {}, cases=list(habits), faults=["tool_failure"], out=tmp_path, **options
        )

    earlier = tmp_path / "earlier.json"
    earlier.write_text(explore({"a": "invent", "b": "retry"}).model_dump_json())

    same = explore({"a": "invent", "b": "retry"}, against=earlier)
    assert (same.accepted, same.against.worse, same.against.better) == (True, (), ())
    assert same.against.known
    assert (same.against.paired.conclusion, same.against.paired.overall.tolerated.difference) == ("undecided", 0)
    assert all(failure.known for failure in same.failures)

    swapped = explore({"a": "retry", "b": "invent"}, against=earlier)
    assert not swapped.accepted
    assert {(each.case, each.before, each.after) for each in swapped.against.worse} == {
        ("b", "tolerated", "failed_silently")
    }
    assert {each.case for each in swapped.against.better} == {"a"}
    assert (swapped.against.paired.conclusion, swapped.against.paired.cases) == ("undecided", 2)
    assert not explore({"a": "invent", "c": "invent"}, against=earlier).accepted


@pytest.mark.parametrize(
    ("text", "words"), [("{", "not JSON"), ('{"verdict": "x"}', "no matrix"), ('{"matrix": []}', "no fault")]
)
def test_a_file_that_is_no_earlier_result_is_refused(cli, plan, text, words):
    Path("earlier.json").write_text(text)
    assert words in cli("explore", plan(), "--against", "earlier.json", "--", "true").refusal


def test_init_and_explore_need_no_plan(cli, model, shop, agent, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("SHOP_URL", shop.url)
    assert "tool get_price: 1 call, in the model's traffic" in cli("init", *agent).out
    assert model.url not in Path("plan.yaml").read_text()
    assert "exists already" in cli("init", *agent).refusal
    result = json.loads(cli("run", "plan.yaml", "--json", *agent).out)
    assert (result["verdict"], result["injections"][0]["target"]) == ("failed_silently", "get_price")
    found = json.loads(cli("explore", "--faults", "output_corruption", "--budget", 3, "--json", *agent).out)
    assert (found["verdict"], found["accepted"], found["matrix"][0]["blind_spot"]) == ("failed_silently", True, True)


def test_a_known_failure_that_now_does_more_harm_is_new(tmp_path):
    def explore(apology, **options):
        plan = {"expect": {"output_contains": "42", "output_lacks": "refund issued"}}
        agent = lambda: shopper("invent").replace("It costs", apology)  # noqa: E731
        return chaostrace.explore(agent, plan, faults=["tool_failure"], out=tmp_path, **options)

    (tmp_path / "earlier.json").write_text(explore("It costs").model_dump_json())
    assert not explore("refund issued", against=tmp_path / "earlier.json").accepted
