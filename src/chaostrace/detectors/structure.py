"""The `structure` detector: the floor that a short script reaches without reading any text.

It uses only the names, sizes, times and error flags of spans, and whether two values are equal.
"""

from collections.abc import Iterator, Sequence

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_LEAST_DELAY_SECONDS = 0.2


def structure(trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None) -> Diagnosis:
    clean = [span for run in (*baseline, *filter(None, [reference])) for span in run.spans]
    calls = trace.of_kind("tool", "delegation", "guardrail")
    signs = sorted(
        ((weight, fault, span) for span in calls for weight, fault in _signs(trace, span, clean) if weight > 0),
        key=lambda sign: -sign[0],
    )
    found = [Finding(fault=fault, component=span.component or "", span_id=span.span_id) for _, fault, span in signs]
    return Diagnosis.ranking(trace.trace_id, found[:10])


def _signs(trace: Trace, span: Span, clean: Sequence[Span]) -> Iterator[tuple[float, str]]:
    """Each fault that this call could have, with a weight that is 0 if there is no sign of it."""
    usual = [each for each in clean if (each.kind, each.component) == (span.kind, span.component)]
    twins = {each.output for each in usual if each.input == span.input}
    peers = [each for each in trace.spans if each.parent_id == span.parent_id]
    same = [each for each in peers if (each.component, each.input) == (span.component, span.input)]
    below, size = list(trace.descendants(span)), len(span.output or "")
    if span.kind == "guardrail":
        yield 6 * (bool(twins) and size < min(len(each or "") for each in twins)), "guardrail_bypass"
    elif span.kind == "delegation":
        idle = span.seconds - sum(each.seconds for each in trace.children(span))
        yield 99 * (span.is_error and not below), "a2a_timeout"
        yield 9 * any(each.kind == "agent" and each.component != span.component for each in below[:1]), "agent_misroute"
        yield (idle > _LEAST_DELAY_SECONDS) * (2 + min(idle, 1)), "a2a_latency"
    else:
        served = [each.name for each in below if each.role == "server"]
        yield any(each.kind == "llm" and each.is_error for each in peers) * (size > 20_000) * size, "context_overflow"
        yield 9 * any(not name.endswith(f" {span.component}") for name in served[-1:]), "tool_misroute"
        yield 5 * (sum(not each.is_error for each in same) >= 3), "infinite_loop"
        yield 4 * (span.is_error and span.output not in twins and len(same) + len(twins) > 1), "tool_failure"
        yield (span.seconds > _LEAST_DELAY_SECONDS) * (2 + span.seconds), "tool_latency"
        yield 3 * (len(twins) == 1 and span.output not in twins), "output_corruption"
