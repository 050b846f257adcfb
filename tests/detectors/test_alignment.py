import random
from collections import Counter
from typing import get_args

from chaostrace.detectors.alignment import align
from chaostrace.traces.span import Kind
from chaostrace.traces.trace import Trace
from detectors.library import build, step, steps
from support import span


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


def random_tree(rng):
    """Of any depth, with few names so that siblings compete for twins, and with some missing and cyclic parents."""
    size = rng.randrange(1, 60)
    return Trace(
        span(
            str(number),
            rng.randrange(5),
            rng.randrange(5),
            parent=str(rng.randrange(-1, size) if rng.random() < 0.1 else rng.randint(-1, number - 1)),
            kind=rng.choice(get_args(Kind)[:3]),
            component=rng.choice("ab"),
            input=rng.choice([None, "", "green tea", "green tea leaves", '{"n": 1}']),
            output=rng.choice([None, "4", "5"]),
        )
        for number in range(size)
    )


def test_every_span_of_two_random_trees_appears_once_and_below_its_parent():
    for seed in range(200):
        rng = random.Random(seed)
        trace, reference = random_tree(rng), random_tree(rng)
        pairs = align(trace, reference)
        for tree, side in (trace, "span"), (reference, "twin"):
            placed = [(each.span_id, pair.depth) for pair in pairs if (each := getattr(pair, side))]
            expected = [(each.span_id, len(list(tree.ancestors(each)))) for each in tree.spans]
            assert sorted(placed) == sorted(expected), seed
