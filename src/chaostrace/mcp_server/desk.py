"""Answers the tools' calls, in a process of its own. Work on a whole store is done a part at a time, and kept."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from chaostrace.common.display import counted
from chaostrace.detectors.answers import legend
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.detectors.evidence import evidence
from chaostrace.detectors.investigator.sql import SpanTable
from chaostrace.detectors.investigator.tools import Tools
from chaostrace.detectors.views import render
from chaostrace.detectors.views.abridging import bracketed, ends, named
from chaostrace.detectors.views.structured import StructuredView
from chaostrace.diagnoser.judge import Judge
from chaostrace.errors import ChaostraceError
from chaostrace.mcp_server.library import Entry, Library
from chaostrace.report.problems import Problems, titles_in
from chaostrace.store.sources import CleanRuns
from chaostrace.traces.trace import MAX_SPANS

REPLY_CHARACTERS = 30_000
_CONTENT_CHARACTERS = REPLY_CHARACTERS - 1_000
_SPAN_CHARACTERS = 12_000
_VALUE_CHARACTERS = 240
_WORK_SECONDS = 15.0
_MOST_PROBLEMS = 20
_MOST_TRAFFIC = 200
_MOST_TABLE_BYTES = 400 * 2**20
_GO_ON = "Call again to go on"


class Desk:
    def __init__(self, store: Path) -> None:
        self._library = Library(store)
        self._deadline = 0.0
        self._diagnoses: dict[str, Diagnosis] = {}
        self._traffic: tuple[Judge, int] | None = None
        """What judges the traces from outside, and how many of them it has learnt from."""
        self._table, self._in_table = SpanTable(), set[str]()

    def answer(self, tool: str, arguments: Sequence[object]) -> str:
        self._deadline, known = time.monotonic() + _WORK_SECONDS, self._library.entries
        self._library.refresh()
        for changed in (each for each, entry in known.items() if self._library.entries.get(each) != entry):
            self._diagnoses.pop(changed, None)
            self._in_table.discard(changed)
            self._table.remove(changed)
        reply: str = getattr(self, tool)(*arguments)
        if len(reply) > REPLY_CHARACTERS:
            reply = f"{reply[:_CONTENT_CHARACTERS]}\n(The reply is cut here. Ask for less.)"
        return reply.encode(errors="replace").decode()

    def list_problems(self, offset: int) -> str:
        self._diagnose()
        problems = Problems()
        for entry in self._diagnosed():
            problems.add(self._diagnoses[entry.trace_id], entry.summary.start_ns if entry.started else 0)
        ranked, outcomes = (
            problems.ranked(),
            (f"{count} {outcome}" for outcome, count in problems.outcomes.most_common()),
        )
        lines = [f"The evidence detector's guesses for {counted(problems.total, 'trace')}: {', '.join(outcomes)}."]
        lines += self._undiagnosed()
        lines.append(f"{counted(len(ranked), 'problem')}, worst first:" if ranked else "No problem found in them.")
        for number, problem in enumerate(ranked[offset : offset + _MOST_PROBLEMS], offset + 1):
            when = f", from {problem.began:%F %R} to {problem.last_seen:%F %R} UTC" if problem.began else ""
            span = f", span {named(problem.claim.span_id)}" if problem.claim.span_id else ""
            sort = problem.severity + ", an agent's mistake" * problem.is_mistake
            lines.append(
                f"{number}. {bracketed(ends(problem.title, 200))} ({sort})"
                f" in {counted(len(problem.traces), 'trace')}{when}. Example: trace {problem.example}{span}: "
                f"{bracketed(ends(problem.claim.evidence, 500))}"
            )
        lines += _more(len(ranked), offset + _MOST_PROBLEMS)
        notes = [note for note, count in problems.notes.most_common(3) if count > 1 or problems.total == 1]
        return "\n".join([*lines, *(f"Note: {bracketed(ends(note, 400))}" for note in notes)])

    def list_traces(self, problem: str, with_errors: bool, limit: int, offset: int) -> str:
        entries, lines = list(self._library.entries.values()), []
        if problem:
            self._diagnose()
            wanted, lines = problem.strip("«» "), self._undiagnosed()
            entries = [
                e for e in self._diagnosed() if any(wanted in title for title in titles_in(self._diagnoses[e.trace_id]))
            ]
        entries = [entry for entry in entries if entry.summary.errors or not with_errors]
        lines += [counted(len(entries), "trace"), "trace_id | started (UTC) | root span | spans | errors | seconds"]
        for entry in entries[offset : offset + limit]:
            summary, started = entry.summary, f"{entry.started:%F %T}" if entry.started else "-"
            seconds = f"{summary.seconds:.2f}" if entry.started or entry.clean else "-"
            cells = (entry.trace_id, started, named(summary.root_name), summary.spans, summary.errors, seconds)
            lines.append(" | ".join(map(str, cells)))
        return "\n".join([*lines, *_more(len(entries), offset + limit)])

    def read_trace(self, trace_id: str, first_span: int) -> str:
        tools = self._tools(trace_id)
        if not first_span:
            shown = render(
                tools.trace, "structured", _CONTENT_CHARACTERS, reference=tools.reference, baseline=tools.baseline
            )
            hint = ["It was shortened to fit. first_span gives a part in more detail."] * shown.shortened
            return "\n".join([legend("structured"), shown.text, *hint])
        tools.span(str(first_span))
        view = StructuredView(tools.trace, tools.reference, tools.baseline)
        lines = _fitting(view.lines(_VALUE_CHARACTERS)[first_span - 1 :])
        following = first_span + len(lines)
        return "\n".join(
            [*lines, *[f"More spans follow: give first_span={following}."] * (following <= len(tools.trace))]
        )

    def read_span(self, trace_id: str, span: str, field: str | None, offset: int) -> str:
        tools = self._tools(trace_id, alone=True)
        found = tools.span(span)
        if field is None:
            return f"#{tools.numbers[found.span_id]} (id {named(found.span_id)}) {tools.read_span(span)}"
        values = {**found.attributes, "input": found.input, "output": found.output, "error": found.error}
        if values.get(field) is None:
            raise ChaostraceError(f"this span has no {named(field)}. Give input, output, error or an attribute's key")
        text = str(values[field])
        end = min(offset + _SPAN_CHARACTERS, len(text))
        return "\n".join([f"Characters {min(offset, end)} to {end} of {len(text)}:", text[offset:end]])

    def compare(self, trace_id: str, span: str, reference_id: str) -> str:
        tools = self._tools(trace_id, reference_id)
        if tools.reference is None:
            raise ChaostraceError("this trace has no reference. Give a good run of a like request as reference_id")
        return tools.compare(span)

    def sql(self, query: str, trace_id: str) -> str:
        if trace_id:
            return self._tools(trace_id).sql(query)
        entries = self._library.entries
        missing = [entry for entry in entries.values() if entry.trace_id not in self._in_table]
        for entry, trace in self._library.traces(missing, self._deadline):
            if self._table.bytes > _MOST_TABLE_BYTES:
                break
            self._table.add(trace, started=f"{entry.started:%F %T}" if entry.started else None)
            self._in_table.add(entry.trace_id)
        left = [entry for entry in missing if entry.trace_id not in self._in_table]
        has_room = self._table.bytes <= _MOST_TABLE_BYTES and any(each.summary.spans <= MAX_SPANS for each in left)
        searched = f"Only {len(self._in_table):,} of {len(entries):,} traces were searched"
        partial = f"{searched}. {_GO_ON if has_room else 'No more fit'}."
        return "\n".join([*[partial] * bool(left), self._table.query(query)])

    def _tools(self, trace_id: str, reference_id: str = "", *, alone: bool = False) -> Tools:
        library, entry = self._library, self._library.entry(trace_id)
        clean = CleanRuns() if alone else library.clean_runs(entry)
        references = [library.trace(library.entry(reference_id))] if reference_id else clean.references
        if references and references[0].trace_id == entry.trace_id:
            raise ChaostraceError("a trace cannot be its own reference")
        return Tools(library.trace(entry), clean.baseline, next(iter(references), None), None, _SPAN_CHARACTERS)

    def _diagnose(self) -> None:
        """As `show` does for a trace that has clean runs, and as `diagnose --stored` does for the others."""
        library = self._library
        outside = [entry for entry in library.entries.values() if entry.clean is None]
        # It learns again each time that the traffic has doubled, until it has enough.
        if self._traffic is None or self._traffic[1] < min(_MOST_TRAFFIC, len(outside) // 2):
            sample = (trace for _, trace in library.traces(outside[:_MOST_TRAFFIC], self._deadline))
            self._traffic = Judge(evidence, CleanRuns()).learning_from(sample)[0], len(outside)
            for entry in outside:
                self._diagnoses.pop(entry.trace_id, None)
        missing = [entry for entry in library.entries.values() if entry.trace_id not in self._diagnoses]
        # Those that share a baseline are taken together.
        missing.sort(key=lambda entry: entry.clean.baseline if entry.clean else ())
        for entry, trace in library.traces(missing, self._deadline):
            experiments = frozenset([entry.trace_id] if entry.is_experiment else ())
            judge = self._traffic[0]
            judge = replace(judge, clean=library.clean_runs(entry), from_runs=experiments) if entry.clean else judge
            self._diagnoses[entry.trace_id] = judge(trace)

    def _diagnosed(self) -> list[Entry]:
        return [entry for entry in self._library.entries.values() if entry.trace_id in self._diagnoses]

    def _undiagnosed(self) -> list[str]:
        left = [entry for entry in self._library.entries.values() if entry.trace_id not in self._diagnoses]
        why = _GO_ON if any(entry.summary.spans <= MAX_SPANS for entry in left) else "They are too large"
        return [f"Not diagnosed yet: {counted(len(left), 'trace')}. {why}."] if left else []


def _more(total: int, shown: int) -> list[str]:
    return [f"{total - shown:,} more follow: give offset={shown}."] if total > shown else []


def _fitting(lines: Iterable[str]) -> list[str]:
    kept, room = list[str](), _CONTENT_CHARACTERS
    for line in lines:
        if (room := room - len(line) - 1) < 0 and kept:
            break
        kept.append(line)
    return kept
