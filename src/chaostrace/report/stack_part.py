"""What `run` and `explore` found, for the page."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.report.waterfall import Detail
from chaostrace.runner.records import WORST_FIRST
from chaostrace.runner.results import Cell, Exploration, Result
from chaostrace.store.ledger import Ledger, StoredExperiment
from chaostrace.traces.store import TraceStore


@dataclass(frozen=True)
class Matrix:
    """A table of faults against call sites. Rows and columns with a silent failure come first."""

    sites: Sequence[tuple[str, int]]
    rows: Mapping[str, Mapping[tuple[str, int], Cell]]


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
        rows: dict[str, dict[tuple[str, int], Cell]] = defaultdict(dict)
        singles = (cell for cell in self.report.matrix if len(cell.rules) == 1)
        for cell in sorted(singles, key=lambda cell: (WORST_FIRST.index(cell.verdict), cell.rules[0].get("times", 1))):
            (rule,) = cell.rules
            rows[rule["fault"]].setdefault((rule["target"], rule["call"]), cell)
        sites = list(dict.fromkeys(site for cells in rows.values() for site in cells))
        targets = [target for target, _ in sites]
        return Matrix(sorted(sites, key=lambda site: (targets.index(site[0]), site[1])), rows)

    def failure_number(self, cell: Cell) -> int | None:
        """The number, from 1, of the shrunk failure that this cell led to."""
        assert isinstance(self.report, Exploration)
        same = (
            number
            for number, failure in enumerate(self.report.failures, 1)
            if failure.verdict == cell.verdict and _places(failure.rules) == _places(cell.rules)
        )
        return next(same, None)

    def command(self, plan: str | None = None) -> str:
        if (plan := plan or self.stored.plan) is None:
            return ""
        flags = json.loads(self.stored.record).get("flags", [])
        if isinstance(report := self.report, Result) and report.faulted:
            # The seed of the repeat that is shown.
            shown = (report.verdict, report.faulted.seconds)
            flags += [f"--seed={each.seed}" for each in report.repeats if (each.verdict, each.seconds) == shown][:1]
        return f"chaostrace run {shlex.join([plan, *flags])} -- {self.stored.subject}"

    def results(self) -> list[tuple[Result, str]]:
        """The results to show, each with the command that reproduces it."""
        if isinstance(self.report, Result):
            return [(self.report, self.command())]
        return [(failure.result, self.command(failure.plan)) for failure in self.report.failures]

    def trace_ids(self) -> list[str]:
        return [run.trace_id for result, _ in self.results() for run in (result.golden, result.faulted) if run]

    def details(self, store: Path) -> Iterator[Detail]:
        traces = TraceStore(store).load(self.trace_ids())
        for result, command in self.results():
            shown, twin = (result.faulted, result.golden) if result.faulted else (result.golden, None)
            if shown and shown.trace_id in traces:
                truth = [each.model_dump() | {"component": each.target} for each in result.injections]
                faults = dict.fromkeys(f"{each.fault} in {each.target}" for each in result.injections)
                yield Detail(
                    traces[shown.trace_id],
                    traces.get(twin.trace_id) if twin else None,
                    " and ".join(faults) or "No fault was injected",
                    [
                        ("Program", self.stored.subject),
                        ("Verdict", result.verdict),
                        *(("Why", r) for r in result.reasons),
                    ],
                    {"evidence": Diagnosis(trace_id=shown.trace_id, findings=result.findings, notes=result.notes)},
                    truth,
                    (twin.output if twin else None, shown.output or shown.error),
                    command,
                )


def stack_parts(store: Path, only: int | None = None) -> list[StackPart]:
    """One part for each stored `run` or `explore`, the latest first."""
    ledger = Ledger(store)
    return [
        StackPart(stored, (Result if stored.command == "run" else Exploration).model_validate_json(stored.record))
        for stored in (ledger.experiments(only) if ledger.path.exists() else ())
    ]


def _places(rules: Sequence[Mapping[str, Any]]) -> set[tuple[str, str]]:
    return {(rule["fault"], rule["target"]) for rule in rules}
