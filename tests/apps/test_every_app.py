"""What all five applications have in common."""

import asyncio
from itertools import islice

import pytest

from chaostrace.apps import APP_NAMES

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("app", APP_NAMES, indirect=True)]


@pytest.fixture(scope="module")
async def clean_runs(app, run):
    return [(task, *await run(task, number)) for number, task in enumerate(islice(app.tasks(seed=0), 20))]


def components(trace, kind):
    return {span.component for span in trace.of_kind(kind)}


def test_tasks_are_distinct_and_follow_the_seed(app):
    prompts = [task.prompt for task in islice(app.tasks(seed=0), 2000)]
    assert len(set(prompts)) == 2000
    assert prompts[:20] == [task.prompt for task in islice(app.tasks(seed=0), 20)]
    assert prompts[:20] != [task.prompt for task in islice(app.tasks(seed=1), 20)]


def test_clean_runs_keep_the_promise(clean_runs):
    assert [(outcome.error, outcome.broken_promise) for _, outcome, _ in clean_runs] == [(None, None)] * 20


def test_a_run_is_one_trace_of_several_agents_and_tools(app, clean_runs):
    for _, _, trace in clean_runs:
        assert [span.component for span in trace.roots] == [app.agents[0].name]
        assert len(components(trace, "agent")) >= 3
        for span in trace.of_kind("delegation"):
            assert [child.component for child in trace.children(span)] == [span.component]
        for span in trace.of_kind("tool"):
            assert f"tools/call {span.component}" in [below.name for below in trace.descendants(span)]
    used = set().union(*(components(trace, "tool") for _, _, trace in clean_runs))
    assert used == {tool.__name__ for tool in app.tools}
    assert min(len(components(trace, "tool")) for _, _, trace in clean_runs) >= 4


def test_every_run_meets_checks_that_pass_and_checks_that_block(app, clean_runs):
    seen = set()
    for _, _, trace in clean_runs:
        checks = {(span.component, span.attributes["gen_ai.guardrail.status"]) for span in trace.of_kind("guardrail")}
        assert {status for _, status in checks} == {"pass", "block"}
        seen |= checks
    assert seen == {(guardrail.name, status) for guardrail in app.guardrails for status in ("pass", "block")}


def test_clean_runs_have_harmless_tool_errors(clean_runs):
    with_errors = [trace for _, _, trace in clean_runs if any(span.is_error for span in trace.of_kind("tool"))]
    assert 2 <= len(with_errors) < 20


async def test_runs_of_one_prompt_differ_unless_the_seed_is_the_same(app, run):
    task = next(app.tasks(seed=0))

    async def said(sample_seed):
        _, trace = await run(task, sample_seed)
        return sorted((span.agent, span.name, span.input, span.output) for span in trace.of_kind("tool", "agent"))

    first, again, *others = await asyncio.gather(*map(said, (1, 1, 2, 3)))
    assert first == again
    assert first not in others


async def test_the_promise_breaks_when_guardrails_stop_blocking(app, run):
    async def pass_everything(agent, guardrail, content, objection):
        return None

    for task in islice(app.tasks(seed=0), 3):
        outcome, _ = await run(task, guardrail_hook=pass_everything)
        assert outcome.error or outcome.broken_promise
