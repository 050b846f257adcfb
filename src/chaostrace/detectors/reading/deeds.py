"""Every tool call of a run, whether it has a span or shows only in a model's traffic."""

from dataclasses import replace

from chaostrace.detectors.content import canonical
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.messages import ToolResult, ToolUse


@once_per_run
def deeds(run: Run) -> list[TracedCall]:
    """In start order. A call with no span of its own has the id of the model call that asked for it."""
    found = run.of_kind("tool")
    for exchange in exchanges(run).values():
        for use, call in exchange.outcomes:
            if call is None and not exchange.following and (result := exchange.result_of(use)):
                found.append(_untraced(run, exchange, use, result))
    return sorted(found, key=lambda call: call.span.start_ns)


def _untraced(run: Run, exchange: Exchange, use: ToolUse, result: ToolResult) -> TracedCall:
    asker = exchange.call
    sent = canonical(use.arguments)
    got = result.value if isinstance(result.value, str) else canonical(result.value)
    span = replace(asker.span, kind="tool", component=use.name, start_ns=asker.span.end_ns, attributes={})
    call = TracedCall(span, "tool", use.name, asker.parent, span.start_ns, span.end_ns, sent, got)
    call.declaration = run.offered.get(use.name, {})
    return call
