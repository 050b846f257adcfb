"""What is learnt from clean runs, from traffic that is not all clean, and how often that is wrong."""

import random

import pytest

from chaostrace.detectors.evidence import evidence
from detectors.library import build, named, step, steps


def faults(trace, baseline, **options):
    return [(each.fault, each.component) for each in evidence(trace, baseline=baseline, **options).findings]


def erratic(number):
    """Each of eight tools is now and then far slower than usual, with nothing wrong."""
    rng = random.Random(number)
    return build(
        [step("tool", f"get_{n}", {"n": number}, "ok", seconds=rng.lognormvariate(0, 1) ** 2) for n in range(8)]
    )


def test_p_values_of_healthy_runs_are_even_and_the_rate_bounds_their_findings():
    diagnoses = []
    for first in range(0, 5000, 500):
        baseline = [erratic(number) for number in range(first, first + 39)]
        diagnoses += [evidence(erratic(first + 100 + n), baseline=baseline, false_alarms=0.2) for n in range(20)]
    assert 0.1 < sum(each.p_value <= 0.2 for each in diagnoses) / len(diagnoses) < 0.27
    assert all(each.p_value <= 0.2 for each in diagnoses if each.findings)


def test_a_lower_rate_takes_a_finding_that_an_odd_clean_run_outdoes():
    def searching(number, seconds=0.3):
        return build([step("tool", "search", {"n": number}, {"hits": 1 if number else None}, seconds=seconds)])

    baseline, slow = [searching(number) for number in range(39)], searching(50, seconds=0.6)
    assert faults(slow, baseline) == [("tool_latency", "search")]
    assert faults(slow, baseline, false_alarms=0.025) == []


def test_a_p_value_takes_enough_clean_runs_and_a_plain_fault_does_not():
    baseline = [build(steps(member)) for member in range(19)]
    run = steps(500)
    named(run, "get_hours").update(output=None, error="503 Service Unavailable")
    enough, few, strict = (
        evidence(build(run), baseline=baseline[:runs], false_alarms=rate)
        for runs, rate in ((19, 0.05), (18, 0.05), (19, 0.000001))
    )
    assert (enough.p_value, few.p_value, strict.p_value) == (1 / 20, None, None)
    assert all(each.findings for each in (enough, few, strict))
    assert "It takes 19 to bound the false alarms" in few.notes[0]


@pytest.mark.parametrize(("field", "unit"), [("waited", 1), ("dauer", 0.001)])
def test_a_wait_that_the_call_reports_itself_is_learnt_whatever_its_name_and_unit(field, unit):
    def run(number, unreported=0):
        waits = [random.Random(f"{number} {n}").choice([0.01, 0.02, 0.03, 1 + number % 7]) for n in range(4)]
        seconds = [waits[0] + unreported, *waits[1:]]
        return build(
            [step("tool", "get", {"n": n}, {field: waits[n] / unit}, seconds=seconds[n] + 0.005) for n in range(4)]
        )

    baseline = [run(number) for number in range(24)]
    assert [faults(run(number), baseline) for number in range(50, 60)] == [[]] * 10
    assert faults(run(50, unreported=0.8), baseline) == [("tool_latency", "get")]


def test_a_poll_is_no_loop_though_every_answer_differs_in_its_details():
    def run(number, waiting, done):
        answers = [{"job": "queued"}] * waiting + [{"rows": 3}] * done
        return build(
            [step("tool", "export", {"n": number}, each | {"node": f"n{n}"}) for n, each in enumerate(answers)]
        )

    baseline = [run(number, number % 6, 1) for number in range(24)]
    assert faults(run(50, 9, 1), baseline) == []
    assert faults(run(50, 2, 3), baseline) == [("infinite_loop", "export")]


def spoilt(member):
    run = steps(member)
    match member % 18:
        case 0:
            named(run, "get_account")["output"]["loan_count"] = None
        case 6:
            named(run, "get_hours").update(output=None, error="502 Bad Gateway")
        case 12:
            named(run, "clerk").update(seconds=9, transit=8.5)
    return build(run)


def test_traffic_in_which_one_run_in_six_is_faulty_is_its_own_baseline():
    traffic = [spoilt(member) for member in range(72)]
    expected = {
        0: [("output_corruption", "get_account")],
        6: [("tool_failure", "get_hours")],
        12: [("a2a_latency", "clerk")],
    }
    assert [faults(trace, traffic) for trace in traffic] == [expected.get(member % 18, []) for member in range(72)]
    assert "12 of the baseline's 72 runs" in evidence(traffic[1], baseline=traffic).notes[0]


def test_an_outage_is_never_learnt_as_normal():
    *baseline, trace = (spoilt(6 + 18 * number) for number in range(25))
    assert faults(trace, baseline) == faults(trace, [*baseline, trace]) == [("tool_failure", "get_hours")]


def test_traffic_does_not_excuse_a_loop_however_common():
    traffic = [build([step("tool", "get_hours", {"day": day}, {"opens": 9})] * 4) for day in range(24)]
    assert faults(traffic[0], traffic) == [("infinite_loop", "get_hours")]
    assert faults(traffic[0], traffic[1:]) == []


def exporting(number, *, wait="Not ready yet", state="queued", note="Served from the cache in the east", rows=3):
    """Every run is told to wait, then polls, and gets a note with its answer."""
    export = step("tool", "get_export", {"n": number}, {"rows": rows, "notes": [note]})
    return build([export | {"output": None, "error": wait}, export | {"output": {"state": state}}, export])


@pytest.mark.parametrize(
    "drift",
    [
        {"wait": "Wird noch erstellt"},
        {"wait": "409 Conflict: the backend is still indexing"},
        {"wait": "The export is temporarily unavailable while it is built"},
        {"state": "step 2/5"},
        {"note": "cache-7"},
    ],
)
def test_new_words_for_a_wait_or_a_note_are_no_fault(drift):
    baseline = [exporting(number) for number in range(39)]
    assert faults(exporting(50, **drift), baseline) == faults(exporting(50, **drift), []) == []
    assert faults(exporting(50, **drift, rows=None), baseline) == [("output_corruption", "get_export")]


@pytest.mark.parametrize("error", ["502 Bad Gateway", "Service temporarily unavailable", "Upstream is overloaded"])
def test_an_outage_among_the_usual_waits_is_found(error):
    baseline = [exporting(number) for number in range(39)]
    assert faults(exporting(50, wait=error), baseline) == [("tool_failure", "get_export")]


def test_a_reference_that_is_as_unlike_the_baseline_shows_that_the_system_has_changed():
    def run(number, shelf):
        return build([step("tool", "find_book", {"n": number}, {"shelf": shelf})])

    baseline = [run(number, f"A-{number}") for number in range(39)]
    assert faults(run(50, "7/B"), baseline, reference=run(51, "A-51")) == [("output_corruption", "find_book")]
    assert faults(run(50, "7/B"), baseline, reference=run(51, "B.7")) == []


@pytest.mark.parametrize(("changed", "found"), [(1, [("output_corruption", "get_0")]), (3, [])])
def test_one_reference_vouches_for_nothing_where_many_answers_differ(changed, found):
    def run(changed):
        return build([step("tool", f"get_{n}", {}, {"stock": 7 + (n < changed)}) for n in range(4)])

    assert faults(run(changed), [], reference=run(0)) == found


def test_an_attribute_that_restates_a_calls_duration_explains_no_delay():
    def run(number, seconds):
        return build([step("tool", "get", {"n": number}, "ok", seconds=seconds, attributes={"ms": seconds * 1000})])

    baseline = [run(number, 0.2 + number / 100) for number in range(24)]
    assert faults(run(50, 5), baseline) == [("tool_latency", "get")]


def test_with_only_a_reference_a_wait_is_known_by_its_unit():
    def run(seconds, **stated):
        return build([step("tool", "get", {"n": 1}, stated, seconds=seconds)])

    assert faults(run(2, queued_ms=1990), [], reference=run(0.02, queued_ms=10)) == []
    assert faults(run(2, queued_ms=10), [], reference=run(0.02, queued_ms=10)) == [("tool_latency", "get")]
    assert faults(run(2, length_s=300), [], reference=run(0.02, length_s=300)) == [("tool_latency", "get")]


@pytest.mark.parametrize(("is_live", "found"), [(False, [("output_corruption", "get_book")]), (True, [])])
def test_a_figure_that_no_clean_run_tested_is_trusted_only_where_other_figures_hold(is_live, found):
    def visit(book, readers, waiting):
        shelf = {"copies": [{"branch": "north", "waiting": waiting}]}
        return build(
            [step("tool", "get_hall", {"hall": 1}, {"readers": readers}), step("tool", "get_book", {"n": book}, shelf)]
        )

    baseline = [visit(book, 30 + book % 7 * is_live, 10 + book % 9) for book in range(40)]
    assert faults(visit(99, 30, 12), baseline, reference=visit(99, 30, 16)) == found
