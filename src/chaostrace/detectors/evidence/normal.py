"""What is learnt from clean runs, and how far each test can be trusted on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from chaostrace.detectors.evidence.calls import Run
from chaostrace.detectors.evidence.checks.abandoned import Abandoned
from chaostrace.detectors.evidence.checks.divergence import Divergence
from chaostrace.detectors.evidence.checks.duplicates import Duplicates
from chaostrace.detectors.evidence.checks.failures import Failures
from chaostrace.detectors.evidence.checks.forgetting import Forgetting
from chaostrace.detectors.evidence.checks.guardrails import Guardrails
from chaostrace.detectors.evidence.checks.loops import Loops
from chaostrace.detectors.evidence.checks.model_replies import ModelReplies
from chaostrace.detectors.evidence.checks.model_timing import ModelTiming
from chaostrace.detectors.evidence.checks.requests import Requests
from chaostrace.detectors.evidence.checks.results.facts import Facts
from chaostrace.detectors.evidence.checks.results.forms import Forms
from chaostrace.detectors.evidence.checks.results.gaps import Gaps
from chaostrace.detectors.evidence.checks.results.relations import Relations
from chaostrace.detectors.evidence.checks.routing import Routing
from chaostrace.detectors.evidence.checks.sizes import Sizes
from chaostrace.detectors.evidence.checks.skipped_checks import SkippedChecks
from chaostrace.detectors.evidence.checks.tasks import Tasks
from chaostrace.detectors.evidence.checks.timing import Timing
from chaostrace.detectors.evidence.suspicion import ASSERT_FROM, Check, Clean, Suspicion
from chaostrace.traces.trace import Trace

CHECKS: tuple[type[Check], ...] = (
    Failures,
    Sizes,
    Loops,
    Timing,
    Routing,
    Requests,
    Guardrails,
    Forms,
    Relations,
    Facts,
    Gaps,
    Divergence,
    Abandoned,
    Tasks,
    Duplicates,
    ModelReplies,
    ModelTiming,
    Forgetting,
    SkippedChecks,
)

_FOLDS = 6
_FEWEST_TO_REHEARSE = 4


class Normal:
    def __init__(self, clean: Clean, false_alarms: Sequence[Sequence[Suspicion]] = ()) -> None:
        """`false_alarms` has, for each baseline run, what the checks said of it when they had not seen it."""
        self.clean = clean
        self._checks = [check(clean) for check in CHECKS]
        self._rehearsed = len(false_alarms)
        self._strongest: dict[str, list[float]] = {}
        for alarms in false_alarms:
            for test in {alarm.test for alarm in alarms}:
                self._strongest.setdefault(test, []).append(max(a.confidence for a in alarms if a.test == test))
        self._on_component = Counter(key for alarms in false_alarms for key in {(a.test, a.call.name) for a in alarms})

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for check in self._checks:
            for suspicion in check.suspicions(run):
                if suspicion.confidence > 0.05:
                    yield replace(suspicion, confidence=suspicion.confidence * self._trust(suspicion))

    def _trust(self, suspicion: Suspicion) -> float:
        """A test that cried wolf on the baseline, as loudly as this or about the same component, counts for less."""
        as_loud = sum(alarm >= suspicion.confidence - 0.1 for alarm in self._strongest.get(suspicion.test, ()))
        if not as_loud:
            return 1.0
        about_this = self._on_component[suspicion.test, suspicion.call.name]
        return max(0.3, 1 - (1.5 * as_loud + 2 * about_this) / self._rehearsed)


@lru_cache(maxsize=4)
def learn(baseline: tuple[Trace, ...], reference: Trace | None, specific: bool) -> Normal:
    """Cached, because many traces are judged against the same clean runs."""
    runs, false_alarms = _rehearse(baseline)
    if reference is None:
        return Normal(Clean(runs, None, specific), false_alarms)
    golden = Run(reference)
    others = [run for run in runs if run.trace.trace_id != reference.trace_id]
    return Normal(Clean([*others, golden], golden, specific), false_alarms)


@lru_cache(maxsize=2)
def _rehearse(baseline: tuple[Trace, ...]) -> tuple[list[Run], list[list[Suspicion]]]:
    """Cross-validation: judge each clean run by the others, to see which tests raise false alarms on this system."""
    runs = [Run(trace) for trace in baseline]
    false_alarms = []
    for fold in range(_FOLDS if len(runs) >= _FEWEST_TO_REHEARSE else 0):
        if held_out := runs[fold::_FOLDS]:
            normal = Normal(Clean([run for number, run in enumerate(runs) if number % _FOLDS != fold]))
            false_alarms += [[s for s in normal.suspicions(run) if s.confidence >= ASSERT_FROM] for run in held_out]
    return runs, false_alarms
