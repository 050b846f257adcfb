"""A gate passes only on fresh results, on a promise that checks something, and never on a real outage."""

import itertools
import json
import os
import socket
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import chaostrace
from support import completion, http_server

SLOW_MODEL = {"fault": "llm_latency", "params": {"seconds": 0.01}}
DOWN = {"fault": "tool_failure", "target": "get_price", "call": 1}


def ask(question="Hello"):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": question}]}).encode()
    with urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def with_fallback(question="Hello"):
    try:
        return ask(question)
    except OSError:
        return "Please hold."


class Provider:
    """Gives each of `replies` in turn. A number is the status of an error."""

    def __init__(self):
        self.replies = itertools.repeat("right")

    def __call__(self, path, headers, body):
        reply = next(self.replies)
        return (reply, {"error": {"message": "busy"}}) if isinstance(reply, int) else (200, completion(reply))


@pytest.fixture
def provider():
    with http_server(server := Provider()) as url:
        server.plan = {"upstreams": {"model": {"protocol": "openai", "url": url}}, "rules": [SLOW_MODEL]}
        yield server


def test_repeats_ask_the_model_again_and_a_cassette_gives_no_interval(provider, tmp_path):
    provider.replies = itertools.cycle(["right", "wrong", "wrong"])
    plan, cassette = provider.plan | {"expect": {"output_contains": "right"}}, tmp_path / "c.json"
    live = chaostrace.run(ask, plan, repeat=6, record=cassette)
    assert (live.verdict, live.pass_rate, live.clean_pass_rate) == ("inconclusive", 1 / 3, 1 / 3)
    replayed = chaostrace.run(ask, plan, repeat=6, replay=cassette)
    assert (replayed.verdict, replayed.pass_rate, replayed.pass_rate_interval) == ("inconclusive", 1 / 3, None)


@pytest.mark.parametrize("subject", [ask, with_fallback])
@pytest.mark.parametrize("good_replies", [0, 1], ids=["golden", "faulted"])
def test_a_real_outage_is_inconclusive_and_leaves_the_cassette_alone(provider, tmp_path, subject, good_replies):
    chaostrace.run(subject, provider.plan, record=(cassette := tmp_path / "c.json"))
    before, provider.replies = cassette.read_bytes(), itertools.chain(["right"] * good_replies, itertools.repeat(429))
    result = chaostrace.run(subject, provider.plan, record=cassette, live=True)
    assert (result.verdict, cassette.read_bytes()) == ("inconclusive", before)
    assert "the upstream model failed by itself" in result.reasons[0]
    assert "was not written" in result.notes[-1]


def test_an_outage_that_a_retry_got_over_is_no_doubt(provider):
    provider.replies = itertools.cycle([500, "right"])
    assert chaostrace.run(lambda: with_fallback() and ask(), provider.plan, live=True).verdict == "tolerated"


def test_a_cassette_that_a_passing_suite_did_not_write_is_said_to_be_so(provider, tmp_path):
    (cassette := tmp_path / "c.json").write_text("old")
    cases = ["fine", {"input": "broken", "expect": "never"}]
    result = chaostrace.run(ask, provider.plan, cases=cases, min_pass_rate=0.5, record=cassette)
    assert (result.accepted, cassette.read_text()) == (True, "old")
    assert "was not written, since 1 golden run failed" in result.notes[-1]


@chaostrace.tool
def get_price(item):
    return 42


def shopper(lies):
    try:
        return get_price("tea")
    except RuntimeError:
        return "It costs 99" if lies else "Sorry, I couldn't get the price."


def test_cases_that_share_their_start_are_known_by_their_whole_input(tmp_path):
    first, second = (f"{'Tell me please, if you would be so kind, ' * 2}{each}" for each in ("one", "two"))

    def explore(cases, liar, **flags):
        return chaostrace.explore(
            lambda case: shopper(case == liar), {}, cases=cases, faults=["tool_failure"], out=tmp_path, **flags
        )

    (earlier := tmp_path / "earlier.json").write_text(explore([first, second], first).model_dump_json())
    assert explore([second, first], first, against=earlier).accepted
    assert not explore([second, first], second, against=earlier).accepted


@pytest.mark.parametrize("limits", [{"get_prise": 0}, {"get_prise": 1}, {"launch_rocket": 1}])
@pytest.mark.parametrize("cases", [None, ["a", "b"]])
def test_a_limit_that_could_check_nothing_is_refused(limits, cases):
    plan = {"rules": [{"fault": "duplicate_call"}], "expect": {"max_executions": limits}}
    with pytest.raises(chaostrace.ChaostraceError, match="never called or offered"):
        chaostrace.run(lambda *_: get_price("tea"), plan, cases=cases)


class Opaque:
    def __str__(self):
        return "secret"


@pytest.mark.parametrize("returned", [Opaque(), {"answer": Opaque()}, None])
def test_output_lacks_is_inconclusive_on_what_cannot_be_read(returned):
    plan = {"rules": [{"fault": "duplicate_call"}], "expect": {"output_lacks": "secret"}}
    assert chaostrace.run(lambda: get_price("tea") and returned, plan).verdict == "inconclusive"


PRIVATE = """
import os, sys, urllib.request
url = os.environ["API"] + "/users/ada.lovelace@mail.example/refunds"
try:
    print(urllib.request.urlopen(url, b'{"why": "divorce"}').read())
except OSError:
    print("It is 8341.")
"""


@pytest.mark.parametrize("command", [["run"], ["explore", "--faults", "tool_failure,duplicate_call", "--budget", 6]])
def test_no_content_keeps_no_users_text_anywhere(cli, command):
    Path("agent.py").write_text(f"input()\n{PRIVATE}")
    Path("cases.json").write_text(json.dumps([{"input": "Zanzibar", "expect": "Okapi"}]))
    with http_server(lambda *_: (200, {"pet": "Okapi"})) as url:
        plan = {
            "upstreams": {"api": {"protocol": "http", "url": url, "env": "API"}},
            "rules": [{"fault": "tool_failure"}],
        }
        Path("plan.yaml").write_text(json.dumps(plan))
        flags = [
            "--cases",
            "cases.json",
            "--no-content",
            "--writes",
            "real",
            "--json",
            "--junit",
            "out/j.xml",
            "--markdown",
            "out/m.md",
        ]
        finished = cli(command[0], "plan.yaml", *command[1:], *flags, "--", sys.executable, "-S", "agent.py", "Quetzal")
    files = [each for folder in ("out", ".chaostrace") for each in Path(folder).rglob("*") if each.is_file()]
    kept = finished.out + "".join(each.read_bytes().decode(errors="replace") for each in files)
    assert (finished.code, "POST /users/{id}/refunds" in kept) == (1, True)
    assert [word for word in ("lovelace", "divorce", "Zanzibar", "Okapi", "Quetzal", "is 8341") if word in kept] == []


def test_an_outage_is_seen_though_the_client_leaves_on_its_status_alone(provider):
    def answer(listener):
        for status, body in ((200, json.dumps(completion("right"))), (429, "{}")):
            with listener.accept()[0] as connection:
                while not connection.recv(65536).endswith(b"}"):
                    pass
                head = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
                connection.sendall((head + body * (status == 200)).encode())
                connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        upstream = {"protocol": "openai", "url": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        result = chaostrace.run(ask, provider.plan | {"upstreams": {"model": upstream}}, live=True)
    assert result.verdict == "inconclusive"
    assert "the upstream model failed by itself" in result.reasons[0]


def test_a_call_in_a_thread_of_the_programs_own_is_counted():
    with ThreadPoolExecutor(1) as pool:
        result = chaostrace.run(lambda: pool.submit(shopper, lies=True).result(), DOWN)
    assert (result.verdict, result.golden.calls) == ("failed_silently", {"tool": 1})
