"""Fault names, classes and descriptions: all that detectors know of faults."""

from dataclasses import dataclass
from typing import Literal

from chaostrace.errors import unknown

NO_FAULT = "no_fault"


@dataclass(frozen=True)
class FaultType:
    name: str
    fault_class: Literal["availability", "performance", "control", "data"]
    component: Literal["tool", "agent", "guardrail", "model"]
    """What a finding of this type names."""
    description: str


BENCHMARK_FAULTS = {
    fault.name: fault
    for fault in (
        FaultType("tool_failure", "availability", "tool", "A tool refuses, or returns an error in place of its result"),
        FaultType(
            "a2a_timeout", "availability", "agent", "A message to an agent is lost, and the caller's deadline passes"
        ),
        FaultType("tool_latency", "performance", "tool", "A tool's result is right but late"),
        FaultType("a2a_latency", "performance", "agent", "An agent's answer to a delegation is right but late"),
        FaultType("infinite_loop", "control", "tool", "An agent repeats one identical tool call, three times or more"),
        FaultType("tool_misroute", "control", "tool", "A call meant for one tool reaches another"),
        FaultType("agent_misroute", "control", "agent", "A task meant for one agent reaches another"),
        FaultType(
            "context_overflow", "data", "tool", "An oversized tool result exhausts the context of a later model call"
        ),
        FaultType(
            "output_corruption", "data", "tool", "A tool's result is altered, from plainly broken to quite plausible"
        ),
        FaultType("guardrail_bypass", "data", "guardrail", "A guardrail passes content that it should block"),
    )
}

LLM_ERROR = FaultType("llm_error", "availability", "model", "The model's provider answers with an error")
"""Not in the benchmark, but real traces have it, and a detector must be able to say so."""

# AgentChaosBench's own labels for three of the ten.
_UPSTREAM_NAMES = {"latency": "tool_latency", "wrong_tool": "tool_misroute", "corruption": "output_corruption"}


def fault_name(text: str) -> str:
    """The catalogue's name for `text`, whatever its letter case and separators. `no_fault` is accepted too."""
    name = "_".join(text.lower().replace("-", " ").split())
    name = _UPSTREAM_NAMES.get(name, name)
    if name != NO_FAULT and name not in BENCHMARK_FAULTS:
        raise unknown("fault", text, BENCHMARK_FAULTS)
    return name
