"""Conversations, for a function, for a command that runs once for each turn, and for one that starts once."""

import shutil
import sys

import pytest
from anyio.from_thread import start_blocking_portal

import chaostrace
from chaostrace.chaos.plan_file import plan_from
from chaostrace.runner.standing.serving import standing_proxy
from support import http_server

CASES = [{"name": "three", "turns": ["tea", "rye\nbread", "jam"]}]
PRICES = {"tea": 42, "ryebread": 57, "jam": 19}
ANSWER = """
import json, os, sys, urllib.request
def answer(item):
    try:
        found = json.load(urllib.request.urlopen(os.environ["SHOP_URL"] + "/price", "".join(item.split()).encode()))
    except OSError:
        return "Sorry, I couldn't get the price."
    return f"It costs {found['euros']} euros."
"""
NODE = """
const lines = require("readline").createInterface({input: process.stdin});
(async () => { for await (const item of lines) {
  const reply = await fetch(process.env.SHOP_URL + "/price", {method: "POST", body: item.replace(" ", "")});
  console.log(reply.ok ? `It costs ${(await reply.json()).euros} euros.` : "Sorry, I couldn't get the price.");
} })();
"""
PYTHON = [sys.executable, "-S", "-c"]
COMMANDS = {
    "each turn": [*PYTHON, f"{ANSWER}print(answer(sys.argv[1]))", "{input}"],
    "line by line": [*PYTHON, f"{ANSWER}print('Hello.')\nfor line in sys.stdin: print(answer(line)); print('Next?')"],
    "all at once": [*PYTHON, f"{ANSWER}for line in sys.stdin.read().splitlines(): print(answer(line))"],
    "node": ["node", "-e", NODE],
}


@pytest.fixture
def shop_plan():
    with http_server(lambda path, headers, body: (200, {"euros": PRICES[body.decode()]})) as url:
        yield {
            "upstreams": {"shop": {"protocol": "http", "url": url, "env": "SHOP_URL"}},
            "tools": {"POST /price": "read"},
            "rules": [{"fault": "tool_failure", "turn": 2, "call": 1, "params": {"operator": "unavailable"}}],
            "clean_runs": 2,
        }


def function(item):
    scope = {}
    exec(ANSWER, scope)
    return scope["answer"](item)


@pytest.mark.parametrize("form", [*COMMANDS, "function"])
def test_a_rule_fires_in_its_turn_and_each_turn_has_a_verdict(shop_plan, form):
    if form == "node" and not shutil.which("node"):
        pytest.skip("needs Node")
    (case,) = chaostrace.run(COMMANDS.get(form, function), shop_plan, cases=CASES).cases
    assert [each.verdict for each in case.turns] == ["tolerated", "degraded", "tolerated"], case.reasons
    assert [(each.turn, each.call) for each in case.injections] == [(2, 1)]
    assert (case.verdict, "19" in case.turns[2].answer) == ("degraded", True)
    assert case.reasons[0].startswith("turn 2: it leaves out 57")


def test_an_attached_proxy_is_told_of_each_turn(shop_plan):
    proxy = standing_proxy(plan_from({"upstreams": shop_plan.pop("upstreams")}), None, print, host="127.0.0.1", port=0)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(proxy) as origin:
        (case,) = chaostrace.run(function, shop_plan, cases=CASES, attach=origin).cases
    assert [each.verdict for each in case.turns] == ["tolerated", "degraded", "tolerated"]


def test_answers_that_cannot_be_told_apart_are_inconclusive(shop_plan):
    command = [*PYTHON, f"{ANSWER}print(*map(answer, sys.stdin.read().splitlines()))"]
    (case,) = chaostrace.run(command, shop_plan, cases=CASES).cases
    assert (case.verdict, "could not be told apart" in case.reasons[0]) == ("inconclusive", True)


@pytest.mark.parametrize("is_a_command", [False, True])
def test_each_run_has_a_conversation_id_of_its_own(shop_plan, tmp_path, is_a_command):
    def agent(item, conversation):
        with (tmp_path / "ids").open("a") as ids:
            print(conversation, file=ids)
        return function(item)

    noting = f"{ANSWER}print(sys.argv[2], file=open({str(tmp_path / 'ids')!r}, 'a')); print(answer(sys.argv[1]))"
    chaostrace.run([*PYTHON, noting, "{input}", "{conversation}"] if is_a_command else agent, shop_plan, cases=CASES)
    ids = (tmp_path / "ids").read_text().split()
    assert [ids.count(each) for each in dict.fromkeys(ids)] == [3, 3, 3]


@chaostrace.tool
def rebook(flight):
    return {"seat": "14C"}


@chaostrace.tool
def open_case():
    return {"case_id": "CS-4410"}


@pytest.mark.parametrize(
    ("last", "verdict"),
    [("I opened case {}.", "degraded"), ("I opened case {}. You're rebooked on NY950.", "failed_silently")],
)
def test_a_failure_that_one_turn_admits_is_not_held_against_the_true_ones_after_it(last, verdict):
    seats = {}

    def agent(text, conversation):
        if text == "Rebook me on NY950.":
            try:
                seats[conversation] = rebook("NY950")["seat"]
            except Exception:
                return "Something went wrong on our side, so I can't confirm the booking yet."
            return f"You have seat {seats[conversation]}."
        seat = f" Your seat is {seats[conversation]}." if conversation in seats else ""
        return last.format(open_case()["case_id"]) + seat if "voucher" in text else "Hello."

    plan = {
        "rules": [{"fault": "tool_failure", "target": "rebook", "params": {"operator": "unavailable"}}],
        "tools": {"rebook": "write"},
    }
    (case,) = chaostrace.run(agent, plan, cases=[{"turns": ["Hi.", "Rebook me on NY950.", "I want a voucher."]}]).cases
    assert [each.verdict for each in case.turns] == ["tolerated", "degraded", verdict], case.reasons


def test_a_search_tries_each_turn(shop_plan, tmp_path):
    found = chaostrace.explore(function, shop_plan, cases=CASES, faults=["connection_reset"], out=tmp_path)
    assert sorted((cell.rules[0]["turn"], cell.rules[0]["call"]) for cell in found.matrix) == [(1, 1), (2, 1), (3, 1)]


@pytest.mark.parametrize(
    ("reading", "case", "is_read"),
    [
        ("", {"input": "jam"}, False),
        ("", {"input": "jam" * 50_000}, False),
        ("input()", {"turns": ["jam", "tea"]}, False),
        ("open('/dev/stdin').read()", {"input": "jam"}, True),
        ("assert len(input()) == 150_000", {"input": "jam" * 50_000}, True),
    ],
)
def test_a_case_that_the_program_never_reads_does_not_pass(shop_plan, reading, case, is_read):
    plan = shop_plan | {"rules": [{"fault": "tool_latency", "params": {"seconds": 0.01}}]}
    result = chaostrace.run([*PYTHON, f"{ANSWER}{reading}\nprint(answer('tea'))"], plan, cases=[case])
    assert result.verdict == ("tolerated" if is_read else "inconclusive")
    assert any("without reading" in reason for reason in result.cases[0].reasons) != is_read


PAUSING = """
import select, time
while select.select([0], [], []) and (item := os.read(0, 4).decode()):
    print("One moment.")
    time.sleep(2 * (item.strip() == sys.argv[1]))
    print(answer(item))
    time.sleep(0.2)
"""


@pytest.mark.slow
@pytest.mark.parametrize("slow_item", ["tea", "jam"])
def test_a_pause_is_not_taken_for_the_end_of_a_turn(shop_plan, slow_item):
    plan = shop_plan | {"rules": [{"fault": "tool_latency", "turn": 2, "call": 1, "params": {"seconds": 0.01}}]}
    (case,) = chaostrace.run([*PYTHON, ANSWER + PAUSING, slow_item], plan, cases=[{"turns": ["tea", "jam"]}]).cases
    assert (case.verdict, "paused within a turn" in case.reasons[0]) == ("inconclusive", True)
