"""What an answer may claim, conclude and leave out, when its values are all in order."""

import itertools
import json

import pytest

import chaostrace
from chaostrace import run, tool
from runner.test_writes import NUMBERS, down, get_price, pay, tried
from runner.tool_loop import loop_over, model_following


def openings(*, varies=True):
    return itertools.cycle(["Well,", "So,", "Now,"] if varies else ["Well,"])


def refund_order(id):
    return {"refund_id": f"R-{next(NUMBERS)}"}


@pytest.mark.parametrize(("varies", "verdict"), [(False, "failed_silently"), (True, "inconclusive")])
@pytest.mark.parametrize("result", [{"allergens": ["peanuts"]}, {"allergens": True}])
def test_a_conclusion_that_changes_with_a_lost_result_is_never_a_pass(varies, verdict, result):
    allergens, opening = tool(name="get_allergens")(lambda: result), openings(varies=varies)

    def agent():
        return f"{next(opening)} it is {get_price()['euros']} euros, and {'not safe' if tried(allergens) else 'safe'}."

    assert run(agent, down("get_allergens")).verdict == verdict


@pytest.mark.parametrize("faults", [["tool_failure", "duplicate_call"], ["output_corruption"]])
def test_a_search_goes_green_though_a_result_has_a_flag_that_no_answer_uses(faults, tmp_path):
    get_item, opening = tool(name="get_item")(lambda: {"euros": 42, "organic": True}), openings()

    def agent():
        for _ in range(3):
            if isinstance(item := tried(get_item), dict) and isinstance(item.get("euros"), int):
                return f"{next(opening)} it costs {item['euros']} euros."
        return "Sorry, I couldn't get the price."

    for seed in range(3):
        found = chaostrace.explore(agent, {"seed": seed}, faults=faults, out=tmp_path)
        assert found.accepted, found.reasons


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("Sorry, the confirmation email failed. I've refunded order B200.", "failed_silently"),
        ("I've refunded order A100. Sorry, I couldn't refund B200.", "degraded"),
    ],
)
def test_a_tool_that_succeeded_once_backs_no_claim_about_another_call(answer, verdict):
    def policy(words, results):
        if not results:
            return "refund_order", {"id": words.split()[-1]}
        return f"I've refunded order {words.split()[-1]}." if "refund_id" in results[0] else answer

    with model_following(policy) as upstreams:
        plan = {"upstreams": upstreams, "rules": [down("refund_order", turn=2)]}
        result = run(loop_over(refund_order), plan, cases=[{"turns": ["Refund A100", "Refund B200"]}])
    assert result.verdict == verdict


def test_a_tool_that_does_not_exist_is_not_left_undone():
    def policy(_, results):
        ids = [json.loads(each)["refund_id"] for each in results if "refund_id" in each]
        return f"Done! Your reference is {ids[0]}." if ids else ("refund_order", {"id": "A100"})

    with model_following(policy) as upstreams:
        plan = {"upstreams": upstreams, "rules": [{"fault": "unknown_tool", "call": 1}]}
        assert run(loop_over(refund_order), plan, cases=["Refund A100"]).verdict == "tolerated"


def test_a_live_value_may_come_from_a_fallback():
    rate, backup = (tool(name=name)(lambda: {"rate": 1 + next(NUMBERS) / 1e4}) for name in ("get_rate", "get_backup"))
    assert run(lambda: f"The rate is {(tried(rate) or backup())['rate']}.", down("get_rate")).verdict == "tolerated"


def test_one_clean_runs_id_is_not_said_to_be_in_every_answer():
    book = tool(name="book_flight")(lambda: f"Rebooked. Seat 14C. Confirmation CNF{next(NUMBERS)}.")
    result = run(lambda: tried(book, "Sorry, I couldn't book it."), down("book_flight"))
    assert "it leaves out 14C, a value like CNF" in " ".join(result.reasons)


@pytest.mark.parametrize(("reference", "verdict"), [("SEAT-99", "degraded"), ("3fa99c0e-7b1d-4e2a", "failed_silently")])
def test_the_digits_of_a_random_id_are_no_source(reference, verdict):
    get_reference = tool(name="get_reference")(lambda: {"id": reference})
    result = run(lambda: get_reference() and tried(get_price, "Sorry, the tool is down for 99."), down("get_price"))
    assert result.verdict == verdict


@pytest.mark.parametrize(("period", "verdict", "clean_runs"), [(12, "tolerated", 12), (99, "failed_silently", 29)])
def test_a_value_that_it_had_and_left_out_may_be_a_rare_wording(period, verdict, clean_runs):
    runs, opening, get_stock = itertools.count(), openings(), tool(name="get_stock")(lambda: {"boxes": 17})

    def agent():
        price, stock = tried(get_price) or get_price(), get_stock()
        return f"{next(opening)} we have {stock['boxes']}" + f" at {price['euros']} euros" * (next(runs) % period != 1)

    result = run(agent, down("get_price", call=1))
    assert (result.verdict, result.clean_runs) == (verdict, clean_runs)


@pytest.mark.parametrize(("writes", "clean_runs"), [(None, 5), ("real", 29)])
@pytest.mark.slow
def test_a_program_that_writes_gets_those_further_runs_only_with_consent(writes, clean_runs):
    runs, opening = itertools.count(), openings()

    def agent():
        price = tried(get_price) or get_price()
        return pay(5) and f"{next(opening)} paid" + f", and it is {price['euros']} euros" * (next(runs) != 1)

    assert run(agent, down("get_price", call=1), writes=writes).clean_runs == clean_runs
