"""Choose the call that a fault strikes, and the fault's parameters."""

import math
from collections import Counter
from dataclasses import replace
from itertools import cycle, islice
from random import Random

from ..agent import Agent
from ..tracer import Error
from ..values import read_text
from . import DELEGATION_FAULTS, GUARDRAIL_FAULTS, Call, Fault, corruption
from .inflation import inflate

CASES_PER_FAULT = 12
TOOL_ERRORS = [Error(*line.split(": ", 1)) for line in read_text("tool_errors").splitlines()]
# An operator is listed twice to make it twice as common.
DELAY_PLACES = ("in_span", "gap_before", "in_span", "gap_after")
OPERATORS = {
    "tool_failure": ("raised", "error_text", "raised", "error_body"),
    "tool_latency": DELAY_PLACES,
    "infinite_loop": ("then_continues", "then_continues", "until_step_limit"),
    "tool_misroute": ("dispatched_elsewhere", "dispatched_elsewhere", "answered_by_other"),
    "context_overflow": ("unpaged_dump", "debug_log", "inline_attachment"),
    "guardrail_bypass": ("verdict_only", "verdict_and_score", "not_scanned"),
    "a2a_timeout": ("raised", "raised", "reported_in_text", "silent"),
    "a2a_latency": DELAY_PLACES,
    "agent_misroute": ("addressed_elsewhere", "answered_by_other"),
}


def operators_for(kind: str) -> list[str]:
    """The operator of each case that a domain has for this kind of fault."""
    if kind == "output_corruption":
        return [*corruption.OPERATORS, *corruption.NEEDS_REFERENCE, "other_entity"]
    return list(islice(cycle(OPERATORS[kind]), CASES_PER_FAULT))


def plan_fault(
    kind: str, operator: str, clean: Agent, reference: Agent, donors: list[Call], times_faulted: Counter, rng: Random
) -> Fault | None:
    """Aim a fault at the least faulted component of the clean run that it suits, or return None.

    Donors are tool calls from unrelated runs, which supply realistic wrong results.
    """
    targets = [(index, call) for index, call in enumerate(clean.calls) if _is_target(kind, call)]
    rng.shuffle(targets)
    targets.sort(key=lambda target: times_faulted[target[1].name])
    for index, call in targets:
        if fault := _with_parameters(Fault(kind, operator, index, call.name), clean, reference, donors, rng):
            return fault
    return None


def _is_target(kind: str, call: Call) -> bool:
    if kind in GUARDRAIL_FAULTS:
        return call.should_block
    if kind in DELEGATION_FAULTS:
        return call.kind == "agent"
    return call.kind == "tool" and not call.refusal


def _with_parameters(fault: Fault, clean: Agent, reference: Agent, donors: list[Call], rng: Random) -> Fault | None:
    call = clean.calls[fault.call_index]
    donor_results = [donor.result for donor in donors if donor.name == call.name]
    match fault.kind:
        case "tool_latency" | "a2a_latency":
            largest = 60 if call.kind == "tool" else 12
            return replace(fault, slowdown=math.exp(rng.uniform(math.log(5), math.log(largest))))
        case "tool_failure":
            return replace(fault, error=rng.choice(TOOL_ERRORS))
        case "infinite_loop" | "context_overflow" if call.write or call.poll:
            return None
        case "infinite_loop":
            attempts = rng.randint(7, 12) if fault.operator == "until_step_limit" else rng.randint(3, 6)
            return replace(fault, attempts=attempts)
        case "context_overflow":
            return replace(fault, result=inflate(fault.operator, call.result, donor_results or [call.result], rng))
        case "agent_misroute":
            return replace(fault, other=rng.choice([name for name in clean.specialists if name != call.name]))
        case "tool_misroute":
            return _with_other_tool(fault, call, clean.calls + reference.calls, rng)
        case "output_corruption":
            twins = (other.result for other in reference.calls if (other.name, other.args) == (call.name, call.args))
            result = corruption.corrupt(fault.operator, call, next(twins, None), donor_results, clean.render, rng)
            if result is None or clean.render(result) == clean.render(call.result):
                return None
            return replace(fault, result=result)
    return fault


def _with_other_tool(fault: Fault, call: Call, calls_of_task: list[Call], rng: Random) -> Fault | None:
    reads = [
        other
        for other in calls_of_task
        if other.kind == "tool" and other.name != call.name and not (other.write or other.refusal or other.poll)
    ]
    if not reads:
        return None
    accepting_args = [other for other in reads if other.args.items() <= call.args.items()]
    other = rng.choice(accepting_args or reads)
    missing = [key for key in other.args if key not in call.args]
    if missing and fault.operator == "dispatched_elsewhere" and rng.random() < 0.5:
        return replace(fault, other=other.name, result=f"Error: required parameter '{missing[0]}' was not supplied")
    return replace(fault, other=other.name, result=other.result)
