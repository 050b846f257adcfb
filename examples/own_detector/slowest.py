"""A detector in one function. It blames a tool that failed, or else one that took far longer than it ever did."""

from chaostrace import Diagnosis, Finding


def detect(trace, *, baseline, reference):
    clean = [*baseline, *([reference] if reference else [])]
    usual = {}
    for span in (span for run in clean for span in run.of_kind("tool")):
        usual[span.component] = max(span.seconds, usual.get(span.component, 0))

    findings = []
    for span in trace.of_kind("tool"):
        if span.is_error:
            findings.append(Finding(fault="tool_failure", component=span.component, span_id=span.span_id))
        elif span.component in usual and span.seconds > 0.1 + 3 * usual[span.component]:
            findings.append(Finding(fault="tool_latency", component=span.component, span_id=span.span_id))
    return Diagnosis(trace_id=trace.trace_id, findings=findings[:1], alternatives=findings[1:])
