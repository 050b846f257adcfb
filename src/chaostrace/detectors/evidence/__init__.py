"""The `evidence` detector: offline, deterministic, and with no knowledge of any particular system.

`observers` say what each call shows, `traits` how surprising that is beside clean runs, `normal` how odd a healthy run
can look, and `causes` where the trouble began.
"""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from chaostrace.detectors.baseline import Baseline
from chaostrace.detectors.diagnosis import FALSE_ALARMS, Diagnosis, Finding
from chaostrace.detectors.evidence.causes import Suspect, root_causes, runners_up, suspects
from chaostrace.detectors.evidence.normal import Normal
from chaostrace.detectors.evidence.notes import notes_on
from chaostrace.detectors.evidence.traits import HINT, PLAIN
from chaostrace.detectors.familiar import Familiar
from chaostrace.detectors.mistakes import mistakes_in
from chaostrace.detectors.reading.calls import Run
from chaostrace.traces.conventions import code_location
from chaostrace.traces.trace import Trace

IN_AN_EXPERIMENT = 0.3
"""The rate of false alarms to allow where a fault is known to have been injected, and the question is only where."""

_CHANCES = 5
"""About how many independent ways a healthy run has to look odd."""


def evidence(
    trace: Trace,
    *,
    baseline: Sequence[Trace] = (),
    reference: Trace | Sequence[Trace] | None = None,
    false_alarms: float = FALSE_ALARMS,
    with_mistakes: bool = True,
) -> Diagnosis:
    """Find the calls that are odder than any in all but `false_alarms` of the clean runs, and blame the origins."""
    given = (reference,) if isinstance(reference, Trace) else tuple(reference or ())
    normal, references = _including(_normal(trace, baseline), given)
    normal, run = normal.apart_from(trace), Run(trace)
    ranked = suspects(normal.signs(run), normal.memory)
    # Conformal prediction: a healthy run is as likely to take any rank among the clean ones.
    clean = sorted(normal.scores.values(), reverse=True)
    ranks = int(round(false_alarms * (len(clean) + 1), 9))
    beaten = clean[min(max(ranks, 1), len(clean)) - 1] if clean else 0
    # The rate is a bound and no budget: however tidy the clean runs are, a finding needs real evidence.
    threshold = max(math.nextafter(beaten, math.inf), min(math.log(_CHANCES / false_alarms), PLAIN))
    causes = root_causes([each for each in ranked if each.score >= threshold])
    broken = [cause.call for cause in causes if not cause.is_delay and cause.fault != "skipped_call"]
    familiar = Familiar().including(references) if normal.is_traffic else normal.familiar
    top = ranked[0].score if ranked else 0
    return Diagnosis(
        trace_id=trace.trace_id,
        findings=tuple(_finding(trace, each, normal, threshold) for each in causes),
        mistakes=mistakes_in(run, references, familiar, broken) if with_mistakes else (),
        alternatives=tuple(_finding(trace, each, normal, threshold) for each in runners_up(ranked, causes)),
        p_value=(1 + sum(score >= top for score in clean)) / (1 + len(clean)) if ranks else None,
        notes=tuple(notes_on(run, normal, false_alarms)),
    )


def _normal(trace: Trace, baseline: Sequence[Trace]) -> Normal:
    """Cached, because many traces are judged against the same runs. A baseline that holds the trace is traffic."""
    if not isinstance(baseline, Baseline):
        return _learnt(tuple(baseline), any(each.trace_id == trace.trace_id for each in baseline))
    is_traffic = baseline.is_traffic or trace.trace_id in baseline.trace_ids
    name = "traffic" if is_traffic else "evidence"
    return baseline.kept(name, lambda: Normal.of(baseline, is_traffic, baseline.progress))


@lru_cache(maxsize=2)
def _learnt(baseline: tuple[Trace, ...], is_traffic: bool) -> Normal:
    return Normal.of(baseline, is_traffic)


@lru_cache(maxsize=8)
def _including(normal: Normal, references: tuple[Trace, ...]) -> tuple[Normal, list[Run]]:
    runs = list(map(Run, references))
    return normal.including(runs) if runs else normal, runs


def _finding(trace: Trace, suspect: Suspect, normal: Normal, threshold: float) -> Finding:
    call, (best, *others) = suspect.call, suspect.signs
    told = [best, *(sign for sign in others[:2] if sign.surprise >= HINT)]
    said = ". Also, ".join(seen.trait.evidence(seen, normal.memory) for seen, _ in told)
    # A task that went astray may have named its agent in a garbled or roundabout way.
    agents = {*normal.familiar.agents, *(span.component or "" for span in trace.of_kind("agent", "delegation"))}
    meant = get_close_matches(suspect.component, sorted(agents), 1) if suspect.fault == "agent_misroute" else []
    return Finding(
        fault=suspect.fault,
        family=suspect.family,
        component=meant[0] if meant else suspect.component,
        span_id=call.span.span_id,
        agent=call.span.agent,
        confidence=round(min(1 - 0.5 ** (suspect.score / threshold), 0.99), 2),
        evidence=f"{call.name} (span {call.span.span_id}): {said}.",
        source=next(filter(None, map(code_location, [call.span, *call.far_ends, *trace.ancestors(call.span)])), None),
    )
