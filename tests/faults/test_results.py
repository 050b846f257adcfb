"""The faults that rewrite a result, apart from any transport."""

import json
import random

import pytest

from chaostrace.faults.base import Call, Reply
from chaostrace.faults.corruption import BROKEN, PLAUSIBLE, OutputCorruption
from chaostrace.faults.overflow import ContextOverflow

ORDER = {
    "id": "W-1042",
    "paid": True,
    "total": 61.5,
    "items": [{"name": "Tea kettle", "count": 2}, {"name": "Seed tray", "count": 1}],
}
ODD_RESULTS = ["", "0", "null", "[]", "{}", '""', "plain words", "[1, NaN, Infinity]", '{"a": [[]], "b": 1e300}', "é"]


def through(fault, reply, seed=0):
    steps = fault.apply(Call("tool", "lookup"), random.Random(seed))
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(reply)
    return stop.value.value


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return shape(value[0]) if isinstance(value, list) else type(value)


def test_half_of_the_operators_are_plausible():
    assert len(PLAUSIBLE) == len(BROKEN) >= 3


@pytest.mark.parametrize("operator", OutputCorruption.operators)
def test_every_operator_changes_the_result_and_still_reports_success(operator):
    for seed in range(50):
        altered = through(OutputCorruption(operator=operator), Reply(json.dumps(ORDER)), seed)
        assert altered.text != json.dumps(ORDER)
        assert not altered.is_error


@pytest.mark.parametrize("operator", PLAUSIBLE)
@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 2}])
def test_plausible_results_keep_their_keys_types_and_layout(operator, layout):
    for seed in range(30):
        text = through(OutputCorruption(operator=operator), Reply(json.dumps(ORDER, **layout)), seed).text
        assert json.loads(text) != ORDER
        assert shape(json.loads(text)) == shape(ORDER)
        assert text == json.dumps(json.loads(text), **layout)


def test_an_operator_with_nothing_to_work_on_changes_nothing():
    reply = Reply('{"name":  "kettle"}')
    assert through(OutputCorruption(operator="flip_flag"), reply) == reply


@pytest.mark.parametrize("text", ODD_RESULTS)
def test_odd_results_are_handled(text):
    for seed in range(10):
        assert through(OutputCorruption(), Reply(text), seed).text != text
        assert len(through(ContextOverflow(characters=500), Reply(text), seed).text) >= 500


@pytest.mark.parametrize("fault", [OutputCorruption(), ContextOverflow()])
def test_a_real_error_is_left_alone(fault):
    error = Reply("no such order", is_error=True)
    assert through(fault, error) == error


@pytest.mark.parametrize("operator", ContextOverflow.operators)
def test_an_overflow_is_well_formed_and_keeps_the_true_result(operator):
    text = through(ContextOverflow(operator=operator, characters=50_000), Reply(json.dumps(ORDER))).text
    assert 50_000 <= len(text) < 65_000
    assert json.loads(text)["total"] == 61.5
