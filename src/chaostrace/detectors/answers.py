"""The answer that LLM detectors ask for, and how it is read."""

import json
import re
from collections.abc import Collection, Container, Sequence
from importlib import resources
from typing import Any

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.detectors.language_model import Completion
from chaostrace.errors import ChaostraceError
from chaostrace.taxonomy import NO_FAULT, FaultType, fault_name
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_RANKS = 3


def answer_schema(faults: Collection[FaultType], span_numbers: Sequence[int] | None = None) -> dict[str, Any]:
    names = [*(fault.name for fault in faults), NO_FAULT]
    properties = {
        "ranking": {"type": "array", "items": {"type": "string", "enum": names}, "minItems": 1, "maxItems": _RANKS},
        "component": {"type": "string", "maxLength": 100},
        "span": {"type": "integer"} if span_numbers is None else {"type": "integer", "enum": [0, *span_numbers]},
        # Unbounded, a small model rambles until it is cut off, and its reply is then not JSON.
        "evidence": {"type": "string", "maxLength": 200},
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def conditions(faults: Collection[FaultType]) -> str:
    return "\n".join(f"- {fault.name}: {fault.description}" for fault in faults)


def prompt(name: str, **values: str) -> str:
    """A packaged prompt. A value cannot close the tags that mark it as data."""
    template = resources.files(__package__).joinpath(f"prompts/{name}.md").read_text("utf-8")
    return template.format(**{key: value.replace("</", "<\\/") for key, value in values.items()})


def read_answer(
    trace: Trace, completion: Completion, faults: Collection[FaultType], citable: Container[int]
) -> Diagnosis:
    """A reply with no ranking, or whose first choice is not a known condition, is a failed diagnosis.

    The citation of a span whose number is not `citable` is dropped.
    """
    answer = _last_answer(completion.text)
    ranking = [_condition(name, faults) for name in answer.get("ranking", ())[:_RANKS]]
    if not ranking or ranking[0] is None:
        failure = f"the reply could not be parsed: {completion.text[:200]!r}"
        return Diagnosis(trace_id=trace.trace_id, failure=failure, usage=completion.usage)
    number = str(answer.get("span")).lstrip("#")[:12]
    span = trace.spans[int(number) - 1] if number.isdecimal() and int(number) in citable else None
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
        alternatives=tuple(findings[asserted:]),
        usage=completion.usage,
    )


def _last_answer(text: str) -> dict[str, Any]:
    """Models wrap their JSON in code fences, or reason aloud before it."""
    for opening in reversed(list(re.finditer(r"\{", text))):
        try:
            found: dict[str, Any] = json.JSONDecoder().raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            continue
        if isinstance(found.get("ranking"), list):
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
    named = next((span for span in trace.spans if name in (span.component, span.name) and span.component), cited)
    return (named and named.component) or name
