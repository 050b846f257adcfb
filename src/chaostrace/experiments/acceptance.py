"""Decides whether a run is a true example of its condition, and which span its label points to."""

from chaostrace.experiments.lab import Run
from chaostrace.faults import FAULTS
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_LOOP_CALLS = 3
_TOO_LONG = ("BadRequestError", "APIStatusError")
"""How the openai client reports a 400 and a 413."""


def rejection(condition: str, run: Run) -> str | None:
    """Why a run may not be labelled with `condition`, or None if it may."""
    trace = run.trace
    if outage := model_outage(trace):
        return f"the model failed, which no rule asked for: {outage}"
    if missed_a_deadline_by_itself(run):
        return "a deadline passed, which no rule asked for"
    if condition != "context_overflow" and any(span.is_error for span in trace.of_kind("llm")):
        return "the model refused a request, which no rule asked for"
    if condition not in FAULTS:
        return None if run.outcome.error is None else f"the clean run failed: {run.outcome.error}"

    if crashed := [injection for injection in run.injections if injection.outcome == "error"]:
        return f"the fault itself crashed: {crashed[0].after}"
    if not run.injections:
        return "the rule never matched"
    if not any(injection.outcome == "applied" for injection in run.injections):
        return "the rule matched, and changed nothing"
    span = blamed_span(run)
    if span is None:
        return "the call that was hit has no span of its own"
    if condition in ("tool_latency", "a2a_latency") and span.is_error:
        return "the delayed call failed, so it was not right but late"
    if condition == "infinite_loop" and sum(_same_call(span, other) for other in trace.spans) < _LOOP_CALLS:
        return f"the call was made fewer than {_LOOP_CALLS} times"
    return None


def model_outage(trace: Trace) -> str | None:
    """The first model error that is about the service, such as a rate limit, and not about the request."""
    failed = (span for span in trace.of_kind("llm") if span.is_error)
    return next((span.error for span in failed if span.attributes.get("error.type") not in _TOO_LONG), None)


def missed_a_deadline_by_itself(run: Run) -> bool:
    dropped = {injection.span_id for injection in run.injections if injection.fault == "a2a_timeout"}
    late = (span for span in run.trace.of_kind("delegation") if span.attributes.get("error.type") == "TimeoutError")
    return any(span.span_id not in dropped for span in late)


def blamed_span(run: Run) -> Span | None:
    """The caller's span of the first call that was changed. For a loop, that of the call that came to be repeated."""
    injection = next((injection for injection in run.injections if injection.outcome == "applied"), None)
    carrier = run.trace.get(injection.span_id or "") if injection else None
    if injection is None or carrier is None:
        return None
    nearby = [carrier, *run.trace.ancestors(carrier)]
    if carrier.kind == "llm":
        nearby = [span for span in run.trace.children(nearby[1]) if span.start_ns < carrier.start_ns][-1:]
    calls = (span for span in nearby if span.kind in ("tool", "delegation", "guardrail"))
    return next((span for span in calls if span.component == injection.target), None)


def _same_call(span: Span, other: Span) -> bool:
    return (other.kind, other.parent_id, other.name, other.input) == (span.kind, span.parent_id, span.name, span.input)
