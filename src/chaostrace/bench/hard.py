"""What the hard profile adds to a case: a second fault, harmless decoys and lossy telemetry.

Each is drawn with the same probability for controls and faulty cases, so none reveals whether there is a fault.
"""

import random
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from chaostrace.bench.draws import draw_rule
from chaostrace.bench.jobs import Job
from chaostrace.chaos.injector import shortened
from chaostrace.chaos.plan import Rule
from chaostrace.common.seeding import stable_rng
from chaostrace.scoring.labels import Severity, TrueFault
from chaostrace.traces.conventions import interpret
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

if TYPE_CHECKING:
    from chaostrace.bench.app_harness import Run

TWO_FAULTS = 0.25
DECOY = 0.4
"""The probability of each of the four kinds of decoy."""
NO_CONTENT = 0.3
DROPPED_SPANS = 0.3
_SHARE_DROPPED = 0.08
_DRAWS_WITH_TWO = 6
"""After this many draws a case gets one fault only, since the first may always end the run before the second fires."""

# These faults seldom end a run, so the other fault still gets to fire.
_SECOND_FAULTS = ("tool_latency", "a2a_latency", "output_corruption", "guardrail_bypass", "duplicate_call")
_CONTENT_KEYS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
    "gen_ai.guardrail.content",
)
_HARMLESS_ERRORS = (
    ("handoff", "ParentCommand", "ParentCommand: Command(goto='next')"),
    ("GET /tasks/{id}", "404", "404 Not Found"),
)


def _rng(job: Job, *purpose: object) -> random.Random:
    return stable_rng("hard", job.benchmark.seed, job.app, job.task.id, job.condition, *purpose)


def second_fault(job: Job, first: Rule, draw: int) -> list[tuple[Rule, Severity | None]]:
    """For some cases, a second fault, whose type, component and calling agent all differ from the first's."""
    if _rng(job, "two").random() >= TWO_FAULTS or draw >= _DRAWS_WITH_TWO:
        return []
    elsewhere = [site for site in job.sites if not {site.agent, site.component} & {first.agent, first.target}]
    names = [name for name in _SECOND_FAULTS if name != first.fault]
    drawn = (
        draw_rule(replace(job, condition=name, source=None, sites=elsewhere), draw)
        for name in _rng(job, draw).sample(names, len(names))
    )
    return list(filter(None, [next(filter(None, drawn), None)]))


def decoy_rules(job: Job) -> list[Rule]:
    """A harmless delay that at most doubles one tool call's normal time. A real latency fault adds five times it."""
    rng = _rng(job, "slow")
    sites = [site for site in job.sites if site.kind == "tool"]
    if rng.random() >= DECOY or not sites:
        return []
    site = rng.choice(sites)
    params = {"seconds": max(site.normal_seconds, 0.001), "operator": "request"}
    return [Rule(fault="tool_latency", target=site.component, agent=site.agent, call=site.call, params=params)]


def unidentifiable(job: Job, run: "Run", faults: Sequence[TrueFault]) -> str | None:
    """Why no detector could identify one of these faults, or None if each can be identified.

    A plausible wrong result shows only beside the right one, so the reference must contain the same call.
    """
    for index, fault in enumerate(faults):
        span = run.trace.get(fault.span_id or "")
        twins = [site for site in job.sites if span and (site.component, site.input) == (span.component, span.input)]
        before = next(each.before for each in run.injections if each.rule == index and each.outcome == "applied")
        if fault.fault == "output_corruption" and {site.result and shortened(site.result) for site in twins} != {
            before
        }:
            return "the reference does not show the true result of the call that was altered"
        if fault.fault in ("guardrail_bypass", "guardrail_skip") and not any(site.blocked for site in twins):
            return "the reference does not block the content that was let through"
    return None


def obscured(job: Job, trace: Trace, faults: Sequence[TrueFault]) -> Trace:
    """Drop spans and content as poor telemetry would, but keep the evidence of the faults."""
    rng = _rng(job, "telemetry")
    calls = trace.of_kind("tool", "delegation", "guardrail", "llm") or trace.roots
    culprits = [span for fault in faults if (span := trace.get(fault.span_id or ""))]
    # A control also keeps one call's surroundings intact, or an intact region would give the faulty cases away.
    spared = culprits or [calls[_rng(job, "spared").randrange(len(calls))]]
    spared_agents = {span.agent for span in spared}
    spared_ids = {each.span_id for span in spared for each in _evidence_of(trace, span)}

    agents = sorted({span.agent or "" for span in trace.spans})
    loses_content, drops_spans = rng.random() < NO_CONTENT, rng.random() < DROPPED_SPANS
    silent = {agent for agent in agents if rng.random() < 0.7 and loses_content} - spared_agents
    spans = []
    for span in [*trace.spans, *_decoys(trace, rng)]:
        # Guardrail spans are never dropped, or a healthy run would look like one that skipped its guardrail.
        may_drop = span.kind in ("llm", "tool", "other") and span.span_id not in spared_ids and span.parent_id
        if drops_spans and may_drop and rng.random() < _SHARE_DROPPED:
            continue
        if span.agent in silent and span.parent_id and span.span_id not in spared_ids:
            span = replace(span, attributes={k: v for k, v in span.attributes.items() if k not in _CONTENT_KEYS})
        spans.append(interpret(span))
    return Trace(spans)


def _evidence_of(trace: Trace, span: Span) -> Iterator[Span]:
    """The spans that can show a fault on `span`: the call, its server span, and its caller's other calls."""
    parent = trace.parent(span)
    for sibling in trace.children(parent) if parent else [span]:
        yield sibling
        if sibling.kind != "delegation":
            yield from trace.descendants(sibling)
    yield from trace.children(span)


def _decoys(trace: Trace, rng: random.Random) -> Iterator[Span]:
    """Harmless oddities of real traces: exceptions used for control flow, and a call recorded by two instrumentors."""
    agents, tools = trace.of_kind("agent"), trace.of_kind("tool")
    for name, error_type, message in _HARMLESS_ERRORS:
        if rng.random() < DECOY and agents:
            owner = rng.choice(agents)
            at_ns = rng.choice([child.end_ns for child in trace.children(owner)] or [owner.start_ns])
            yield replace(
                owner,
                span_id=secrets.token_hex(8),
                parent_id=owner.span_id,
                name=name,
                kind="other",
                start_ns=at_ns,
                end_ns=at_ns + rng.randrange(20_000, 200_000),
                is_error=True,
                error=message,
                attributes={"error.type": error_type},
            )
    if rng.random() < DECOY and tools:
        twice = rng.choice(tools)
        inset_ns = min(20_000, (twice.end_ns - twice.start_ns) // 4)
        times = {"start_ns": twice.start_ns + inset_ns, "end_ns": twice.end_ns - inset_ns}
        yield replace(twice, span_id=secrets.token_hex(8), parent_id=twice.span_id, **times)  # type: ignore[arg-type]
