"""A detector together with the clean runs that it may see."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from chaostrace.common.progress import Progress, no_progress
from chaostrace.detectors.baseline import Baseline
from chaostrace.detectors.diagnosis import FALSE_ALARMS, NO_TOOL_CALL, Detector, Diagnosis, Finding, Mistake
from chaostrace.detectors.evidence import IN_AN_EXPERIMENT, evidence
from chaostrace.detectors.language_model import LanguageModel
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.deeds import deeds
from chaostrace.detectors.views import View
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.contenders import open_contenders
from chaostrace.store.ledger import Ledger
from chaostrace.store.sources import CleanRuns, Source, clean_runs_from
from chaostrace.traces.files import OnSkip
from chaostrace.traces.span import TRANSCRIPT_ID
from chaostrace.traces.trace import Trace, trace_characters
from chaostrace.traces.values import as_text

Claim = TypeVar("Claim", Finding, Mistake)

_LEAST_TRAFFIC, _MOST_TRAFFIC, _MOST_TRAFFIC_CHARACTERS = 20, 500, 30_000_000
_MOST_UNCOLLECTED_CHARACTERS = 20_000_000
_uncollected_characters = 0


@dataclass(frozen=True)
class Method:
    """How traces are to be diagnosed."""

    detector: str | Detector = "evidence"
    baseline: Sequence[Source] = ()
    references: Sequence[Source] = ()
    model: LanguageModel | None = None
    view: View = "structured"
    timeout_seconds: float | None = None
    progress: Progress = no_progress
    """Of learning from a large baseline."""
    source_folder: Path | None = None
    false_alarms: float | None = None
    alone: bool = False
    """Whether many traces with no baseline are judged each by itself, and not by the others."""


@dataclass(frozen=True)
class Judge:
    detector: Detector
    clean: CleanRuns
    false_alarms: float | None = None
    from_runs: frozenset[str] = frozenset()
    """The ids of traces that `run` or `explore` stored. They are judged as experiments, as they were there."""

    def learning_from(self, traces: Iterable[Trace]) -> tuple["Judge", Iterator[Trace]]:
        """Many traces with no baseline are their own. The first of them serve, so that memory stays bounded."""
        traces, first, characters = iter(traces), deque[Trace](), 0
        if self.detector is not evidence or self.clean.baseline:
            return self, traces
        failure = None
        try:
            while (
                len(first) < _MOST_TRAFFIC and characters < _MOST_TRAFFIC_CHARACTERS and (trace := next(traces, None))
            ):
                first.append(trace)
                characters += trace_characters(trace)
        except ChaostraceError as error:
            failure = error  # The traces before it are still judged.

        def again() -> Iterator[Trace]:
            while first:
                yield first.popleft()
            if failure:
                raise failure
            yield from traces

        sample = tuple(each for each in first if each.trace_id not in self.from_runs)
        if len(sample) < _LEAST_TRAFFIC:
            return self, again()
        return replace(
            self, clean=replace(self.clean, baseline=Baseline(partial(tuple, sample), is_traffic=True))
        ), again()

    def __call__(self, trace: Trace) -> Diagnosis:
        baseline, references = self.clean.baseline, self.clean.references_for(trace)
        if self.detector is evidence:
            rate = self.false_alarms or (IN_AN_EXPERIMENT if trace.trace_id in self.from_runs else FALSE_ALARMS)
            diagnosis = evidence(trace, baseline=baseline, reference=references, false_alarms=rate)
        else:
            # Other detectors take one reference, so any further ones join the baseline. The trace itself leaves it.
            others = [each for each in (*baseline, *references[1:]) if each.trace_id != trace.trace_id]
            diagnosis = self.detector(trace, baseline=others, reference=next(iter(references), None))
        _collect_garbage_after(trace)
        return in_terms_of_source(trace, diagnosis)


def _collect_garbage_after(trace: Trace) -> None:
    """A detector's tree of calls is cyclic. Python collects by count, and would let many long prompts pile up."""
    global _uncollected_characters
    _uncollected_characters += trace_characters(trace)
    if _uncollected_characters >= _MOST_UNCOLLECTED_CHARACTERS:
        _uncollected_characters = 0
        gc.collect()


def in_terms_of_source(trace: Trace, diagnosis: Diagnosis) -> Diagnosis:
    """Adds a transcript's id and steps. A trace that was read only in part is never called healthy."""
    update: dict[str, Any] = {}
    if trace.of_kind("llm") and not trace.of_kind("tool", "delegation") and not deeds(Run(trace)):
        diagnosis = diagnosis.model_copy(update={"notes": (NO_TOOL_CALL, *diagnosis.notes)})
    if not trace.is_timed:
        spans = {span.span_id: span for span in trace.spans}
        update["transcript_id"] = as_text(trace.roots[0].attributes.get(TRANSCRIPT_ID))
        update["findings"] = tuple(
            _at_step(each, spans[each.span_id].step) if each.span_id in spans else each for each in diagnosis.findings
        )
        update["mistakes"] = tuple(
            _at_step(each, spans[each.span_id].request_step) if each.span_id in spans else each
            for each in diagnosis.mistakes
        )
    if unread := trace.unread_fields:
        doubt = f"its spans have fields that were not understood, and may tell of a failure: {', '.join(unread[:10])}"
        if diagnosis.findings or diagnosis.failure:
            update["notes"] = (*diagnosis.notes, f"Some of {doubt}.")
        else:
            update["failure"] = f"no fault was found, but {doubt}. If they do not, remove them"
    return diagnosis.model_copy(update=update) if update else diagnosis


def _at_step(claim: Claim, step: int | None) -> Claim:
    """A step that the detector gave itself stands."""
    return claim.model_copy(update={"step": step}) if claim.step is None else claim


@contextmanager
def open_judge(method: Method, store: Path, on_skip: OnSkip | None = None) -> Iterator[Judge]:
    """Checks the detector's name before the clean runs are read, since reading them may take long."""
    with _open_detector(method) as detector:
        clean = clean_runs_from(method.baseline, method.references, store, on_skip, method.progress)
        results = Ledger(store).holdings()[1] if method.detector == "evidence" else {}
        yield Judge(detector, clean, method.false_alarms, frozenset().union(*results.values()))


@contextmanager
def _open_detector(method: Method) -> Iterator[Detector]:
    if method.false_alarms is not None:
        if method.detector not in ("evidence", evidence):
            raise ChaostraceError("only the evidence detector bounds its false alarms. Leave out --false-alarms")
        if not 0 < method.false_alarms < 1:
            raise ChaostraceError(
                f"--false-alarms must be above 0 and below 1, such as 0.05, not {method.false_alarms}"
            )
    if method.source_folder is not None:
        if method.detector != "investigator":
            raise ChaostraceError("only the investigator reads source. Add --detector investigator")
        if not method.source_folder.is_dir():
            raise ChaostraceError(f"--source must be a folder, and {method.source_folder} is not one")
    if not isinstance(method.detector, str):
        yield method.detector
        return
    if "," in method.detector:
        raise ChaostraceError(f"give one detector, and not the list {method.detector!r}. `detect` takes several")
    with open_contenders(
        [method.detector], method.model, method.view, (), method.timeout_seconds, method.source_folder
    ) as (chosen,):
        if method.model and not chosen.model:
            raise ChaostraceError(f"the {method.detector} detector uses no model. Add --detector llm")
        yield chosen.detector
