"""The answer that LLM detectors ask for, and how it is read."""

import json
import re
from collections.abc import Collection, Iterator
from importlib import resources
from typing import Any

from chaostrace.detectors.diagnosis import Diagnosis, Finding, Mistake
from chaostrace.detectors.language_model import Completion
from chaostrace.detectors.views import View
from chaostrace.errors import ChaostraceError
from chaostrace.taxonomy import MISTAKES, NO_FAULT, FaultType, fault_name
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_RANKS = 3
# Unbounded, a small model rambles until it is cut off, and its reply is then not JSON.
EVIDENCE_SCHEMA = {"type": "string", "maxLength": 200}
_MISTAKE_NAMES = ["none", *MISTAKES]


def object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def answer_schema(faults: Collection[FaultType]) -> dict[str, Any]:
    names = [*(fault.name for fault in faults), NO_FAULT]
    return object_schema(
        ranking={"type": "array", "items": {"type": "string", "enum": names}, "minItems": 1, "maxItems": _RANKS},
        component={"type": "string", "maxLength": 100},
        span={"type": "integer"},
        evidence=EVIDENCE_SCHEMA,
        mistake_span={"type": "integer"},
        mistake={"type": "string", "enum": _MISTAKE_NAMES},
    )


def answer_format() -> str:
    return prompt(
        "answer_format", mistakes="\n".join(f"- {kind}: {meaning}" for kind, meaning in MISTAKES.items())
    ).strip()


def legend(view: View) -> str:
    return prompt("structured_legend").strip() if view == "structured" else ""


def conditions(faults: Collection[FaultType]) -> str:
    return "\n".join(f"- {fault.name}: {fault.description}" for fault in faults)


def prompt(name: str, **values: str) -> str:
    """A packaged prompt. A value cannot close the tags that mark it as data."""
    template = resources.files(__package__).joinpath(f"prompts/{name}.md").read_text("utf-8")
    return template.format(**{key: value.replace("</", "<\\/") for key, value in values.items()})


def read_answer(trace: Trace, completion: Completion, faults: Collection[FaultType]) -> Diagnosis:
    """A reply with no ranking, or whose first choice is not a known condition, is a failed diagnosis.

    The citation of a span that does not exist is dropped, and so is a mistake that rests on one.
    """
    answer = last_object_with("ranking", completion.text)
    listed = answer["ranking"] if isinstance(answer.get("ranking"), list) else []
    ranking = [_condition(name, faults) for name in listed[:_RANKS]]
    if not ranking or ranking[0] is None:
        failure = f"the reply could not be parsed: {completion.text[:200]!r}"
        return Diagnosis(trace_id=trace.trace_id, failure=failure, usage=completion.usage)
    span = _cited(trace, answer.get("span"))
    findings = [
        Finding(
            fault=fault,
            component=_component(trace, str(answer.get("component") or "").strip(), span),
            span_id=span.span_id if span else None,
            evidence=str(answer.get("evidence") or ""),
        )
        for fault in dict.fromkeys(ranking)
        if fault not in (None, NO_FAULT)
    ]
    asserted = 0 if ranking[0] == NO_FAULT else 1
    return Diagnosis(
        trace_id=trace.trace_id,
        findings=tuple(findings[:asserted]),
        mistakes=tuple(_mistakes(trace, answer)),
        alternatives=tuple(findings[asserted:]),
        usage=completion.usage,
    )


def _cited(trace: Trace, given: object) -> Span | None:
    number = str(given).lstrip("#")[:12]
    return trace.spans[int(number) - 1] if number.isdecimal() and 1 <= int(number) <= len(trace) else None


def _mistakes(trace: Trace, answer: dict[str, Any]) -> Iterator[Mistake]:
    span, kind = _cited(trace, answer.get("mistake_span")), str(answer.get("mistake"))
    if span and kind in MISTAKES:
        said = str(answer.get("evidence") or "")
        yield Mistake(
            kind=kind, component=span.component or span.name, span_id=span.span_id, agent=span.agent, evidence=said
        )


def last_object_with(key: str, text: str) -> dict[str, Any]:
    """Models wrap their JSON in code fences, or reason aloud before it."""
    for opening in reversed(list(re.finditer(r"\{", text))):
        try:
            found: dict[str, Any] = json.JSONDecoder().raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            continue
        if key in found:
            return found
    return {}


def _condition(name: object, faults: Collection[FaultType]) -> str | None:
    if name in [fault.name for fault in faults]:
        return str(name)
    try:
        return fault_name(str(name), [*(fault.name for fault in faults), NO_FAULT])
    except ChaostraceError:
        return None


def _component(trace: Trace, name: str, cited: Span | None) -> str:
    """A span's whole name stands for its component. A name that is nothing in the trace gives way to the cited span."""
    name = re.sub(r"^(?:tool|agent|delegation|guardrail) ", "", name)  # A small model copies how a view's line begins.
    named = next((span for span in trace.spans if name in (span.component, span.name) and span.component), cited)
    return (named and named.component) or name
