"""From many suspicions to a few root causes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from chaostrace.detectors.confidence import ASSERT_FROM, FAINT, LIKELY, WEAK
from chaostrace.detectors.evidence.suspicion import Suspicion
from chaostrace.detectors.reading.calls import TracedCall

# Of several faults on one call, an earlier one here accounts for the later ones: a misrouted call often fails too.
_PRECEDENCE = (
    "tool_misroute",
    "agent_misroute",
    "context_overflow",
    "a2a_timeout",
    "tool_failure",
    "infinite_loop",
    "duplicate_call",
    "content_filter",
    "token_limit",
    "stream_cut",
    "malformed_tool_call",
    "unknown_tool",
    "memory_loss",
    "output_corruption",
)
LATENCIES = ("tool_latency", "a2a_latency", "llm_latency")
_MOST_CANDIDATES = 200
"""Each is compared with all the others."""
_MOST_TOLD = 3
_SUREST = 0.99
_FAR_SURER = 0.2
"""A cause cannot explain away an effect that is surer than itself by more than this."""


def combined(suspicions: Iterable[Suspicion]) -> list[Suspicion]:
    """One suspicion for each fault on each call, the strongest first."""
    groups: dict[tuple[str, TracedCall], dict[str, Suspicion]] = defaultdict(dict)
    for suspicion in sorted(suspicions, key=lambda suspicion: (-suspicion.confidence, suspicion.evidence)):
        groups[suspicion.fault, suspicion.call].setdefault(suspicion.test, suspicion)
    merged = []
    for by_test in groups.values():
        best, *rest = by_test.values()
        # Tests of one result are far from independent, so each further one counts for half.
        doubt = (1 - best.confidence) * math.prod(
            1 - other.confidence / 2 for other in rest if other.confidence >= WEAK
        )
        told = [best, *(other for other in rest[: _MOST_TOLD - 1] if other.confidence >= ASSERT_FROM)]
        merged.append(
            replace(
                best,
                confidence=min(1 - doubt, _SUREST),
                evidence=". Also, ".join(each.evidence for each in told),
                may_be_symptom=all(each.may_be_symptom for each in told),
                finer=next((each.finer for each in told if each.finer), None),
            )
        )
    worth_listing = (suspicion for suspicion in merged if round(suspicion.confidence, 2) >= FAINT)
    return sorted(worth_listing, key=lambda suspicion: (-suspicion.confidence, suspicion.call.span.start_ns))


def root_causes(ranked: Sequence[Suspicion]) -> list[Suspicion]:
    """The suspicions that are strong enough to assert, and that no other one accounts for."""
    strong = [suspicion for suspicion in ranked if suspicion.confidence >= ASSERT_FROM][:_MOST_CANDIDATES]
    strong = [suspicion for suspicion in strong if not any(_fills_the_pause(other, suspicion) for other in strong)]
    causes: list[Suspicion] = []
    for suspicion in sorted(strong, key=lambda suspicion: (suspicion.call.span.end_ns, _rank(suspicion))):
        if not any(_accounts_for(cause, suspicion) for cause in causes):
            causes = [cause for cause in causes if not _accounts_for(suspicion, cause)]
            causes.append(suspicion)
    causes.sort(key=lambda cause: -cause.confidence)
    return causes[:1] + [cause for cause in causes[1:] if cause.confidence >= LIKELY]


def _fills_the_pause(cause: Suspicion, idle: Suspicion) -> bool:
    """Idle time within or beside a call that is under suspicion for another reason belongs to that call."""
    if idle.pause is None or cause.pause is not None:
        return False
    return cause.call.start_ns <= idle.pause.end_ns and idle.pause.start_ns <= cause.call.end_ns


def _accounts_for(cause: Suspicion, effect: Suspicion) -> bool:
    if cause.call is effect.call and effect.fault in LATENCIES:
        # A call that was also slow has two faults, unless it was waiting, failing or carrying too much.
        return cause.fault not in ("output_corruption", "infinite_loop", "guardrail_skip")
    if effect.fault in LATENCIES and _is_backing_off(cause.call, effect.call):
        return True
    if round(effect.confidence - cause.confidence, 2) > _FAR_SURER:
        return False
    if cause.call is effect.call:
        return _rank(cause) < _rank(effect)
    if cause.call in effect.call.ancestors():
        did_it_twice = cause.fault == "duplicate_call" and (effect.may_be_symptom or effect.fault == "infinite_loop")
        return did_it_twice or cause.fault in ("agent_misroute", "tool_misroute")
    if effect.call in cause.call.ancestors():
        # A caller that gave up on slow work, or on a call that failed, is not where the trouble began.
        return effect.may_be_symptom or effect.test == "abandoned"
    if effect.test == "abandoned" and effect.may_be_symptom and cause.call.span.end_ns <= effect.call.span.end_ns:
        return True  # One failure cancels the calls beside it, and a delay uses up their time.
    if cause.call.request and cause.call.request == effect.call.request and effect.fault == "output_corruption":
        # Two answers to one question differ, and the other one is known to be the wrong one.
        return _rank(cause) < _rank(effect) or cause.confidence >= effect.confidence
    if cause.call.span.start_ns > effect.call.span.start_ns:
        return False
    if cause.fault == effect.fault and (cause.call.name == effect.call.name or _blamed(cause) == _blamed(effect)):
        return True
    if cause.call.request and cause.call.request == effect.call.request and _rank(cause) < _rank(effect):
        return True
    # A delay changes no data, so nothing later follows from it.
    return effect.may_be_symptom and cause.fault not in LATENCIES


def _is_backing_off(failed: TracedCall, slow: TracedCall) -> bool:
    """The pause before a retry shows as time spent by the caller, or as idle time beside the next call."""
    if not failed.span.is_error:
        return False
    later = (call for call in (failed.parent.children if failed.parent else ()) if call.start_ns >= failed.end_ns)
    is_next = slow.kind != "llm" and slow is min(later, key=lambda call: call.start_ns, default=None)
    return (is_next and slow.name == failed.name) or slow in failed.ancestors()


def _blamed(suspicion: Suspicion) -> str:
    return suspicion.component or suspicion.call.name


def _rank(suspicion: Suspicion) -> int:
    return _PRECEDENCE.index(suspicion.fault) if suspicion.fault in _PRECEDENCE else len(_PRECEDENCE)
