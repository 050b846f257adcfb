"""What `run` and `explore` found, for the page."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from chaostrace.chaos.censor import is_withheld
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.report.detail import Detail
from chaostrace.report.endings import answering, result_of
from chaostrace.report.matrix import Matrix
from chaostrace.report.mentions import mentioned_spans
from chaostrace.report.writes import MOST_WRITES, write_rows
from chaostrace.runner.diagnosis import is_recorded
from chaostrace.runner.model import WORST_FIRST
from chaostrace.runner.output import text
from chaostrace.runner.output.result import Exploration, Result
from chaostrace.runner.output.schema import CaseResult, RunResult, RunSummary
from chaostrace.store.ledger import Ledger, StoredExperiment
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import Trace

_AT_A_TIME = 30


@dataclass(frozen=True)
class Shown:
    """A result that has a view of its own."""

    result: RunResult
    run: RunSummary
    command: str
    case: str | None


@dataclass(frozen=True)
class StackPart:
    stored: StoredExperiment
    report: Result | Exploration

    @property
    def when(self) -> str:
        return f"{datetime.fromtimestamp(self.stored.ended_at, UTC):%Y-%m-%d %H:%M} UTC"

    @property
    def matrix(self) -> Matrix:
        assert isinstance(self.report, Exploration)
        return Matrix.of(self.report)

    @property
    def cases(self) -> list[CaseResult]:
        """A suite's cases: those that failed first, and last those that no fault reached."""

        def rank(case: CaseResult) -> tuple[bool, bool, bool, int]:
            return case.sound and not case.reached, case.accepted, case.blind_spot, WORST_FIRST.index(case.verdict)

        return sorted(self.report.cases, key=rank) if isinstance(self.report, Result) else []

    @property
    def case_counts(self) -> Counter[str]:
        return Counter(map(standing_of, self.cases))

    @property
    def verb(self) -> str:
        """A replay is stored as a run. Only its arguments begin with one that is no flag: its trace."""
        return "replay" if self._flags and not self._flags[0].startswith("--") else self.stored.command

    @cached_property
    def _record(self) -> dict[str, Any]:
        """It says how the result was made, too."""
        return dict(json.loads(self.stored.record))

    @property
    def _flags(self) -> Sequence[str]:
        return tuple(self._record.get("flags", ()))

    def command(self, plan: str | None = None, case: str | None = None) -> str:
        """It runs the whole result again, or else one case."""
        flags, report = list(self._flags), self.report
        if self.verb == "replay":
            return f"chaostrace replay {shlex.join(flags)} -- {self.stored.subject}"
        if (plan := plan or self.stored.plan) is None or self._record.get("is_function"):
            return ""
        if case is not None:
            flags.append(f"--case={case}")
        if isinstance(report, Result):
            if report.repeats:
                flags.append(f"--seed={text.worst_seed(report)}")
            elif repeats := next((each.repeats for each in report.cases if each.repeats), None):
                flags += [f"--seed={repeats[0].seed}", *[f"--repeat={len(repeats)}"] * (len(repeats) > 1)]
            if report.min_pass_rate is not None and case is None:
                flags.append(f"--min-pass-rate={report.min_pass_rate}")
        return f"chaostrace run {shlex.join([plan, *flags])} -- {self.stored.subject}"

    def trace_ids(self) -> list[str]:
        return [each.run.trace_id for each in self.shown()]

    def details(self, store: Path) -> Iterator[Detail]:
        shown = self.shown()
        for start in range(0, len(shown), _AT_A_TIME):
            batch = shown[start : start + _AT_A_TIME]
            runs = (run for each in batch for run in (each.result.golden, each.result.faulted) if run)
            ids = [*(run.trace_id for run in runs), *filter(None, (each.result.incident for each in batch))]
            traces = TraceStore(store).load(list(dict.fromkeys(ids)))
            yield from (self._detail(each, traces) for each in batch if each.run.trace_id in traces)

    def shown(self) -> list[Shown]:
        results: list[tuple[RunResult, str, str | None]]
        if isinstance(self.report, Exploration):
            results = [(each.result, self.command(each.plan, each.case), each.case) for each in self.report.failures]
        else:
            results = [(case, self.command(case=case.name), case.name) for case in self.cases]
            results = results or [(self.report, self.command(), None)]
        return [
            Shown(result, run, command, case)
            for result, command, case in results
            if (run := result.faulted or result.golden)
        ]

    def _detail(self, shown: Shown, traces: dict[str, Trace]) -> Detail:
        result, trace = shown.result, traces[shown.run.trace_id]
        twin = result.golden if result.faulted else None
        reference = traces.get(twin.trace_id) if twin else None
        golden_answer = _answer(twin, reference) if twin else None
        if incident := None if twin else traces.get(result.incident or ""):
            reference, golden_answer = incident, result_of(answering(incident))
        facts = [
            ("Verdict", standing_of(result)),
            (
                "Incident",
                result.incident and result.incident + " (not in this store)" * (result.incident not in traces),
            ),
            ("Case", shown.case),
            ("Input", _captured(result.input) if isinstance(result, CaseResult) else None),
            ("Program", self.stored.subject),
            *(("Why", reason) for reason in result.reasons),
        ]
        truth = [
            {"fault": each.fault, "component": each.target, "span_id": each.span_id, "agent": each.agent}
            | {"call": each.call, "operator": text.injection_manner(each)}
            | {"before": _captured(each.before), "after": _captured(each.after)}
            for each in result.injections
        ]
        faults = dict.fromkeys(f"{each.fault} in {each.target}" for each in result.injections)
        diagnosis = Diagnosis(trace_id=trace.trace_id, findings=result.findings, mistakes=result.mistakes)
        remarks = [*text.repeat_lines(result), text.replies_line(result)]
        remarks += [*(f"Hint: {hint}" for hint in result.hints), *(f"Note: {note}" for note in result.notes)]
        return Detail(
            trace,
            reference,
            " and ".join(faults) or ("The replay of an incident" if result.incident else "No fault was injected"),
            [(name, value) for name, value in facts if value],
            {"evidence": diagnosis} if text.has_diagnosis(result) else {},
            None if result.incident and not truth else truth,
            (golden_answer, _answer(shown.run, trace)),
            shown.command,
            result.invented,
            text.cost_table(result),
            list(filter(None, remarks)),
            is_replay=incident is not None,
            causes=[each.span_id for each in result.causes],
            mentioned_spans=mentioned_spans(result, trace, reference),
            write_spans=[
                row.span_in(list(filter(None, (trace, reference)))) for row in write_rows(result)[:MOST_WRITES]
            ],
        )


def standing_of(result: RunResult) -> str:
    """Its verdict, with blind spots, and cases that no fault reached, apart."""
    if result.blind_spot:
        return "blind spot"
    return text.case_verdict(result) if isinstance(result, CaseResult) else result.verdict


def stack_parts(store: Path, only: int | None = None) -> list[StackPart]:
    """One part for each stored `run` or `explore`, the latest first."""
    return [
        StackPart(stored, (Result if stored.command == "run" else Exploration).model_validate_json(stored.record))
        for stored in Ledger(store).experiments(only)
    ]


def _answer(run: RunSummary, trace: Trace | None) -> str | None:
    """A summary has only the start of a long output, and the proxy's record has all of it."""
    output = trace.roots[0].output if trace and is_recorded(trace) else _captured(run.output)
    return output or run.error or output


def _captured(content: str | None) -> str | None:
    return None if content is None or is_withheld(content) else content
