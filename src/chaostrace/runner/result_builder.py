"""Puts a faulted run, its golden run and its diagnosis together as a `Result`."""

import difflib
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib import resources

from chaostrace.chaos.driver import describe_reply
from chaostrace.chaos.injector import Injection, shortened
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.protocols.registry import PROTOCOLS
from chaostrace.chaos.run import Record
from chaostrace.chaos.transports.python.values import unread_types
from chaostrace.runner.diagnosis import Examined
from chaostrace.runner.output.descriptions import calls_seen
from chaostrace.runner.promise import executions
from chaostrace.runner.records import Injected, RunSummary
from chaostrace.runner.results import Result
from chaostrace.runner.verdict import JudgedRun
from chaostrace.traces.trace import Trace


def result_of(plan: PlanFile, judged: JudgedRun, golden: JudgedRun | None, examined: Examined) -> Result:
    injections = tuple(
        _injected(armed.injection, record, judged, golden, examined.trace)
        for record in judged.observed.records
        for armed in record.armed
        if armed.injection.outcome == "applied"
    )
    return Result(
        verdict=judged.verdict,
        accepted=judged.is_accepted(judged.verdict, plan.accept),
        reasons=judged.reasons,
        injections=injections,
        findings=() if judged.our_errors else examined.findings,
        mistakes=() if judged.our_errors else examined.mistakes,
        invented=judged.assessment.invented if judged.censor.keeps_content else None,
        hints=tuple(_hints(plan, judged, injections)),
        notes=(*examined.notes, *_notes(plan, judged, golden)),
        calls_seen=calls_seen(judged.observed.records),
        golden=summary_of(golden, examined.reference) if golden and examined.reference else None,
        faulted=summary_of(judged, examined.trace),
        value=judged.observed.finish.value,
    )


def summary_of(judged: JudgedRun, trace: Trace) -> RunSummary:
    finish, records, tape = judged.observed.finish, judged.observed.records, judged.observed.tape
    replies = [record.reply.attributes for record in records if record.reply]
    asked = sum(len(record.executions) for record in records if record.call.boundary == "llm")
    return RunSummary(
        trace_id=trace.trace_id,
        output=shortened(judged.censor.text(finish.output)),
        error=next(judged.failings()) if finish.failure else None,
        exit_code=finish.exit_code,
        seconds=round(finish.seconds, 3),
        calls=Counter(record.call.boundary for record in records),
        input_tokens=sum(reply.get("gen_ai.usage.input_tokens", 0) for reply in replies),
        output_tokens=sum(reply.get("gen_ai.usage.output_tokens", 0) for reply in replies),
        replayed=len(tape.used) if tape else 0,
        live=len(tape.recorded) if tape else asked,
    )


def _injected(
    injection: Injection, record: Record, judged: JudgedRun, golden: JudgedRun | None, trace: Trace
) -> Injected:
    before = injection.before
    if before is None and golden:
        # The call was never made, so its true reply is taken from the golden run.
        twins = (twin.reply for twin in golden.observed.records if twin.call == record.call and twin.reply)
        before = next((describe_reply(record.call, reply) for reply in twins), None)
    return Injected(
        rule=injection.rule + 1,
        fault=injection.fault,
        target=injection.target,
        agent=injection.agent,
        call=injection.call,
        span_id=next((each for each in (record.span_id, record.parent_id) if each and trace.get(each)), None),
        before=None if before is None else shortened(judged.censor.text(before)),
        after=shortened(judged.censor.text(injection.after or "")),
        operator=injection.operator,
        executed=injection.executed,
        via=injection.via,
    )


@cache
def _advice() -> dict[str, str]:
    return tomllib.loads(resources.files(__package__).joinpath("hints.toml").read_text("utf-8"))


def _hints(plan: PlanFile, judged: JudgedRun, injections: tuple[Injected, ...]) -> Iterator[str]:
    general = _advice()
    if judged.verdict == "inconclusive":
        yield from unreached(plan, judged)
    elif judged.verdict == "degraded":
        if "degraded" not in plan.accept:
            yield general["degraded"]
    elif judged.verdict != "tolerated":
        faults = (judged.observed.plan.rules[injection.rule - 1].effect for injection in injections)
        yield from dict.fromkeys(fault.fix_hint or general[judged.verdict] for fault in faults)
        if judged.observed.finish.timed_out:
            yield general["deadline"]
        if judged.assessment.claim:
            yield general["claim"]
        if judged.differs_from_golden:
            yield general["same_output"]


def unreached(plan: PlanFile, judged: JudgedRun) -> Iterator[str]:
    """Hints on why the plan's calls may not have been seen, the likeliest cause first."""
    if judged.our_errors:
        return  # The run failed through an error of ours, so hints about the program would mislead.
    general, observed = _advice(), judged.observed
    calls = [record.call for record in observed.records]
    hit = {record.call.upstream for record in observed.records if record.armed}
    refusing = {name: answer for name, answer in observed.first_answers.items() if answer and name not in hit}
    for name, answer in refusing.items():
        advice = PROTOCOLS[plan.upstreams[name].protocol].url_advice
        wording = general["unreachable" if answer.startswith("502") else "refusing"]
        yield judged.censor.secrets.redact(wording.format(name=name, answer=answer, advice=advice).strip())

    idle = [observed.plan.rules[index] for index in judged.idle_rules if not observed.matches[index]]
    for rule in idle:
        seen = sorted({call.target for call in calls if call.boundary in rule.effect.boundaries})
        in_process = [call for call in calls if call.via == "model" and rule.subject(replace(call, via="decorator"))]
        if in_process and rule.via != "wire":
            wording = "not_via_model" if rule.effect.is_truthful_via_model(in_process[0]) else "needs_decorator"
            yield general[wording].format(name=in_process[0].target, fault=rule.fault, kind=in_process[0].boundary)
        elif nearest := difflib.get_close_matches(rule.target, set(seen) - {rule.target}, n=1):
            yield f"Did you mean the target {nearest[0]}?"
        elif not seen and (hint := general.get(f"no_{rule.effect.boundaries[0]}")):
            yield hint

    if idle and not (calls or plan.upstreams):
        yield general["no_upstreams"]

    if observed.finish.failure and not observed.finish.timed_out and not (calls or observed.first_answers):
        yield general["failed_first"]

    wanted = {boundary for rule in idle for boundary in rule.effect.boundaries}
    for name, upstream in plan.upstreams.items():
        matters = upstream.boundary in wanted or not (observed.plan.rules or refusing)
        matters = matters and not (upstream.is_implied and any(call.boundary == "llm" for call in calls))
        if matters and name not in observed.first_answers and all(call.upstream != name for call in calls):
            wiring = general["unread" if upstream.variables else "no_variable"]
            yield wiring.format(name=name, variables=" or ".join(upstream.variables))


def _notes(plan: PlanFile, judged: JudgedRun, golden: JudgedRun | None) -> Iterator[str]:
    if any(each.via == "model" and each.outcome == "applied" for each in judged.injections):
        yield _advice()["via_model"]
    if judged.verdict == "tolerated" and (repeated := repeated_unchecked(plan, judged)):
        yield repeats_note(repeated)
    if judged.verdict == "tolerated" and golden and plan.expect.is_default:
        finish = golden.observed.finish
        if finish.output.strip() in ("", "null"):
            yield "The golden run has no output to compare with, so only errors and assertions were judged."
        elif unread := unread_types(finish.value):
            yield f"The result's {', '.join(unread)} objects cannot be read, so they were not compared."
    seen = executions(judged.observed.records) + executions(golden.observed.records if golden else ())
    for name, most in plan.expect.max_executions.items():
        if most and name not in seen:
            yield f"max_executions names {name}, which was never called, so that limit checked nothing."


def repeated_unchecked(plan: PlanFile, judged: JudgedRun) -> list[str]:
    """The targets that a fault may have executed twice, where nothing in `expect` would have noticed."""
    if plan.expect.command or plan.expect.invariant:
        return []
    repeats = (each for each in judged.injections if judged.observed.plan.rules[each.rule].effect.repeats_calls)
    return sorted({each.target for each in repeats if each.outcome == "applied"} - set(plan.expect.max_executions))


def repeats_note(names: Iterable[str]) -> str:
    return _advice()["repeated"].format(names=", ".join(sorted(names)))
