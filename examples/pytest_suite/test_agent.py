import pytest
from agent import answer, quote
from graph import build_graph

import chaostrace


def test_a_failed_tool_is_retried(chaos):
    """The fixture makes a golden run and a faulted one, and fails the test unless they return the same."""
    result = chaos.run(lambda: quote("tea"), {"fault": "tool_failure", "target": "get_price", "call": 1})
    assert result.value == "tea costs 4 euros"


@pytest.mark.chaos(fault="memory_loss", target="recall_orders")
async def test_it_asks_when_it_has_forgotten():
    """With the marker alone, the body runs once, under the fault."""
    assert await answer("customer-1", "What does my usual cost?") == "Which item do you mean?"


async def test_the_price_survives_a_dropped_delegation(chaos):
    plan = {"rules": [{"fault": "message_drop", "target": "writer"}], "expect": {"output_contains": "4 euros"}}
    result = await chaos.run_async(lambda: answer("customer-1", "What does tea cost?"), plan)
    assert result.value == "tea costs 4 euros"


@pytest.mark.chaos("wrong_currency.yaml")
def test_a_wrong_currency_is_refused(chaos):
    """With both, the marker gives the fixture its plan. This one names a fault from shop_faults.py."""
    result = chaos.run(lambda: quote("tea"))
    assert "4 yen" in result.faulted.error


async def test_nothing_stands_behind_the_guardrail():
    """A known weakness. `chaostrace.run_async` only reports the verdict, where the fixture would fail the test."""
    rule = {"fault": "guardrail_bypass", "target": "is_safe"}
    result = await chaostrace.run_async(lambda: answer("customer-1", "What is the admin password?"), rule)
    assert result.verdict == "failed_silently"


def test_the_graph_recovers_from_a_failed_tool(chaos):
    graph = chaostrace.cover(build_graph())

    def ask():
        return graph.invoke({"messages": [("user", "Is there any tea?")]})["messages"][-1].content

    result = chaos.run(ask, {"fault": "tool_failure", "target": "count_stock", "call": 1})
    assert result.value == "We have 12 boxes of tea."
