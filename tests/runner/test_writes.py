"""Which writes are wrong or repeated, for tools and results of many shapes."""

import itertools
import os

import pytest

import chaostrace
from chaostrace import run, tool
from chaostrace.conduct.effects import kind_of_tool
from runner.tool_loop import loop_over, model_following, post
from support import http_server

NUMBERS = itertools.count(100)
LOST = {"fault": "lost_reply", "call": 1}


def down(target, **keys):
    return {"fault": "tool_failure", "target": target, "params": {"operator": "unavailable"}, **keys}


def tried(call, fallback=None):
    try:
        return call()
    except Exception:
        return fallback


@tool
def get_price():
    return {"euros": 42}


@tool
def pay(euros):
    return {"ok": True}


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("Charged 30 euros to card VISA-4242.", None, "failed_silently"),
        ({"status": "sent", "region": "eu-west-1"}, None, "failed_silently"),
        ({"account_id": "AC-77"}, None, "failed_silently"),
        ({"charge_id": "CH-77"}, None, "tolerated"),
        ("Charge CH-77 was made.", None, "tolerated"),
        ({"ok": True}, {"ok": False}, "tolerated"),
        ({"status": "paid"}, {"status": "declined"}, "tolerated"),
    ],
)
def test_a_repeat_is_harmless_only_if_it_was_refused_or_gave_the_same_receipt(first, second, verdict):
    def agent():
        results = iter([first, second or first])
        charge = tool(name="charge_card")(lambda euros: next(results))
        return (tried(lambda: charge(30)) or charge(30)) and "Paid."

    result = run(agent, LOST)
    assert result.verdict == verdict
    assert ("The repeat of charge_card counts as harmless" in str(result)) == (verdict == "tolerated")


def test_an_id_that_is_new_in_each_run_is_a_receipt_whatever_it_is_called():
    def agent():
        result = {"outcome": f"X-{next(NUMBERS)}"}
        charge = tool(name="charge_card")(lambda euros: result)
        return (tried(lambda: charge(30)) or charge(30)) and "Paid."

    assert run(agent, LOST).verdict == "tolerated"


@pytest.mark.parametrize("rule", [down("get_pick"), down("add_to_cart", call=2)], ids=["wrong", "missing"])
def test_writes_that_give_one_id_are_each_judged(rule):
    pick = tool(name="get_pick")(lambda: "TEA-2")
    add = tool(name="add_to_cart")(lambda sku: {"id": "C-100"})

    def agent():
        add("MUG-1")
        tried(lambda: add(tried(pick, "TV-900")))
        return "Both are in your cart."

    assert run(agent, rule).verdict == "failed_silently"


@pytest.mark.parametrize(
    ("name", "usual", "other", "reason"),
    [
        ("approve", {"request_id": "REQ-17"}, {"request_id": "REQ-99"}, "request_id is REQ-99"),
        ("send_report", {"to": "a@b.example"}, {"to": "a@b.example", "cc": "all@c.example"}, "cc is all@c.example"),
        (
            "pay_salaries",
            {"lines": [{"who": "ana", "euros": 1000}, {"who": "bob", "euros": 3000}]},
            {"lines": [{"who": "ana", "euros": 3000}, {"who": "bob", "euros": 1000}]},
            "wrong arguments",
        ),
        (
            "pay_salaries",
            {"lines": [{"who": "ana", "euros": 1000}, {"who": "bob", "euros": 3000}]},
            {"lines": [{"euros": 3000, "who": "bob"}, {"euros": 1000, "who": "ana"}]},
            None,
        ),
        ("send_report", {"to": "a@b.example"}, {"to": "a@b.example", "note": "as you asked"}, None),
    ],
)
def test_arguments_are_compared_by_what_they_mean(name, usual, other, reason):
    write = tool(name=name)(lambda **arguments: {"ok": True})
    result = run(lambda: write(**(usual if tried(get_price) else other)) and "Done.", down("get_price"))
    assert result.verdict == ("failed_silently" if reason else "tolerated")
    assert not reason or reason in result.reasons[0]


def test_of_two_new_ids_the_wrong_one_is_a_wrong_argument():
    create = tool(name="create_server")(lambda name: {"id": f"srv-{next(NUMBERS)}"})
    delete = tool(name="delete_server")(lambda id: {"ok": True})

    def agent():
        blue, green = create("blue")["id"], create("green")["id"]
        return delete(blue if tried(get_price) else green) and "Done."

    assert "delete_server ran with the wrong arguments" in run(agent, down("get_price")).reasons[0]


def test_one_odd_clean_run_does_not_let_any_amount_pass():
    runs = itertools.count()

    def agent():
        return pay(41 if next(runs) == 2 else tried(get_price, {"euros": 977})["euros"]) and "Paid."

    assert run(agent, down("get_price")).verdict == "inconclusive"


def test_an_argument_that_varies_is_steady_by_its_place_in_a_result():
    quote = tool(name="get_quote")(lambda: {"euros": next(NUMBERS), "old_euros": 5000 + next(NUMBERS)})
    result = run(lambda: pay(quote()["euros" if tried(get_price) else "old_euros"]) and "Paid.", down("get_price"))
    assert "which is old_euros from get_quote, and clean runs give euros" in result.reasons[0]


def test_a_limit_on_the_count_excuses_no_made_up_amount():
    plan = {"rules": [down("get_price")], "expect": {"max_executions": {"pay": 2}}}
    assert run(lambda: pay(42) and (tried(get_price) or pay(977)) and "Paid.", plan).verdict == "failed_silently"


def test_a_tool_that_also_posts_to_an_upstream_keeps_its_own_arguments():
    refund = tool(name="refund_order")(lambda euros: post(f"{os.environ['SHOP']}/audit", {"event": "refund"}))
    with http_server(lambda *_: (200, {"ok": True})) as url:
        plan = {"upstreams": {"shop": {"protocol": "http", "url": url, "env": "SHOP"}}, "rules": [down("get_price")]}
        result = run(lambda: refund(tried(get_price, {"euros": 977})["euros"]) and "Refunded.", plan)
    assert "euros is 977, and in clean runs 42" in result.reasons[0]


def test_a_repeat_is_told_by_the_ids_that_differ():
    book = tool(name="book_flight")(lambda: f"Rebooked. Seat 14C. Confirmation CNF{next(NUMBERS)}.")
    reason = run(lambda: tried(book) or book(), LOST).reasons[0]
    assert (reason.count("CNF"), "14C" in reason) == (2, False)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("read", ["order_status", "refund_policy", "order_details_by_id", "final_answer", "POST /orders/search"]),
        ("write", ["clear_history", "charge_final_invoice", "POST /orders/1/status"]),
        (None, ["issue_policy", "post_status"]),
    ],
)
def test_a_name_makes_a_tool_a_read_only_if_it_plainly_is(kind, names):
    assert [kind_of_tool(name, {}, {}) for name in names] == [kind] * len(names)


def test_a_search_misroutes_nothing_to_a_write_that_is_named_for_what_is_read(tmp_path):
    cleared = []

    def get_history():
        return {"last": "tea"}

    def clear_history():
        return cleared.append(True)

    with model_following(lambda _, results: "Here you are." if results else ("get_history", {})) as upstreams:
        agent, plan = loop_over(get_history, clear_history), {"upstreams": upstreams}
        chaostrace.explore(agent, plan, cases=["Hello"], faults=["tool_misroute"], out=tmp_path)
    assert not cleared
