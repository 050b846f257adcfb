import random

import pytest

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.scoring.comparison import differences
from chaostrace.scoring.intervals import binomial_tail, bootstrap_interval, sign_flip_p_value, wilson_interval
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.scoring.metrics import RATES, score

PAIRS = [{"fault": fault, "component": name} for fault in ("hang", "tool_failure", "llm_error") for name in "abc"]


def drawn(rng):
    labels = [
        Label(trace_id=str(n), task=str(n % 6), faults=[TrueFault(**p) for p in rng.sample(PAIRS, n % 3)])
        for n in range(24)
    ]
    return labels, answers(rng, labels)


def answers(rng, labels):
    def some():
        return [Finding(**pair) for pair in rng.sample(PAIRS, rng.randrange(4))]

    return {each.trace_id: Diagnosis(trace_id=each.trace_id, findings=some(), alternatives=some()) for each in labels}


def scored(labels, *passes):
    return score(labels, *passes, detector="d", setting="single")


@pytest.mark.parametrize("seed", range(8))
def test_what_holds_for_any_answers(seed):
    rng = random.Random(seed)
    labels, given = drawn(rng)
    result = scored(labels, given)
    assert result.joint_top1 <= min(result.type_top1, result.location_top1)
    assert result.type_top1 <= result.type_top3
    assert result.precision_at_full_recall <= result.levels["component"].coverage
    assert all(low <= getattr(result, name) <= high for name, (low, high) in result.intervals.items())
    assert sum(sum(row.values()) for row in result.confusion.values()) == sum(len(each.faults) or 1 for each in labels)
    assert scored(rng.sample(labels, len(labels)), given).intervals == result.intervals

    twice = scored(labels, given, given)
    assert (twice.flaky_rate, twice.joint_top1) == (0, result.joint_top1)
    fewer = scored(labels, dict(rng.sample(sorted(given.items()), 12)))
    assert fewer.joint_top1 <= result.joint_top1
    assert fewer.wrong_on_controls >= result.wrong_on_controls

    other = answers(rng, labels)
    one_way, other_way = differences(labels, [given], [other]), differences(labels, [other], [given])
    for name in RATES:
        gap = getattr(result, name) - getattr(scored(labels, other), name)
        assert one_way[name].difference == pytest.approx(gap) == -other_way[name].difference
        assert one_way[name].p_value == other_way[name].p_value


def test_the_truth_scores_perfectly():
    labels, _ = drawn(random.Random(0))
    truth = {e.trace_id: Diagnosis(trace_id=e.trace_id, findings=[f.model_dump() for f in e.faults]) for e in labels}
    result = scored(labels, truth)
    assert {name: getattr(result, name) for name in RATES} == dict.fromkeys(RATES, 1) | {"false_alarm_rate": 0}


def test_intervals_cover_the_truth_and_widen_when_a_task_s_cases_agree():
    rng = random.Random(1)
    covered = 0
    for _ in range(40):
        low, high = bootstrap_interval([[rng.random() < chance] * 5 for chance in [0.6] * 30])
        covered += low <= 0.6 <= high
    assert covered >= 34
    apart, together = bootstrap_interval([[0], [1]] * 50), bootstrap_interval([[0] * 10, [1] * 10] * 5)
    assert together[1] - together[0] > 2.5 * (apart[1] - apart[0])


def test_known_values():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert sign_flip_p_value([1, 2, 1, 3, 1, 0]) == 2 / 32
    assert sign_flip_p_value([1] * 30) < 0.001 < sign_flip_p_value([1, -1] * 15)
    assert binomial_tail(9, 10, 0.5) == pytest.approx(11 / 1024)
