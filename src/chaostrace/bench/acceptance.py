"""Decides whether a run is a true example of its faults, and which span each label points to."""

import re
from collections.abc import Sequence

from chaostrace.apps.scripted.chat import parsed_result
from chaostrace.apps.spec import App
from chaostrace.bench.app_harness import Run
from chaostrace.bench.giveaways import Reader, alters_an_answer
from chaostrace.chaos.injector import outcome_of
from chaostrace.chaos.plan import Rule
from chaostrace.scoring.examples import REFUSALS, poor_example
from chaostrace.scoring.labels import TrueFault
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.span import Span

_TOO_LONG = ("BadRequestError", "APIStatusError")
"""How the openai client reports a 400 and a 413."""
_FAILED = re.compile(r"^error\b|(never answered|the connection was reset)$")
"""How an injection tells of a call that it made fail."""


def rejection(run: Run, rules: Sequence[Rule]) -> str | None:
    """Why a run cannot be labelled with the faults of `rules`, or None if it can. `rules` are the first in its plan."""
    if outage := model_outage(run):
        return f"the model failed, which no rule asked for: {outage}"
    if missed_a_deadline_by_itself(run):
        return "a deadline passed, which no rule asked for"
    refused = {span.span_id for span in run.trace.of_kind("llm") if span.is_error} - _made_to_fail(run)
    if refused and not any(rule.fault in ("context_overflow", *REFUSALS) for rule in rules):
        return "the model refused a request, which no rule asked for"
    if crashed := [injection for injection in run.injections if injection.outcome == "error"]:
        return f"the fault itself crashed: {crashed[0].after}"
    if not rules:
        return None if run.outcome.error is None else f"the clean run failed: {run.outcome.error}"
    return next(filter(None, (_miss(run, index, rule.fault) for index, rule in enumerate(rules))), None)


def unfit_to_compare_with(run: Run, app: App) -> str | None:
    """Why a clean run cannot be a reference, or part of a baseline."""
    if app.tools and not run.trace.of_kind("tool"):
        return "the clean run called no tool"
    return run.outcome.broken_promise and f"the clean run broke its promise: {run.outcome.broken_promise}"


def unreadable(reader: Reader, faults: Sequence[TrueFault]) -> str | None:
    """Why a run of the wild profile would mislead even a reader who understands it."""
    for fault in (each for each in faults if each.fault in BENCHMARK_FAULTS):
        span = reader.trace.get(fault.span_id or "")
        if span is None or reader.faults_shown_by(span) != [fault.fault]:
            return "the trace does not give the fault away"
    return None


def corrupts_no_answer(run: Run) -> str | None:
    for each in (each for each in run.injections if each.fault == "output_corruption" and each.outcome == "applied"):
        # A long result is kept cut short, and so does not parse. A rehearsal has seen it whole.
        if parsed_result(each.before or "") and not alters_an_answer(each.target, each.before, each.after):
            return "the corruption left the tool's answer as it was"
    return None


def _miss(run: Run, index: int, fault: str) -> str | None:
    if (outcome := outcome_of(index, run.injections)) != "applied":
        return "the rule matched, and changed nothing" if outcome == "no_effect" else "the rule never matched"
    span = blamed_span(run, index)
    if span is None:
        return "the call that was hit has no span of its own"
    return poor_example(fault, span, run.trace)


def model_outage(run: Run) -> str | None:
    """The first error of the model's service, such as a rate limit, that no rule injected.

    An error that the client retried counts too. It leaves no error in the trace, but it would look like latency.
    """
    planned = _made_to_fail(run)
    failed = (span for span in run.trace.of_kind("llm") if span.is_error and span.span_id not in planned)
    errors = (span.error for span in failed if span.attributes.get("error.type") not in (*_TOO_LONG, "cancelled"))
    return next(errors, None) or next((f"status {take.status}" for take in run.replies.outages), None)


def _made_to_fail(run: Run) -> set[str | None]:
    """The spans whose calls a fault answered with an error, or not at all."""
    return {each.span_id for each in run.injections if _FAILED.search(each.after or "")}


def missed_a_deadline_by_itself(run: Run) -> bool:
    unanswered = (each for each in run.injections if (each.after or "").endswith("never answered"))
    stalled = [span for each in unanswered if (span := run.trace.get(each.span_id or ""))]
    dropped = {each.span_id for span in stalled for each in (span, *run.trace.ancestors(span))}
    late = (span for span in run.trace.of_kind("delegation") if span.attributes.get("error.type") == "TimeoutError")
    return any(span.span_id not in dropped for span in late)


def blamed_span(run: Run, rule: int = 0) -> Span | None:
    """The span that a label points to: the caller's span of the first changed call, or for a loop, of the repeated
    call.
    """
    injection = next((each for each in run.injections if each.rule == rule and each.outcome == "applied"), None)
    carrier = run.trace.get(injection.span_id or "") if injection else None
    if injection is None or carrier is None:
        return None
    nearby = [carrier, *run.trace.ancestors(carrier)]
    if injection.fault == "infinite_loop":
        nearby = [span for span in run.trace.children(nearby[1]) if span.start_ns < carrier.start_ns][-1:]
    if injection.fault == "dropped_call":
        return carrier  # The call never ran, so only the model's turn is left of it.
    calls = (span for span in nearby if span.kind in ("tool", "delegation", "guardrail", "llm"))
    return next((span for span in calls if span.component == injection.target), None)
