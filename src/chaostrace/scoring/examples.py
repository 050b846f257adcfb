"""Whether a run in which a fault was applied is a true example of that fault."""

from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

NOWHERE_TO_LAND = "the golden run has no call that this fault applies to"
REFUSALS = ("llm_error", "llm_rate_limit")
_LATENCIES = ("tool_latency", "a2a_latency", "llm_latency")
_LOOP_CALLS = 3


def poor_example(fault: str, hit: Span, trace: Trace) -> str | None:
    """Why the trace does not show what the fault's name says."""
    if fault in _LATENCIES and hit.is_error:
        return "the delayed call failed, so it was not right but late"
    if fault in REFUSALS and not hit.is_error:
        return "the client's own retries hid the error"
    if fault == "infinite_loop" and sum(same_call(hit, other) for other in trace.spans) < _LOOP_CALLS:
        return f"the call was made fewer than {_LOOP_CALLS} times"
    return None


def same_call(span: Span, other: Span) -> bool:
    return (other.kind, other.agent, other.name, other.input) == (span.kind, span.agent, span.name, span.input)
