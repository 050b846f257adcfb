"""Errors. A tool that rejects a request is working; one that cannot serve it is not."""

from collections.abc import Iterator

from chaostrace.detectors.content import digest, quoted
from chaostrace.detectors.evidence.traits import FIRM, HINT, PLAIN, Fact, Law, Observation
from chaostrace.detectors.reading import wording
from chaostrace.detectors.reading.blame import blame_for, may_be_a_wait, tells_of_trouble, wording_of
from chaostrace.detectors.reading.calls import Run, TracedCall, above_any
from chaostrace.detectors.reading.delivery import finest_name, reply_was_lost, said, task_state
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.fields import pattern
from chaostrace.detectors.reading.retries import retries

OUTAGE = Law("outage", PLAIN, is_origin=True, is_never_normal=True)
TRANSIENT = Law("transient error", PLAIN, is_origin=True)
UNEXPLAINED, UNREACHED = Law("unexplained", FIRM), Law("unreached", FIRM, is_origin=True)
REFUSED, RETRIED, SUSPECT = Law("refused prompt", PLAIN), Law("retried", HINT), Law("possible outage", HINT)
DENIED = Law(RETRIED.name, FIRM)
"""It denied what it then served. Where clean runs are ever told to ask again, that is one more way to say so."""
SERVED, CONTRACT = Fact("served", FIRM), Fact("contract", FIRM)

_SHARE_OF_THE_PROMPT = 0.25
"""A result that is less than this of a refused prompt is not what filled it."""


def observe(run: Run) -> Iterator[Observation]:
    passed_on = above_any(call for call in run.calls if call.error is not None)
    reached = {call.name for call in run.tools if call.far_end}
    for call in run.calls:
        if call.error is None:
            yield from _success(call) if call.is_tool else ()
        elif call.kind in ("delegation", "agent"):
            yield from _delegation(call, call in passed_on) if call.parent else ()
        elif call.kind == "llm" and call not in passed_on:
            yield _model(run, call)
        elif call.is_tool and call not in passed_on:
            yield from _tool(call, retries(run).get(call))
            is_remote = call.name in reached or any(span.role == "client" for span in run.trace.children(call.span))
            if reached and is_remote and not call.far_end:
                evidence = f"it failed with {quoted(call.error)}, and never reached its server, as other calls did"
                yield UNREACHED.broken(call, finest_name(call) or "tool_failure", evidence)


def _success(call: TracedCall) -> Iterator[Observation]:
    if wording.is_remark(call.result) and tells_of_trouble(call, call.result):
        yield SUSPECT.broken(call, "error_as_success", f"in place of a result it said {quoted(call.result)}")
    if call.request and not call.span.is_error:
        yield SERVED.of(call, (call.fingerprint, None, call.name), "a success")
        yield CONTRACT.of(call, _shape(call), "accepted")


def _tool(call: TracedCall, retry: TracedCall | None) -> Iterator[Observation]:
    error, fault = (call.error or "")[: wording.ERROR_CHARACTERS], finest_name(call) or "tool_failure"
    failed = f"the call failed with {quoted(error)}" + "; its far end had finished" * reply_was_lost(call)
    # To be told to ask again, and then to be served, is a protocol and no outage.
    is_advice = retry and may_be_a_wait(call)
    if (blame := "request" if is_advice else blame_for(call)) == "service":
        # A span of no known kind may be plumbing, such as a probe, whose errors the caller expects.
        law = SUSPECT if call.kind == "other" else TRANSIENT if retry else OUTAGE
        yield law.broken(call, fault, f"{failed}; that is about the service, not the request", wording_of(call))
    if call.kind == "other" or blame == "service":
        return
    # After a write, the same call may rightly fare otherwise.
    if retry and (is_advice or retry.state == call.state):
        evidence = f"{failed}; the same call then got further (span {retry.span.span_id})"
        yield (DENIED if wording.NOTHING_THERE.search(error) else RETRIED).broken(call, fault, evidence, "any tool")
    elif blame is None and call.span.is_error and not retry:
        yield UNEXPLAINED.broken(call, fault, f"{failed}, which does not blame the request", wording_of(call))
    if call.request:
        yield SERVED.of(call, (call.fingerprint, None, call.name), "a failure", fault, f"{failed}. Its outcome")
    is_about_form = wording.WRONG_PARAMETERS.search(error) or wording.WRONG_FORMAT.search(error)
    if call.request and (is_about_form or wording.denies_the_tool(error, call.name)) and blame != "code":
        yield CONTRACT.of(call, _shape(call), "refused", "tool_list_change", f"{failed}. A call of this shape")


def _shape(call: TracedCall) -> tuple[int, str]:
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    forms = sorted((key, pattern(each) if isinstance(each, str) else str(type(each))) for key, each in given.items())
    return digest(forms), call.name


def _delegation(call: TracedCall, passed_on: bool) -> Iterator[Observation]:
    fault, gave_up = finest_name(call), wording.DEADLINE.search(said(call))
    evidence = f"after {call.span.seconds:.2f} s the caller got {quoted(call.error)}"
    if call.kind == "delegation" and not call.children:
        law = OUTAGE if fault or gave_up or wording.SERVICE_TROUBLE.search(said(call)) else SUSPECT
        yield law.broken(call, fault or "a2a_timeout", f"{evidence}, and the agent left no span")
    # A task that ended as failed was answered, so any talk of waiting is the agent's own.
    elif reply_was_lost(call) or (gave_up and not passed_on and task_state(call) != "failed"):
        evidence += ", though the agent had finished" if reply_was_lost(call) else ""
        yield UNEXPLAINED.broken(call, fault or "a2a_timeout", evidence)


def _model(run: Run, call: TracedCall) -> Observation:
    if wording.exceeds_the_context(call.error or ""):
        return _overflow(run, call)
    fault, then = finest_name(call) or "llm_error", exchanges(run)[call].then
    # A provider may rightly refuse a conversation that an earlier fault has spoilt.
    was_refused = fault == "content_filter" or wording.BAD_REQUEST.search(said(call))
    law = RETRIED if then and then.call.error is None else REFUSED if was_refused else OUTAGE
    return law.broken(call, fault, f"the model call failed: {quoted(call.error)}")


def _overflow(run: Run, refused: TracedCall) -> Observation:
    """The blame goes to the tool, and not to the model call that choked on its result."""
    symptom = f"the model call {refused.span.span_id} was refused: {quoted(refused.error)}"
    earlier = [call for call in run.tools if call.span.start_ns <= refused.span.start_ns]
    largest = max(reversed(earlier), key=lambda call: len(call.span.output or ""), default=None)
    size = len(largest.span.output or "") if largest else 0
    if largest and (not size or largest.span in run.cut_spans):
        evidence = f"its result, whose size was not captured, was the last to arrive before {symptom}"
        return REFUSED.broken(earlier[-1], "context_overflow", evidence)
    if largest and size >= _SHARE_OF_THE_PROMPT * len(refused.span.input or ""):
        return TRANSIENT.broken(largest, "context_overflow", f"it returned {size:,} characters, and then {symptom}")
    return REFUSED.broken(refused, "llm_error", f"{symptom}; no one result accounts for it")
