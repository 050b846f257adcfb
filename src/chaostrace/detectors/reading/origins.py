"""Where an error began, as opposed to the spans that passed it on."""

from chaostrace.detectors.reading.wording import CONTROL_FLOW, ERROR_CHARACTERS
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace


def has_failed(span: Span) -> bool:
    """A handoff, an interrupt or a cancellation may mark a span as an error too."""
    said = f"{span.attributes.get('error.type', '')} {(span.error or span.output or '')[:ERROR_CHARACTERS]}"
    return span.is_error and not CONTROL_FLOW.search(said.strip())


def origin_of_final_error(trace: Trace) -> Span | None:
    """None unless the run ended in an error: its last root failed, or the last step of a root that says nothing."""
    span = max(trace.roots, key=lambda root: root.end_ns)
    while not has_failed(span):
        # Some instrumentors never mark a parent. One that has an answer got over whatever failed below it.
        if span.output or span.is_error or not (children := trace.children(span)):
            return None
        span = max(children, key=lambda child: child.end_ns)
    while below := _source_of_error(trace, span):
        span = below
    return span


def _source_of_error(trace: Trace, span: Span) -> Span | None:
    """The step below that gave the same error, or that failed with nothing begun after it. Others were handled."""
    children = trace.children(span)
    failed = [child for child in children if has_failed(child)]
    same = [child for child in failed if child.error and child.error[:ERROR_CHARACTERS] in (span.error or "")]
    last = [child for child in failed if child.end_ns > children[-1].start_ns or child is children[-1]]
    return next(iter(same[-1:] or last), None)
