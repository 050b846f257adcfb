"""The structured view: a line for each span, which says nothing twice and spends the room on what differs."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from chaostrace.detectors.content import canonical, parsed, readable
from chaostrace.detectors.reading.messages import Message, ToolUse, messages_in, reply_in
from chaostrace.detectors.views.abridging import Abridger, bracketed, ends, named
from chaostrace.detectors.views.attributes import telling_attributes
from chaostrace.detectors.views.unusual import Comparison
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_MOST_ATTRIBUTES = 6
_MOST_LISTED = 8
_MOST_CALLS = 30
_SHORTEST_REFERRED_TO = 16
# A value's room, as a share of what a tool's result gets.
_SHARES = {
    "output": 1,
    "result": 1,
    "ERROR": 1,
    "user": 1,
    "system": 1.25,
    "system+": 0.25,
    "says": 0.75,
    "input": 0.6,
    "asks": 0.6,
}
# All that a guardrail judged matters, and little of what a framework passes between its own steps.
_ROOM_OF_KIND = {"guardrail": 2, "other": 0.3}

Value = tuple[str, Any]


class StructuredView:
    def __init__(self, trace: Trace, reference: Trace | None = None, baseline: Sequence[Trace] = ()) -> None:
        self._trace, self._reference = trace, reference
        self._numbers = {span.span_id: number for number, span in enumerate(trace.spans, 1)}
        self._comparison = Comparison(trace, reference, baseline)
        self._remarks = {span.span_id: self._comparison.remarks(span) for span in trace.spans}

    @property
    def heading(self) -> str:
        runs = self._comparison.clean_runs
        heading = f", compared with {runs} clean run{'s' * (runs > 1)}" if runs else ""
        if self._reference and (absent := sorted(_callees(self._reference) - _callees(self._trace))):
            heading += f". Only the reference calls {', '.join(map(named, absent[:_MOST_LISTED]))}"
        if routine := self._comparison.sentences.routine_only_here[:_MOST_LISTED]:
            heading += f". Routine in its results: {' '.join(bracketed(ends(text, 60)) for text in routine)}"
        return heading

    def stands_out(self, span: Span) -> bool:
        return span.is_error or bool(self._remarks[span.span_id])

    def lines(self, room: int) -> list[str]:
        """`room` is for a tool's result. A span that stands out gets more, since its own words often say why."""
        sentences = self._comparison.sentences
        usual, closer = Abridger(sentences.commonness, sentences.is_routine), Abridger(sentences.commonness)
        lines = []
        for span, (opening, values) in zip(self._trace.spans, self._entries, strict=True):
            abridge, own_room = (closer, max(room * 3 // 2, 100)) if self.stands_out(span) else (usual, room)
            own_room = int(own_room * (1 if span.is_error else _ROOM_OF_KIND.get(span.kind, 1)))
            parts = [opening]
            for name, value in values:
                if value is ... or isinstance(value, int | float):
                    parts.append(name if value is ... else f"{name}={value}")
                else:
                    parts.append(f"{name}={bracketed(abridge(value, int(own_room * _SHARES.get(name, 0.5))))}")
            lines.append(" ".join([*parts, *(f"[{remark}]" for remark in self._remarks[span.span_id])]))
        return lines

    @cached_property
    def _entries(self) -> list[tuple[str, list[Value]]]:
        """What each line holds, before its values are shortened. `...` stands for no value."""
        trace, attributes, replies = self._trace, self._attributes(), _Replies(self._trace, self._numbers)
        first_seen: dict[str, str] = {}
        asked: Counter[object] = Counter()
        entries, model = [], None
        for span in trace.spans:
            number, parent = self._numbers[span.span_id], trace.parent(span)
            name = (span.component or span.name) if span.kind != "other" else span.name
            parts = [f"#{number}", *([f"in #{self._numbers[parent.span_id]}"] if parent else []), span.kind]
            parts += [named(name)] if span.kind != "llm" or name != model else []
            model = name if span.kind == "llm" else model
            parts += [f"{span.seconds * 1000:.0f}ms"] if trace.is_timed else []
            if span.kind in ("tool", "delegation", "memory") and span.input is not None:
                asked[key := (span.parent_id, span.name, span.input)] += 1
                parts += [f"repeat={asked[key]}"] if asked[key] > 1 else []
            values: list[Value] = []
            for label, value in replies.of(span) if span.kind == "llm" else _content(span):
                text = "" if value is ... else value if isinstance(value, str) else canonical(value)
                place = f"#{number}"
                earlier = first_seen.setdefault(text, f"{place} {label}") if len(text) >= _SHORTEST_REFERRED_TO else ""
                if not earlier or earlier == f"{place} {label}" or (span.kind == "guardrail" and label == "output"):
                    values.append((label, value))
                elif label != "user" or earlier.endswith(" user"):
                    values.append((f"{label} as {earlier.removesuffix(f' {label}')}", ...))
            entries.append((" ".join(parts), values + attributes[span.span_id]))
        entries[-1][1].extend(
            ("user", reply_in(each).text) for each in trace.closing_messages if each.get("role") == "user"
        )
        return entries

    def _attributes(self) -> dict[str, list[Value]]:
        """A text that is the same on every call of a thing is given once."""
        by_callee: dict[object, list[Span]] = defaultdict(list)
        for span in self._trace.spans:
            by_callee[span.kind, span.name].append(span)
        chosen = {}
        for spans in by_callee.values():
            found = [[(key, value, (key, str(value))) for key, value in telling_attributes(span)] for span in spans]
            times = Counter(pair for attributes in found for _, _, pair in attributes)
            for span, attributes in zip(spans, found, strict=True):
                chosen[span.span_id] = [
                    (named(_short_key(key)), value)
                    for key, value, pair in sorted(attributes, key=lambda each: times[each[2]])
                    if span is spans[0] or not isinstance(value, str) or times[pair] < len(spans)
                ][:_MOST_ATTRIBUTES]
        return chosen


class _Replies:
    """What a model's call adds to the other spans. Its prompt is mostly what they already show."""

    def __init__(self, trace: Trace, numbers: dict[str, int]) -> None:
        self._numbers = numbers
        self._without_span: set[str] = set()
        self._called: dict[str, list[Value]] = {}
        self._instructions: set[str] = set()
        self._has_tool_spans = bool(trace.of_kind("tool"))
        self._executions: dict[tuple[str | None, str], deque[Span]] = defaultdict(deque)
        for span in trace.of_kind("tool"):
            self._executions[span.component, canonical(parsed(span.input or "{}"))].append(span)

    def of(self, span: Span) -> Iterator[Value]:
        messages = messages_in(parsed(span.input or ""))
        apart = span.attributes.get("gen_ai.system_instructions")
        system = reply_in(parsed(apart)).text if isinstance(apart, str) else ""
        lines = "\n".join([system, *(each.text for each in messages if each.role == "system")]).splitlines()
        if new := [line for line in lines if line.strip() and line not in self._instructions]:
            yield "system+" if self._instructions.issuperset(lines[:2]) else "system", "\n".join(new)
            self._instructions.update(lines)
        for message in _since_last_reply(messages):
            if message.is_from_a_person and message.text:
                yield "user", message.text
            for result in message.results:
                if result.value and (result.id in self._without_span or not self._has_tool_spans):
                    yield "result", parsed(result.value) if isinstance(result.value, str) else result.value
        if span.is_error:
            yield "ERROR", span.error or ""
        if span.output is None or span.output == span.error:
            return
        reply = reply_in(parsed(span.output))
        if reply.text or not reply.uses:
            yield "says", reply.text
        # Some instrumentation records one call of a model at several levels.
        outer = self._called.get(span.parent_id or "", [])
        called = outer if len(outer) == len(reply.uses) else [self._call(span, use) for use in reply.uses]
        self._called[span.span_id] = called
        yield from called[:_MOST_CALLS]

    def _call(self, span: Span, use: ToolUse) -> Value:
        """The span that did exactly what the model asked, or else the request itself."""
        executions = self._executions[use.name, canonical(use.arguments)]
        while executions and executions[0].start_ns < span.start_ns:
            executions.popleft()
        if executions:
            return f"calls #{self._numbers[executions.popleft().span_id]}", ...
        self._without_span.update(filter(None, [use.id]))
        return "asks", {use.name: use.arguments}


def _content(span: Span) -> Iterator[Value]:
    if span.input is not None:
        yield "input", parsed(readable(span.input))
    if span.is_error:
        yield "ERROR", span.error or ""
    if span.output is not None and span.output != span.error:
        if len(span.output) >= 1000 and span.kind != "other":
            yield "size", len(span.output)
        yield "output", parsed(readable(span.output))


def _since_last_reply(messages: Sequence[Message]) -> Sequence[Message]:
    start = max((at + 1 for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    return messages[start:][-_MOST_LISTED:]


def _callees(trace: Trace) -> set[str]:
    return {span.component for span in trace.of_kind("tool", "delegation", "guardrail", "memory") if span.component}


def _short_key(key: str) -> str:
    """Without its namespace, unless the last part says little by itself."""
    parts = key.split(".")
    return ends(".".join(parts[-1:] if len(parts[-1]) > 5 else parts[-2:]), 40)
