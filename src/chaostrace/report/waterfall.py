"""The data for a waterfall chart of one run beside its golden run, which the page's script draws."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any

from chaostrace.detectors.alignment import Pair
from chaostrace.detectors.diagnosis import NO_TOOL_CALL, Diagnosis, Finding, Mistake
from chaostrace.report.conversation import laid_out
from chaostrace.report.detail import Detail
from chaostrace.report.endings import answering, last_error, result_of
from chaostrace.report.pairing import difference_of, holders, pairs_of
from chaostrace.report.payloads import Payloads, answers, texts
from chaostrace.report.raw import RawSpans
from chaostrace.report.spread import Value, altered_values, resizing
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

MOST_ROWS = 4_000
_EVIDENCE_CHARACTERS = 5_000
_BRIEF_CHARACTERS = 200


def packed(detail: Detail) -> str:
    """The run's data, compressed. The page unpacks it only when its case is opened, and so stays small and quick."""
    trace, reference, truth = detail.trace, detail.reference, detail.truth
    pairs, error = pairs_of(detail), last_error(trace)
    marked = {found.span_id for each in detail.diagnoses.values() for found in _found_in(each)}
    marked |= {fault.get("span_id") for fault in truth or ()} | {error.span_id if error else None}
    kept = [pair for at, pair in enumerate(pairs) if at < MOST_ROWS or (pair.span and pair.span.span_id in marked)]
    held = holders(truth or (), pairs)
    values = altered_values(truth or (), held, reference)
    rows = _Rows(detail, values, {*held, *(pair.span.span_id for pair in held.values() if pair.span)})
    speaker = None if detail.outputs else answering(trace)
    golden, faulted = detail.outputs or (result_of(answering(reference) if reference else None), result_of(speaker))
    document = {
        "id": trace.trace_id,
        "referenceId": reference and reference.trace_id,
        "title": detail.title,
        "facts": detail.facts,
        "truth": truth and [_injection(fault, held.get(fault.get("span_id") or "")) for fault in truth],
        "diagnoses": {name: _diagnosis(each) for name, each in detail.diagnoses.items()},
        "rightness": detail.rightness,
        "twin": "the incident" if detail.is_replay else "the golden run",
        "titles": reference
        and (["Incident", "Replay"] if detail.is_replay else ["Golden", "Faulted" if truth else "This run"]),
        "causes": detail.causes,
        "writeSpans": detail.write_spans,
        "mentionedSpans": detail.mentioned_spans,
        "lastError": error and error.span_id,
        "answers": answers(golden, faulted, values, detail.invented),
        "answeredIn": speaker.name[:200] if speaker and speaker not in trace.roots else None,
        "altered": [_brief(each.label) for each in values],
        "invented": detail.invented,
        "cost": detail.cost,
        "remarks": detail.remarks,
        "command": detail.command,
        "seconds": [each.seconds if each and each.is_timed else None for each in (reference, trace)],
        "rowsLeftOut": len(pairs) - len(kept),
        "rows": list(map(rows.of, kept)),
        "messages": rows.payloads.messages,
        "texts": rows.raw.texts,
    }
    return base64.b64encode(gzip.compress(json.dumps(document).encode(), compresslevel=6, mtime=0)).decode()


def _injection(fault: Mapping[str, Any], pair: Pair | None) -> dict[str, Any]:
    before, after = (text and laid_out(text) for text in (fault.get("before"), fault.get("after")))
    rest = {key: value for key, value in fault.items() if key not in ("before", "after")}
    return rest | {
        "change": texts(before, after) if "after" in fault else None,
        "sizes": resizing(fault, pair),
    }


def _found_in(diagnosis: Diagnosis) -> list[Finding | Mistake]:
    return [*diagnosis.findings, *diagnosis.mistakes]


def _diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    shown = diagnosis.model_dump(mode="json", include={"findings", "mistakes", "notes", "failure"})
    for found in (*shown["findings"], *shown["mistakes"]):
        found["evidence"] = _brief(found["evidence"], _EVIDENCE_CHARACTERS)
    return shown | {"hasNoToolCall": NO_TOOL_CALL in diagnosis.notes}


class _Rows:
    def __init__(self, detail: Detail, values: Sequence[Value], injected: set[str]) -> None:
        self._detail, self._values, self._injected = detail, values, injected
        self.payloads, self.raw = Payloads(), RawSpans()

    def of(self, pair: Pair) -> dict[str, Any]:
        span, twin, detail = pair.span, pair.twin, self._detail
        either = span or twin
        assert either is not None
        early, late = (
            [each for each in self._values if each.since_ns <= at] for at in (either.start_ns, either.end_ns)
        )
        sent = self.payloads.of(
            twin.input if twin else None, span.input if span else None, early, either.kind, is_input=True
        )
        got = self.payloads.of(result_of(twin), result_of(span), late, either.kind, is_input=False)
        is_injected = either.span_id in self._injected
        return {
            "id": either.span_id if span else f"golden-{either.span_id}",
            "depth": pair.depth,
            "kind": either.kind,
            "name": (either.name if either.kind == "other" else either.component or either.name)[:200],
            "difference": difference_of(pair, sent, got, is_injected=is_injected) if detail.reference else "same",
            "hasContent": any(each.input or each.output for each in (span, twin) if each),
            "sides": [self._side(twin, detail.reference), self._side(span, detail.trace)],
            "input": sent,
            "output": got,
        }

    def _side(self, span: Span | None, trace: Trace | None) -> dict[str, Any] | None:
        """A transcript's times only put its spans in order, and a span that ends as it starts was not timed."""
        if span is None or trace is None:
            return None
        return {
            "id": span.span_id,
            "start": round((span.start_ns - trace.spans[0].start_ns) / 1e9, 6),
            "seconds": round(span.seconds, 6) if trace.is_timed and span.seconds else None,
            "step": span.step,
            "agent": span.agent,
            "error": _brief(span.error or "error") if span.is_error else None,
            "raw": self.raw.of(span, is_timed=trace.is_timed),
        }


def _brief(text: str, most: int = _BRIEF_CHARACTERS) -> str:
    over = len(text) - most
    return text if over <= 0 else f"{text[:most]}… [{over:,} more characters cut]"
