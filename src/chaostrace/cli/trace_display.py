"""Traces and diagnoses, for a terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from rich.text import Text

from chaostrace.cli.terminal import console, print_json
from chaostrace.common.display import printable
from chaostrace.detectors.alignment import Pair, align, counterpart, first_divergence, outline
from chaostrace.detectors.content import brief, readable
from chaostrace.detectors.diagnosis import NO_TOOL_CALL, Diagnosis
from chaostrace.errors import ChaostraceError
from chaostrace.models.names import SCRIPTED_MODEL, made_by
from chaostrace.scoring.judging import judge
from chaostrace.scoring.labels import Label
from chaostrace.taxonomy import NO_FAULT
from chaostrace.traces.span import TRANSCRIPT_ID, UNTIMED, Span
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import as_text

_MARKS = {"same": " ", "reworded": " ", "changed": "~", "added": "+", "missing": "-"}
_STYLES = {"changed": "yellow", "added": "cyan", "missing": "dim"}
_DEEPEST_INDENT = 16


def print_diagnosis(title: str, diagnosis: Diagnosis) -> None:
    console().print(title, style="bold")
    _print_findings(diagnosis)


def print_notes(notes: Mapping[str, int], traces: int) -> None:
    """Each once, with the number of traces that have it."""
    for note, count in Counter(notes).most_common():
        console().print(printable(f"Note{'' if count == traces else f' (on {count} of them)'}: {note}"), style="dim")


def live_printer(as_json: bool) -> Callable[[Trace, Diagnosis], None]:
    """Prints each diagnosis as it comes, and a note only the first time."""
    told: set[str] = set()

    def show(trace: Trace, diagnosis: Diagnosis) -> None:
        if as_json:
            print_json(diagnosis, indent=None)
            return
        print_diagnosis(heading(trace), diagnosis)
        print_notes({note: 1 for note in diagnosis.notes if note not in told}, 1)
        told.update(diagnosis.notes)

    return show


def print_trace(
    trace: Trace, reference: Trace | None, diagnosis: Diagnosis, every_span: bool, label: Label | None
) -> None:
    out = console()
    out.print(heading(trace), style="bold")
    pairs = align(trace, reference) if reference else outline(trace)
    if reference:
        out.print(f"Reference {heading(reference)}")
    if reference or label:
        differences = "~ another result   + only in this run   - only in the reference   " * bool(reference)
        out.print(f"{differences}! error   > blamed by the detector{'   * injected' * bool(label)}", style="dim")
    injected = {fault.span_id for fault in label.faults} if label else set()
    blamed = {finding.span_id for finding in diagnosis.findings} | {each.span_id for each in diagnosis.mistakes}
    has_known = any(span.kind != "other" for span in trace.spans)
    depths: list[int] = []
    for pair in pairs:
        span = pair.span or pair.twin
        assert span is not None
        is_blamed = pair.span is not None and span.span_id in blamed
        is_injected = pair.span is not None and span.span_id in injected
        while depths and depths[-1] >= pair.depth:
            depths.pop()
        if every_span or not has_known or span.kind != "other" or not depths or is_blamed or is_injected:
            row = _row(pair, span, len(depths), is_blamed, is_injected, aligned=reference is not None)
            out.print(row, no_wrap=True, overflow="ellipsis")
            depths.append(pair.depth)
    for message in trace.closing_messages:
        step, said = f"step {message.get('step')}", brief(readable(as_text([message]) or ""), 120)
        out.print(
            printable(f"{step:>19}    {message.get('role')} {said}"), style="dim", no_wrap=True, overflow="ellipsis"
        )
    out.print()
    if label:
        _print_label(label, pairs, reference)
    mark = f", which is {'right' if judge(label, diagnosis).is_right else 'wrong'}" if label else ""
    out.print(f"The evidence detector's guess{mark}:", style="bold")
    if reference and (first := first_divergence(pairs, diagnosis)) and first.span:
        out.print(printable(f"  First divergence that matters: {first.span.name} (span {first.span.span_id})"))
        _print_sides(first, reference)
    _print_findings(diagnosis)
    print_notes(dict.fromkeys(diagnosis.notes, 1), 1)


def _print_label(label: Label, pairs: Sequence[Pair], reference: Trace | None) -> None:
    out = console()
    verdict = f", and the run's verdict was {label.verdict}" if label.verdict else ""
    out.print(
        f"Label: {'what was injected' if label.faults else f'{NO_FAULT}, so this is a control'}{verdict}", style="bold"
    )
    for fault in label.faults:
        details = ", ".join(filter(None, [fault.operator, fault.severity, fault.span_id and f"span {fault.span_id}"]))
        out.print(
            printable(f"  {fault.fault} in {fault.component}{f' ({details})' * bool(details)}"), style="bold green"
        )
        for pair in pairs:
            if pair.span and pair.span.span_id == fault.span_id:
                _print_sides(pair, reference)


def _print_sides(pair: Pair, reference: Trace | None) -> None:
    for name, side in [("this run ", pair.span), *([("reference", counterpart(pair, reference))] if reference else [])]:
        what = f"{_duration(side).strip()}, {_outcome(side, 300)}" if side else "has no such step"
        print_indented(f"{name}: {what}", 4)


def one_of(traces: Iterable[Trace], prefix: str, source: str) -> Trace:
    matches = list(islice((trace for trace in traces if trace.trace_id.startswith(prefix.lower())), 2))
    if len(matches) != 1:
        how_many = "several traces have" if matches else "no trace has"
        raise ChaostraceError(
            f"in {source}, {how_many} an id that starts with {prefix!r}. `diagnose --each` lists them"
        )
    return matches[0]


def print_span(traces: Iterable[Trace], prefix: str, as_json: bool) -> None:
    matches = [span for trace in traces for span in trace.spans if span.span_id.startswith(prefix.lower())]
    if len(matches) != 1:
        raise ChaostraceError(
            f"{len(matches)} spans have an id that starts with {prefix!r}. Give one that `show` prints"
        )
    if as_json:
        print_json(matches[0])
        return
    for name, value in asdict(matches[0]).items():
        if value not in (None, "", (), {}):
            print(printable(f"{name}: {value}"))


def as_json(trace: Trace, reference: Trace | None, diagnosis: Diagnosis, label: Label | None) -> dict[str, Any]:
    shown: dict[str, Any] = {"trace_id": trace.trace_id, "spans": trace.spans, "findings": diagnosis.findings}
    shown["mistakes"] = diagnosis.mistakes
    if label:
        shown["label"] = label
    if reference:
        shown["reference_id"] = reference.trace_id
        shown["alignment"] = [
            {
                "span_id": pair.span and pair.span.span_id,
                "reference_span_id": pair.twin and pair.twin.span_id,
                "difference": pair.difference,
            }
            for pair in align(trace, reference)
        ]
    return shown


def _print_findings(diagnosis: Diagnosis) -> None:
    out = console()
    if not diagnosis.findings:
        nothing = "No tool call was recognised, and the rest shows no fault" if NO_TOOL_CALL in diagnosis.notes else ""
        said = f"Not diagnosed: {diagnosis.failure}" if diagnosis.failure else nothing or "No fault found"
        out.print(printable(f"  {said}"))
    for finding in diagnosis.findings:
        sureness = "" if finding.confidence is None else f", confidence {finding.confidence:.2f}"
        source = _step(finding.step) + (f", at {finding.source}" if finding.source else "")
        out.print(printable(f"  {finding.fault} in {finding.component}{sureness}{source}"), style="bold red")
        print_indented(finding.evidence, 4)
    for mistake in diagnosis.mistakes:
        author = f" by {mistake.agent}" if mistake.agent else ""
        sureness = "" if mistake.confidence is None else f", confidence {mistake.confidence:.2f}"
        what = f"{mistake.kind} in {mistake.component}{sureness}{_step(mistake.step)}"
        out.print(printable(f"  Mistake{author}: {what}"), style="bold yellow")
        print_indented(mistake.evidence, 4)
    for number, step in enumerate(diagnosis.steps, 1):
        print_indented(f"Step {number}: {step.action} {step.argument}", 2)


def _step(step: int | None) -> str:
    return "" if step is None else f", at step {step}"


def print_indented(text: str, indent: int) -> None:
    out = console()
    for line in Text(printable(text)).wrap(out, max(out.width - indent, 1)):
        out.print(" " * indent + line.plain.rstrip())


def heading(trace: Trace) -> str:
    scripted = any(span.component == SCRIPTED_MODEL for span in trace.of_kind("llm"))
    origin = f", from {made_by(SCRIPTED_MODEL)}" if scripted else ""
    root, took = trace.roots[0], f", {trace.seconds:.2f} s" * trace.is_timed
    name = str(root.attributes.get(TRANSCRIPT_ID) or root.name)
    return printable(f"{trace.trace_id}  {name[:60]}  ({len(trace)} spans{took}{origin})")


def _row(pair: Pair, span: Span, indent: int, is_blamed: bool, is_injected: bool, aligned: bool) -> Text:
    difference = pair.difference if aligned else "same"
    marks = f"{'>' if is_blamed else ' '}{_MARKS[difference]}{'!' if span.is_error else ' '}"
    times = _duration(pair.span) + (_duration(pair.twin) if aligned else "")
    name = span.name if span.kind == "other" else f"{span.kind} {span.component or span.name}"
    asked = f" {brief(readable(span.input), 50)} ->" if span.input and span.kind in ("tool", "guardrail") else ""
    row = Text(style="bold red" if is_blamed else _STYLES.get(difference, ""))
    marks += "*" if is_injected else " "
    row.append(
        printable(f"{marks}{span.span_id[:6]}{times}  {'  ' * min(indent, _DEEPEST_INDENT)}{' '.join(name.split())}")
    )
    return row.append(printable(f"{asked} {_outcome(span, 120)}"), style="" if is_blamed else "dim")


def _outcome(span: Span, characters: int) -> str:
    text = span.error if span.is_error and span.error else span.output
    return "" if text is None else brief(readable(text), characters)


def _duration(span: Span | None) -> str:
    if span is None:
        return " " * 9
    if span.attributes.get(UNTIMED):
        return f"{'' if span.step is None else f'step {span.step}':>9}"
    return f"{span.seconds * 1000:6.0f} ms" if span.seconds < 10 else f"{span.seconds:7.1f} s"
