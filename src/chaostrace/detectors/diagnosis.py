"""What a detector is given, and what it answers."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, model_validator

from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.trace import Trace

Setting = Literal["single", "baseline", "reference"]
SETTINGS: tuple[Setting, ...] = ("single", "baseline", "reference")
FALSE_ALARMS = 0.05
"""The share of healthy runs that may get a finding, unless the user gives another."""
NO_TOOL_CALL = (
    "No tool call was recognised. If the agent made any, they are in a form that is not read, and were not judged."
)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Finding(_Frozen):
    fault: str
    """The finest name that the evidence supports."""
    family: str | None = None
    """The one of the benchmark's ten faults that it falls under. Each of those is its own family."""
    component: str
    span_id: str | None = None
    agent: str | None = None
    """Who made the call. If a detector does not say, it is read from the trace."""
    confidence: float | None = None
    evidence: str = ""
    source: str | None = None
    """`file:line`, where the span or one above it has `code.*` attributes."""
    step: int | None = None
    """In a transcript, the number of the message."""

    @model_validator(mode="before")
    @classmethod
    def _with_own_family(cls, given: Any) -> Any:
        fault = given.get("fault") if isinstance(given, dict) else None
        return given | {"family": fault} if isinstance(fault, str) and fault in BENCHMARK_FAULTS else given


class Mistake(_Frozen):
    """The agent's own error, with nothing wrong around it."""

    kind: str
    """One of `taxonomy.MISTAKES`."""
    component: str
    """The tool that it concerns, or else the agent or model that made it."""
    span_id: str | None = None
    agent: str | None = None
    confidence: float | None = None
    evidence: str = ""
    step: int | None = None
    """In a transcript, the number of the agent's message."""


class Usage(_Frozen):
    """What a model's replies took to make, whether or not they came from the cache this time."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when the model's price is not known."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            cached_calls=self.cached_calls + other.cached_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
        )


class InvestigationStep(_Frozen):
    """One use of a tool by a detector's model, and what the model was shown."""

    action: str
    argument: str
    result: str


class Diagnosis(_Frozen):
    trace_id: str
    findings: tuple[Finding, ...] = ()
    """The asserted root causes, best first. Empty means that no fault was found."""
    mistakes: tuple[Mistake, ...] = ()
    """What the agent itself did wrong, earliest first. The benchmark does not score these."""
    alternatives: tuple[Finding, ...] = ()
    """Runners-up, used only for top-k."""
    p_value: float | None = None
    """The share of clean runs that look as odd as this one. None where there are too few of them to tell."""
    notes: tuple[str, ...] = ()
    """What the detector could not judge."""
    failure: str | None = None
    """Why there is no answer. A failed diagnosis is wrong, even for a healthy trace."""
    steps: tuple[InvestigationStep, ...] = ()
    shortened: bool = False
    usage: Usage | None = None
    seconds: float | None = None
    transcript_id: str | None = None
    """The `id` of the transcript that the trace was made from."""

    @classmethod
    def ranking(cls, trace_id: str, ranked: Sequence[Finding]) -> Self:
        """Assert the first of `ranked`, and offer the rest as alternatives."""
        return cls(trace_id=trace_id, findings=tuple(ranked[:1]), alternatives=tuple(ranked[1:]))


class Detector(Protocol):
    """`baseline` holds clean runs of other prompts, and `reference` is a clean run of the same one."""

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace], reference: Trace | None) -> Diagnosis: ...
