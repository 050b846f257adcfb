"""Time that nothing accounts for: within a call, on its way to the far end, or between two steps."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from chaostrace.detectors.content import digest
from chaostrace.detectors.evidence.pace import NOISE_SECONDS, Pace
from chaostrace.detectors.evidence.traits import Amount, Observation
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.delivery import finest_name, was_cancelled
from chaostrace.detectors.reading.exchanges import after_lost_spans, exchanges, user_turns
from chaostrace.detectors.reading.pauses import pauses

DELAY = Amount("delay", is_origin=True, noise=NOISE_SECONDS)
TRANSIT, ABANDONED = replace(DELAY, usual=0.15), Amount("abandoned", noise=NOISE_SECONDS)
MODEL_TIME = Amount("model time", noise=0.3, tail=0.15)

_REMOTE = ("tool", "memory", "delegation")
_NOTICEABLE_SECONDS = 0.2
"""A busy machine can hold up any step by this much."""
_PERSON_SECONDS = 1.0
"""A user who ever takes this long is a person, and may take any time."""


def observe(run: Run, pace: Pace) -> Iterator[Observation]:
    for trait, call, peers, seconds, fault, about in _times(run, pace) if run.trace.is_timed else ():
        yield trait.of(call, peers, seconds, fault if seconds > _NOTICEABLE_SECONDS else None, f"{about}, in seconds,")


def _times(run: Run, pace: Pace) -> Iterator[tuple[Amount, TracedCall, object, float, str | None, str]]:
    for call, seconds in pace.unexplained(run).items():
        # One clean call says nothing of a call with other arguments, so with a single run it must be the same request.
        trait, request = (MODEL_TIME, exchanges(run)[call].request) if call.kind == "llm" else (DELAY, call.request)
        peers = (call.name, (call.kind,), digest(request or call.name))
        yield trait, call, peers, seconds, _delay(call), "the time that nothing in the call accounts for"
        if len(call.far_ends) == 1:
            seconds, routes = max(call.span.seconds - call.far_ends[0].seconds, 0), ((call.name, "way"), ("", "way"))
            yield TRANSIT, call, routes, seconds, _delay(call), "its time on the way to the far end and back"
    for call in run.of_kind("llm", "tool", "memory", "delegation"):
        # The loser of a race is cancelled too, so a call hung only if it was overdue.
        fault = finest_name(call) or "a2a_timeout" if was_cancelled(call) else None
        yield ABANDONED, call, (call.name,), call.span.seconds, fault, "the time after which it was given up"
    turns, lost = {then.span_id for _, then in user_turns(run)}, after_lost_spans(run)
    for before, after, seconds in pauses(run):
        # A pause after an error is a back-off, or a wait for approval.
        if not (before and before.span.is_error) and not (after and after.span.span_id in lost):
            # A delay on the wire shows beside a call whose span covers only the work.
            call = min(filter(None, (after, before)), key=lambda each: each.kind not in _REMOTE)
            is_users = after is not None and after.span.span_id in turns
            place, most = (before and before.kind, after and after.kind, is_users), _PERSON_SECONDS if is_users else inf
            yield DELAY, call, (place,), min(seconds, most), _delay(call), "the idle time just outside its span"


def _delay(call: TracedCall) -> str:
    return "llm_latency" if call.kind == "llm" else "tool_latency" if call.is_tool else "a2a_latency"
