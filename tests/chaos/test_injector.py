import pytest
from pydantic import ValidationError

from chaostrace.chaos.injector import Injector
from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.run import LiveRun
from chaostrace.chaos.transports.python.guardrail_hook import check_guardrail
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Call
from chaostrace.faults.bypass import GuardrailBypass


def fired(calls, seed=0, **rule):
    injector = Injector(Plan(seed=seed, rules=[Rule(fault="tool_failure", **rule)]))
    return [bool(injector.arm(call, None)) for call in calls]


def tool(name, agent=None):
    return Call("tool", name, agent)


def test_call_counts_only_the_matches():
    calls = [tool("get_price"), tool("search"), Call("delegation", "get_help"), tool("get_stock"), tool("get_price")]
    assert fired(calls, target="get_*") == [True, False, False, True, True]
    assert fired(calls, target="get_*", call=2) == [False, False, False, True, False]
    assert fired(calls, target="get_*", call=2, times=2) == [False, False, False, True, True]
    assert fired(calls, times=2) == [True, True, False, False, False]


def test_agent_narrows_a_rule_to_one_caller():
    assert fired([tool("search", "writer"), tool("search", "editor"), tool("search")], agent="editor") == [0, 1, 0]


def test_the_firing_rate_matches_the_probability():
    assert sum(fired([tool("search")] * 5000, probability=0.3)) == pytest.approx(1500, abs=100)


def test_draws_do_not_depend_on_how_agents_interleave():
    first, second = tool("search", "writer"), tool("search", "editor")
    in_turn = fired([first] * 40 + [second] * 40, probability=0.5)
    mixed = fired([first, second] * 40, probability=0.5)
    assert mixed[0::2] + mixed[1::2] == in_turn
    assert in_turn != fired([first] * 40 + [second] * 40, seed=1, probability=0.5)


def test_a_bad_rule_is_refused():
    with pytest.raises(ChaostraceError, match="Did you mean 'tool_failure'"):
        Rule(fault="tool_falure")
    with pytest.raises(ChaostraceError, match=r"'secnds'\. Did you mean 'seconds'"):
        Rule(fault="tool_latency", params={"secnds": 2})
    with pytest.raises(ValidationError, match="no operator 'melt'"):
        Rule(fault="output_corruption", params={"operator": "melt"})


def no_secrets(content):
    return "it holds a secret" if "secret" in content else None


@pytest.mark.parametrize("operator", GuardrailBypass.operators)
async def test_a_bypass_counts_only_where_the_true_verdict_blocks(operator):
    run = LiveRun(Plan(rules=[Rule(fault="guardrail_bypass", params={"operator": operator})]))
    for content in ("hello", "secret, right at the start of this long text", "it ends in a secret"):
        assert await check_guardrail(run, "agent", "privacy", content, no_secrets) is None
    assert [injection.outcome for injection in run.injections] == ["no_effect", "applied", "applied"]
    assert (run.injections[1].before, run.injections[1].after) == ("block: it holds a secret", "pass")


async def test_a_bug_in_a_fault_is_recorded_as_ours_and_the_call_goes_through(monkeypatch):
    def crash(self, call, rng):
        raise KeyError("oops")
        yield

    monkeypatch.setattr(GuardrailBypass, "apply", crash)
    run = LiveRun(Plan(rules=[Rule(fault="guardrail_bypass")]))
    assert await check_guardrail(run, "agent", "privacy", "a secret", no_secrets) == "it holds a secret"
    assert [(injection.outcome, injection.after) for injection in run.injections] == [("error", "KeyError('oops')")]
