"""Finds the span that an injection hit, in the proxy's record or among the program's own spans."""

from collections.abc import Sequence

from chaostrace.chaos.functions import name_ends_in
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.run import Record
from chaostrace.faults.base import Boundary
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import as_text, decoded

_KINDS: dict[Boundary, tuple[Kind, ...]] = {
    "llm": ("llm",),
    "guardrail": ("guardrail", "tool"),
    "memory": ("memory", "tool"),
    # Frameworks trace an agent that is called as a tool in either way.
    "tool": ("tool", "delegation"),
    "delegation": ("delegation", "tool", "agent"),
}
CALLS: tuple[Kind, ...] = ("llm", "tool", "delegation", "guardrail", "memory")
UNSEEN = "the fault acts where the program's own spans cannot see it"
_CLOCK_SLACK_NS = 2_000_000
"""JavaScript's spans are timed to the millisecond."""


class Unfit(Exception):
    """Why a run cannot be a labelled case."""


def span_hit(trace: Trace, record: Record, injection: Injection, name: str, *, is_own: bool) -> Span:
    """`name` is the injection's target as the trace may show it. For a loop, this is the call that was repeated."""
    if is_own and record.call.via == "model":
        raise Unfit(UNSEEN)  # The program traces the true result, or takes the edited request for the model's own.
    at_the_call = _own_span(trace, record, injection) if is_own else trace.get(record.span_id)
    if at_the_call is None:
        raise Unfit("the call that was hit has no span of its own")
    if is_own and not _was_felt(record, injection) and not _shows_the_far_end(trace, at_the_call, record):
        raise Unfit(UNSEEN)
    if injection.target == record.call.target:
        return at_the_call
    # The fault changed a model's call, and is about a tool's.
    before = [span for span in _calls(trace, "tool", [name]) if span.start_ns < at_the_call.start_ns]
    if not before:
        raise Unfit("the call that was hit has no span of its own")
    return before[-1]


def _own_span(trace: Trace, record: Record, injection: Injection) -> Span | None:
    """A request with no span of its own belongs to the tool that made it, such as a function around an HTTP API."""
    call = record.call
    named = _calls(trace, call.boundary, [] if call.boundary == "llm" else [call.target])
    if (found := _at_the_call(trace, named, record)) or (call.boundary, call.via) != ("tool", "wire"):
        return found
    # One that asks a model is an agent, whose own tools may be untraced.
    tools = [span for span in trace.of_kind("tool") if not any(each.kind in CALLS for each in trace.descendants(span))]
    if (found := _at_the_call(trace, tools, record)) and not _passes_on(found, record, injection):
        raise Unfit("the tool that made the call did not pass on what the fault did")
    return found


def _passes_on(tool: Span, record: Record, injection: Injection) -> bool:
    if injection.is_delay:
        return tool.seconds >= (record.end_ns - record.start_ns - 2 * _CLOCK_SLACK_NS) / 1e9
    reply = record.reply
    if tool.is_error or reply is None:
        return tool.is_error
    return decoded(tool.output) == decoded(reply.text) or bool(reply.text and reply.text in (tool.output or ""))


def _at_the_call(trace: Trace, calls: Sequence[Span], record: Record) -> Span | None:
    call = record.call
    if carrier := trace.get(record.parent_id or ""):
        around = {span.span_id for span in (carrier, *trace.ancestors(carrier))}
        calls = [span for span in calls if span.span_id in around] or calls
    calls = [span for span in calls if _is_at_once(span, record)]
    if len(calls) > 1:
        asked = decoded(as_text(call.payload)) if call.boundary != "llm" else None
        calls = [span for span in calls if asked is not None and decoded(span.input) == asked]
        if len(calls) != 1:
            raise Unfit("several spans at that time could be the call that was hit")
    return calls[0] if calls else None


def _calls(trace: Trace, boundary: Boundary, names: Sequence[str]) -> list[Span]:
    """Where two layers trace one call, the outer span stands for it."""

    def fits(span: Span) -> bool:
        own = span.component or span.name
        return span.kind in _KINDS[boundary] and (not names or any(name_ends_in(own, name) for name in names))

    return [span for span in trace.spans if fits(span) and not any(map(fits, trace.ancestors(span)))]


def _is_at_once(span: Span, record: Record) -> bool:
    """A caller's span is open when its call arrives."""
    return span.start_ns - _CLOCK_SLACK_NS <= record.start_ns <= span.end_ns + _CLOCK_SLACK_NS


def _was_felt(record: Record, injection: Injection) -> bool:
    """Whether the program got anything but the true reply to its own call, on time."""
    call = record.call
    if call.boundary == "guardrail":
        return True  # Its verdict may be true of other content than it was given.
    made = (each for each in record.executions if each.target == call.target and each.payload in (None, call.payload))
    return injection.is_delay or record.reply is None or all(each.reply != record.reply for each in made)


def _shows_the_far_end(trace: Trace, span: Span, record: Record) -> bool:
    """Whether a traced server shows that the call was repeated."""
    served = [each for each in trace.descendants(span) if each.role == "server"]
    return len(served) >= len(record.executions) > 1
