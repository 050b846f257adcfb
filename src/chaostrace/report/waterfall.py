"""The data for a waterfall chart of one run beside its golden run, which the page's script draws."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any

from chaostrace.detectors.alignment import Pair, align, outline
from chaostrace.detectors.diagnosis import Diagnosis, Finding, Mistake
from chaostrace.report.conversation import laid_out
from chaostrace.report.detail import Detail
from chaostrace.report.payloads import Payloads, answers, texts
from chaostrace.report.spread import Value, altered_values
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import as_text

MOST_ROWS = 4_000
_EVIDENCE_CHARACTERS = 5_000
_ATTRIBUTE_CHARACTERS = 200
_MOST_ATTRIBUTES = 40


def packed(detail: Detail) -> str:
    """The run's data, compressed. The page unpacks it only when its case is opened, and so stays small and quick."""
    trace, reference, truth = detail.trace, detail.reference, detail.truth
    pairs = align(trace, reference) if reference else outline(trace)
    marked = {found.span_id for each in detail.diagnoses.values() for found in _found_in(each)}
    marked |= {fault.get("span_id") for fault in truth or ()}
    kept = [pair for at, pair in enumerate(pairs) if at < MOST_ROWS or (pair.span and pair.span.span_id in marked)]
    values, payloads = altered_values(truth or (), trace, reference), Payloads()
    answering = None if detail.outputs else _answering(trace)
    golden, faulted = detail.outputs or (_result(_answering(reference) if reference else None), _result(answering))
    document = {
        "id": trace.trace_id,
        "referenceId": reference and reference.trace_id,
        "title": detail.title,
        "facts": detail.facts,
        "truth": truth and list(map(_injection, truth)),
        "diagnoses": {name: _diagnosis(each) for name, each in detail.diagnoses.items()},
        "answers": answers(golden, faulted, values, detail.invented),
        "answeredIn": answering.name[:200] if answering and answering not in trace.roots else None,
        "altered": [_brief(each.text) for each in values],
        "invented": detail.invented,
        "cost": detail.cost,
        "remarks": detail.remarks,
        "command": detail.command,
        "seconds": [reference and reference.seconds, trace.seconds],
        "rowsLeftOut": len(pairs) - len(kept),
        "rows": [_row(pair, detail, payloads, values) for pair in kept],
        "messages": payloads.messages,
    }
    return base64.b64encode(gzip.compress(json.dumps(document).encode(), compresslevel=6, mtime=0)).decode()


def _injection(fault: Mapping[str, Any]) -> dict[str, Any]:
    before, after = (text and laid_out(text) for text in (fault.get("before"), fault.get("after")))
    rest = {key: value for key, value in fault.items() if key not in ("before", "after")}
    return rest | {"change": texts(before, after) if "after" in fault else None}


def _found_in(diagnosis: Diagnosis) -> list[Finding | Mistake]:
    return [*diagnosis.findings, *diagnosis.mistakes]


def _diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    shown = diagnosis.model_dump(mode="json", include={"findings", "mistakes", "notes", "failure"})
    for found in (*shown["findings"], *shown["mistakes"]):
        found["evidence"] = _brief(found["evidence"], _EVIDENCE_CHARACTERS)
    return shown


def _answering(trace: Trace) -> Span | None:
    """The last root that has a result. Many frameworks give a root none, and the last agent or model to end has it."""
    speakers = [span for span in trace.spans if span.kind in ("agent", "llm")]
    for spans in (trace.roots, speakers):
        if ended := [span for span in spans if _result(span) is not None]:
            return max(ended, key=lambda span: span.end_ns)
    return None


def _result(span: Span | None) -> str | None:
    if span is None:
        return None
    return span.output if span.output or not span.is_error else f"Error: {span.error or 'no message'}"


def _row(pair: Pair, detail: Detail, payloads: Payloads, values: Sequence[Value]) -> dict[str, Any]:
    span, twin = pair.span, pair.twin
    either = span or twin
    assert either is not None
    sent, got = ([each for each in values if each.since_ns <= time] for time in (either.start_ns, either.end_ns))
    return {
        "id": either.span_id if span else f"golden-{either.span_id}",
        "depth": pair.depth,
        "kind": either.kind,
        "name": (either.name if either.kind == "other" else either.component or either.name)[:200],
        "difference": pair.difference if detail.reference else "same",
        "sides": [_side(twin, detail.reference), _side(span, detail.trace)],
        "input": payloads.of(twin.input if twin else None, span.input if span else None, sent, is_input=True),
        "output": payloads.of(_result(twin), _result(span), got, is_input=False),
    }


def _side(span: Span | None, trace: Trace | None) -> dict[str, Any] | None:
    if span is None or trace is None:
        return None
    shown = [(key, value) for key, value in span.attributes.items() if value not in (span.input, span.output)]
    return {
        "id": span.span_id,
        "start": round((span.start_ns - trace.spans[0].start_ns) / 1e9, 6),
        "seconds": round(span.seconds, 6),
        "agent": span.agent,
        "error": _brief(span.error or "error") if span.is_error else None,
        "attributes": {key: _brief(as_text(value) or "") for key, value in shown[:_MOST_ATTRIBUTES]},
        "moreAttributes": len(shown[_MOST_ATTRIBUTES:]),
    }


def _brief(text: str, most: int = _ATTRIBUTE_CHARACTERS) -> str:
    over = len(text) - most
    return text if over <= 0 else f"{text[:most]}… [{over:,} more characters cut]"
