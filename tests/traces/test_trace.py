from chaostrace.traces.trace import Trace
from support import span


def names(spans):
    return [each.name for each in spans]


def test_spans_form_a_tree_whatever_their_order():
    trace = Trace(
        [
            span("leaf", 2, 3, parent="first"),
            span("second", 5, 6, parent="root"),
            span("root", 0, 9, agent="boss"),
            span("first", 1, 4, parent="root"),
            span("first", 1, 4, parent="root"),
        ]
    )
    assert names(trace.spans) == ["root", "first", "leaf", "second"]
    assert names(trace.descendants(trace.get("root"))) == ["first", "leaf", "second"]
    assert names(trace.ancestors(trace.get("leaf"))) == ["first", "root"]
    assert trace.get("leaf").agent == "boss"
    assert trace.seconds == 9


def test_a_missing_parent_or_a_cycle_makes_a_root():
    trace = Trace([span("a", 0, 1, parent="b"), span("b", 1, 2, parent="a"), span("c", 2, 3, parent="gone")])
    assert names(trace.roots) == ["a", "c"]
    assert names(trace.ancestors(trace.get("b"))) == ["a"]


def test_a_very_deep_trace_is_walked():
    trace = Trace(span(f"s{depth}", depth, 9000, parent=f"s{depth - 1}") for depth in range(5000))
    assert len(list(trace.descendants(trace.roots[0]))) == 4999
