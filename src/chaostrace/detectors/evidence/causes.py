"""From many suspicions to a few root causes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from chaostrace.detectors.evidence.calls import Call
from chaostrace.detectors.evidence.suspicion import ASSERT_FROM, Suspicion

# Of several faults on one call, an earlier one here accounts for the later ones: a misrouted call often fails too.
_PRECEDENCE = (
    "tool_misroute",
    "agent_misroute",
    "context_overflow",
    "a2a_timeout",
    "tool_failure",
    "infinite_loop",
    "output_corruption",
)
_LATENCIES = ("tool_latency", "a2a_latency")
_SECOND_CAUSE_FROM = 0.75
_MOST_CANDIDATES = 200


def combined(suspicions: Iterable[Suspicion]) -> list[Suspicion]:
    """One suspicion for each fault on each call, the strongest first."""
    groups: dict[tuple[str, Call], dict[str, Suspicion]] = defaultdict(dict)
    for suspicion in sorted(suspicions, key=lambda suspicion: (-suspicion.confidence, suspicion.evidence)):
        groups[suspicion.fault, suspicion.call].setdefault(suspicion.test, suspicion)
    merged = []
    for by_test in groups.values():
        best, *rest = by_test.values()
        # Tests of one result are far from independent, so each further one counts for half.
        doubt = (1 - best.confidence) * math.prod(1 - other.confidence / 2 for other in rest if other.confidence >= 0.3)
        told = [best, *(other for other in rest[:2] if other.confidence >= ASSERT_FROM)]
        merged.append(
            replace(
                best,
                confidence=min(1 - doubt, 0.99),
                evidence=". Also, ".join(each.evidence for each in told),
                may_be_symptom=all(each.may_be_symptom for each in told),
            )
        )
    return sorted(merged, key=lambda suspicion: (-suspicion.confidence, suspicion.call.span.start_ns))


def root_causes(ranked: Sequence[Suspicion]) -> list[Suspicion]:
    """The suspicions that are strong enough to assert, and that no other one accounts for."""
    strong = [suspicion for suspicion in ranked if suspicion.confidence >= ASSERT_FROM][:_MOST_CANDIDATES]
    causes: list[Suspicion] = []
    for suspicion in sorted(strong, key=lambda suspicion: (suspicion.call.span.end_ns, _rank(suspicion))):
        if not any(_accounts_for(cause, suspicion) for cause in causes):
            causes = [cause for cause in causes if not _accounts_for(suspicion, cause)]
            causes.append(suspicion)
    causes.sort(key=lambda cause: -cause.confidence)
    return causes[:1] + [cause for cause in causes[1:] if cause.confidence >= _SECOND_CAUSE_FROM]


def _accounts_for(cause: Suspicion, effect: Suspicion) -> bool:
    if cause.call is effect.call and effect.fault in _LATENCIES:
        # A call that was also slow has two faults, unless it was waiting, failing or carrying too much.
        return cause.fault not in ("output_corruption", "infinite_loop")
    if cause.confidence < effect.confidence - 0.2:
        return False
    if cause.call is effect.call:
        return _rank(cause) < _rank(effect)
    if cause.call in effect.call.ancestors():
        return cause.fault in ("agent_misroute", "tool_misroute")
    if effect.call in cause.call.ancestors():
        return effect.may_be_symptom
    if cause.call.request and cause.call.request == effect.call.request and effect.fault == "output_corruption":
        # Two answers to one question differ, and the other one is known to be the wrong one.
        return _rank(cause) < _rank(effect) or cause.confidence >= effect.confidence
    if cause.call.span.start_ns > effect.call.span.start_ns:
        return False
    if cause.call.name == effect.call.name and cause.fault == effect.fault:
        return True
    if cause.call.request and cause.call.request == effect.call.request and _rank(cause) < _rank(effect):
        return True
    # A delay changes no data, so nothing later follows from it.
    return effect.may_be_symptom and cause.fault not in _LATENCIES


def _rank(suspicion: Suspicion) -> int:
    return _PRECEDENCE.index(suspicion.fault) if suspicion.fault in _PRECEDENCE else len(_PRECEDENCE)
