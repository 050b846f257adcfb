import json
from dataclasses import replace

import pytest

from chaostrace.detectors.views import render
from support import tool_trace


def test_a_line_of_the_papers_view_has_the_parent_input_size_and_error():
    trace = tool_trace(("price", {"input": '{"id": 7}'}), ("save", {"is_error": True, "error": "disk\nfull"}))
    assert render(trace, "paper", 10_000).text.splitlines() == [
        "3 spans, 0.040 s in all",
        '#1 agent "agent" 40ms',
        '#2 in #1 tool "price0" 20ms input=«{"id": 7}» size=12 output=«{"ok": true}»',
        '#3 in #1 tool "save1" 20ms ERROR «disk full» input=«{"n": 1}» size=12 output=«{"ok": true}»',
    ]


def test_repeats_compare_whole_inputs():
    def repeats(*endings):
        trace = tool_trace(*(("save", {"input": "x" * 900 + ending}) for ending in endings))
        trace = type(trace)(replace(span, name="save") for span in trace.spans)
        return render(trace, "paper", 10_000).text.count("repeats=2")

    assert (repeats("a", "a"), repeats("a", "b")) == (2, 0)


def test_the_raw_view_keeps_attributes_whole_when_they_fit():
    view = render(tool_trace(("price", {"attributes": {"result": "y" * 9000}})), "raw", 20_000)
    assert json.loads(view.text.splitlines()[2])["attributes"] == {"result": "y" * 9000}
    assert not view.shortened


@pytest.mark.parametrize("view", ["structured", "paper", "raw"])
@pytest.mark.parametrize("budget", [600, 3000, 12_000])
def test_a_long_trace_is_cut_to_the_budget_and_says_so(view, budget):
    long = [{"output": text, "attributes": {"result": text}} for text in (f"{n} " + "y" * 900 for n in range(100))]
    rendering = render(tool_trace(*(("price", each) for each in long)), view, budget)
    assert rendering.shortened
    assert budget / 2 < len(rendering.text) <= budget
    assert "99 y" in rendering.text
    assert ("spans left out" in rendering.text) == ("50 y" not in rendering.text)
