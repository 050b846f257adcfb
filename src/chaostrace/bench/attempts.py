"""Carries out one job: retries until an attempt is accepted, and keeps a record of the rejected ones."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from http import HTTPStatus
from importlib.metadata import version

from chaostrace.apps import load_app, source_of
from chaostrace.bench import hard, wild
from chaostrace.bench.acceptance import (
    blamed_span,
    corrupts_no_answer,
    missed_a_deadline_by_itself,
    model_outage,
    rejection,
    unfit_to_compare_with,
    unreadable,
)
from chaostrace.bench.aiming import aimed_rule
from chaostrace.bench.app_harness import AppHarness, Run
from chaostrace.bench.draws import draw_rule, limits_for
from chaostrace.bench.giveaways import NEED_THE_REFERENCE, Reader
from chaostrace.bench.jobs import Job, JobResult
from chaostrace.bench.named_faults import is_own, versions_of
from chaostrace.bench.replies import RATE_LIMITED, Replies, is_out_of_credit, retry_after_seconds
from chaostrace.bench.sites import sites_of
from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.replay.cassette import Take
from chaostrace.common.seeding import stable_hash
from chaostrace.errors import ModelError
from chaostrace.scoring.labels import Severity, TrueFault
from chaostrace.scoring.verdicts import verdict
from chaostrace.store.records import BASELINE, REFERENCE, Attempt
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

VERSIONS = {
    name: version(name) for name in ("chaostrace", "langgraph", "a2a-sdk", "mcp", "openai", "opentelemetry-sdk")
}

_FAULTED_ATTEMPTS = 12
_CLEAN_ATTEMPTS = 4
_WILD_ATTEMPTS = 40
"""A real model's untidy run cannot be rehearsed, so many of its draws miss."""
_REHEARSALS = 20
_LOOP_PATIENCE = 5
"""A loop may use all of an agent's turns, which takes a real model longer than any injected delay."""
_OUTAGES = 3
_RATE_LIMITS = 20
_LONGEST_PAUSE_SECONDS = 60


@dataclass(frozen=True)
class _Made:
    attempt: Attempt
    run: Run | None = None
    spans: Sequence[Span] = ()


async def carry_out(job: Job, harness: AppHarness) -> JobResult:
    attempts: list[Attempt] = []
    spans: list[Span] = []
    answered: list[Take] = []
    draw = stalls = 0
    tokens: list[tuple[int, int]] = []
    patience = 1
    left = _FAULTED_ATTEMPTS if job.fault else _CLEAN_ATTEMPTS
    left = _WILD_ATTEMPTS if job.benchmark.profile == "wild" else left
    while left:
        replies = Replies(answered)
        made = await _attempt(job, harness, replies, len(attempts), draw, patience)
        attempts.append(made.attempt)
        spans += made.spans
        tokens += replies.tokens()
        if made.run is None or made.attempt.rejection is None:
            break
        # An outage or a chance timeout retries the same draw. Otherwise one seed could give two sets of labels.
        if outage := model_outage(made.run):
            # Replies already received are replayed, so each attempt gets further and none is paid for twice.
            stalls = 0 if len(replies.answers) > len(answered) and replies.outages else stalls + 1
            answered = replies.answers
            if not _may_be_the_draw(replies.outages, stalls):
                await _wait_out(job, outage, replies.outages, stalls)
                continue
        else:
            stalls = 0
        left -= 1
        if missed_a_deadline_by_itself(made.run):
            patience += 1
        else:
            draw, answered = made.attempt.draw + 1, []
    last = attempts[-1]
    kept = {last.trace_id: replies.packed(harness.endpoints.api_key)} if last.trace_id and not last.rejection else {}
    return JobResult(attempts, spans, kept, tokens)


def _may_be_the_draw(refusals: Sequence[Take], stalls: int) -> bool:
    """A server may fail on one conversation every time, as llama.cpp does on a tool call that was cut short.

    So one other draw is tried, and the service is taken to be down only if that gets no reply either.
    """
    return stalls == _OUTAGES and bool(refusals) and refusals[-1].status == HTTPStatus.INTERNAL_SERVER_ERROR


async def _wait_out(job: Job, outage: str, refusals: Sequence[Take], stalls: int) -> None:
    """Back off after a rate limit, or give up. `stalls` counts the attempts in a row that got no new reply."""
    is_rate_limit = bool(refusals) and refusals[-1].status == RATE_LIMITED and not is_out_of_credit(refusals[-1])
    if stalls >= (_RATE_LIMITS if is_rate_limit else _OUTAGES):
        raise ModelError(f"the model {job.benchmark.model} keeps failing: {outage}. Run again to resume")
    if is_rate_limit and stalls:
        asked = retry_after_seconds(refusals[-1])
        await asyncio.sleep(min((1 if asked is None else asked) * 1.5**stalls, _LONGEST_PAUSE_SECONDS))


def _seed(purpose: str, job: Job, draw: int) -> int:
    """The key includes the condition, so that no case, not even a control, shares its golden run's sampling seed."""
    return stable_hash(purpose, job.benchmark.seed, *job.key, draw)


async def _next_draw(job: Job, harness: AppHarness, first: int) -> tuple[int, list[tuple[Rule, Severity | None]]]:
    """The number of the draw to run, and its rule if it has one. A draw that is known to miss is never run."""
    if not (job.benchmark.profile == "wild" and job.benchmark.is_scripted and job.fault in BENCHMARK_FAULTS):
        return first, list(filter(None, [draw_rule(job, first)])) if job.fault else []
    app = load_app(job.app)
    for draw in range(first, first + _REHEARSALS):
        rehearse = partial(harness.rehearse, app, job.task, _seed("sample", job, draw), limits_for(app, job))
        if drawn := await aimed_rule(job, draw, _seed("plan", job, draw), rehearse):
            return draw, [drawn]
    return first, []


async def _attempt(job: Job, harness: AppHarness, replies: Replies, number: int, draw: int, patience: int) -> _Made:
    draw, drawn = await _next_draw(job, harness, draw)
    record = Attempt(
        app=job.app,
        app_source=source_of(job.app),
        task=job.task.id,
        task_number=job.task_number,
        prompt=job.task.prompt,
        condition=job.condition,
        attempt=number,
        draw=draw,
        versions=VERSIONS | versions_of(job.fault or ""),
    )
    if job.fault and not drawn:
        return _Made(record.model_copy(update={"rejection": "the golden run has no call that this fault applies to"}))
    is_hard = job.benchmark.profile == "hard" and job.condition not in (REFERENCE, BASELINE)
    if is_hard and drawn:
        drawn += hard.second_fault(job, drawn[0][0], draw)
    rules = [rule for rule, _ in drawn]

    plan = Plan(seed=_seed("plan", job, draw), rules=(*rules, *(hard.decoy_rules(job) if is_hard else ())))
    sample_seed = _seed("sample", job, draw)
    app = load_app(job.app)
    only_loops = [rule.fault for rule in plan.rules] == ["infinite_loop"]
    limits = limits_for(app, job, patience * (_LOOP_PATIENCE if only_loops else 1))
    model = job.benchmark.model
    untidiness = wild.untidiness_of(job.benchmark, job.app, sample_seed)
    run = await harness.run(
        app, job.task, plan, sample_seed=sample_seed, model=model, limits=limits, replies=replies, untidiness=untidiness
    )

    faults = tuple(
        TrueFault(
            fault=rule.effect.name,
            source=rule.fault if is_own(rule.fault) else None,
            component=rule.target,
            span_id=span.span_id,
            agent=rule.agent,
            call=next(each.call for each in run.injections if each.rule == index and each.outcome == "applied"),
            severity=severity,
            operator=rule.params.get("operator"),
            needs_reference=bool(untidiness) and rule.params.get("operator") in NEED_THE_REFERENCE,
        )
        for index, (rule, severity) in enumerate(drawn)
        if (span := blamed_span(run, index))
    )
    why_not = rejection(run, rules) or (hard.unidentifiable(job, run, faults) if is_hard else None)
    trace, faults = _without_skipped_checks(hard.obscured(job, run.trace, faults) if is_hard else run.trace, faults)
    if job.condition in (REFERENCE, BASELINE):
        why_not = why_not or unfit_to_compare_with(run, app)
    if untidiness:
        trace = wild.callers_only(trace)
        why_not = why_not or unreadable(Reader(app, trace, job.sites), faults) or corrupts_no_answer(run)
        if job.condition == REFERENCE and app.guardrails and not any(site.blocked for site in sites_of(trace, {})):
            why_not = why_not or "every block came from the cache, so a bypass would have nowhere to land"
    found = {
        "rejection": why_not,
        "trace_id": trace.trace_id,
        "span_count": len(trace),
        "sample_seed": sample_seed,
        "plan": plan.model_dump(),
        "limits": limits,
        "injections": tuple(run.injections),
        "faults": faults,
        "verdict": verdict(
            failed=run.outcome.error is not None,
            promise_kept=run.outcome.broken_promise is None,
            golden_promise_kept=job.golden_promise_kept,
        ),
    }
    return _Made(record.model_copy(update=found | asdict(run.outcome)), run, trace.spans)


def _without_skipped_checks(trace: Trace, faults: tuple[TrueFault, ...]) -> tuple[Trace, tuple[TrueFault, ...]]:
    """A guardrail that never ran leaves no span."""
    skipped = {fault.span_id for fault in faults if fault.fault == "guardrail_skip"}
    if not skipped:
        return trace, faults
    labels = (fault.model_copy(update={"span_id": None}) if fault.span_id in skipped else fault for fault in faults)
    return Trace([span for span in trace.spans if span.span_id not in skipped]), tuple(labels)
