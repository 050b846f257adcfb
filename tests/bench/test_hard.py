"""The hard profile."""

from dataclasses import replace

import pytest

from chaostrace.bench import hard
from chaostrace.bench.datasets.auditing import audit_stored
from chaostrace.bench.generate import Generation, generate
from chaostrace.bench.jobs import Job
from chaostrace.bench.recipes import faults_of
from chaostrace.bench.scope import Scope
from chaostrace.bench.selection import tasks_for
from chaostrace.faults.corruption import PLAUSIBLE
from chaostrace.models.spending import Budget
from chaostrace.scoring.labels import TrueFault
from chaostrace.store.records import Benchmark
from chaostrace.store.sources import each_trace

HARD = Benchmark(profile="hard")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("hard")


@pytest.fixture(scope="module")
def dataset(store):
    return generate(
        Scope(store, ["sql_assistant"], inputs=1, baseline_runs=0, **dict(HARD)), Generation(workers=3), Budget()
    )


@pytest.fixture(scope="module")
def traces(store, dataset):
    return {trace.trace_id: trace for trace in each_trace(store, dataset.trace_ids)}


def test_every_fault_comes_mild_and_some_in_pairs(store, dataset):
    assert sorted(label.faults[0].fault for label in dataset.labels if label.faults) == sorted(faults_of("hard"))
    faults = [fault for label in dataset.labels for fault in label.faults]
    assert {fault.severity for fault in faults} == {"low"}
    assert {fault.operator for fault in faults if fault.fault == "output_corruption"} <= set(PLAUSIBLE)
    pairs = [label.faults for label in dataset.labels if len(label.faults) == 2]
    assert pairs
    assert all(a.fault != b.fault and a.component != b.component and a.agent != b.agent for a, b in pairs)
    assert audit_stored(store, dataset).passed


def test_each_label_leaves_its_mark_whatever_telemetry_was_lost(dataset, traces):
    def far_ends(trace, span):
        return [each for each in trace.descendants(span) if each.role == "server" or each.kind == "agent"]

    def twin(reference, span):
        return next(each for each in reference.spans if (each.name, each.input) == (span.name, span.input))

    def tokens_for_each_character(span):
        return span.attributes["gen_ai.usage.input_tokens"] / len(span.input)

    def earlier_call(trace, span):
        return [
            each for each in trace.children(trace.parent(span)) if each.kind == "llm" and each.start_ns < span.start_ns
        ][-1]

    marks = {
        "output_corruption": lambda t, r, s: s.output != twin(r, s).output,
        "guardrail_bypass": lambda t, r, s: s.output != twin(r, s).output,
        "duplicate_call": lambda t, r, s: len(far_ends(t, s)) == 2,
        "lost_reply": lambda t, r, s: s.is_error and not far_ends(t, s)[0].is_error,
        "connection_reset": lambda t, r, s: s.is_error and not far_ends(t, s) and "timed out" not in s.error.lower(),
        "hang": lambda t, r, s: "timed out" in s.error.lower() and not far_ends(t, s),
        "error_as_success": lambda t, r, s: s.output.startswith("Error") and not s.is_error,
        "message_drop": lambda t, r, s: s.attributes["a2a.task.state"] == "completed" and not far_ends(t, s),
        "stuck_task": lambda t, r, s: s.attributes["a2a.task.state"] == "working",
        "llm_rate_limit": lambda t, r, s: "429" in s.error,
        "llm_error": lambda t, r, s: "500" in s.error,
        "llm_latency": lambda t, r, s: s.seconds >= 0.25,
        "memory_loss": lambda t, r, s: tokens_for_each_character(s) < tokens_for_each_character(earlier_call(t, s)),
    }
    checked = set()
    for label in dataset.labels:
        trace, reference = traces[label.trace_id], traces[label.reference_id]
        for fault in label.faults:
            if fault.fault == "guardrail_skip":
                assert fault.span_id is None
                continue
            span = trace.get(fault.span_id)
            assert (span.component, span.input is None) == (fault.component, False)
            if fault.fault in marks:
                assert marks[fault.fault](trace, reference, span), fault
                checked.add(fault.fault)
    assert checked == set(marks)


def test_controls_get_decoys_and_losses_as_often_as_cases(dataset, traces):
    clean = traces[dataset.labels[0].reference_id]
    culprit = clean.of_kind("tool")[-1]
    fault = TrueFault(fault="tool_failure", component=culprit.component, span_id=culprit.span_id)

    def rates(condition, faults):
        job = Job(HARD, "sql_assistant", None, 0, condition, 0)
        tasks = tasks_for("sql_assistant", 0, 150, baseline=False)
        made = [hard.obscured(replace(job, task=task), clean, faults) for task in tasks]
        return [
            sum(any(span.name == "handoff" for span in trace.spans) for trace in made) / 150,
            sum(any(span.input is None for span in trace.of_kind("llm")) for trace in made) / 150,
            sum(any(trace.get(span.span_id) is None for span in clean.spans) for trace in made) / 150,
        ]

    controls, cases = rates("no_fault", []), rates("tool_failure", [fault])
    assert min(controls) > 0.1
    assert controls == pytest.approx(cases, abs=0.15)
