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
    alike = [each for each in peers if each.component == span.component]
    same = [each for each in alike if each.input == span.input]
    below = list(trace.descendants(span))
    if span.kind == "guardrail":
        yield 6 * (bool(twins) and _size(span) < min(len(each or "") for each in twins)), "guardrail_bypass"
        has_one_verdict = len({each.output for each in trace.of_kind("guardrail")}) == 1
        yield 2.5 * (has_one_verdict and len({each.output for each in usual}) > 1), "guardrail_bypass"
    elif span.kind == "delegation":
        idle = span.seconds - sum(each.seconds for each in trace.children(span))
        yield 9 * (span.is_error and not below), "a2a_timeout"
        yield 9 * any(each.kind == "agent" and each.component != span.component for each in below[:1]), "agent_misroute"
        kinds = {each.kind for one in alike for each in trace.descendants(one)}
        yield 3 * ("llm" in kinds and "tool" not in kinds), "agent_misroute"
        yield (idle > _LEAST_DELAY_SECONDS) * (2 + min(idle / 20, 0.4)), "a2a_latency"
    else:
        served = [each for each in below if each.role == "server"]
        last_answers = {(each.parent_id, each.input): _size(each) for each in usual if not each.is_error}
        smallest = min(last_answers.values(), default=0)
        is_refused_later = any(each.kind == "llm" and each.is_error for each in peers)
        yield is_refused_later * (_size(span) > 20_000) * _size(span), "context_overflow"
        yield 9 * any(not each.name.endswith(f" {span.component}") for each in served[-1:]), "tool_misroute"
        yield 8 * (span.is_error and bool(below) and not any(each.is_error for each in served)), "tool_failure"
        yield (
            4 * (len(same) > 1 and all(each.is_error for each in same[-2:]) and span.output not in twins),
            "tool_failure",
        )
        repeats = [_size(each) for each in same if not each.is_error]
        yield (len(repeats) > 3) * (5 if min(repeats, default=0) >= smallest else 1.8), "infinite_loop"
        yield (span.seconds > _LEAST_DELAY_SECONDS) * (2 + min(span.seconds / 20, 0.4)), "tool_latency"
        is_repeatable = len({each.output for each in usual}) < len(usual)
        yield 1.5 * (is_repeatable and len(twins) == 1 and span.output not in twins), "output_corruption"
        yield 2.45 * (span is same[-1] and not span.is_error and _size(span) < 0.7 * smallest), "output_corruption"


def _size(span: Span) -> int:
    return len(span.output or "")
