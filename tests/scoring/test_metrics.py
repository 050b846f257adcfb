import pytest

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.scoring.metrics import score
from chaostrace.scoring.prior import commonest_answers
from chaostrace.scoring.verdicts import verdict

SLOW_SEARCH = ("tool_latency", "search")
FAILED_SEARCH = ("tool_failure", "search")
FAILED_SAVE = ("tool_failure", "save")
LOOPING_SAVE = ("infinite_loop", "save")


def label(trace_id, *faults, app="shop"):
    return Label(trace_id=trace_id, app=app, task="t", faults=[TrueFault(fault=f, component=c) for f, c in faults])


def diagnosis(trace_id, findings=(), alternatives=(), **fields):
    findings, alternatives = ([Finding(fault=f, component=c) for f, c in pairs] for pairs in (findings, alternatives))
    return Diagnosis(trace_id=trace_id, findings=findings, alternatives=alternatives, **fields)


def scored(labels, diagnoses):
    return score(labels, {each.trace_id: each for each in diagnoses}, detector="d", setting="single")


def test_misses_are_the_wrong_answers_and_the_false_alarms():
    labels = [label("right", FAILED_SAVE), label("wrong", FAILED_SAVE), label("alarm"), label("quiet"), label("none")]
    answers = [diagnosis("right", [FAILED_SAVE]), diagnosis("wrong", [SLOW_SEARCH]), diagnosis("alarm", [SLOW_SEARCH])]
    assert [tuple(dict(miss).values()) for miss in scored(labels, [*answers, diagnosis("quiet")]).misses] == [
        ("wrong", "tool_failure in save", "tool_latency in search"),
        ("alarm", "no_fault", "tool_latency in search"),
        ("none", "no_fault", "no_answer"),
    ]


@pytest.mark.parametrize(("true", "joint"), [("hang", 1), ("tool_failure", 1), ("lost_reply", 0), ("tool_latency", 0)])
def test_a_label_may_match_the_finest_name_or_its_family(true, joint):
    found = Diagnosis(trace_id="a", findings=[Finding(fault="hang", family="tool_failure", component="search")])
    result = scored([label("a", (true, "search"))], [found])
    assert (result.joint_top1, result.type_top3, result.per_fault[true]) == (joint, joint, joint)


def test_a_finding_that_was_stored_with_no_family_gets_its_own():
    stored = {"trace_id": "a", "findings": [{"fault": fault, "component": "b"} for fault in ("tool_failure", "hang")]}
    assert [each.family for each in Diagnosis.model_validate(stored).findings] == ["tool_failure", None]


def test_a_small_set_worked_out_on_paper():
    result = scored(
        [*(label(name, FAILED_SEARCH) for name in "abc"), label("d", SLOW_SEARCH), label("e", SLOW_SEARCH)]
        + [label(name) for name in "wxyz"],
        [
            diagnosis("a", [FAILED_SEARCH, LOOPING_SAVE]),  # right, with one finding too many
            diagnosis("b", [FAILED_SAVE]),  # right type, wrong place
            diagnosis("c", [SLOW_SEARCH], [LOOPING_SAVE, FAILED_SAVE]),  # right place, type third
            diagnosis("d", [], [SLOW_SEARCH]),  # called healthy, type second
            diagnosis("w"),
            diagnosis("x", [], [SLOW_SEARCH]),
            diagnosis("y", [SLOW_SEARCH]),
            diagnosis("z", failure="unparseable"),
        ],
    )
    assert (result.type_top1, result.type_top3, result.location_top1, result.joint_top1) == (0.4, 0.8, 0.4, 0.2)
    assert (result.false_alarm_rate, result.precision_at_full_recall) == (pytest.approx(1 / 3), 0.1)
    assert result.per_fault == {"tool_failure": pytest.approx(2 / 3), "tool_latency": 0}
    assert (result.faulty_cases, result.controls, result.missing, result.failed) == (5, 4, 1, 1)


def test_no_alarm_in_six_controls_leaves_room_for_some():
    controls = [label(name).model_copy(update={"task": name}) for name in "abcdef"]
    result = scored(controls, [diagnosis(name) for name in "abcdef"])
    assert result.intervals["false_alarm_rate"] == (0, pytest.approx(0.39, abs=0.005))
    # Those that got no answer may have been alarms, and gain a detector nothing.
    half = scored(controls, [diagnosis(name) for name in "abc"])
    assert (half.false_alarm_rate, half.no_answer_rate, half.wrong_on_controls) == (0, 0.5, 0.5)
    assert half.intervals["false_alarm_rate"][1] > 0.8


def test_silence_is_wrong_on_faults_and_controls_alike_and_is_no_false_alarm():
    result = scored([label("a", SLOW_SEARCH), label("b")], [])
    assert (result.type_top3, result.false_alarm_rate, result.missing) == (0, None, 2)
    assert (result.no_answer_rate, [miss.answer for miss in result.misses]) == (1, ["no_answer"] * 2)


def test_a_rate_with_no_cases_is_not_a_number():
    result = scored([label("a")], [diagnosis("a")])
    assert (result.type_top1, result.false_alarm_rate, result.per_fault) == (None, 0, {})


def test_precision_needs_every_cause():
    labels = [label("a", SLOW_SEARCH, FAILED_SAVE)]
    assert scored(labels, [diagnosis("a", [FAILED_SAVE])]).precision_at_full_recall == 0
    assert scored(labels, [diagnosis("a", [FAILED_SAVE, SLOW_SEARCH])]).precision_at_full_recall == 1


def test_prior_gives_each_app_its_commonest_answer():
    labels = [label("a", SLOW_SEARCH), label("b", SLOW_SEARCH), label("c", FAILED_SAVE), label("d")]
    answers = commonest_answers([*labels, label("e", LOOPING_SAVE, app="blog")])
    assert [(d.findings[0].fault, d.findings[0].component) for d in answers.values()] == [SLOW_SEARCH] * 4 + [
        LOOPING_SAVE
    ]


def test_verdicts():
    assert verdict(failed=True, promise_kept=True) == "failed_loudly"
    assert verdict(failed=False, promise_kept=True) == "tolerated"
    assert verdict(failed=False, promise_kept=False) == "failed_silently"
    assert verdict(failed=False, promise_kept=False, golden_promise_kept=False) == "inconclusive"
