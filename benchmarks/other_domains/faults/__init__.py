"""The kinds of fault, and the calls that they are aimed at."""

from dataclasses import dataclass

from ..tracer import Error

TOOL_FAULTS = (
    "tool_failure",
    "tool_latency",
    "infinite_loop",
    "tool_misroute",
    "context_overflow",
    "output_corruption",
)
GUARDRAIL_FAULTS = ("guardrail_bypass",)
DELEGATION_FAULTS = ("a2a_timeout", "a2a_latency", "agent_misroute")


@dataclass(frozen=True)
class Call:
    """A step that calls a "tool", a "guardrail" or another "agent". A refusal is a healthy tool saying no."""

    kind: str
    name: str
    args: dict | None = None
    result: object = None
    write: bool = False
    refusal: bool = False
    poll: bool = False
    should_block: bool = False


@dataclass(frozen=True)
class Fault:
    """What goes wrong at one call of a run. The operator is the form that the kind of fault takes."""

    kind: str
    operator: str
    call_index: int
    component: str
    slowdown: float = 0
    error: Error | None = None
    attempts: int = 1
    other: str | None = None
    result: object = None
