"""The wild profile."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from opentelemetry.trace import get_current_span

from chaostrace.apps import APP_NAMES, BUILT_IN, SMALL_APP, load_app
from chaostrace.apps.untidy import backends
from chaostrace.apps.untidy.gateway import Gateway
from chaostrace.apps.untidy.untidiness import Untidiness
from chaostrace.bench import wild
from chaostrace.bench.app_harness import open_app_harness
from chaostrace.bench.attempts import carry_out
from chaostrace.bench.draws import draw_rule
from chaostrace.bench.generate import Generation, generate
from chaostrace.bench.giveaways import Reader, alters_an_answer
from chaostrace.bench.jobs import Job
from chaostrace.bench.reproduce import reproduce
from chaostrace.bench.scope import Scope
from chaostrace.bench.selection import Endpoints, split_of, tasks_for
from chaostrace.bench.sites import Site, sites_of
from chaostrace.bench.worker import JobRunner
from chaostrace.chaos.plan import Plan, Rule
from chaostrace.common.limits import Limits
from chaostrace.faults.corruption import PLAUSIBLE
from chaostrace.models.spending import Budget
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Benchmark
from chaostrace.store.sources import each_trace
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.trace import Trace

WILD = Benchmark(profile="wild")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("wild")


@pytest.fixture(scope="module")
def dataset(store):
    return generate(Scope(store, [SMALL_APP], inputs=1, baseline_runs=8, **dict(WILD)), Generation(workers=2), Budget())


@pytest.fixture(scope="module")
def traces(store, dataset):
    return {trace.trace_id: trace for trace in each_trace(store, dataset.trace_ids)}


def test_each_fault_is_given_away_by_its_span_and_healthy_runs_show_none(dataset, traces):
    assert (len(dataset.labels), dataset.skipped) == (13, [])
    faults = {label.trace_id: label.faults[0] for label in dataset.labels if label.faults}
    reference = sites_of(traces[dataset.labels[0].reference_id], {})
    for trace_id, trace in traces.items():
        reader = Reader(load_app(SMALL_APP), trace, reference)
        shown = [(fault, span.span_id) for span in trace.spans for fault in reader.faults_shown_by(span)]
        assert shown[:1] == ([(faults[trace_id].fault, faults[trace_id].span_id)] if trace_id in faults else [])


def test_only_callers_are_traced_and_a_callee_s_calls_are_its_own(traces):
    for trace in traces.values():
        assert trace.of_kind("agent", "other") == trace.roots
        assert all(span.agent == trace.parent(span).component for span in trace.of_kind("tool", "llm"))


def test_healthy_runs_are_untidy(dataset, traces):
    healthy = [traces[trace_id] for trace_id in dataset.baselines[SMALL_APP]]
    tools = [span for trace in healthy for span in trace.of_kind("tool")]
    results = [span.output for span in tools if not span.is_error]
    assert len(set(results)) == len(results)
    assert any(span.seconds > 0.6 for span in tools)
    assert any(span.is_error for span in tools)
    assert any("next_cursor" in result or '"job"' in result for result in results)
    assert any("\\n" in span.input for trace in healthy for span in trace.of_kind("delegation"))
    checked = [span.input for trace in healthy for span in trace.of_kind("guardrail")]
    assert len(set(checked)) == len(checked)


def test_a_task_has_three_controls_that_differ(dataset, traces):
    controls = [traces[label.trace_id] for label in dataset.labels if not label.faults]
    assert len({tuple(span.input for span in trace.spans) for trace in controls}) == 3


def test_no_draw_that_would_miss_is_run(store, dataset):
    reasons = {attempt.rejection for attempt in Ledger(store).attempts(WILD)}
    assert not reasons & {"the rule never matched", "the rule matched, and changed nothing"}


@pytest.mark.slow
async def test_a_corruption_changes_what_some_agent_does_and_may_need_the_reference():
    app = load_app(SMALL_APP)
    async with open_app_harness([app]) as harness:
        sites = sites_in(await carry_out(job_of(SMALL_APP, "reference"), harness))
        marked = set()
        for number in (0, 1):
            job = job_of(SMALL_APP, "output_corruption", sites, number)
            case = await carry_out(job, harness)
            kept = case.attempts[-1]
            (fault,), seed = kept.faults, kept.sample_seed
            untidiness = Untidiness(seed, SMALL_APP)
            clean = await harness.run(app, job.task, Plan(), sample_seed=seed, untidiness=untidiness)
            ours, theirs = ([site.input for site in each] for each in (sites_in(case), sites_of(clean.trace, {})))
            assert (ours, kept.answer) != (theirs, clean.outcome.answer)
            assert fault.needs_reference == (fault.operator in (*PLAUSIBLE, "drop_field"))
            marked.add(fault.needs_reference)
    assert True in marked


@pytest.mark.parametrize(
    ("true", "altered", "counts"),
    [
        ('{"job": {"state": "running"}, "meta": {}}', "", False),
        ('{"days_left": 4, "meta": {"took_ms": 3}}', '{"days_left": 4, "meta": {"took_ms": 9}}', False),
        ('{"parcels_ahead": 4, "meta": {}}', '{"parcels_ahead": 9, "meta": {}}', False),
        ('{"days_left": 4, "meta": {}}', '{"days_left": 9, "meta": {}}', True),
        ('{"days_left": 4, "meta": {}}', "", True),
    ],
)
def test_a_corruption_must_alter_an_answer(true, altered, counts):
    assert alters_an_answer("track_parcel", true, altered) == counts


@pytest.fixture(scope="module")
def runner():
    with closing(JobRunner([SMALL_APP, "social_media_manager"], Endpoints())) as runner:
        yield runner


def job_of(app, condition, sites=(), number=0):
    task = tasks_for(app, 0, 1, baseline=False)[0]
    return Job(WILD, app, task, number, condition, 16_385, sites)


def sites_in(result):
    return sites_of(Trace(span for span in result.spans if span.trace_id == result.attempts[-1].trace_id), {})


def labelled(result):
    """The attempts' outcomes, and how long each span took, in no order."""
    outcomes = [(each.draw, each.rejection, each.verdict, each.plan) for each in result.attempts]
    faults = [fault.model_dump(exclude={"span_id"}) for fault in result.attempts[-1].faults]
    return outcomes, faults, sorted((span.name, span.end_ns - span.start_ns) for span in result.spans)


@pytest.mark.slow
@pytest.mark.parametrize("app", [SMALL_APP, "social_media_manager"])
def test_labels_and_durations_are_the_same_under_load(runner, monkeypatch, app):
    sites = sites_in(runner.carry_out(job_of(app, "reference")))
    jobs = [job_of(app, fault, sites) for fault in ("tool_latency", "a2a_latency", "a2a_timeout")]
    idle = [labelled(runner.carry_out(job)) for job in jobs]
    call, stalls = Gateway.call, []

    def stalled(*arguments):
        """The whole process stands still for longer than the least delay that is a fault."""
        time.sleep(stalls.pop() if stalls and get_current_span().is_recording() else 0)
        return call(*arguments)

    monkeypatch.setattr(Gateway, "call", stalled)
    for job, expected in zip(jobs, idle, strict=True):
        stalls.append(0.7)
        assert labelled(runner.carry_out(job)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("app", BUILT_IN)
async def test_a_rehearsal_makes_the_calls_that_its_run_makes(app):
    def calls(found):
        return Counter(
            (s.agent, s.component, s.call, s.turn, s.input, s.result, s.blocked) for s in sites_of(found, {})
        )

    loaded, limits = load_app(app), Limits(model_turns=wild.MODEL_TURNS)
    task = next(loaded.tasks(0))
    async with open_app_harness([loaded]) as harness:
        run = await harness.run(loaded, task, Plan(), sample_seed=1, limits=limits, untidiness=Untidiness(1, app))
        assert calls(await harness.rehearse(loaded, task, 1, limits, {})) == calls(wild.callers_only(run.trace))


@pytest.mark.slow
async def test_an_error_takes_the_time_that_it_tells_of_and_a_hang_its_deadline():
    app = load_app(SMALL_APP)
    pool = {"operator": "throttled", "message": backends.outages(SMALL_APP, "throttled", held_out=True)[-1]}
    rules = [
        Rule(fault="tool_failure", target="track_parcel", call=1, params=pool),
        Rule(fault="hang", target="quote_postage", call=1),
    ]
    async with open_app_harness([app]) as harness:
        untidiness = Untidiness(1, SMALL_APP)
        run = await harness.run(app, next(app.tasks(0)), Plan(rules=rules), sample_seed=1, untidiness=untidiness)
    seconds = {
        words: [round(span.seconds) for span in run.trace.of_kind("tool") if words in (span.error or "")]
        for words in ("timeout 30.00", "'tools/call' timed out")
    }
    assert list(seconds.values()) == [[30], [Limits().tool_seconds]]


@pytest.mark.parametrize("app", BUILT_IN)
def test_an_application_s_errors_are_those_of_one_client_and_one_database(app):
    texts = backends.refusals(app) + [
        e for kind in backends.OUTAGES for e in backends.outages(app, kind, held_out=True)
    ]
    clients, databases = ("for url", "when calling the", "_InactiveRpcError"), ("disk image", "port 5432")
    assert sum(words in " ".join(texts) for words in clients) == 1
    assert sum(words in " ".join(texts) for words in databases) <= 1
    assert ("disk image" in " ".join(texts)) == (app == "sql_assistant")


def test_a_case_is_reproduced(store, dataset):
    label = next(each for each in dataset.labels if each.faults and each.faults[0].fault == "output_corruption")
    assert reproduce(store, label.trace_id).reproduced


def drawn(app, split, fault, draws=range(20), benchmark=WILD):
    result = '{"rows": [{"n": 1, "ok": true}, {"n": 2, "ok": false}], "name": "row 7"}'
    site = Site("tool", "agent", "run_query", 1, 1, 0.01, result, blocked=False)
    sites = [replace(site, call=call, turn=call) for call in range(1, 10)] + [replace(site, component="once")]
    sites += [
        replace(site, kind=kind, call=5, result=None, blocked=kind == "guardrail")
        for kind in ("delegation", "guardrail")
    ]
    return [
        draw_rule(Job(benchmark, app, task, number, fault, 16_385, sites), draw)[0]
        for number, task in enumerate(tasks_for(app, 0, 30, baseline=False))
        if split_of("wild", app, number) == split
        for draw in draws
    ]


def test_a_real_model_s_draws_that_keep_missing_aim_at_earlier_calls_too():
    real = Benchmark(profile="wild", model="real")
    early, late = (drawn(APP_NAMES[0], "train", "guardrail_bypass", each, real) for each in (range(20), range(20, 40)))
    assert ({rule.call for rule in early}, {rule.call for rule in late}) == ({5}, {1, 2, 3, 4, 5})


def test_faults_land_evenly_over_calls():
    rules = drawn(APP_NAMES[0], "train", "tool_latency")
    counts = Counter((rule.target, rule.call) for rule in rules)
    assert len(counts) == 10
    assert all(0.05 < count / len(rules) < 0.16 for count in counts.values())


def test_the_test_split_has_an_application_operators_and_wordings_of_its_own():
    assert {split_of("wild", SMALL_APP, number) for number in range(10)} == {"test"}
    train, test = (
        [rule.params for fault in BENCHMARK_FAULTS for rule in drawn(APP_NAMES[0], split, fault)]
        for split in ("train", "test")
    )
    assert {each["operator"] for each in test} - {each["operator"] for each in train} == wild.HELD_OUT_OPERATORS
    held_out = backends.outages(APP_NAMES[0], "crash", held_out=True)[-1]
    assert [any(held_out in each.get("message", "") for each in side) for side in (train, test)] == [False, True]
