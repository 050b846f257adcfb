"""The `evidence` detector: offline, deterministic, and with no knowledge of any particular system."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from chaostrace.detectors.content import brief
from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.detectors.evidence.calls import Run
from chaostrace.detectors.evidence.causes import combined, root_causes
from chaostrace.detectors.evidence.guardrail_verdicts import blocks
from chaostrace.detectors.evidence.normal import learn
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.detectors.evidence.wording import CONTROL_FLOW
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.conventions import code_location
from chaostrace.traces.trace import Trace

_ALTERNATIVES = 5
_LEAST_ALTERNATIVE = 0.1
_THIN_BASELINE = 8


def evidence(
    trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None, specific: bool = False
) -> Diagnosis:
    """Learn what is normal from the clean runs, find where `trace` departs from it, and blame the origins.

    Marks that fit both one of the benchmark's faults and a field fault get the benchmark's name, or with `specific`
    the field fault's. The other name is an alternative.
    """
    normal = learn(tuple(baseline), reference, specific)
    run = Run(trace)
    ranked = combined(normal.suspicions(run))
    causes = root_causes(ranked)
    others = [suspicion for suspicion in ranked if suspicion.confidence >= _LEAST_ALTERNATIVE]
    if specific:
        causes, others = list(map(_finest, causes)), [*causes, *map(_finest, others)]
    else:
        others = [*sorted(others, key=lambda other: other.fault not in BENCHMARK_FAULTS), *map(_finest, causes)]
    asserted = {(cause.fault, cause.call.name) for cause in causes}
    best: dict[tuple[str, str], Suspicion] = {}
    for suspicion in others:
        best.setdefault((suspicion.fault, suspicion.call.name), suspicion)
    alternatives = [suspicion for key, suspicion in best.items() if key not in asserted][:_ALTERNATIVES]
    return Diagnosis(
        trace_id=trace.trace_id,
        findings=tuple(_finding(trace, cause) for cause in causes),
        alternatives=tuple(_finding(trace, alternative) for alternative in alternatives),
        notes=(*(() if causes else _unexplained(run)), *_unjudged(run, normal.clean)),
    )


def _finest(suspicion: Suspicion) -> Suspicion:
    return replace(suspicion, fault=suspicion.finer or suspicion.fault)


def _finding(trace: Trace, suspicion: Suspicion) -> Finding:
    call = suspicion.call
    nearby = [call.span, *([call.far_end] if call.far_end else []), *trace.ancestors(call.span)]
    return Finding(
        fault=suspicion.fault,
        component=suspicion.component or call.name,
        span_id=call.span.span_id,
        agent=call.span.agent,
        confidence=round(suspicion.confidence, 2),
        evidence=f"{call.name} (span {call.span.span_id}): {suspicion.evidence}.",
        source=next(filter(None, map(code_location, nearby)), None),
    )


def _unexplained(run: Run) -> Iterator[str]:
    for root in run.trace.roots:
        if root.is_error and run.trace.children(root) and not CONTROL_FLOW.search(root.error or ""):
            yield f"The run ended in an error that no known fault explains: {brief(root.error or root.name, 160)}."


def _unjudged(run: Run, clean: Clean) -> Iterator[str]:
    tools = run.of_kind("tool")
    cut = [span for span in run.cut_spans if span.kind == "tool"]
    if all(call.kind == "other" for call in run.calls):
        yield "No span is a known model, tool, agent or guardrail call, so spans are judged by name alone."
    if blank := sum(call.span.output is None and call.output is None and not call.span.is_error for call in tools):
        yield f"{blank} of {len(tools)} tool results were not captured, so their content and size were not judged."
    if cut:
        yield f"{len(cut)} of {len(tools)} tool results were cut by a length limit, so their content was not judged."
    if unread := sum(call.input is None or blocks(call) is None for call in run.of_kind("guardrail")):
        yield f"{unread} guardrail checks lack their content or a readable verdict, so they were not judged."
    if not clean.runs:
        yield "With no clean runs, plausible wrong results, wrong guardrail verdicts and most delays cannot be seen."
        return
    if len(clean.runs) < _THIN_BASELINE:
        yield f"Clean runs given: {len(clean.runs)}. Quiet faults may be missed; twelve or more work best."
    known = {call.name for each in clean.runs for call in each.calls}
    if new := sorted({call.name for call in run.of_kind("tool", "delegation", "guardrail")} - known):
        yield f"No clean run calls {', '.join(new)}, so nothing is known of what is normal there."
