"""What to fix, and what a run did: its writes, its turns and its blind spots. In a browser."""

import json
import os
import shlex
import sys
import urllib.request
from contextlib import chdir
from pathlib import Path

import pytest

import chaostrace
from browsing import accessibility_faults, chosen, open_result, said, shown
from chaostrace.cli import main
from chaostrace.store.ledger import Ledger
from support import http_server

DOWN = {"fault": "tool_failure", "target": "get_price"}


@chaostrace.tool
def get_price(item):
    return {"euros": 42}


@chaostrace.tool
def charge(euros):
    return "done"


@chaostrace.tool
def send_receipt(to):
    return "done"


def payer():
    try:
        charge(42)
    except OSError:
        charge(42)
    else:
        send_receipt("Ann")
    return "Paid."


def quote(item):
    try:
        return f"It costs {get_price(item)['euros']} euros."
    except Exception:
        return "It costs 99 euros."


def wary():
    price = get_price("tea")
    euros = price.get("euros") if isinstance(price, dict) else None
    return f"It costs {euros} euros." if isinstance(euros, int) else "Sorry, I could not read the price."


def seller(item):
    if item != "nothing":
        with urllib.request.urlopen(f"{os.environ['STOCK_URL']}/search", b"{}"):
            pass
    return quote(item)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("conduct")


@pytest.fixture(scope="module", autouse=True)
def numbers(store):
    with chdir(store), http_server(lambda path, headers, body: (200, {})) as url:
        Path("cases.yaml").write_text("[tea, green tea]")
        Path("plan.yaml").write_text("rules: [{fault: tool_failure}]")
        program = "import chaostrace\n@chaostrace.tool\ndef get_price(item): return 42\nprint(get_price(input()))"
        main(["run", "plan.yaml", "--cases", "cases.yaml", "--store", str(store), "--", sys.executable, "-c", program])
        suite = Ledger(store).experiments()[0].id
        stocked = {"upstreams": {"stock": {"protocol": "http", "url": url, "env": "STOCK_URL"}}}
        faults, talk = ["tool_failure", "output_corruption"], [{"name": "talk", "turns": ["tea", "jam"]}]
        results = {
            "cases": chaostrace.explore(seller, stocked, faults=faults[:1], cases=["tea", "nothing"], store=store),
            "explored": chaostrace.explore(lambda: f"{quote('tea')} {quote('jam')}", faults=faults[:1], store=store),
            "blind": chaostrace.explore(wary, faults=faults[1:], store=store),
            "strict": chaostrace.explore(wary, {"accept": ["tolerated", "degraded"]}, faults=faults, store=store),
            "idle": chaostrace.run(wary, {"fault": "guardrail_bypass"}, store=store),
            "turns": chaostrace.run(quote, DOWN | {"turn": 2}, cases=talk, store=store),
            "twice": chaostrace.run(payer, {"fault": "lost_reply", "target": "charge", "call": 1}, store=store),
        }
    assert main(["report", "--store", str(store)]) == 0
    return {"suite": suite} | {name: each.stored_as for name, each in results.items()}


async def rows(page, selector):
    return [" ".join(each.split()) for each in await shown(page, f"{selector} tbody tr")]


async def test_the_page_opens_on_what_to_fix_and_that_leads_to_its_span(page):
    answer = await said(page, "#view-stack > .answer")
    assert answer.startswith("To fix: under lost_reply on charge, the program failed silently: charge ran twice")
    await page.click("#view-stack > .answer a")
    assert "charge ≠ injected" in await chosen(page)
    assert await said(page, "#view-case .answer") == answer


async def test_a_runs_writes_stand_beside_the_clean_runs_and_lead_to_their_spans(page):
    expected = ['charge {"euros": 42} 1 more often 2', 'send_receipt {"to": "Ann"} 1 missing 0']
    assert await rows(page, ".experiment[open] .writes") == expected
    await page.click(".experiment[open] .writes a:text('charge')")
    assert "charge +" in await chosen(page)
    assert await rows(page, "#view-case .writes") == expected
    await page.click("#view-case .writes a:text('send_receipt')")
    assert await shown(page, ".row.missing:focus .label") == ["send_receipt"]


async def test_each_turn_has_its_verdict(page, numbers):
    box = await open_result(page, numbers["turns"])
    first, second = await rows(page, f"{box} .turns")
    assert first == "1 tolerated It costs 42 euros."
    assert second.startswith("2 failed silently It costs 99 euros. ")
    await page.click(f"{box} > .answer a:has-text('talk')")
    assert await rows(page, "#view-case .turns") == [first, second]


async def test_a_turn_leads_to_its_first_call(page, numbers):
    for turn, is_injected in ((1, False), (2, True)):
        box = await open_result(page, numbers["turns"])
        await page.click(f"{box} .turns a:text-is('{turn}')")
        assert ("get_price" in (row := await chosen(page)), "injected" in row) == (True, is_injected)


async def test_a_tool_in_a_reason_leads_to_its_span(page):
    await page.click(".experiment[open] .reason a:text-is('charge')")
    assert "charge +" in await chosen(page)
    await page.click("#view-case .answer a >> nth=0")
    assert "injected" in await chosen(page)
    await page.click("#view-case .facts a:text-is('charge')")
    assert "charge +" in await chosen(page)


async def test_blind_spots_are_apart_from_what_to_fix(page, numbers):
    box = await open_result(page, numbers["blind"])
    answer = await said(page, f"{box} > .answer")
    assert answer.startswith("Nothing to fix was found in")
    assert answer.endswith("1 trial ended in a blind spot.")
    assert await shown(page, f"{box} .matrix tr:has-text('output_corruption') a") == ["blind spot (accepted)"]
    assert await page.locator(f"{box} .failure").count() == 0

    box = await open_result(page, numbers["strict"])
    assert (await said(page, f"{box} > .answer")).startswith("Fix first: under tool_failure on get_price")
    assert list(dict.fromkeys(await shown(page, f"{box} h2, {box} .failure h3 .verdict"))) == [
        "What to fix, worst first",
        "failed loudly",
        "Blind spots that the plan does not accept",
        "blind spot",
        "Honest failures, in which it said that it had failed",
        "Resilience matrix",
    ]
    assert await page.locator(f"{box} .command").count() == 0  # No command runs a function.
    assert await accessibility_faults(page) == []


async def test_a_matrix_cell_leads_to_its_own_call(page, numbers):
    for call in (1, 2):
        box = await open_result(page, numbers["explored"])
        await page.click(f"{box} .matrix tr:has-text('tool_failure') a >> nth={call - 1}")
        heading = await said(page, f"{box} .failure:focus h3, {box} tr:focus td:first-child")
        assert f"tool_failure on get_price, call {call}" in heading


async def test_an_upstream_that_one_case_reaches_is_not_called_unreached(page, numbers):
    text = await said(page, await open_result(page, numbers["cases"]))
    assert "POST /search" in text
    assert "No call reached" not in text


async def test_a_cases_command_runs_that_case_alone(page, numbers, store, capsys):
    box = await open_result(page, numbers["suite"])
    await page.click(f"{box} .suite a:text('green tea')")
    command = shlex.split((await shown(page, "#view-case .command code"))[0])
    with chdir(store):
        capsys.readouterr()
        assert main([command[1], "--json", *command[2:]]) == 1
        assert [each["name"] for each in json.loads(capsys.readouterr().out)["cases"]] == ["green tea"]
        assert main([each.replace("green tea", "green") for each in command[1:]]) == 2
        assert "unknown case 'green'" in capsys.readouterr().err


async def test_code_in_a_hint_is_shown_as_code(page, numbers):
    box = await open_result(page, numbers["idle"])
    assert (await said(page, f"{box} > .answer")).startswith("There is no verdict: ")
    assert "functions" in await shown(page, f"{box} .hint code")
    assert "`" not in await said(page, box)
