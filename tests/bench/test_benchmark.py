"""Properties of a generated benchmark."""

import json
import re
import statistics
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import duckdb
import pytest

from chaostrace.apps import APP_NAMES, load_app
from chaostrace.bench.draws import draw_rule, limits_for
from chaostrace.bench.generate import Generation, generate
from chaostrace.bench.jobs import Job
from chaostrace.bench.scope import Scope
from chaostrace.bench.selection import Selection, tasks_for
from chaostrace.bench.sites import sites_of
from chaostrace.bench.stored_cases import load_dataset, selected_attempts
from chaostrace.faults.corruption import PLAUSIBLE
from chaostrace.models.spending import Budget
from chaostrace.store.records import Benchmark
from chaostrace.store.sources import each_trace
from chaostrace.taxonomy import BENCHMARK_FAULTS


@pytest.fixture(scope="module")
def dataset(benchmark_store):
    return load_dataset(benchmark_store, Benchmark(), Selection())


@pytest.fixture(scope="module")
def attempts(benchmark_store):
    return list(selected_attempts(benchmark_store, Benchmark(), Selection()))


@pytest.fixture(scope="module")
def traces(benchmark_store, attempts):
    return {trace.trace_id: trace for trace in each_trace(benchmark_store, [run.trace_id for run in attempts])}


def test_each_app_has_all_eleven_conditions(dataset):
    conditions = Counter((label.app, label.faults[0].fault if label.faults else None) for label in dataset.labels)
    assert conditions == {(app, fault): 1 for app in APP_NAMES for fault in (*BENCHMARK_FAULTS, None)}
    assert dataset.skipped == []
    assert {label.verdict for label in dataset.labels} == {"tolerated", "failed_loudly", "failed_silently"}
    assert {label.verdict for label in dataset.labels if not label.faults} == {"tolerated"}


def test_a_label_points_to_a_span_of_its_component(dataset, traces):
    kinds = {"tool": "tool", "agent": "delegation", "guardrail": "guardrail"}
    for label in dataset.labels:
        for fault in label.faults:
            span = traces[label.trace_id].get(fault.span_id)
            expected = (kinds[BENCHMARK_FAULTS[fault.fault].component], fault.component, fault.agent)
            assert (span.kind, span.component, span.agent) == expected


def test_a_reference_has_the_same_prompt_and_its_own_sample_and_baselines_have_other_prompts(dataset, attempts, traces):
    def prompt(trace_id):
        return traces[trace_id].roots[0].input

    def said(trace_id):
        return sorted(span.output or "" for span in traces[trace_id].of_kind("llm"))

    for label in dataset.labels:
        assert prompt(label.trace_id) == prompt(label.reference_id)
        assert said(label.trace_id) != said(label.reference_id)
        assert prompt(label.trace_id) not in map(prompt, dataset.baselines[label.app])
    seeds = {(run.app, run.task, run.condition, run.draw): run.sample_seed for run in attempts}
    assert len(set(seeds.values())) == len(seeds)


def test_baselines_and_cases_never_share_a_prompt():
    cases, baselines = (tasks_for("sql_assistant", 0, 300, baseline=half) for half in (False, True))
    assert len({task.prompt for task in cases + baselines}) == 600


def test_every_span_is_in_the_view(benchmark_store, attempts):
    with duckdb.connect(benchmark_store / "traces.duckdb", read_only=True) as db:
        counts = dict(db.execute("SELECT trace_id, count(*) FROM spans GROUP BY 1").fetchall())
        kinds = {kind for (kind,) in db.execute("SELECT DISTINCT kind FROM spans").fetchall()}
        orphans = db.execute("FROM spans WHERE parent_id NOT IN (SELECT span_id FROM spans)").fetchall()
        columns = " ".join(db.sql("FROM spans").columns)
    assert counts == {run.trace_id: run.span_count for run in attempts}
    assert kinds == {"llm", "tool", "agent", "delegation", "guardrail", "other"}
    assert orphans == []
    assert columns == (
        "trace_id span_id parent_id name kind agent component start_ns end_ns is_error input output attributes"
    )


def test_no_label_fault_name_or_injector_wording_reaches_a_span(traces):
    names = [name.replace("_", "[_ -]?") for name in (*BENCHMARK_FAULTS, "no_fault")]
    words = [
        "chaos",
        "inject",
        r"\bfault",
        "corrupt",
        "bypass",
        "misroute",
        "overflow",
        "golden",
        "baseline",
        "severity",
    ]
    places = [re.escape(tempfile.gettempdir() + "/"), re.escape(str(Path(__file__).parents[2])), "Traceback"]
    telltale = re.compile("|".join(names + words + places).lower())
    for trace in traces.values():
        for span in trace.spans:
            # A long run of base64 is random, and could spell anything.
            text = re.sub(r"[A-Za-z0-9+/]{200,}", "", json.dumps(asdict(span)))
            assert not telltale.findall(text.lower()), span


def test_no_attribute_key_occurs_only_under_a_fault(attempts, traces):
    keys = {False: set(), True: set()}
    for run in attempts:
        for span in traces[run.trace_id].spans:
            events = [key for event in span.events for key in event["attributes"]]
            keys[bool(run.plan["rules"])].update(span.attributes, span.resource, events, [span.scope])
    assert keys[True] <= keys[False]


def test_a_delay_is_at_least_five_times_the_site_s_normal_time(dataset, attempts, traces):
    references = {label.app: label.reference_id for label in dataset.labels}
    delayed = [run for run in attempts if run.condition.endswith("_latency") and not run.rejection]
    assert len(delayed) == 10
    for run in delayed:
        clean = traces[references[run.app]].of_kind("tool", "delegation")
        normal = statistics.median(span.seconds for span in clean if span.component == run.faults[0].component)
        delay = run.plan["rules"][0]["params"]["seconds"]
        assert traces[run.trace_id].get(run.faults[0].span_id).seconds >= delay >= 5 * normal


@pytest.fixture(scope="module")
def jobs(dataset, traces):
    """A job for each application, with the sites of a real golden run."""
    goldens = {label.app: traces[label.reference_id] for label in dataset.labels}
    return [
        Job(Benchmark(), app, tasks_for(app, 0, 1, baseline=False)[0], 0, "no_fault", 16_385, sites_of(golden, {}))
        for app, golden in goldens.items()
    ]


def test_targets_positions_and_severities_are_spread(jobs):
    for fault in BENCHMARK_FAULTS:
        drawn = {
            job.app: [
                draw_rule(replace(job, condition=fault, task=task, task_number=number), 0)
                for number, task in enumerate(tasks_for(job.app, 0, 6, baseline=False))
            ]
            for job in jobs
        }
        assert sum(len({rule.target for rule, _ in draws}) > 1 for draws in drawn.values()) >= 4
        assert all(len({severity for _, severity in draws}) > 1 for draws in drawn.values())
        rules = [rule for draws in drawn.values() for rule, _ in draws]
        assert max(rule.call for rule in rules) > 1
        assert len({rule.params["operator"] for rule in rules}) > 1
        if fault == "output_corruption":
            assert sum(rule.params["operator"] in PLAUSIBLE for rule in rules) == len(rules) / 2


def test_the_paper_profile_delays_by_fifteen_seconds_within_the_deadlines(jobs):
    for job in jobs:
        job = replace(job, benchmark=Benchmark(profile="paper"))
        limits = limits_for(load_app(job.app), job)
        assert draw_rule(replace(job, condition="tool_latency"), 0)[0].params["seconds"] == 15
        rule, _ = draw_rule(replace(job, condition="a2a_latency"), 0)
        assert 15 <= rule.params["seconds"] < limits.deadline_seconds(rule.target)
        assert min(limits.tool_seconds, *limits.delegation_seconds.values()) > 16


def test_a_loop_is_given_time_for_all_of_its_turns(attempts):
    for app in APP_NAMES:
        first_tries = {run.condition: run.limits for run in attempts if run.app == app and run.attempt == 0}
        for callee, seconds in first_tries["no_fault"].delegation_seconds.items():
            assert first_tries["infinite_loop"].deadline_seconds(callee) == pytest.approx(5 * seconds, abs=0.5)


def test_the_same_seed_gives_the_same_labels_and_another_seed_does_not(dataset, tmp_path):
    def without_ids(labels):
        ids = {"trace_id": True, "reference_id": True, "faults": {"__all__": {"span_id"}}}
        return [label.model_dump(exclude=ids) for label in labels]

    app = "social_media_manager"  # Its agents run in parallel, so it has the most room to differ.
    again = generate(Scope(tmp_path, [app], inputs=1, baseline_runs=0), Generation(workers=3), Budget())
    assert without_ids(again.labels) == without_ids(label for label in dataset.labels if label.app == app)
    assert tasks_for(app, 1, 1, baseline=False)[0].id != again.labels[0].task


def test_a_loop_s_call_ids_look_like_the_model_s_own(attempts, traces):
    ids = {False: [], True: []}
    for run in attempts:
        calls = traces[run.trace_id].of_kind("tool")
        ids[run.condition == "infinite_loop"] += [span.attributes["gen_ai.tool.call.id"] for span in calls]
    assert all(re.fullmatch("call_[0-9a-f]{24}", each) for each in ids[True])
    natural, looping = (statistics.mean(len(set(each[5:])) for each in ids[key]) for key in (False, True))
    assert looping == pytest.approx(natural, abs=0.5)
