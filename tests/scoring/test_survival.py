"""The paired comparison of two versions of an agent."""

import random

import pytest

from chaostrace.scoring import intervals
from chaostrace.scoring.survival import Tried, compare_versions, comparison_lines

VERDICTS = {"+": "tolerated", "-": "failed_loudly", "s": "failed_silently", "?": "inconclusive"}


def tried(marks, cases=None):
    """A trial for each mark, and each in a case of its own unless `cases` says otherwise."""
    return [
        Tried(str(cases[n] if cases else n), "tool_failure", n, VERDICTS[mark])
        for n, mark in enumerate(marks)
        if mark != " "
    ]


@pytest.mark.parametrize(
    ("before", "after", "conclusion"),
    [
        ("-" * 10, "+" * 10, "better"),
        ("+" * 10, "-" * 10, "worse"),
        ("s" * 10, "-" * 10, "better"),
        ("-" * 20, "+" * 10 + "s" * 10, "mixed"),
        ("-" * 4, "+" * 4, "undecided"),
        ("+" * 30, "+" * 30, "undecided"),
        ("?" * 10, "+" * 10, "undecided"),
        ("-" * 10, "?" * 10, "undecided"),
        ("s" * 10, "?" * 10, "undecided"),
    ],
)
def test_a_difference_is_claimed_only_where_the_interval_supports_it(before, after, conclusion):
    found = compare_versions(tried(before), tried(after))
    assert found.conclusion == conclusion
    assert comparison_lines(found)[0].startswith("No diff" if conclusion == "undecided" else conclusion.capitalize())
    for shift in found.overall.tolerated, found.overall.failed_silently:
        assert shift.interval[0] <= shift.difference <= shift.interval[1]
        assert shift.interval[0] < shift.interval[1]


def test_a_gain_in_one_case_alone_is_not_taken_for_many():
    before, after = "-" * 40, "+" * 10 + "-" * 30
    cases = [n // 10 for n in range(40)]
    assert compare_versions(tried(before), tried(after)).conclusion == "better"
    assert compare_versions(tried(before, cases), tried(after, cases)).conclusion == "undecided"


def test_what_has_no_partner_or_no_verdict_is_counted_and_is_no_pass():
    found = compare_versions(tried("+-?+++ "), tried("+??+  +"))
    assert (found.overall.pairs, found.only_before, found.only_after, found.half_judged, found.unjudged) == (
        3,
        2,
        1,
        1,
        1,
    )
    assert found.overall.tolerated.after == pytest.approx(2 / 3)
    assert "no partner: 2 trials before, and 1 now" in comparison_lines(found)[3]
    assert "cannot be compared" in comparison_lines(compare_versions(tried("+ "), tried(" +")))[0]


@pytest.mark.parametrize(("pairs", "gained", "lost"), [(8, 0.3, 0.3), (30, 0.05, 0.05), (20, 0.4, 0), (12, 0.9, 0)])
def test_the_interval_covers_the_true_difference(pairs, gained, lost):
    rng, covered = random.Random(0), 0
    for _ in range(400):
        low, high = intervals.paired_interval([rng.choices([1, -1, 0], [gained, lost, 1 - gained - lost], k=pairs)])
        covered += low <= gained - lost <= high
    assert covered >= 0.95 * 400
