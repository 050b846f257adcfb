"""The `hybrid` detector: a model judges the ranked evidence and the spans around it, not the whole trace."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaostrace.detectors.answers import answer_schema, conditions, prompt, read_answer
from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.detectors.evidence import evidence
from chaostrace.detectors.language_model import ContextExceeded, LanguageModel, RequestRefused
from chaostrace.detectors.views import structured_lines
from chaostrace.taxonomy import BENCHMARK_FAULTS, FIELD_FAULTS, LLM_ERROR
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

# With the instructions, these come to about 1,500 tokens.
_CANDIDATES = 4
_EVIDENCE_CHARACTERS = 350
_SPAN_CHARACTERS = 1_900
_PREVIEW_CHARACTERS = 80

_FAULTS = (*BENCHMARK_FAULTS.values(), LLM_ERROR)


@dataclass(frozen=True)
class HybridDetector:
    model: LanguageModel

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None) -> Diagnosis:
        checked = evidence(trace, baseline=baseline, reference=reference)
        candidates = [*checked.findings, *checked.alternatives][:_CANDIDATES]
        numbers = {span.span_id: number for number, span in enumerate(trace.spans, 1)}
        lines = structured_lines(trace, _PREVIEW_CHARACTERS)
        shown: dict[int, str] = {}
        room = _SPAN_CHARACTERS
        for span in _worth_showing(trace, candidates):
            number = numbers[span.span_id]
            if number not in shown and len(lines[number - 1]) <= room:
                shown[number] = lines[number - 1]
                room -= len(shown[number]) + 1
        question = prompt(
            "hybrid_question",
            spans="\n".join(shown[number] for number in sorted(shown)),
            evidence="\n".join(_line(each, numbers) for each in candidates) or "The checks noticed nothing unusual.",
        )
        suspected = [FIELD_FAULTS[each.fault] for each in candidates if each.fault in FIELD_FAULTS]
        faults = list(dict.fromkeys([*_FAULTS, *suspected]))
        messages = [
            {"role": "system", "content": prompt("hybrid_system", conditions=conditions(faults))},
            {"role": "user", "content": question},
        ]
        try:
            completion = self.model.ask(messages, answer_schema(faults, sorted(shown)))
        except (ContextExceeded, RequestRefused) as refusal:
            return Diagnosis(trace_id=trace.trace_id, failure=f"the request was refused: {refusal}")
        answer = read_answer(trace, completion, faults, shown)
        findings = tuple(_with_support(finding, candidates) for finding in answer.findings)
        return answer.model_copy(update={"findings": findings, "notes": checked.notes})


def _worth_showing(trace: Trace, candidates: Sequence[Finding]) -> Iterator[Span]:
    """The suspected spans first, then what lies around each, then any errors, and then the run's outline."""
    suspected = [span for finding in candidates if (span := trace.get(finding.span_id or ""))]
    yield from suspected
    for span in suspected:
        parent = trace.parent(span)
        siblings = [each for each in trace.children(parent) if each.kind != "other"] if parent else []
        yield from [below for below in trace.descendants(span) if below.component][:1]
        yield from [each for each in siblings if each.start_ns > span.start_ns][:1]
        yield from [each for each in siblings if each.start_ns < span.start_ns][-1:]
    yield from (span for span in trace.spans if span.is_error and span.kind != "other")
    yield from [*trace.roots, *trace.of_kind("delegation"), *trace.of_kind("tool")]


def _line(finding: Finding, numbers: dict[str, int]) -> str:
    """Span ids become the numbers that the model sees. Those of other runs mean nothing to it, and go."""
    text = re.sub(r" \(span (\w+)\)", lambda m: f" (#{numbers[m[1]]})" if m[1] in numbers else "", finding.evidence)
    return f"- {finding.fault}, confidence {finding.confidence}: {' '.join(text.split())[:_EVIDENCE_CHARACTERS]}"


def _with_support(finding: Finding, candidates: Sequence[Finding]) -> Finding:
    """Where the model agrees with a check, the check's measurements stand behind its answer."""
    for candidate in candidates:
        if (candidate.fault, candidate.component) == (finding.fault, finding.component):
            return candidate.model_copy(update={"evidence": f"{candidate.evidence} The model adds: {finding.evidence}"})
    return finding
