"""The answers, which are kept apart from the traces."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from chaostrace.scoring.verdicts import Verdict

Severity = Literal["low", "medium", "high"]


class TrueFault(BaseModel):
    model_config = ConfigDict(frozen=True)

    fault: str
    component: str
    span_id: str | None = None
    """The first call that was hit."""
    agent: str | None = None
    """Who made that call."""
    call: int | None = None
    """Its position among the calls that the rule matched, from 1."""
    severity: Severity | None = None
    operator: str | None = None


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
        """A case with several faults is as easy as its harshest."""
        given = [fault.severity for fault in self.faults if fault.severity]
        return max(given, key=get_args(Severity).index, default=None)
