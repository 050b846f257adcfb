"""Why a run says nothing of how the program takes a fault."""

from collections.abc import Iterator
from itertools import islice

from chaostrace.chaos.injector import outcome_of
from chaostrace.chaos.run import ABANDONED, Record
from chaostrace.common.display import counted
from chaostrace.detectors.reading.wording import ERROR_CHARACTERS, SERVICE_TROUBLE, TIMED_OUT
from chaostrace.probe.values import unread_types
from chaostrace.runner.descriptions import describe_rule
from chaostrace.runner.judge.calls import as_made, same_calls
from chaostrace.runner.model import Name, Quote, Reason, Run

_SHOWN_CHARACTERS = 2_000
_OUTAGES = (408, 429, 502, 503, 504)
_REFUSED_BY_A_PROVIDER = (401, 402, 403)
_IGNORES_INPUT = (
    "the program ended without reading what this case says, so the case was not tested. "
    "Have it read standard input, or put {input} in the command",
)


def doubts_about(run: Run, golden: Run | None) -> Iterator[Reason]:
    """What went wrong through no fault of the program."""
    for injection in run.injections:
        if injection.outcome == "error":
            yield f"the fault {injection.fault} itself failed: ", Quote(injection.after)
    yield from ((doubt.reason,) for doubt in run.doubts if run.finish.failure or not doubt.only_if_it_fails)
    for nearest in run.cassette_misses[:1]:
        yield "the cassette has no reply to a request. Make it again with --record. ", Quote(nearest)
    if left := run.departure:
        advice = " (--live asks the real model)" * (
            "llm" in run.from_record and "request" in left.why and not left.is_at_its_end
        )
        yield f"{left.why} ", Name(left.name), ": ", Quote(left.now[:_SHOWN_CHARACTERS]), advice
    yield from () if run.cassette_misses or run.departure else islice(outages(run, golden), 1)
    yield from _unreadable(run)
    # A fault may end a program early, and a replay's record shows by itself whether the program had the user's words.
    if run.finish.left_input and run.finish.has_answer and run.trial.case.name and not run.trial.plan.rules:
        yield _IGNORES_INPUT
    if golden and run.may_hold_others and _hit_only_strangers(run, golden):
        yield ("the fault hit only calls that the golden run did not make, which may be other traffic at the proxy",)


def outages(run: Run, golden: Run | None) -> Iterator[Reason]:
    """The upstreams that failed by themselves, in a call that was not simply made again."""
    for place, record in enumerate(run.records):
        # A tool may answer the repeat of a call that succeeded with an error of any kind.
        is_own_error = record.call.boundary != "llm" and record.reply and record.reply.status not in _OUTAGES
        others = same_calls(record, run.records[0 if is_own_error else place :])
        if (trouble := _own_trouble(record, run, golden)) and not any(map(_succeeded, others)):
            yield f"the upstream {record.call.upstream} failed by itself, with no fault on that call: ", Quote(trouble)


def _own_trouble(record: Record, run: Run, golden: Run | None) -> str | None:
    call, reply, hit = record.call, record.reply, [each for each in run.records if each.armed]
    if call.upstream is None or (
        call.boundary in run.from_record and any(each.is_served for each in record.executions)
    ):
        return None
    if record.failure and record.failure[0] == "ConnectError":
        return record.failure[1]
    # A server may fail because a fault hit a call of its own.
    if (
        any(each is not record and record.start_ns <= each.start_ns <= record.end_ns for each in hit)
        and call.boundary != "llm"
    ):
        return None
    if reply is None and not record.armed:
        is_stalled = (record.end_ns - record.start_ns) / 1e9 > run.finish.seconds / 2 and call.boundary == "llm"
        has_broken = record.failure not in (None, ABANDONED)
        return " ".join(record.failure or ABANDONED) if has_broken or (is_stalled and run.finish.failure) else None
    true = next((each.reply for each in as_made(record)), None)
    if true is None or not true.is_error or (true.status is None and record.armed):
        return None
    status, is_untouched = true.status or 0, not any(each.start_ns < record.start_ns for each in hit)
    if call.boundary == "llm":
        # A provider may rightly refuse a request that a fault has made too long.
        is_own = is_untouched or status >= 500 or status in _OUTAGES + _REFUSED_BY_A_PROVIDER
        is_own = is_own if status else _is_down(true.text)
    else:
        is_usual = is_untouched or (golden is not None and any(map(_succeeded, same_calls(record, golden.records))))
        is_own = status in _OUTAGES or (is_usual and (status >= 500 or (not status and _is_down(true.text))))
    return f"{status or ''} {true.text}".strip() if is_own else None


def _is_down(error: str) -> bool:
    return any(pattern.search(error[:ERROR_CHARACTERS]) for pattern in (SERVICE_TROUBLE, TIMED_OUT))


def _succeeded(record: Record) -> bool:
    return any(each.is_error is False for each in record.executions)


def _hit_only_strangers(run: Run, golden: Run) -> bool:
    """Whether its faults fell on calls that the golden run did not make, in place of those that it did."""
    hit = [record for record in run.records if record.armed]
    if not hit or any(any(same_calls(record, golden.records)) for record in hit):
        return False
    targets = {record.call.target for record in hit}
    usual = [record for record in golden.records if record.call.target in targets]
    return not usual or any(any(same_calls(record, run.records)) for record in usual)


def unproved_hit(run: Run) -> Reason | None:
    """Why it may have passed only because another user's call took the fault. Such a call can look just like a retry.

    Its own call was surely hit if the rule spared none, or if all that the rule matched were of one trace.
    """
    for index in sorted(run.fired) if run.may_hold_others else ():
        rule, hit = run.trial.plan.rules[index], [each for each in run.records if _was_hit_by(index, each)]
        places = {each.call.via for each in hit}
        matched = [each for each in run.records if each.call.via in places and rule.subject(each.call) is not None]
        traces = {each.trace_id for each in (*hit, *matched)}
        if not all(_was_hit_by(index, each) for each in matched) and (len(traces) > 1 or None in traces):
            return (
                f"rule {index + 1} spared some calls, and those that it hit lacked the run's trace context, so they "
                "may be other traffic. Pass traceparent on, or say other_users: false if nobody else uses the stack",
            )
    return None


def _was_hit_by(rule: int, record: Record) -> bool:
    return any(each.injection.rule == rule and each.injection.outcome == "applied" for each in record.armed)


def _unreadable(run: Run) -> Iterator[Reason]:
    """What a function returned must be legible, or a clause on it would check nothing."""
    finish, expect = run.finish, run.trial.case.expect
    unread = unread_types(finish.value) if finish.value is not None else []
    if unread and (expect.output_lacks or (expect.is_default and finish.output == f'"<{unread[0]}>"')):
        yield (
            f"it returned a {unread[0]}, which cannot be compared between runs. "
            "Return text, JSON's types, a dataclass or a pydantic model",
        )
    elif (
        expect.output_lacks and not run.trial.plan.rules and finish.has_answer and finish.output.strip() in ("", "null")
    ):
        yield ("it has no output with no fault, so output_lacks would check nothing",)


def idle_rules(run: Run) -> Iterator[Reason]:
    """The rules that the trial needed, and that changed no call."""
    fired = run.fired
    for index, rule in enumerate(run.trial.plan.rules if run.trial.needs_every_rule or not fired else ()):
        before, target, after = describe_rule(rule).partition(f" on {rule.target}")
        named = (f"rule {index + 1} ({before}", *((" on ", Name(rule.target)) if target else ()), after)
        matches = run.matches.get(index, 0)
        if index in fired:
            continue
        if outcome_of(index, run.injections) != "never_fired":
            yield *named, f") fired and changed nothing: {rule.effect.no_effect_reason}"
        elif matches:
            chance = f", each with probability {rule.probability:g}" if rule.probability < 1 else ""
            yield *named, f") never fired: it matched {counted(matches, 'call')}{chance}"
        else:
            yield *named, ") never fired: it matched no call"
