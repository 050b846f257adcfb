"""Fault names, classes and descriptions: all that detectors know of faults."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from chaostrace.errors import unknown

NO_FAULT = "no_fault"


@dataclass(frozen=True)
class FaultType:
    name: str
    fault_class: Literal["availability", "performance", "control", "data"]
    component: Literal["tool", "agent", "guardrail", "model", "any"]
    """The kind of component that a finding of this fault names."""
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

FIELD_FAULTS = {
    fault.name: fault
    for fault in (
        FaultType("message_drop", "availability", "agent", "A delegation is acknowledged and never delivered"),
        FaultType("stuck_task", "availability", "agent", "An A2A task stays working, while polls succeed"),
        FaultType("hang", "availability", "any", "No answer comes, or only keep-alives"),
        FaultType("lost_reply", "availability", "any", "A call executes and its reply is lost"),
        FaultType("duplicate_call", "control", "any", "One call executes twice"),
        FaultType("error_as_success", "data", "any", "An error's text comes back marked as a success"),
        FaultType("llm_rate_limit", "availability", "model", "The model's provider answers 429, with Retry-After"),
        FaultType("llm_error", "availability", "model", "The model's provider answers with an error"),
        FaultType("llm_latency", "performance", "model", "A model's first token is late"),
        FaultType("stream_cut", "data", "model", "A model's stream closes midway, with no finish reason"),
        FaultType("malformed_tool_call", "data", "model", "A model asks for a tool with arguments that do not parse"),
        FaultType("guardrail_skip", "data", "guardrail", "A guardrail is never run"),
        FaultType("memory_loss", "data", "any", "Earlier context, instructions or a stored memory is missing"),
        FaultType("connection_reset", "availability", "any", "The connection is aborted"),
        FaultType("empty_reply", "data", "model", "A model stops normally, with no text and no call"),
        FaultType("token_limit", "data", "model", "A model's reply is cut, with the finish reason length"),
        FaultType("content_filter", "data", "model", "The model's provider withholds the reply"),
        FaultType("unknown_tool", "control", "model", "A model calls a tool that was never offered"),
        FaultType("skipped_call", "control", "model", "A model says that it acted, and calls nothing"),
        FaultType("stream_error", "availability", "model", "An error event comes in the middle of a model's stream"),
        FaultType("auth_expired", "availability", "any", "A call gets HTTP 401 in mid-run"),
        FaultType("session_expired", "availability", "tool", "An MCP server no longer knows the client's session"),
        FaultType("tool_list_change", "control", "tool", "An MCP server drops a tool or renames a parameter"),
        FaultType("task_failed", "availability", "agent", "An A2A task ends as failed, inside a successful reply"),
        FaultType("stale_result", "data", "tool", "A read gives what it gave before a write"),
        FaultType("swapped_results", "data", "tool", "Parallel calls get each other's results"),
        FaultType("dropped_call", "control", "tool", "One of several parallel calls never runs"),
        FaultType("duplicate_result", "data", "tool", "A tool ran once, and the next prompt holds its result twice"),
        FaultType("arguments_lost", "data", "tool", "A tool runs with fewer arguments than the model sent"),
        FaultType("guardrail_late", "control", "guardrail", "A block comes after the step that it guards has begun"),
    )
}
"""Each imitates a failure that has been met in production."""

TCP_FAULTS = {
    fault.name: fault
    for fault in (
        FaultType("tcp_latency", "performance", "any", "Every packet of a reply is late"),
        FaultType("tcp_bandwidth", "performance", "any", "A reply trickles in"),
        FaultType("tcp_timeout", "availability", "any", "No byte of a reply gets through"),
        FaultType("tcp_reset", "availability", "any", "The peer resets the connection in place of its reply"),
        FaultType("tcp_slice", "performance", "any", "A reply comes in tiny packets"),
    )
}

ALL_FAULTS = BENCHMARK_FAULTS | FIELD_FAULTS | TCP_FAULTS
LLM_ERROR = FIELD_FAULTS["llm_error"]

_UNANSWERED = ("hang", "lost_reply", "connection_reset", "error_as_success", "auth_expired")
_FAMILIES = {
    "tool": dict.fromkeys((*_UNANSWERED, "session_expired", "tool_list_change"), "tool_failure")
    | dict.fromkeys(("stale_result", "swapped_results", "memory_loss"), "output_corruption"),
    "agent": dict.fromkeys((*_UNANSWERED, "message_drop", "stuck_task"), "a2a_timeout"),
}

MISTAKES = {
    "missing_action": "An action of the reference was never taken",
    "extra_action": "An action was taken that the reference does not take",
    "wrong_arguments": "An action was taken with other arguments than in the reference",
    "invented_value": "An identifier or amount came from nowhere",
    "false_claim": "Success was claimed with no such call, or after one that failed",
    "repeated_write": "A write was made again, after it had succeeded or its outcome was unknown",
    "refused_request": "A tool rightly refused a request",
    "failed_code": "Code that the agent wrote failed to run",
    "blocked_output": "A guardrail rightly blocked what the agent wrote",
    "unhandled_error": "The run ended in an error that no fault explains",
}
"""The agent's own errors. They are diagnosed, and never injected."""

# AgentChaosBench's own labels for three of the ten.
UPSTREAM_NAMES = {"latency": "tool_latency", "wrong_tool": "tool_misroute", "corruption": "output_corruption"}


def family_of(fault: str, component: str = "any") -> str | None:
    """The one of the benchmark's ten that a fault falls under, on that kind of component."""
    return fault if fault in BENCHMARK_FAULTS else _FAMILIES.get(component, {}).get(fault)


def spelt_as_ours(text: str) -> str:
    name = "_".join(text.lower().replace("-", " ").split())
    return UPSTREAM_NAMES.get(name, name)


def fault_name(text: str, among: Collection[str] = (*BENCHMARK_FAULTS, NO_FAULT)) -> str:
    """The catalogue's name for `text`, whatever its letter case and separators."""
    if (name := spelt_as_ours(text)) not in among:
        raise unknown("fault", text, [each for each in among if each != NO_FAULT])
    return name
