import pytest

from chaostrace.detectors.chance import guess
from chaostrace.detectors.rules import rules
from support import tool_trace

PRICE = {"output": '{"euros": 4}'}
STOCK = {"output": '{"units": 9}'}
NOT_FOUND = {"is_error": True, "error": "item 7 not found", "output": None}
BASELINE = [tool_trace(("price", PRICE), ("stock", STOCK), ("writer", {"kind": "delegation", "seconds": 1}))]


def found(*calls, baseline=BASELINE):
    trace = tool_trace(("stock", STOCK), *calls)
    return [(finding.fault, finding.component) for finding in rules(trace, baseline=baseline).findings]


@pytest.mark.parametrize(
    ("calls", "fault"),
    [
        ([("price", {"is_error": True, "error": "503"})], "tool_failure"),
        ([("price", PRICE | {"seconds": 0.5})], "tool_latency"),
        ([("price", PRICE | {"input": "{}"})] * 3, "infinite_loop"),
        ([("price", {"output": "x" * 30_000})], "context_overflow"),
        ([("price", STOCK)], "tool_misroute"),
        ([("price", {"output": '{"eur'})], "output_corruption"),
        ([("writer", {"kind": "delegation", "seconds": 5})], "a2a_latency"),
        ([("writer", {"kind": "delegation", "seconds": 5, "is_error": True, "error": "timed out"})], "a2a_timeout"),
    ],
)
def test_each_threshold(calls, fault):
    assert found(*calls) == [(fault, calls[0][0])]


@pytest.mark.parametrize("baseline", [BASELINE, []])
def test_a_not_found_and_one_retry_are_healthy(baseline):
    retried = [("price", PRICE | {"input": "{}"})] * 2
    assert found(("price", NOT_FOUND), *retried, baseline=baseline) == []


def test_random_names_every_condition_about_equally():
    answers = [guess(tool_trace(("price", {"input": str(number)}))).findings for number in range(2200)]
    conditions = [findings[0].fault if findings else None for findings in answers]
    assert len(set(conditions)) == 11
    assert all(150 < conditions.count(condition) < 250 for condition in set(conditions))
