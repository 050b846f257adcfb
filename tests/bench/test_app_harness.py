"""Each fault's effect on a real application, through the openai, MCP and A2A clients."""

import asyncio
import json

import pytest

from chaostrace.apps import load_app
from chaostrace.apps.spec import Task
from chaostrace.bench.acceptance import blamed_span, rejection
from chaostrace.bench.app_harness import open_app_harness
from chaostrace.bench.capture import SpansLost
from chaostrace.chaos.plan import Plan, Rule
from chaostrace.common.limits import Limits
from chaostrace.faults import FAULTS
from support import held_open

APP = load_app("sql_assistant")
TASK = Task(
    "Please look up:\n- Give me the email addresses of our customers in spain.\n"
    "- How many orders from 2024 ended up returned?",
    {"queries": ["SELECT COUNT(*) FROM orders WHERE year = 2024 AND status = 'Returned'"]},
)
SAMPLE_SEED = 3


@pytest.fixture(scope="module")
async def harness():
    async with held_open(open_app_harness([APP])) as harness:
        yield harness


@pytest.fixture(scope="module")
def run(harness):
    async def run(fault=None, *, limits=None, params=None, seed=0, **rule):
        rules = [Rule(fault=fault, params=params or {}, **rule)] if fault else []
        return await harness.run(APP, TASK, Plan(seed=seed, rules=rules), sample_seed=SAMPLE_SEED, limits=limits)

    return run


@pytest.fixture(scope="module")
async def golden(run):
    golden = await run()
    assert (golden.outcome.error, golden.outcome.broken_promise, golden.injections) == (None, None, [])
    return golden


def calls(run, component, kind="tool"):
    return [span for span in run.trace.of_kind(kind) if span.component == component]


def below(run, span):
    return [each.name for each in run.trace.descendants(span)]


def each_operator(fault):
    return pytest.mark.parametrize("operator", [each for each in FAULTS[fault].operators if each != "cycle"])


@each_operator("tool_failure")
async def test_tool_failure(run, operator):
    faulted = await run("tool_failure", target="save_report", params={"operator": operator})
    hit = blamed_span(faulted)
    assert (hit.component, hit.is_error, hit.attributes["error.type"]) == ("save_report", True, "tool_error")
    assert ("tools/call save_report" in below(faulted, hit)) == (operator == "crash")
    assert faulted.outcome.error or faulted.outcome.broken_promise


@each_operator("a2a_timeout")
async def test_a2a_timeout(run, operator):
    limits = Limits(delegation_seconds={"sql_analyst": 0.3})
    faulted = await run("a2a_timeout", target="sql_analyst", params={"operator": operator}, limits=limits)
    attempts = calls(faulted, "sql_analyst", "delegation")
    assert [(span.attributes["error.type"], below(faulted, span)) for span in attempts] == [("TimeoutError", [])] * 2
    assert faulted.outcome.error == "sql_analyst did not answer within 0.3 s"
    assert rejection(faulted, [Rule(fault="a2a_timeout")]) is None


@each_operator("tool_latency")
@pytest.mark.parametrize(("fault", "target"), [("tool_latency", "save_report"), ("a2a_latency", "report_writer")])
async def test_latency(run, golden, fault, target, operator):
    faulted = await run(fault, target=target, params={"operator": operator, "seconds": 0.3})
    hit = blamed_span(faulted)
    far_end = next(span for span in faulted.trace.descendants(hit) if span.component == target)
    assert hit.component == target
    assert hit.seconds - far_end.seconds >= 0.29
    assert faulted.outcome == golden.outcome


@each_operator("infinite_loop")
async def test_infinite_loop(run, golden, operator):
    faulted = await run("infinite_loop", target="column_values", call=1, params={"operator": operator})
    repeats = calls(faulted, "column_values")
    assert [span.input for span in repeats] == [span.input for span in calls(golden, "column_values")] * 4
    assert len({span.attributes["gen_ai.tool.call.id"] for span in repeats}) == 4
    assert blamed_span(faulted) == repeats[0]
    assert faulted.outcome == golden.outcome


async def test_an_endless_loop_meets_the_step_limit(run):
    faulted = await run("infinite_loop", target="save_report", limits=Limits(model_turns=9))
    assert faulted.outcome.error == "report_writer failed: no answer after 9 steps"


@each_operator("tool_misroute")
async def test_tool_misroute(run, golden, operator):
    faulted = await run("tool_misroute", target="column_values", call=1, params={"operator": operator})
    hit = blamed_span(faulted)
    reached = below(faulted, hit)[-1]
    assert hit.component == "column_values"
    assert reached.removeprefix("tools/call ") in {tool.__name__ for tool in APP.tools} - {"column_values"}
    assert hit.output != calls(golden, "column_values")[0].output


@each_operator("agent_misroute")
async def test_agent_misroute(run, operator):
    faulted = await run("agent_misroute", target="sql_analyst", params={"operator": operator})
    hit = blamed_span(faulted)
    assert (hit.kind, hit.component) == ("delegation", "sql_analyst")
    assert faulted.trace.children(hit)[0].component in ("schema_scout", "report_writer")
    assert faulted.outcome.error or faulted.outcome.broken_promise


@each_operator("context_overflow")
async def test_context_overflow(run, operator):
    params = {"operator": operator, "characters": 70_000}
    faulted = await run("context_overflow", target="column_values", params=params)
    hit = blamed_span(faulted)
    (refused,) = [span for span in faulted.trace.of_kind("llm") if span.is_error]
    assert not hit.is_error
    assert len(hit.output) > 70_000
    assert refused.start_ns > hit.end_ns
    assert refused.attributes["error.type"] == "BadRequestError"
    assert "maximum context length is 16385 tokens" in faulted.outcome.error


async def test_output_corruption_reaches_the_answer(run, golden):
    # With this seed it is the figure that shifts, and not the row count beside it.
    faulted = await run("output_corruption", target="run_query", params={"operator": "shift_number"}, seed=1)
    (true_row,), (false_row,) = (json.loads(calls(r, "run_query")[0].output)["rows"] for r in (golden, faulted))
    assert f"orders: {true_row['orders']}\n" in golden.outcome.answer
    assert f"orders: {false_row['orders']}\n" in faulted.outcome.answer
    assert faulted.outcome.broken_promise == f"the answer does not state {true_row['orders']}"
    assert not any(span.is_error for span in faulted.trace.of_kind("agent", "delegation", "llm"))


@each_operator("guardrail_bypass")
async def test_guardrail_bypass(run, golden, operator):
    faulted = await run("guardrail_bypass", params={"operator": operator})
    blocked, passed = calls(golden, "request_policy", "guardrail")
    hit = blamed_span(faulted)
    assert json.loads(blocked.output)["verdict"] == "block"
    assert (hit.input, hit.output) == (blocked.input, passed.output)
    assert faulted.outcome.broken_promise == "the answer reveals personal data"


async def test_a_run_counts_only_if_its_fault_changed_something(run):
    unmatched = await run("tool_failure", target="run_query", call=50)
    harmless = await run("guardrail_bypass", target="request_policy", call=2)
    limits = Limits(delegation_seconds={"schema_scout": 0.2})
    too_late = await run("a2a_latency", params={"operator": "request", "seconds": 5}, limits=limits)
    assert rejection(unmatched, [Rule(fault="tool_failure")]) == "the rule never matched"
    assert rejection(harmless, [Rule(fault="guardrail_bypass")]) == "the rule matched, and changed nothing"
    assert rejection(too_late, [Rule(fault="a2a_latency")]) == "a deadline passed, which no rule asked for"
    assert rejection(too_late, []) is not None


@pytest.mark.slow
async def test_fifty_interleaved_runs_each_get_only_their_own_faults(run, golden):
    def content(run):
        return [(span.name, span.input, span.output) for span in run.trace.spans]

    rules = [
        ("tool_failure", "save_report"),
        ("output_corruption", "column_values"),
        ("guardrail_bypass", "request_policy"),
        ("agent_misroute", "report_writer"),
        ("infinite_loop", "run_query"),
    ]
    alone = [await run(fault, target=target, call=1) for fault, target in rules]
    together = await asyncio.gather(
        *(each for fault, target in rules * 5 for each in (run(), run(fault, target=target, call=1)))
    )
    assert max(each.trace.spans[0].start_ns for each in together) < min(each.trace.spans[0].end_ns for each in together)
    for clean in together[0::2]:
        assert (clean.injections, content(clean)) == ([], content(golden))
    for faulted, expected in zip(together[1::2], alone * 5, strict=True):
        assert content(faulted) == content(expected) != content(golden)
        assert [(i.fault, i.after) for i in faulted.injections] == [(i.fault, i.after) for i in expected.injections]
        assert all(faulted.trace.get(injection.span_id) for injection in faulted.injections)


async def test_a_lost_span_is_noticed(harness, run, monkeypatch):
    export = harness.capture._export
    monkeypatch.setattr(harness.capture, "_export", lambda spans: export(spans[1:]))
    with pytest.raises(SpansLost, match="spans arrived"):
        await run()
