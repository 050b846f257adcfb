"""Stored traces that have no label, with what `evidence` finds in them."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chaostrace.common.progress import Progress
from chaostrace.detectors.content import brief
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.detectors.evidence import evidence
from chaostrace.diagnoser.judge import Judge
from chaostrace.report.conversation import messages_in
from chaostrace.report.detail import Detail
from chaostrace.report.endings import last_error
from chaostrace.report.problems import Problems, moment
from chaostrace.store.ledger import Ledger
from chaostrace.store.sources import CleanRuns, each_trace
from chaostrace.traces.span import Span
from chaostrace.traces.store import TraceStore, TraceSummary
from chaostrace.traces.trace import MAX_SPANS, Trace, TraceTooLargeError
from chaostrace.traces.values import as_text

_CLOSING_CHARACTERS = 2_000


@dataclass(frozen=True)
class LastError:
    span_id: str
    name: str
    message: str

    @classmethod
    def of(cls, span: Span) -> "LastError":
        return cls(span.span_id, (span.component or span.name)[:200], brief(span.error or "no message", 200))


@dataclass(frozen=True)
class Listed:
    summary: TraceSummary
    diagnosis: Diagnosis
    is_timed: bool = True
    error: LastError | None = None
    """Unless the diagnosis speaks of it."""

    @classmethod
    def of(cls, summary: TraceSummary, trace: Trace, diagnosis: Diagnosis) -> "Listed":
        failed = last_error(trace)
        is_explained = diagnosis.findings or any(
            failed and each.span_id == failed.span_id for each in diagnosis.mistakes
        )
        error = LastError.of(failed) if failed and not is_explained else None
        return cls(summary, diagnosis, trace.is_timed, error)

    @property
    def name(self) -> str:
        return self.diagnosis.transcript_id or self.summary.root_name

    @property
    def is_flagged(self) -> bool:
        return bool(self.diagnosis.findings or self.diagnosis.mistakes)

    @property
    def started(self) -> str:
        return f"{start:%Y-%m-%d %H:%M}" if (start := moment(self.summary.start_ns)) else "not recorded"


@dataclass(frozen=True)
class TracesPart:
    store: Path
    listed: Sequence[Listed]
    """The problems' examples come first, and then the others that have a finding, a mistake or an error."""
    problems: Problems
    baseline_runs: int
    is_own_baseline: bool

    @classmethod
    def of(cls, store: Path, clean: CleanRuns, progress: Progress) -> "TracesPart":
        ledger = Ledger(store)
        # A trace that `run` or `explore` reported on is shown there, with the diagnosis that it was given then.
        benchmarks, results = ledger.holdings()
        labelled = set(ledger.arriving()).union(*benchmarks.values(), *results.values())
        summaries = [each for each in TraceStore(store).summaries() if each.trace_id not in labelled]
        listed = [
            Listed(each, Diagnosis(trace_id=each.trace_id, failure=str(TraceTooLargeError(each.trace_id))))
            for each in summaries
            if each.spans > MAX_SPANS
        ]
        readable = [each for each in summaries if each.spans <= MAX_SPANS]
        given = Judge(evidence, clean)
        judge, traces = given.learning_from(each_trace(store, [each.trace_id for each in readable]))
        for summary, trace in zip(readable, traces, strict=True):
            listed.append(Listed.of(summary, trace, judge(trace)))
            progress("Unlabelled traces", len(listed), len(summaries))
        problems = Problems()
        for each in listed:
            problems.add(each.diagnosis, each.summary.start_ns)
        examples = {problem.example for problem in problems.ranked()}
        listed.sort(key=lambda each: (each.summary.trace_id not in examples, not each.is_flagged, not each.error))
        return cls(store, listed, problems, len(clean.baseline), judge is not given)

    @property
    def unexplained_errors(self) -> list[Listed]:
        """The traces that have a failed span, and no finding or mistake."""
        return [each for each in self.listed if each.error and not each.is_flagged]

    def command(self, verb: str, trace_id: str) -> str:
        return f"chaostrace {verb} {trace_id} --store {shlex.quote(str(self.store))}"

    def details(self) -> Iterator[Detail]:
        readable = [each for each in self.listed if each.summary.spans <= MAX_SPANS]
        traces = each_trace(self.store, [each.summary.trace_id for each in readable])
        for each, trace in zip(readable, traces, strict=True):
            yield Detail(
                trace,
                None,
                each.name[:200],
                [("Started (UTC)", each.started), ("Spans", f"{each.summary.spans:,}")],
                {"evidence": each.diagnosis},
                command=self.command("show", trace.trace_id),
                remarks=[
                    f"After the last reply, {message.role}: {brief(message.text, _CLOSING_CHARACTERS)}"
                    for message in messages_in(as_text(trace.closing_messages) or "") or ()
                ],
            )
