"""The data for a waterfall chart of one run beside its golden run, which the page's script draws."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chaostrace.detectors.alignment import Pair, align, outline
from chaostrace.detectors.content import parsed
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.display import shared_start
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import as_text

PAYLOAD_CHARACTERS = 5_000
MOST_ROWS = 4_000
_ATTRIBUTE_CHARACTERS = 200
_MOST_ATTRIBUTES = 40
_LARGEST_TO_INDENT = 200_000


@dataclass(frozen=True)
class Detail:
    """All that the page shows of one run."""

    trace: Trace
    reference: Trace | None
    title: str
    facts: Sequence[tuple[str, str]]
    diagnoses: Mapping[str, Diagnosis]
    """Keyed by the detector's title."""
    truth: Sequence[Mapping[str, Any]] | None = None
    """Each injected fault. None if there is no label."""
    outputs: tuple[str | None, str | None] | None = None
    """The golden and the faulted answer, if they are not those of the root spans."""
    command: str = ""


def packed(detail: Detail) -> str:
    """The run's data, compressed. The page unpacks it only when its case is opened, and so stays small and quick."""
    trace, reference = detail.trace, detail.reference
    pairs = align(trace, reference) if reference else outline(trace)
    marked = {finding.span_id for each in detail.diagnoses.values() for finding in each.findings}
    marked |= {fault.get("span_id") for fault in detail.truth or ()}
    kept = [pair for at, pair in enumerate(pairs) if at < MOST_ROWS or (pair.span and pair.span.span_id in marked)]
    outputs = detail.outputs or (_result(reference.roots[0] if reference else None), _result(trace.roots[0]))
    document = {
        "id": trace.trace_id,
        "referenceId": reference and reference.trace_id,
        "title": detail.title,
        "facts": detail.facts,
        "truth": detail.truth,
        "diagnoses": {name: _diagnosis(each) for name, each in detail.diagnoses.items()},
        "answers": _payloads(outputs[0], outputs[1]),
        "command": detail.command,
        "seconds": [reference and reference.seconds, trace.seconds],
        "rowsLeftOut": len(pairs) - len(kept),
        "rows": [_row(pair, detail) for pair in kept],
    }
    return base64.b64encode(gzip.compress(json.dumps(document).encode(), compresslevel=6, mtime=0)).decode()


def _diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    findings = [
        finding.model_dump(mode="json") | {"evidence": finding.evidence[:PAYLOAD_CHARACTERS]}
        for finding in diagnosis.findings
    ]
    return {"findings": findings, "notes": diagnosis.notes, "failure": diagnosis.failure}


def _result(span: Span | None) -> str | None:
    if span is None:
        return None
    return span.output if span.output is not None or not span.is_error else f"Error: {span.error or 'no message'}"


def _row(pair: Pair, detail: Detail) -> dict[str, Any]:
    span, twin = pair.span, pair.twin
    either = span or twin
    assert either is not None
    return {
        "depth": pair.depth,
        "kind": either.kind,
        "name": (either.name if either.kind == "other" else either.component or either.name)[:200],
        "difference": pair.difference if detail.reference else "same",
        "sides": [_side(twin, detail.reference), _side(span, detail.trace)],
        "input": _payloads(twin.input if twin else None, span.input if span else None),
        "output": _payloads(_result(twin), _result(span)),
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


def _brief(text: str) -> str:
    over = len(text) - _ATTRIBUTE_CHARACTERS
    return text if over <= 0 else f"{text[:_ATTRIBUTE_CHARACTERS]}… [{over:,} more characters cut]"


def _payloads(golden: str | None, faulted: str | None) -> dict[str, Any]:
    """A long pair of payloads is cut to the region where the two first differ."""
    texts = [None if text is None else _laid_out(text) for text in (golden, faulted)]
    start = 0
    if texts[0] and texts[1] and texts[0] != texts[1] and max(len(texts[0]), len(texts[1])) > PAYLOAD_CHARACTERS:
        start = max(shared_start(texts[0], texts[1]) - PAYLOAD_CHARACTERS // 4, 0)
    return {
        "texts": [None if text is None else text[start : start + PAYLOAD_CHARACTERS] for text in texts],
        "cutBefore": start,
        "cutAfter": [max(len(text or "") - start - PAYLOAD_CHARACTERS, 0) for text in texts],
    }


def _laid_out(text: str) -> str:
    """Format messages as a conversation, and indent any other JSON."""
    value = parsed(text) if text[:1] in ("{", "[") else text
    if isinstance(value, list) and value and all(isinstance(each, dict) and "parts" in each for each in value):
        with suppress(TypeError, AttributeError):
            said = [(each.get("role"), "\n".join(map(_part, each["parts"]))) for each in value]
            return said[0][1] if len(said) == 1 else "\n\n".join(f"[{role}]\n{words}" for role, words in said)
    if isinstance(value, str) or len(text) > _LARGEST_TO_INDENT:
        return text
    return json.dumps(value, indent=2, ensure_ascii=False)


def _part(part: Mapping[str, Any]) -> str:
    if part.get("type") == "tool_call":
        return f"→ {part.get('name')}({as_text(part.get('arguments'))})"
    return as_text(part.get("content", part.get("response", part))) or ""
