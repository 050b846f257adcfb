"""The tools with which a model looks into one trace, as the investigator or through `chaostrace mcp`.

A tool's docstring is what the investigator's model is told of it.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from chaostrace.detectors.alignment import Pair, align, counterpart
from chaostrace.detectors.content import parsed, readable
from chaostrace.detectors.investigator.source import source_around
from chaostrace.detectors.investigator.sql import SpanTable, other_attributes
from chaostrace.detectors.views.abridging import Abridger, bracketed, named
from chaostrace.detectors.views.unusual import Comparison
from chaostrace.errors import ChaostraceError
from chaostrace.traces.conventions import code_location
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_BASELINE_RUNS = 20
_DIFFERENCE_CHARACTERS = 160
_CALLS = ("tool", "guardrail", "delegation", "memory")


@dataclass(frozen=True)
class Tools:
    trace: Trace
    baseline: Sequence[Trace]
    reference: Trace | None
    source_folder: Path | None
    characters: int = 6_000
    """About how long the description of a span may be. Longer values keep their ends and their outline."""

    @property
    def offered(self) -> dict[str, Callable[[str], str]]:
        tools = [self.read_span, self.sql]
        tools += [self.compare] if self.reference else []
        tools += [self.read_source] if self.source_folder else []
        return {tool.__name__: tool for tool in tools}

    def use(self, action: str, argument: str) -> str:
        try:
            return self.offered[action](argument)
        except ChaostraceError as error:
            return f"Error: {error}"

    def read_span(self, argument: str) -> str:
        """the argument is a span's number. Gives its content and attributes"""
        span = self.span(argument)
        lines = [_described(self.trace, span, self.characters * 3 // 4)]
        events = [{"name": each.get("name"), **each.get("attributes", {})} for each in span.events]
        for name, value in (("attributes", other_attributes(span)), ("events", events)):
            lines += (
                [f"{name}: {_fitted(json.dumps(value, ensure_ascii=False, default=str), self.characters // 8)}"]
                if value
                else []
            )
        return "\n".join(lines)

    def sql(self, argument: str) -> str:
        """the argument is a SQLite SELECT on spans(run, number, parent, kind, component, agent, start_ms, ms, size,
        error, input, output). run is 'trace', 'reference', or 'baseline1' and so on; all but 'trace' are healthy
        """
        with closing(SpanTable()) as table:
            table.add(self.trace)
            if self.reference:
                table.add(self.reference, "reference")
            for number, run in enumerate(islice(self.baseline, _BASELINE_RUNS), 1):
                table.add(run, f"baseline{number}")
            return table.query(argument)

    def compare(self, argument: str) -> str:
        """the argument is a span's number, to see it beside the same call of a healthy run, or 0 for all differences"""
        assert self.reference is not None
        pairs = align(self.trace, self.reference)
        if argument.strip() in ("", "0"):
            return "\n".join(self._differences(pairs)) or "No call differs in its result."
        span, room = self.span(argument), self.characters // 2 - 20
        twin = next((counterpart(pair, self.reference) for pair in pairs if pair.span is span), None)
        healthy = _described(self.reference, twin, room) if twin else "it has no such call"
        return f"This run: {_described(self.trace, span, room)}\nThe healthy run: {healthy}"

    def read_source(self, argument: str) -> str:
        """the argument is a span's number. Gives the code that made the call"""
        assert self.source_folder is not None
        span = self.span(argument)
        location = next(filter(None, map(code_location, (span, *self.trace.ancestors(span)))), None)
        if location is None:
            raise ChaostraceError("neither this span nor one above it points to any code")
        return source_around(location, self.source_folder)

    def span(self, argument: str) -> Span:
        """By its number, or its id."""
        if found := self.trace.get(argument.strip()):
            return found
        number = argument.strip().lstrip("#")[:12]
        if not number.isdecimal() or not 1 <= int(number) <= len(self.trace):
            raise ChaostraceError(f"give the number of a span, from 1 to {len(self.trace)}")
        return self.trace.spans[int(number) - 1]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {span.span_id: number for number, span in enumerate(self.trace.spans, 1)}

    def _differences(self, pairs: Sequence[Pair]) -> Iterator[str]:
        """Real results differ in their ids and timings, so the calls with no other difference are only listed, last."""
        comparison = Comparison(self.trace, self.reference, self.baseline)
        slight, added, missing = [], [], []
        for pair in pairs:
            span, twin = pair.span, pair.twin
            if span is None or span.kind not in _CALLS:
                missing += [named(twin.component or twin.name)] if twin and twin.kind in _CALLS else []
                continue
            place, remarks = f"#{self.numbers[span.span_id]}", comparison.remarks(span)
            if remarks or (_form(span) != _form(twin) if twin else span.is_error):
                sides = (
                    f"{_outcome(self.trace, span)}; healthy: {_outcome(self.trace, twin) if twin else 'no such call'}"
                )
                yield " ".join(
                    [f"{place} {named(span.component or span.name)}: {sides}", *(f"[{each}]" for each in remarks)]
                )
            elif twin is None:
                added.append(f"{place} {named(span.component or span.name)}")
            elif pair.difference != "same":
                slight.append(place)
        titles = (
            "Only this run has",
            "Only the healthy run has",
            "These differ in wording, or in fields that vary anyway",
        )
        yield from (
            f"{title}: {', '.join(each)}" for title, each in zip(titles, (added, missing, slight), strict=True) if each
        )


def _described(trace: Trace, span: Span, characters: int) -> str:
    """The shortest values go first, and leave the room that they do not need to the others."""
    fields = {"error": span.error, "output": None if span.output == span.error else span.output, "input": span.input}
    texts = {name: readable(text) for name, text in fields.items() if text is not None}
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        texts[name] = _fitted(texts[name], characters // (len(texts) - done))
        characters -= len(texts[name])
    heading = f"{span.kind} {named(span.name)}{f', {span.seconds * 1000:.0f}ms' * trace.is_timed}"
    return "\n".join([heading, *(f"{name}: {text}" for name, text in texts.items())])


def _fitted(text: str, characters: int) -> str:
    return (
        text
        if len(text) <= characters
        else f"({len(text)} characters, abridged) {Abridger()(parsed(text), characters - 40)}"
    )


def _form(span: Span) -> tuple[bool, set[str]]:
    result = parsed(span.output or "")
    return span.is_error, set(result) if isinstance(result, dict) else set()


def _outcome(trace: Trace, span: Span) -> str:
    outcome = Abridger()(parsed(readable(span.error or span.output or "")), _DIFFERENCE_CHARACTERS)
    return f"{f'{span.seconds * 1000:.0f}ms ' * trace.is_timed}{'ERROR ' * span.is_error}{bracketed(outcome)}"
