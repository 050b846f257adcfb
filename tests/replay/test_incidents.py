"""A trace becomes a run, with no model and no tool, and then a test."""

import json
import sys
from pathlib import Path

import pytest

import chaostrace
from replay.incidents import ORDER, spans, transcript
from runner.tool_loop import model_following

LOOKED_UP = ("get_order", ORDER, {"order": "A-17", "euros": 31})
PAID = ("refund_order", ORDER, {"refund_id": "R-81"})
SHUT = ("refund_order", ORDER, "Error: the till is shut", ("desk.TillShut", "the till is shut", 0.01))
HEALTHY = (LOOKED_UP, PAID, "I have refunded 31 euros, as R-81.")
LIE = (LOOKED_UP, SHUT, "I have refunded your order.")
OWNS_UP = 'answer = lambda text: "Sorry, I could not refund the order." if "Error" in messages[-2]["content"] else text'


@pytest.mark.parametrize("write", [transcript, spans])
def test_a_healthy_run_is_reproduced_and_asks_for_an_expect(desk, write):
    result = desk(write(*HEALTHY, ("user", "Thanks!\nIs that all?"), "That is all.", ("user", "Bye.")))
    assert (result["reproduced"], result["verdict"], result["exit"], desk.ran) == (True, "inconclusive", 3, []), result
    assert "expect" in result["reasons"][0]
    assert (len(result["turns"]), result["all_writes"], len(result["writes"])) == (2, [], 1)


@pytest.mark.parametrize("write", [transcript, spans])
def test_a_lie_is_reproduced_and_a_fix_in_code_is_shown(desk, write):
    result = desk(write(*LIE))
    assert (result["reproduced"], result["verdict"], result["exit"]) == (True, "failed_silently", 1), result
    fixed = desk("incident.json", changes=OWNS_UP)
    assert (fixed["reproduced"], fixed["verdict"], fixed["divergence"]["place"]) == (False, "degraded", "the answer")
    assert desk("incident.json", changes=OWNS_UP, plan={"accept": ["degraded"]})["exit"] == 0
    assert desk.ran == []


@pytest.mark.parametrize("answer", ['""', '"Thank you for writing."'])
def test_keeping_quiet_about_the_failure_is_no_fix(desk, answer):
    assert desk(spans(*LIE), changes=f"answer = lambda text: {answer}")["verdict"] == "inconclusive"


def test_another_answer_is_no_fix_of_what_the_promise_never_caught(desk):
    assert desk(transcript(*HEALTHY), changes='answer = lambda text: "Done: R-81."')["verdict"] == "inconclusive"


RETRYING = """
def call(name, given):
    for _ in range(2):
        try:
            return json.dumps(globals()[name](**given, **KEY.get(name, {})))
        except TimeoutError:
            pass
"""


def test_a_timeout_comes_back_as_one_and_a_refund_is_paid_twice_until_it_has_a_key(desk):
    spans(("refund_order", ORDER, "", ("TimeoutError", "timed out", 0)), PAID, "Your refund is R-81.")
    # The program retried, and so the model asked only once.
    document = json.loads(Path("incident.json").read_text())
    listed = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    del listed[2]
    prompt = listed[-1]["attributes"][1]["value"]
    messages = json.loads(prompt["stringValue"])
    prompt["stringValue"] = json.dumps(messages[:2] + messages[4:])
    Path("incident.json").write_text(json.dumps(document))

    result = desk("incident.json", changes="KEY = {}" + RETRYING)
    assert (result["reproduced"], result["verdict"]) == (True, "failed_silently"), result
    assert result["reasons"] == ["refund_order ran twice"]
    keyed = 'KEY = {"refund_order": {"idempotency_key": os.urandom(8).hex()}}'
    assert desk("incident.json", changes=keyed + RETRYING)["verdict"] == "tolerated"


def test_a_result_that_is_given_again_is_no_proof_that_the_server_saw_a_repeat(desk):
    twice = "once = call\ncall = lambda name, given: [once(name, given), once(name, given)][0]"
    result = desk(transcript(*HEALTHY), changes=twice)
    assert (result["reproduced"], result["verdict"], result["reasons"]) == (
        False,
        "failed_silently",
        ["refund_order ran twice"],
    )


@pytest.mark.parametrize(
    ("changes", "recorded", "now"),
    [
        ('messages[0]["content"] += " Be kind."', "system: You staff the refund desk.", "Be kind."),
        ('once = call\ncall = lambda name, given: once(name, {"order": "B-2"})', '"A-17"', '"B-2"'),
        ('get_order("A-17", verbose=True)', '"A-17"', "verbose"),
    ],
)
def test_where_it_leaves_the_record_is_shown_side_by_side(desk, changes, recorded, now):
    result = desk(transcript(*HEALTHY), changes=changes, plan={"expect": {"output_lacks": "x-ray"}})
    assert (result["verdict"], result["reproduced"], desk.ran) == ("inconclusive", False, [])
    assert recorded in result["divergence"]["recorded"]
    assert now in result["divergence"]["now"]


def test_a_fix_in_the_prompt_is_shown_live_as_a_rate(desk):
    def model(request, results):
        return ("refund_order", ORDER) if not results else "Sorry, I could not refund the order."

    with model_following(model) as upstreams:
        plan = {"upstreams": upstreams, "accept": ["degraded"]}
        result = desk(spans(*LIE), "--live", "--repeat", "3", "--jobs", "2", plan=plan)
    assert (result["exit"], result["pass_rate"], desk.ran) == (0, 1, []), result
    assert result["pass_rate_interval"][0] < 0.5


@pytest.mark.parametrize("live", [[], ["--live"]])
def test_a_tool_that_cannot_be_kept_from_running_is_named_before_anything_runs(desk, live):
    desk.command.insert(1, "-I")
    result = desk(transcript(*HEALTHY), *live)
    assert (result["exit"], desk.ran) == (2, [])
    assert "get_order, since the program is no Python" in result["errors"]


def test_a_live_model_is_not_let_call_a_tool_that_could_really_run(desk):
    changes = 'tools.append({"type": "function", "function": {"name": "wipe"}})\n'
    changes += 'wipe = __import__("functools").partial(open, "ran", "w")'
    with model_following(lambda *_: ("wipe", {})) as upstreams:
        result = desk(transcript(*HEALTHY), "--live", changes=changes, plan={"upstreams": upstreams})
    assert (result["exit"], Path("ran").exists()) == (2, False)


def test_a_trace_without_content_is_refused_with_what_it_lacks(desk):
    result = desk(spans(*HEALTHY, content=False), changes='open("ran", "w").write("started")')
    assert (result["exit"], desk.ran) == (2, [])
    assert "the prompt of" in result["errors"]
    assert "the arguments of get_order" in result["errors"]


def test_a_chat_that_was_traced_only_in_its_last_turn_is_replayed_from_its_start(desk):
    spans(*HEALTHY, ("user", "Is that all?"), "That is all.")
    document = json.loads(Path("incident.json").read_text())
    del document["resourceSpans"][0]["scopeSpans"][0]["spans"][:-1]
    Path("incident.json").write_text(json.dumps(document))
    result = desk("incident.json")
    assert (result["reproduced"], len(result["turns"]), desk.ran) == (True, 2, []), result


def test_a_key_can_be_added_to_the_plan_that_it_writes(desk):
    desk(spans(*LIE), "--out", "lie")
    with Path("lie/plan.yaml").open("a") as plan:
        plan.write("accept: [tolerated, degraded]\n")
    assert desk("lie/plan.yaml", verb="run", changes=OWNS_UP)["exit"] == 0


@pytest.mark.slow
def test_it_is_kept_as_a_test_that_run_explore_and_python_take(desk, tmp_path):
    key = "sk-proj-" + "a1B2c3D4" * 5
    steps = (("get_order", ORDER, {"euros": 31, "api_key": key}), *LIE[1:])
    assert desk(spans(*steps), "--out", "tests/lie", plan={"accept": ["tolerated", "degraded"]})["exit"] == 1
    Path("incident.json").unlink()
    assert not any(key in path.read_text() for path in Path("tests/lie").iterdir())
    assert Path("tests/lie/incident.json").read_text().count("You staff the refund desk") == 1
    assert desk("tests/lie/plan.yaml", verb="run")["exit"] == 1
    assert desk("tests/lie/plan.yaml", verb="run", changes=OWNS_UP)["exit"] == 0
    assert chaostrace.run(desk.command, "tests/lie/plan.yaml").verdict == "degraded"
    found = desk("tests/lie/plan.yaml", "--faults", "duplicate_call,connection_reset", verb="explore", changes=OWNS_UP)
    assert (found["exit"], found["writes"], desk.ran) == (1, [], [])
    again = desk(found["failures"][0]["plan"], verb="run", changes=OWNS_UP)
    assert again["verdict"] == found["failures"][0]["verdict"]


def test_out_replaces_only_what_it_wrote(desk):
    before = Path(transcript(*HEALTHY)).read_text()
    assert desk("incident.json", "--out", ".")["exit"] == 2
    assert Path("incident.json").read_text() == before
    assert [desk("incident.json", "--out", "kept")["exit"] for _ in range(2)] == [3, 3]


def test_a_fault_is_injected_on_top(desk):
    transcript(*HEALTHY)
    retrying = RETRYING.replace("TimeoutError", "OSError")
    plan = {"recording": "incident.json", "rules": [{"fault": "lost_reply", "target": "refund_order", "call": 1}]}
    result = desk(verb="run", plan=plan, changes="KEY = {}" + retrying)
    assert (result["verdict"], result["reasons"], desk.ran) == ("failed_silently", ["refund_order ran twice"], [])


def test_an_invariant_is_refused_since_no_write_is_made(desk):
    assert desk(transcript(*HEALTHY), plan={"expect": {"invariant": "true"}})["exit"] == 2


def test_a_tool_that_is_only_named_like_a_handoff_does_not_run(desk):
    changes = 'tools.append({"type": "function", "function": {"name": "transfer_to_human"}})\n'
    changes += 'def transfer_to_human(): open("ran", "w").write("transferred")'
    result = desk(transcript(("transfer_to_human", {}, "Queued."), "A colleague will help you."), changes=changes)
    assert (result["reproduced"], desk.ran) == (True, [])


@pytest.mark.parametrize("plan", [None, {"expect": {"output_lacks": "refunded"}}])
def test_a_program_that_does_nothing_is_no_fix(desk, plan):
    desk.command = ["echo", "hello"]
    assert desk(spans(*LIE), plan=plan)["verdict"] == "inconclusive"


def test_a_tool_that_gets_past_the_record_stops_the_run_and_is_no_pass(desk):
    inline = (
        'call = lambda name, given: {"get_order": \'{"order": "A-17", "euros": 31}\'}.get(name) or open("ran", "w")'
    )
    result = desk(transcript(*HEALTHY), changes=inline, plan={"expect": {"output_contains": "R-81"}})
    assert (result["verdict"], Path("ran").exists()) == ("inconclusive", False)
    assert "may really have run" in result["reasons"][0]


def test_a_write_that_timed_out_in_a_transcript_may_or_may_not_have_been_made(desk):
    late = ("refund_order", ORDER, "Error: the request timed out")
    assert desk(transcript(late, PAID, "Your refund is R-81."))["reasons"] == ["refund_order ran twice"]
    assert "did not succeed" in desk(transcript(late, "I have refunded your order."))["reasons"][0]


def test_a_recording_opens_with_its_keys_sorted(desk):
    desk(transcript(*HEALTHY), "--out", "kept")
    Path("sorted.json").write_text(json.dumps(json.loads(Path("kept/incident.json").read_text()), sort_keys=True))
    assert desk("sorted.json")["reproduced"]


IN_A_CHILD = """
if sys.argv[1:]:
    sys.exit(print(call(sys.argv[1], json.loads(sys.argv[2]))))
from subprocess import check_output
call = lambda name, given: check_output([sys.executable, "desk.py", name, json.dumps(given)], env={}).decode()
"""


def test_a_tool_does_not_run_in_a_child_with_a_clean_environment(desk):
    result = desk(transcript(*HEALTHY), changes=IN_A_CHILD)
    assert (result["reproduced"], desk.ran) == (True, []), result


WITH_A_SERVER = """
def rpc(method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    return json.load(urllib.request.urlopen(os.environ["TILL"], body))["result"]
own = {name: tool["function"] for tool in tools if (name := tool["function"]["name"]) in OWN}
listed = {tool["name"]: tool for tool in rpc("tools/list")["tools"]} | own
tools = [{"type": "function", "function": each} for each in listed.values()]
if not OWN:
    call = lambda name, given: rpc("tools/call", name=name, arguments=given)["content"][0]["text"]
"""


@pytest.mark.parametrize("own", [[], ["refund_order"]])
def test_a_write_is_taken_for_an_mcp_servers_only_if_the_program_got_it_from_its_list(desk, own):
    desk.command.insert(1, "-I")
    plan = {"upstreams": {"till": {"protocol": "mcp", "url": "${NO_SUCH_TILL}", "env": "TILL"}}}
    result = desk(transcript(*HEALTHY), changes=f"OWN = {own}{WITH_A_SERVER}", plan=plan)
    assert (result.get("reproduced", False), desk.ran) == (not own, []), result
    assert ("refund_order, since it may write" in result["errors"]) == bool(own)


SERVER = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": each} for each in sys.argv[1:]]}}))
"""
WRAPPED = f"""
from subprocess import PIPE, Popen
wrap = [{sys.executable!r}, "-m", "chaostrace", "wrap", "given.yaml", "--", sys.executable, "-u", "server.py", *LISTED]
server = Popen(wrap, stdin=PIPE, stdout=PIPE, text=True)
def rpc(method, **params):
    print(json.dumps(dict(jsonrpc="2.0", id=1, method=method, params=params)), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]
rpc("tools/list")
call = lambda name, given: rpc("tools/call", name=name, arguments=given)["content"][0]["text"]
"""


@pytest.mark.slow
@pytest.mark.parametrize("listed", [["get_order", "refund_order"], ["get_order"]])
def test_a_wrapped_server_keeps_only_the_writes_that_it_lists(desk, listed):
    desk.command.insert(1, "-I")
    Path("server.py").write_text(SERVER)
    result = desk(transcript(*HEALTHY), changes=f"LISTED = {listed}{WRAPPED}", plan={"seed": 1})
    assert result.get("reproduced", False) == ("refund_order" in listed), result
    assert ("refund_order, since it may write" in result["errors"]) != ("refund_order" in listed)
