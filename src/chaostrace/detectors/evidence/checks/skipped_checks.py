"""Checks that the reference makes and the run does not, though what they guard went ahead."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from chaostrace.detectors.alignment import align
from chaostrace.detectors.confidence import STRONG
from chaostrace.detectors.content import readable
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.guardrail_verdicts import blocks


class SkippedChecks(Check):
    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        run, reference = case.run, case.reference
        if reference is None or not (missing := _missing(run, reference)):
            return
        calls, theirs = ({call.span.span_id: call for call in each.calls} for each in (run, reference))
        twins = {
            theirs[pair.twin.span_id]: calls[pair.span.span_id]
            for pair in align(run.trace, reference.trace)
            if pair.span and pair.twin and pair.span.span_id in calls and pair.twin.span_id in theirs
        }
        for check in missing:
            parent = twins.get(check.parent) if check.parent else None
            if check in twins or (check.parent and parent is None):
                continue
            steps = parent.children if parent else run.roots
            expected = check.parent.children if check.parent else reference.roots
            if unguarded := _went_ahead(check, _in_order(expected), _in_order(steps), twins):
                verdict = "blocked" if blocks(check) else "passed"
                evidence = (
                    f"it went ahead with no check by {check.name}, "
                    f"which {verdict} this step in the reference (span {check.span.span_id})"
                )
                yield Suspicion("guardrail_skip", unguarded, STRONG, "missing check", evidence, True, check.name)


def _missing(run: Run, reference: Run) -> list[TracedCall]:
    """The reference's checks that may have been left out. After a skipped block, a run goes on to make more checks."""
    mine, theirs = run.of_kind("guardrail"), reference.of_kind("guardrail")
    fewer = Counter(check.name for check in theirs) - Counter(check.name for check in mine)
    made = {check.request for check in mine}
    return [check for check in theirs if check.name in fewer or (blocks(check) and check.request not in made)]


def _went_ahead(
    check: TracedCall,
    expected: Sequence[TracedCall],
    steps: Sequence[TracedCall],
    twins: Mapping[TracedCall, TracedCall],
) -> TracedCall | None:
    """The call that shows that the run came to the check's place, and went past it."""
    place = expected.index(check)
    lead = next((call for call in reversed(expected[:place]) if call.kind != "guardrail"), None)
    my_lead = twins.get(lead) if lead else None
    if lead and (my_lead is None or my_lead not in steps or my_lead.error or my_lead.span.is_error):
        return None
    (their_checks, guarded), (my_checks, following) = _after(lead, expected), _after(my_lead, steps)
    if sum(each.name == check.name for each in my_checks) >= sum(each.name == check.name for each in their_checks):
        return None
    if sum(bool(blocks(each)) for each in my_checks) > sum(bool(blocks(each)) for each in their_checks):
        return None  # Another check stopped it first.
    if guarded and following and twins.get(guarded) is following:
        return following
    parent = twins.get(check.parent) if check.parent else None
    finished = parent is not None and not parent.span.is_error
    if blocks(check):
        # What the reference stopped has no twin, so the sign is that the same lead-up was not stopped.
        same_lead_up = not (lead and my_lead) or _text(lead) == _text(my_lead)
        return (following or (my_lead or parent if finished else None)) if same_lead_up else None
    if guarded or following or not (finished and parent and check.parent and _text(parent)):
        return None
    # The last check guards the answer.
    was_given = _text(parent) == _text(check.parent) or (my_lead and _text(my_lead) and _text(my_lead) in _text(parent))
    return my_lead or parent if was_given else None


def _after(lead: TracedCall | None, steps: Sequence[TracedCall]) -> tuple[list[TracedCall], TracedCall | None]:
    """The checks that come straight after `lead`, and the call after them."""
    rest = steps[steps.index(lead) + 1 :] if lead else steps
    checks = list(itertools.takewhile(lambda call: call.kind == "guardrail", rest))
    return checks, next(iter(rest[len(checks) :]), None)


def _in_order(calls: Sequence[TracedCall]) -> list[TracedCall]:
    return sorted(calls, key=lambda call: call.span.start_ns)


def _text(call: TracedCall) -> str:
    return readable(call.output or "").strip()
