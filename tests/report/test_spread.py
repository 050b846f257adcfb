import pytest

from chaostrace.report.spread import altered_values, carried
from support import tool_trace


def values(before, after, delivered=None):
    trace, golden = (tool_trace(("price", {"output": output})) for output in (delivered or after, before))
    return altered_values([{"span_id": "price0", "before": before, "after": after}], trace, golden)


@pytest.mark.parametrize(
    ("text", "carries"),
    [
        ("It costs 4,200.50 euros.", True),
        ('{"amount":4200.5}', True),
        ("Order 14200.5", False),
        ("It costs 4200.55", False),
        ("It costs 4200", False),
    ],
)
def test_a_number_is_followed_however_it_is_written_but_only_whole(text, carries):
    assert bool(carried(values('{"euros": 42}', '{"euros": 4200.5}'), text, "It costs 42")) == carries


def test_a_changed_sign_is_followed():
    assert carried(values('{"euros": 42}', '{"euros": -42}'), "It costs -42", "It costs 42")


def test_only_the_changed_words_of_prose_are_followed():
    sentence = "The night train to {} leaves from the main station at nine"
    assert [each.text for each in values(sentence.format("Oslo"), sentence.format("Bergen"))] == ["Bergen"]


def test_a_value_that_the_golden_run_has_there_too_is_not_carried():
    altered = values('{"stock": 7, "shelf": 3}', '{"stock": 3, "shelf": 3}')
    assert carried(altered, "3 are left", "7 are left")
    assert not carried(altered, "Go to shelf 3", "Go to shelf 3")
    assert not carried(altered, "An extra step, at shelf 3", None)


def test_a_result_that_lost_a_field_is_followed_where_it_is_passed_on():
    before, after = '{"item": "tea", "stock": 7, "shelf": 3}', '{"item": "tea", "shelf": 3}'
    assert carried(values(before, after), f"The tool said {after}", f"The tool said {before}")
    assert not carried(values(before, after), "Tea is on shelf 3", "There are 7")


def test_words_that_the_golden_run_has_elsewhere_are_not_the_faults():
    golden = tool_trace(("price", {"input": "Wool Throw", "output": "Done."}))
    faulted = tool_trace(("price", {"output": "Wool Throw"}))
    assert altered_values([{"span_id": "price0", "before": "Done.", "after": "Wool Throw"}], faulted, golden) == []


def test_a_description_of_a_delay_is_no_value():
    assert values("42", "delayed by 2.5 s", delivered="42") == []
