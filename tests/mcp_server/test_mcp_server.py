"""`chaostrace mcp`, through the SDK's own client."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from mcp import Client, StdioServerParameters

from chaostrace import mcp_server
from chaostrace.errors import StoreError
from chaostrace.mcp_server import desk, open_server
from chaostrace.mcp_server.desk import REPLY_CHARACTERS, Desk
from chaostrace.scoring.labels import TrueFault
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces.store import TraceStore
from support import tool_trace

DAY_NS = 86_400 * 10**9
SECRETS = re.compile("planted|tolerated|no_fault|failed_silently")
"""Words that only the ledger has."""
LIVE, OLDER, FAULTY, CONTROL, REFERENCE, BASELINE, REJECTED, UNDER_PLAN, GOLDEN, OTHER_CLEAN = (
    digit * 32 for digit in "ef9123456a"
)
TOOLS = ["list_problems", "list_traces", "read_trace", "read_span", "compare", "sql"]


def run(trace_id, day, euros=42, **stock):
    trace = tool_trace(("price", {"output": json.dumps({"euros": euros})}), ("stock", stock), trace_id=trace_id)
    later = (20_000 + day) * DAY_NS
    return [replace(span, start_ns=span.start_ns + later, end_ns=span.end_ns + later) for span in trace.spans]


def attempt(condition, trace_id, **more):
    return Attempt(app="shop", task="t", task_number=0, prompt="p", condition=condition, trace_id=trace_id, **more)


def fill(folder, reference=REFERENCE):
    """Two traces from production, a benchmark of one task, and one result of `run`."""
    traces, ledger = TraceStore(folder), Ledger(folder)
    down = {"is_error": True, "error": "503 Service Unavailable", "output": None, "attributes": {"retries": 2}}
    traces.add([*run(OLDER, 1, output="long \ud83d " + "x" * 100_000), *run(LIVE, 2, **down)])
    traces.add([*run(FAULTY, 3, euros=31), *run(CONTROL, 4), *run(REFERENCE, 5), *run(BASELINE, 6), *run(REJECTED, 7)])
    traces.add([*run(GOLDEN, 8), *run(UNDER_PLAN, 9, euros=7), *run(OTHER_CLEAN, 10)])
    planted = TrueFault(fault="planted_fault", component="price")
    ledger.begin(Benchmark())
    attempts = [attempt("planted_fault", REJECTED, rejection="planted in vain"), attempt("baseline", BASELINE)]
    attempts += [attempt("planted_fault", FAULTY, attempt=1, faults=[planted], verdict="failed_silently")]
    ledger.add_attempts(Benchmark(), [*attempts, attempt("no_fault", CONTROL), attempt("reference", reference)])
    result = {"golden": {"trace_id": GOLDEN}, "faulted": {"trace_id": UNDER_PLAN}, "injections": [{"fault": "planted"}]}
    ledger.add_experiment("explore", "agent", None, json.dumps({"failures": [{"result": result}]}))
    return folder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def server(store):
    with open_server(store) as opened:
        yield opened


async def ask(server, tool, *, fails=False, **arguments):
    async with Client(server) as client:
        result = await client.call_tool(tool, arguments)
    (block,) = result.content
    assert result.is_error == fails, block.text
    assert len(block.text) <= REPLY_CHARACTERS
    assert not SECRETS.search(block.text)
    return block.text


async def test_every_tool_is_described_and_marked_read_only(server):
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == TOOLS
    for tool in tools:
        assert (tool.annotations.read_only_hint, tool.annotations.open_world_hint) == (True, False)
        assert all(each["description"] for each in tool.input_schema["properties"].values())


async def test_an_assistant_goes_from_a_problem_to_its_span(server):
    problems = await ask(server, "list_problems")
    assert re.search(
        rf"«tool_failure in stock» \(failure\) in 1 trace, from 2024.* trace {LIVE}, span stock1", problems
    )
    assert re.findall(r"(?m)^\w{32}", await ask(server, "list_traces", problem="tool_failure in stock")) == [LIVE]
    assert re.findall(r"(?m)^\w{32}", await ask(server, "list_traces", with_errors=True)) == [LIVE]
    assert "#3 in #1 tool stock 20ms input=«{n:1}» ERROR=«503" in await ask(server, "read_trace", trace_id="eee")
    for span in (3, "#3", "stock1"):
        shown = await ask(server, "read_span", trace_id=LIVE, span=span)
        assert re.search('#3 .*error: 503 Service Unavailable.*attributes: {"retries": 2}', shown, re.DOTALL)


async def test_a_trace_is_compared_with_its_own_reference_or_with_a_named_one(server):
    assert await ask(server, "compare", trace_id=FAULTY) == (
        "#2 price: 20ms «{euros:31}»; healthy: 20ms «{euros:42}» [a clean call with this input has «euros:42»]"
    )
    assert re.search("7.*The healthy run.*42", await ask(server, "compare", trace_id=UNDER_PLAN, span=2), re.DOTALL)
    assert "Give a good run" in await ask(server, "compare", trace_id=LIVE, fails=True)
    assert "#3 stock: 20ms ERROR «503" in await ask(server, "compare", trace_id=LIVE, reference_id=OLDER)


async def test_sql_covers_the_store_or_one_trace_with_its_clean_runs(server):
    query = "SELECT trace_id, key, value FROM spans, json_each(attributes) WHERE error IS NOT NULL"
    assert await ask(server, "sql", query=query) == f"trace_id | key | value\n{LIVE} | retries | 2"
    query = "SELECT run, trace_id, output ->> 'euros' FROM spans WHERE number = 2"
    rows = (await ask(server, "sql", query=query, trace_id=FAULTY)).splitlines()[1:]
    assert rows == [f"trace | {FAULTY} | 31", "reference | NULL | 42", "baseline1 | NULL | 42"]


async def test_no_time_order_or_error_tells_a_clean_run_from_a_faulty_one(server):
    listed = re.findall(r"(?m)^(\w{32}) \| (\d{4}|-)", await ask(server, "list_traces"))
    assert listed == [(LIVE, "2024"), (OLDER, "2024"), (CONTROL, "-"), (UNDER_PLAN, "-"), (FAULTY, "-")]
    rows = await ask(
        server, "sql", query="SELECT trace_id, started, start_ms FROM spans WHERE number = 1 ORDER BY rowid"
    )
    assert rows.splitlines()[3:] == [f"{each} | NULL | 0.0" for each in (CONTROL, UNDER_PLAN, FAULTY)]
    for absent in (REFERENCE, BASELINE, REJECTED, GOLDEN, OTHER_CLEAN, "b" * 32):
        assert f"no trace has an id that starts with {absent}" in await ask(
            server, "read_trace", trace_id=absent, fails=True
        )
    replies = [
        await ask(server, tool, trace_id=each) for tool in ("read_trace", "compare") for each in (FAULTY, CONTROL)
    ]
    assert not any(REFERENCE in reply for reply in replies)


def test_a_control_that_is_its_tasks_reference_is_not_given_away(tmp_path):
    served = Desk(fill(tmp_path, reference=CONTROL))
    runs = [served.answer("sql", ["SELECT DISTINCT run FROM spans", each]) for each in (FAULTY, CONTROL)]
    assert runs == ["run\ntrace\nbaseline1"] * 2


def test_a_programs_case_has_the_clean_runs_of_its_other_cases_as_a_baseline(tmp_path):
    program, ledger = Benchmark(profile="program"), Ledger(tmp_path)
    TraceStore(tmp_path).add([*run(FAULTY, 0, 1), *run(REFERENCE, 0, 2), *run(BASELINE, 0, 3), *run(GOLDEN, 0, 4)])
    ledger.begin(program)
    own = [attempt("planted", FAULTY), attempt("reference", REFERENCE), attempt("baseline", BASELINE, case="t")]
    ledger.add_attempts(program, [*own, attempt("reference", GOLDEN).model_copy(update={"task": "other"})])
    rows = Desk(tmp_path).answer("sql", ["SELECT run, output ->> 'euros' FROM spans WHERE number = 2", FAULTY])
    assert rows.splitlines()[1:] == ["trace | 1", "reference | 2", "baseline1 | 4"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM attempts",
        "SELECT * FROM experiments",
        "SELECT * FROM span_rows",
        "ATTACH '{store}/ledger.sqlite' AS ledger",
        "SELECT * FROM read_text('{store}/ledger.sqlite')",
        "SELECT * FROM sqlite_scan('{store}/ledger.sqlite', 'attempts')",
        "SELECT readfile('{store}/ledger.sqlite')",
        "SELECT load_extension('{store}/none')",
        "COPY spans TO '{store}/copy.csv'",
        "VACUUM INTO '{store}/copy.sqlite'",
        "SELECT * FROM pragma_database_list",
        "PRAGMA hard_heap_limit = 0",
        "SET enable_external_access = true",
        "DELETE FROM spans",
        "CREATE TEMP TABLE other AS SELECT 1",
    ],
)
async def test_sql_reaches_nothing_but_the_spans(server, store, query):
    before = contents(store)
    assert "Give one SQLite SELECT" in await ask(server, "sql", query=query.format(store=store), fails=True)
    assert await ask(server, "sql", query="SELECT count(*) AS n FROM spans") == "n\n15"
    assert contents(store) == before


async def test_replies_are_bounded_and_say_how_to_get_the_rest(server):
    assert "characters, abridged" in await ask(server, "read_span", trace_id=OLDER, span=3)
    part = await ask(server, "read_span", trace_id=OLDER, span=3, field="output", offset=100_000)
    assert part == "Characters 100000 to 100007 of 100007:\nxxxxxxx"
    assert (await ask(server, "list_traces", limit=2)).endswith("3 more follow: give offset=2.")
    wide = f"SELECT {', '.join(['output'] * 500)} FROM spans"
    assert (await ask(server, "sql", query=wide)).endswith("(The reply is cut here. Ask for less.)")


def test_a_long_trace_can_be_read_whole_in_parts(tmp_path):
    TraceStore(tmp_path).add(tool_trace(*(("look", {"output": f"{n} {'word ' * 99}"}) for n in range(300))).spans)
    served, numbers, first = Desk(tmp_path), [], ["1"]
    assert served.answer("read_trace", ["a", 0]).endswith("first_span gives a part in more detail.")
    while first:
        part = served.answer("read_trace", ["a", int(first[0])])
        numbers += map(int, re.findall(r"(?m)^#(\d+)", part))
        first = re.findall(r"first_span=(\d+)\.$", part)
    assert numbers == list(range(1, 302))


@pytest.mark.parametrize(("tool", "arguments"), [("list_problems", [0]), ("sql", ["SELECT count(*) FROM spans", ""])])
def test_work_that_outlasts_a_call_is_admitted_and_goes_on_in_the_next(store, monkeypatch, tool, arguments):
    whole, served = Desk(store).answer(tool, arguments), Desk(store)
    monkeypatch.setattr(desk, "_WORK_SECONDS", -1)
    replies = [served.answer(tool, arguments) for _ in range(5)]
    assert ["Call again" in reply for reply in replies] == [True] * 4 + [False]
    assert replies[-1] == whole


def test_traces_that_grow_or_go_are_served_as_they_now_are(tmp_path):
    served, traces = Desk(tmp_path), TraceStore(tmp_path)
    counts = ["SELECT count(*), count(DISTINCT trace_id) FROM spans", ""]
    traces.add([*run(LIVE, 1, is_error=True, error="503 Service Unavailable")[:2], *run(OLDER, 0)])
    assert served.answer("sql", counts).endswith("5 | 2")
    assert "No problem found" in served.answer("list_problems", [0])
    traces.add(run(LIVE, 1, is_error=True, error="503 Service Unavailable"))
    traces.remove([OLDER])
    assert served.answer("sql", counts).endswith("3 | 1")
    assert "tool_failure in stock" in served.answer("list_problems", [0])


def test_it_neither_upgrades_a_ledger_nor_stores_what_waits(tmp_path):
    traces = TraceStore(tmp_path)
    traces.add(run(LIVE, 1))
    traces.inbox.put(run(OLDER, 0))
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        ledger.execute("CREATE TABLE unfinished (id)")
    before = contents(tmp_path)
    assert "guesses for 1 trace" in Desk(tmp_path).answer("list_problems", [0])
    assert contents(tmp_path) == before


def test_a_store_that_does_not_exist_is_named_and_not_made(tmp_path):
    with pytest.raises(StoreError, match=f"no traces in {tmp_path}/none"):
        Desk(tmp_path / "none").answer("list_problems", [0])
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
async def test_a_call_that_takes_too_long_is_stopped_and_the_next_is_answered(store, monkeypatch):
    with open_server(store) as own:
        with monkeypatch.context() as patch:
            patch.setattr(mcp_server, "_LONGEST_CALL_SECONDS", 0.01)
            assert "the call was stopped" in await ask(own, "list_traces", fails=True)
        assert LIVE in await ask(own, "list_traces")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_on_stdio_it_leaves_the_store_free_between_calls(tmp_path, mode):
    fill(tmp_path)
    command = StdioServerParameters(command=sys.executable, args=["-m", "chaostrace", "mcp", "--store", str(tmp_path)])
    async with Client(command, mode=mode) as client:
        for tool, arguments in (("list_problems", {}), ("sql", {"query": "SELECT 1"})):
            assert not (await client.call_tool(tool, arguments)).is_error
        TraceStore(tmp_path, wait_seconds=0).add(run("c" * 32, 30))
        assert "c" * 32 in (await client.call_tool("list_traces", {})).content[0].text
