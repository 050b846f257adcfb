"""Makes one job's run, redrawing until an attempt counts."""

from dataclasses import asdict
from importlib.metadata import version

from chaostrace.apps import load_app
from chaostrace.chaos.plan import Plan
from chaostrace.errors import ModelError
from chaostrace.experiments.acceptance import blamed_span, missed_a_deadline_by_itself, model_outage, rejection
from chaostrace.experiments.draws import draw_rule, limits_for
from chaostrace.experiments.jobs import Attempt, Job, JobResult
from chaostrace.experiments.lab import Lab, Run
from chaostrace.faults import FAULTS
from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.verdicts import verdict
from chaostrace.seeding import stable_hash
from chaostrace.traces.span import Span

_FAULTED_ATTEMPTS = 12
_CLEAN_ATTEMPTS = 4
_OUTAGES = 3
_VERSION = version("chaostrace")


async def carry_out(job: Job, lab: Lab) -> JobResult:
    attempts: list[Attempt] = []
    spans: list[Span] = []
    draw = outages = 0
    patience = 1
    for number in range(_FAULTED_ATTEMPTS if job.condition in FAULTS else _CLEAN_ATTEMPTS):
        attempt, run = await _attempt(job, lab, number, draw, patience)
        attempts.append(attempt)
        spans += run.trace.spans if run else ()
        if run is None or attempt.rejection is None:
            break
        # What is down to luck must not move the draw on, or one seed could give two sets of labels.
        if outage := model_outage(run.trace):
            outages += 1
            if outages == _OUTAGES:
                raise ModelError(f"the model {job.benchmark.model} keeps failing: {outage}. Run again to resume")
        elif missed_a_deadline_by_itself(run):
            patience += 1
        else:
            draw += 1
    return JobResult(attempts, spans)


async def _attempt(job: Job, lab: Lab, number: int, draw: int, patience: int) -> tuple[Attempt, Run | None]:
    record = Attempt(
        app=job.app,
        task=job.task.id,
        task_number=job.task_number,
        prompt=job.task.prompt,
        condition=job.condition,
        attempt=number,
        draw=draw,
        version=_VERSION,
    )
    drawn = draw_rule(job, draw) if job.condition in FAULTS else None
    if job.condition in FAULTS and drawn is None:
        return record.model_copy(update={"rejection": "the golden run has no call that this fault applies to"}), None

    # The condition is in the key, so a golden run is sampled apart from every case, the control included.
    key = (job.benchmark.seed, job.app, job.task.id, job.condition, draw)
    plan = Plan(seed=stable_hash("plan", *key), rules=(drawn[0],) if drawn else ())
    sample_seed = stable_hash("sample", *key)
    app = load_app(job.app)
    limits = limits_for(app, job, patience)
    run = await lab.run(app, job.task, plan, sample_seed=sample_seed, model=job.benchmark.model, limits=limits)

    fault = None
    if drawn and (span := blamed_span(run)):
        rule, severity = drawn
        fault = TrueFault(
            fault=rule.fault,
            component=rule.target,
            span_id=span.span_id,
            agent=rule.agent,
            call=next(injection.call for injection in run.injections if injection.outcome == "applied"),
            severity=severity,
            operator=rule.params["operator"],
        )
    found = {
        "rejection": rejection(job.condition, run),
        "trace_id": run.trace.trace_id,
        "span_count": len(run.trace),
        "sample_seed": sample_seed,
        "plan": plan,
        "limits": limits,
        "injections": tuple(run.injections),
        "fault": fault,
        "verdict": verdict(
            failed=run.outcome.error is not None,
            promise_kept=run.outcome.broken_promise is None,
            golden_promise_kept=job.golden_promise_kept,
        ),
    }
    return record.model_copy(update=found | asdict(run.outcome)), run
