import random
from collections import Counter

from chaostrace.detectors.alignment import align
from detectors.library import build, step, steps


def differences(run, reference):
    pairs = align(build(run), build(reference))[1:]
    return [((pair.span or pair.twin).name, pair.difference) for pair in pairs]


def test_reordering_and_rewording_are_not_differences():
    price, stock = step("tool", "price", {"a": 1, "b": 2}, "4"), step("tool", "stock", {}, "9")
    note = step("tool", "note", "Send the parcel today please", "saved 28")
    reworded = note | {"input": "Please send the parcel out today", "output": "saved 32"}
    assert differences([stock, reworded, price | {"input": '{"b":2,"a":1}'}], [price, stock, note]) == [
        ("stock", "same"),
        ("note", "reworded"),
        ("price", "same"),
    ]


def test_calls_to_one_tool_pair_by_their_arguments():
    tea, rice, salt = (step("tool", "price", name, str(len(name))) for name in ("tea", "rice", "rock salt"))
    assert differences([rice | {"output": "99"}, salt], [tea, rice]) == [
        ("price", "missing"),
        ("price", "changed"),
        ("price", "added"),
    ]


def test_every_span_of_both_traces_appears_once():
    rng = random.Random(0)
    for _ in range(100):
        trace, reference = (build(rng.choices(steps(rng.randrange(9)), k=rng.randrange(15))) for _ in range(2))
        pairs = align(trace, reference)
        assert Counter(pair.span.span_id for pair in pairs if pair.span) == {s.span_id: 1 for s in trace.spans}
        assert Counter(pair.twin.span_id for pair in pairs if pair.twin) == {s.span_id: 1 for s in reference.spans}
        assert {pair.difference for pair in align(trace, trace)} == {"same"}
