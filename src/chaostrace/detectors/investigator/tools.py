"""What the investigator's model may do. A tool's docstring is what the model is told of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from chaostrace.detectors.alignment import align
from chaostrace.detectors.content import cut, readable
from chaostrace.detectors.investigator.source import source_around
from chaostrace.detectors.investigator.sql import query
from chaostrace.errors import ChaostraceError
from chaostrace.traces.conventions import code_location
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_BASELINE_RUNS = 20
_VALUE_CHARACTERS = 1_500
_DIFFERENCE_CHARACTERS = 100


@dataclass(frozen=True)
class Tools:
    trace: Trace
    baseline: Sequence[Trace]
    reference: Trace | None
    source_folder: Path | None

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
        span = self._span(argument)
        content = (span.input, span.output)
        attributes = ", ".join(f"{key}={value}" for key, value in span.attributes.items() if value not in content)
        return f"{_described(span, _VALUE_CHARACTERS)}\nattributes: {attributes}"

    def sql(self, argument: str) -> str:
        """the argument is a SQLite SELECT on spans(run, number, parent, kind, component, agent, start_ms, ms, error,
        input, output). run is 'trace', 'reference', or 'baseline1' and so on; all but 'trace' are healthy
        """
        runs = {"trace": self.trace} | ({"reference": self.reference} if self.reference else {})
        runs |= {f"baseline{number}": run for number, run in enumerate(islice(self.baseline, _BASELINE_RUNS), 1)}
        return query(runs, argument)

    def compare(self, argument: str) -> str:
        """the argument is a span's number, to see it beside the same call of a healthy run, or 0 for all differences"""
        assert self.reference is not None
        pairs = align(self.trace, self.reference)
        if argument.strip() not in ("", "0"):
            span = self._span(argument)
            twin = next((pair.twin for pair in pairs if pair.span is span), None)
            healthy = _described(twin, _VALUE_CHARACTERS // 2) if twin else "it has no such call"
            return f"This run: {_described(span, _VALUE_CHARACTERS // 2)}\nThe healthy run: {healthy}"
        numbers = {span.span_id: number for number, span in enumerate(self.trace.spans, 1)}
        lines = []
        for pair in pairs:
            if pair.span and pair.span.kind in ("tool", "guardrail", "delegation") and pair.difference != "same":
                healthy = _outcome(pair.twin) if pair.twin else "no such call"
                lines.append(
                    f"#{numbers[pair.span.span_id]} {pair.span.name}: {_outcome(pair.span)}; healthy: {healthy}"
                )
            elif pair.twin and not pair.span and pair.twin.kind in ("tool", "guardrail", "delegation"):
                lines.append(f"only the healthy run has {pair.twin.name}")
        return "\n".join(lines) or "No call differs in its result."

    def read_source(self, argument: str) -> str:
        """the argument is a span's number. Gives the code that made the call"""
        assert self.source_folder is not None
        span = self._span(argument)
        location = next(filter(None, map(code_location, (span, *self.trace.ancestors(span)))), None)
        if location is None:
            raise ChaostraceError("neither this span nor one above it points to any code")
        return source_around(location, self.source_folder)

    def _span(self, argument: str) -> Span:
        number = argument.strip().lstrip("#")[:12]
        if not number.isdecimal() or not 1 <= int(number) <= len(self.trace):
            raise ChaostraceError(f"give the number of a span, from 1 to {len(self.trace)}")
        return self.trace.spans[int(number) - 1]


def _described(span: Span, characters: int) -> str:
    fields = {"error": span.error, "output": span.output, "input": span.input}
    content = (f"{name}: {cut(readable(text), characters)}" for name, text in fields.items() if text is not None)
    return "\n".join([f"{span.name}, {span.seconds * 1000:.0f}ms", *content])


def _outcome(span: Span) -> str:
    return f"{span.seconds * 1000:.0f}ms {cut(readable(span.error or span.output or ''), _DIFFERENCE_CHARACTERS)}"
