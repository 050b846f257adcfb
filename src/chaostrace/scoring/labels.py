"""The ground truth of a case, which is kept apart from its trace."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from chaostrace.scoring.verdicts import Verdict

Severity = Literal["low", "medium", "high"]


class TrueFault(BaseModel):
    model_config = ConfigDict(frozen=True)

    fault: str
    component: str
    span_id: str | None = None
    """The span of the first call that the fault changed."""
    agent: str | None = None
    """Who made that call."""
    call: int | None = None
    """Its position among the calls that the rule matched, from 1."""
    severity: Severity | None = None
    operator: str | None = None
    source: str | None = None
    """For a user's own fault, its `module:Class`. Only then may `fault` be a name that the catalogue lacks."""
    needs_reference: bool = False
    """Whether it shows only beside the reference, as a plausible wrong value does."""


class Label(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    trace_id: str
    app: str = ""
    task: str = ""
    reference_id: str | None = None
    faults: tuple[TrueFault, ...] = ()
    """Empty for a control."""
    verdict: Verdict | None = None
    model: str | None = None
    """The model that drove the application."""
    split: Literal["train", "test"] | None = None

    @property
    def severity(self) -> Severity | None:
        """The highest severity among the case's faults, since that one is the easiest to detect."""
        given = [fault.severity for fault in self.faults if fault.severity]
        return max(given, key=get_args(Severity).index, default=None)


def scored_in(setting: str | None, labels: Iterable[Label]) -> list[Label]:
    """A case that nothing in its own trace gives away is not held against a detector that sees only that trace."""
    return [label for label in labels if setting != "single" or not any(each.needs_reference for each in label.faults)]


def own_faults(labels: Iterable[Label]) -> tuple[str, ...]:
    """The names of the user's own faults."""
    return tuple(sorted({fault.fault for label in labels for fault in label.faults if fault.source}))
