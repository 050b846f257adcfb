"""Many diagnoses as a short list of problems, worst first. `diagnose` prints it, and the report shows it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from chaostrace.detectors.diagnosis import NO_TOOL_CALL, Diagnosis, Finding, Mistake
from chaostrace.taxonomy import ALL_FAULTS

Severity = Literal["harm", "failure", "delay", "slip"]
_WORST_FIRST: tuple[Severity, ...] = ("harm", "failure", "delay", "slip")
_HARMS = {"repeated_write", "false_claim", "invented_value", "wrong_arguments", "extra_action"}
"""Something wrong was done or said. So it was, too, if a guardrail did not hold."""
_SLIPS = {"refused_request", "failed_code", "blocked_output"}
"""The agent tried something, and was stopped."""
_DATED_FROM_NS = 365 * 86_400 * 10**9
"""A transcript with no date has made-up times at the start of 1970."""


@dataclass
class Problem:
    """One kind of finding or mistake in one component."""

    kind: str
    component: str
    is_mistake: bool
    example: str
    """The id of the trace in which it is surest."""
    claim: Finding | Mistake
    traces: list[str] = field(default_factory=list)
    starts_ns: list[int] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.kind} in {self.component}"

    @property
    def severity(self) -> Severity:
        fault = ALL_FAULTS.get(self.kind)
        if self.kind in _HARMS or (fault and fault.component == "guardrail"):
            return "harm"
        return "slip" if self.kind in _SLIPS else "delay" if fault and fault.fault_class == "performance" else "failure"

    @property
    def began(self) -> datetime | None:
        return moment(min(self.starts_ns, default=0))

    @property
    def last_seen(self) -> datetime | None:
        return moment(max(self.starts_ns, default=0))


class Problems:
    """Takes one diagnosis at a time, and keeps no trace."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self.undiagnosed: dict[str, str] = {}
        """The reason, by trace id."""
        self._found: dict[tuple[str, str], Problem] = {}

    @property
    def total(self) -> int:
        return self.outcomes.total()

    def add(self, diagnosis: Diagnosis, start_ns: int) -> None:
        self.outcomes[_outcome(diagnosis)] += 1
        self.notes.update(diagnosis.notes)
        if diagnosis.failure:
            self.undiagnosed[diagnosis.trace_id] = diagnosis.failure
        for kind, claim in _claims(diagnosis):
            first = Problem(kind, claim.component, isinstance(claim, Mistake), diagnosis.trace_id, claim)
            problem = self._found.setdefault((kind, claim.component), first)
            if (claim.confidence or 0) > (problem.claim.confidence or 0):
                problem.example, problem.claim = diagnosis.trace_id, claim
            if problem.traces[-1:] != [diagnosis.trace_id]:
                problem.traces.append(diagnosis.trace_id)
                problem.starts_ns += [start_ns] if moment(start_ns) else []

    def ranked(self) -> list[Problem]:
        """However rare it is, harm stands above the error that led to it."""
        return sorted(
            self._found.values(), key=lambda each: (_WORST_FIRST.index(each.severity), -len(each.traces), each.title)
        )

    def share(self, problem: Problem) -> str:
        """It never rounds to none or to all."""
        percent = 100 * len(problem.traces) / self.total
        return "under 1%" if percent < 1 else "over 99%" if 99 < percent < 100 else f"{percent:.0f}%"

    def as_json(self, problem: Problem) -> dict[str, Any]:
        return {
            "problem": problem.title,
            "kind": problem.kind,
            "component": problem.component,
            "count": len(problem.traces),
            "traces": problem.traces,
            "share": len(problem.traces) / self.total,
            "severity": problem.severity,
            "is_mistake": problem.is_mistake,
            "began": problem.began,
            "last_seen": problem.last_seen,
            "example": problem.example,
            "evidence": problem.claim.evidence,
        }


def titles_in(diagnosis: Diagnosis) -> list[str]:
    """Those of the problems that it counts towards."""
    return [f"{kind} in {claim.component}" for kind, claim in _claims(diagnosis)]


def moment(time_ns: int) -> datetime | None:
    return datetime.fromtimestamp(time_ns // 10**9, UTC) if time_ns >= _DATED_FROM_NS else None


def _claims(diagnosis: Diagnosis) -> Iterator[tuple[str, Finding | Mistake]]:
    yield from ((each.fault, each) for each in diagnosis.findings)
    yield from ((each.kind, each) for each in diagnosis.mistakes)


def _outcome(diagnosis: Diagnosis) -> str:
    if diagnosis.failure:
        return "not diagnosed"
    if diagnosis.findings or diagnosis.mistakes:
        return "with a fault" if diagnosis.findings else "with a mistake"
    return "with no tool call recognised" if NO_TOOL_CALL in diagnosis.notes else "with none found"
