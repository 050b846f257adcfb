"""Prompts and replies that an instrumentation sends as OTLP log records, apart from the span that they belong to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.span import Span
from chaostrace.traces.values import as_text

_KEPT = "gen_ai."


@dataclass(frozen=True, slots=True)
class LogEvent:
    trace_id: str
    span_id: str
    event: Mapping[str, Any]
    """As in `Span.events`."""


Signal = Span | LogEvent
"""What a file or an exporter delivers."""


def as_event(name: str, time_ns: int, attributes: dict[str, Any], body: Any) -> dict[str, Any] | None:
    """A log record as the span event that it replaces. None for a program's ordinary logs, which are not kept."""
    name = name or str(attributes.get("event.name"))
    if not name.startswith(_KEPT):
        return None
    content = {} if body is None else {"gen_ai.event.content": as_text(body)}
    return {"name": name, "time_ns": time_ns, "attributes": attributes | content}


def with_events(span: Span, events: Iterable[Mapping[str, Any]]) -> Span:
    """Exporters repeat batches, so an event that the span already has is not added again."""
    distinct = {as_text(event): event for event in (*span.events, *events)}
    joined = replace(span, events=tuple(sorted(distinct.values(), key=lambda event: event["time_ns"])))
    read = interpret(joined)
    return replace(joined, input=read.input, output=read.output)


def apart(signals: Iterable[Signal]) -> tuple[list[Span], list[LogEvent]]:
    """The spans, each with its events, and the events whose span is not among them."""
    spans = []
    events: dict[tuple[str, str], list[LogEvent]] = defaultdict(list)
    for signal in signals:
        if isinstance(signal, Span):
            spans.append(signal)
        else:
            events[signal.trace_id, signal.span_id].append(signal)
    joined = set()
    for index, span in enumerate(spans if events else ()):
        if (key := (span.trace_id, span.span_id)) in events:
            spans[index] = with_events(span, (each.event for each in events[key]))
            joined.add(key)
    return spans, [each for key, waiting in events.items() if key not in joined for each in waiting]
