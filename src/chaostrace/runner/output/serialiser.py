"""Turns runs and outcomes into what is reported. All content goes through the censor here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from chaostrace.chaos.censor import Censor
from chaostrace.chaos.driver import describe_reply
from chaostrace.chaos.injector import Injection, shortened
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.run import Record
from chaostrace.common.redaction.secrets import Secrets
from chaostrace.runner.descriptions import calls_seen
from chaostrace.runner.diagnosis import Examined
from chaostrace.runner.judge.grading import behaviour_of
from chaostrace.runner.judge.promise import loud_failure
from chaostrace.runner.model import Breach, Case, Name, Outcome, Quote, Reason, Run
from chaostrace.runner.output.functions import missed_in
from chaostrace.runner.output.hints import hints_for, notes_for, unreached
from chaostrace.runner.output.result import Result
from chaostrace.runner.output.schema import Injected, RunSummary, TurnResult
from chaostrace.runner.output.writes import writes_in
from chaostrace.traces.trace import Trace

Report = TypeVar("Report", bound=BaseModel)

_QUOTED_CHARACTERS = 400


def told(reason: Reason, censor: Censor) -> str:
    """A quotation is redacted before it is cut, since half of a credential could not be recognised."""
    cleaners: dict[type, Callable[[str], str]] = {
        Quote: lambda text: censor.text(text)[:_QUOTED_CHARACTERS],
        Name: censor.name,
    }
    return "".join(cleaners.get(type(piece), str)(piece) for piece in reason)


def judged_keys(outcome: Outcome, case: Case, accept: Collection[str], censor: Censor) -> dict[str, Any]:
    """The keys of `Judged`. A run that no fault reached, and that failed all the same, is spoilt too."""
    doubts = [*outcome.doubts, *filter(None, [outcome.noise or outcome.unsure]), *outcome.idle]
    # What may be no breach at all is not held against a run that is void for another cause.
    breaches = [each for each in outcome.breaches if not (each.doubt and (outcome.doubts or outcome.idle))]
    failings = (("besides, " * bool(doubts), *each) for each in _failings(breaches, is_numbered=case.is_conversation))
    fails_alone = bool(outcome.idle) and bool(breaches) and not outcome.behaved({"tolerated", *accept})
    return {
        "verdict": outcome.verdict,
        "accepted": not doubts and outcome.behaved(accept),
        "reasons": tuple(told(reason, censor) for reason in (*doubts, *failings)),
        "sound": not (outcome.doubts or outcome.noise or (outcome.unsure and not outcome.idle) or fails_alone),
        "broke_invariant": outcome.broke_invariant,
        "blind_spot": outcome.is_blind and outcome.verdict == "failed_silently",
    }


def _failings(breaches: Sequence[Breach], *, is_numbered: bool) -> Iterator[Reason]:
    said: set[str | None] = set()
    for turn in sorted({breach.turn for breach in breaches}):
        own, place = [breach for breach in breaches if breach.turn == turn], f"turn {turn}: " * is_numbered
        yield from ((place, *breach.reason) for breach in own)
        if behaviour_of(own) == "degraded" and own[0].admission not in said:
            said.add(own[0].admission)
            yield place, "it said that it had failed: ", Quote(own[0].admission)


def _turns(run: Run, outcome: Outcome, trace: Trace, censor: Censor) -> Iterator[TurnResult]:
    for turn, answer in enumerate(run.finish.by_turn, 1):
        own = [breach for breach in outcome.breaches if breach.turn == turn]
        is_void = outcome.doubts or outcome.idle or (own and outcome.verdict == "inconclusive")
        yield TurnResult(
            turn=turn,
            verdict="inconclusive" if is_void else behaviour_of(own),
            reasons=tuple(told(reason, censor) for reason in _failings(own, is_numbered=False)),
            answer=shortened(censor.text(answer)),
            span_id=_span_of(next((record for record in run.records if record.call.turn == turn), None), trace),
        )


def _span_of(record: Record | None, trace: Trace) -> str | None:
    """The program's own spans have other ids, so there it is the first call that had not ended by then."""
    if record is None:
        return None
    calls = (span for span in trace.spans if span.kind not in ("agent", "other") and span.end_ns > record.start_ns)
    span = trace.get(record.span_id) or next(calls, None)
    return span.span_id if span else None


def result_of(
    plan: PlanFile, run: Run, outcome: Outcome, golden: Run | None, examined: Examined, censor: Censor
) -> Result:
    invented = next(filter(None, (breach.invented for breach in outcome.breaches)), None)
    is_spoilt = bool(outcome.doubts or outcome.noise)
    return Result(
        **judged_keys(outcome, run.trial.case, plan.accepted, censor),
        injections=tuple(
            _injected(armed.injection, record, golden, examined.trace, censor)
            for record in run.records
            for armed in record.armed
            if armed.injection.outcome == "applied"
        ),
        findings=() if is_spoilt else examined.findings,
        mistakes=() if is_spoilt else examined.mistakes,
        invented=invented if censor.keeps_content else None,
        hints=tuple(hints_for(plan, run, outcome, censor.name)),
        notes=(*examined.notes, *missed_in(plan, run), *notes_for(run, outcome, golden, censor.name)),
        calls_seen=calls_seen(run.records, censor.name),
        writes=writes_in(run, censor),
        turns=tuple(_turns(run, outcome, examined.trace, censor)),
        golden=_summary_of(golden, examined.reference, censor) if golden and examined.reference else None,
        faulted=_summary_of(run, examined.trace, censor),
        value=run.finish.value,
    )


def golden_failure(plan: PlanFile, golden: Run, outcome: Outcome, trace: Trace, censor: Censor) -> Result:
    failings = (("the golden run failed, with no fault: ", *breach.reason) for breach in outcome.breaches)
    return Result(
        verdict="inconclusive",
        accepted=False,
        reasons=tuple(told(reason, censor) for reason in outcome.doubts or failings),
        sound=False,
        broke_invariant=outcome.broke_invariant,
        hints=() if golden.cassette_misses or golden.doubts else tuple(unreached(plan, golden, censor.name)),
        calls_seen=calls_seen(golden.records, censor.name),
        writes=writes_in(golden, censor),
        golden=_summary_of(golden, trace, censor),
    )


def _summary_of(run: Run, trace: Trace, censor: Censor) -> RunSummary:
    finish, replies = run.finish, [record.reply.attributes for record in run.records if record.reply]
    return RunSummary(
        trace_id=trace.trace_id,
        output=shortened(censor.text(finish.output)),
        error=told(loud_failure(finish).reason, censor) if finish.failure else None,
        exit_code=finish.exit_code,
        seconds=round(finish.seconds, 3),
        calls=Counter(record.call.boundary for record in run.records),
        input_tokens=sum(reply.get("gen_ai.usage.input_tokens", 0) for reply in replies),
        output_tokens=sum(reply.get("gen_ai.usage.output_tokens", 0) for reply in replies),
        replayed=run.replayed,
        live=run.live,
    )


def _injected(injection: Injection, record: Record, golden: Run | None, trace: Trace, censor: Censor) -> Injected:
    before = injection.before
    if before is None and golden:
        # The call was never made, so its true reply is taken from the golden run.
        twins = (twin.reply for twin in golden.records if twin.call == record.call and twin.reply)
        before = next((describe_reply(record.call, reply) for reply in twins), None)
    return Injected(
        rule=injection.rule + 1,
        fault=injection.fault,
        target=censor.name(injection.target),
        agent=injection.agent and censor.name(injection.agent),
        call=injection.call,
        span_id=next((each for each in (record.span_id, record.parent_id) if each and trace.get(each)), None),
        before=None if before is None else shortened(censor.text(before)),
        after=shortened(censor.text(injection.after or "")),
        operator=injection.operator,
        executed=injection.executed,
        via=injection.via,
        turn=record.call.turn,
    )


def redacted(report: Report, secrets: Secrets) -> Report:
    """Any text may hold a credential: an HTTP call is named by its path, and some APIs put their token there."""
    redact = cache(secrets.redact)

    def clean(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: clean(each) for name, each in value if name != "value"})
        if isinstance(value, dict):
            return {name: clean(each) for name, each in value.items()}
        return (
            redact(value) if isinstance(value, str) else tuple(map(clean, value)) if isinstance(value, tuple) else value
        )

    cleaned: Report = clean(report)
    return cleaned
