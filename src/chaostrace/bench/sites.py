"""The calls of a golden run, as places where a fault could be injected."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from chaostrace.traces.span import Kind, Span
from chaostrace.traces.trace import Trace


@dataclass(frozen=True)
class Site:
    kind: Kind
    agent: str
    component: str
    call: int
    """Its position among this agent's calls to the component, from 1."""
    turn: int | None
    """Like `call`, but counting only calls that a model call directly follows. None if this is not such a call."""
    normal_seconds: float
    """The duration of the component's slowest call in this run, or its baseline median if that is longer."""
    result: str | None
    """What a tool returned, if it succeeded."""
    blocked: bool
    input: str | None = None
    """What a tool or a guardrail was given."""
    asks_for_tools: bool = False
    shares_turn: bool = False
    """Whether the model asked for another tool in the same turn."""
    has_changed: bool = False
    """Whether the same call of the tool gave another result the time before."""
    chunks: int = 0
    """How many events a model's reply was streamed in. Spans do not tell this, or the next."""
    in_session: bool = False
    """Whether a tool was called in an MCP session."""


def median_seconds(baseline: Iterable[Trace]) -> dict[tuple[Kind, str | None], float]:
    durations = defaultdict(list)
    for trace in baseline:
        for span in trace.of_kind("tool", "delegation"):
            durations[span.kind, span.component].append(span.seconds)
    return {key: statistics.median(seconds) for key, seconds in durations.items()}


def sites_of(golden: Trace, usual_seconds: Mapping[tuple[Kind, str | None], float]) -> list[Site]:
    """The run's calls, in an order that does not depend on how parallel agents interleaved."""
    spans = sorted(golden.of_kind("tool", "delegation", "guardrail", "llm"), key=lambda span: span.agent or "")
    normal = dict(usual_seconds)
    for span in spans:
        normal[span.kind, span.component] = max(span.seconds, normal.get((span.kind, span.component), 0))
    calls: Counter[tuple[str | None, str | None]] = Counter()
    turns: Counter[tuple[str | None, str | None]] = Counter()
    latest: dict[tuple[str | None, str | None], str] = {}
    sites = []
    for span in spans:
        key = (span.agent, span.component)
        ends_turn = _precedes_model_call(golden, span)
        calls[key] += 1
        turns[key] += ends_turn
        result = span.output if span.kind == "tool" and not span.is_error else None
        earlier = latest.get((span.component, span.input), result)
        if result is not None:
            latest[span.component, span.input] = result
        sites.append(
            Site(
                kind=span.kind,
                agent=span.agent or "",
                component=span.component or "",
                call=calls[key],
                turn=turns[key] if ends_turn else None,
                normal_seconds=normal[span.kind, span.component],
                result=result,
                blocked=span.attributes.get("gen_ai.guardrail.status") == "block",
                input=span.input if span.kind in ("tool", "guardrail") else None,
                asks_for_tools="tool_calls" in span.attributes.get("gen_ai.response.finish_reasons", ()),
                shares_turn=span.kind == "tool" and _shares_turn(golden, span),
                has_changed=result not in (None, earlier),
            )
        )
    return sites


def _shares_turn(trace: Trace, span: Span) -> bool:
    parent = trace.parent(span)
    turns = itertools.groupby(trace.children(parent) if parent else [], key=lambda each: each.kind == "llm")
    tools = ([each.span_id for each in turn if each.kind == "tool"] for _, turn in turns)
    return any(len(ids) > 1 and span.span_id in ids for ids in tools)


def _precedes_model_call(trace: Trace, span: Span) -> bool:
    parent = trace.parent(span)
    later = [sibling for sibling in trace.children(parent) if sibling.start_ns >= span.end_ns] if parent else []
    return bool(later) and later[0].kind == "llm"
