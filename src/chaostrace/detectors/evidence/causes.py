"""From the calls that look odd to the few where the trouble began, and what to call it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from chaostrace.detectors.evidence.memory import Memory
from chaostrace.detectors.evidence.normal import Sign, by_call, score_of
from chaostrace.detectors.evidence.traits import FAINT, FIRM
from chaostrace.detectors.reading.calls import TracedCall
from chaostrace.taxonomy import family_of

_MISROUTES = ("tool_misroute", "agent_misroute")
_DELAYS = ("tool_latency", "a2a_latency", "llm_latency")
_VAGUE = ("tool_failure", "llm_error", "a2a_timeout", "infinite_loop", "output_corruption", *_DELAYS)
_RANKS = {fault: rank for rank, fault in enumerate(("context_overflow", *_MISROUTES, "any other", *_VAGUE))}
"""Of the faults that one call points to, an earlier one would leave the marks of the later too."""
_FAR_SURER = 2
"""A call with this many times the score of another is no symptom of that, which may be a false alarm."""
_MOST_CANDIDATES, _RUNNERS_UP = 200, 5


@dataclass(frozen=True, eq=False)
class Suspect:
    call: TracedCall
    score: float
    fault: str
    component: str
    signs: Sequence[Sign]
    """Those that point to that fault, the strongest first."""
    otherwise: Sequence["Suspect"] = ()
    """The same call, under the names that fit it less well."""

    @property
    def family(self) -> str | None:
        return family_of(self.fault, "tool" if self.call.is_tool else "model" if self.call.kind == "llm" else "agent")

    @property
    def is_delay(self) -> bool:
        return self.fault in _DELAYS


def suspects(signs: Iterable[Sign], memory: Memory) -> list[Suspect]:
    """Each call that has a sign, the oddest first. It is named last, by the most telling fault with support."""
    found = []
    for call, own in by_call(signs).items():
        names, whole = [], score_of(own)
        for fault in dict.fromkeys(str(sign.seen.fault) for sign in own):
            (seen, _), *_ = alike = [sign for sign in own if sign.seen.fault == fault]
            names.append(Suspect(call, score_of(alike), fault, seen.trait.blamed(seen, memory), alike))
        supported = (each for each in names if each.score >= min(FIRM, whole / 2) or each is names[0])
        best = min(supported, key=lambda each: _RANKS.get(each.fault, _RANKS["any other"]))
        found.append(Suspect(call, whole, best.fault, best.component, best.signs, names))
    return sorted(found, key=lambda each: (-each.score, each.call.span.start_ns, each.call.span.span_id))


def root_causes(odd: Sequence[Suspect]) -> list[Suspect]:
    """Those that no other one accounts for."""
    causes: list[Suspect] = []
    for suspect in sorted(odd[:_MOST_CANDIDATES], key=lambda each: (each.call.span.end_ns, -each.call.span.start_ns)):
        if not any(_accounts_for(cause, suspect) for cause in causes):
            causes = [*(cause for cause in causes if not _accounts_for(suspect, cause)), suspect]
    return [each for each in odd if each in causes]


def runners_up(ranked: Sequence[Suspect], causes: Sequence[Suspect]) -> list[Suspect]:
    best = {(each.fault, each.component): each for each in causes}
    for each in sorted((name for suspect in ranked for name in suspect.otherwise), key=lambda each: -each.score):
        best.setdefault((each.fault, each.component), each)
    return [each for each in best.values() if each not in causes and each.score >= FAINT][:_RUNNERS_UP]


def _accounts_for(cause: Suspect, effect: Suspect) -> bool:
    first, then, is_origin = cause.call, effect.call, effect.signs[0].seen.trait.is_origin
    if (cause.family or cause.fault, cause.component) == (effect.family or effect.fault, effect.component):
        return first.span.start_ns <= then.span.start_ns or then in first.ancestors()
    if effect.score > _FAR_SURER * cause.score:
        return False
    if first in then.ancestors():
        return cause.fault in (*_MISROUTES, "duplicate_call")
    if then in first.ancestors():
        # A caller that gave up on a call, or backed off after it failed, is not where the trouble began.
        return not (is_origin or effect.fault in _MISROUTES) or (effect.is_delay and not cause.is_delay)
    # A delay changes no data, so nothing later follows from it.
    may_follow = first.span.start_ns <= then.span.start_ns and not cause.is_delay
    return may_follow and (not is_origin or (first.request is not None and first.request == then.request))
