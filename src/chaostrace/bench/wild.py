"""What the wild profile changes: its untidy runs, its split, its draws, and which spans are kept."""

import json
from collections.abc import Sequence
from dataclasses import replace

from chaostrace.apps.scripted.chat import parsed_result
from chaostrace.apps.untidy.backends import outages
from chaostrace.apps.untidy.gateway import JOB, is_lookup, settled_part
from chaostrace.apps.untidy.untidiness import Untidiness, slow_seconds
from chaostrace.bench.jobs import Job
from chaostrace.bench.selection import split_of
from chaostrace.bench.sites import Site
from chaostrace.chaos.plan import Rule
from chaostrace.common.seeding import stable_rng
from chaostrace.faults.corruption import PLAUSIBLE
from chaostrace.store.records import Benchmark
from chaostrace.traces.conventions import interpret
from chaostrace.traces.trace import Trace

HELD_OUT_OPERATORS = frozenset(
    {"denied", "throttled", "keep_alive", "both", "second_guess", "similar_name", "attachment", "scan_start"}
    | {"garble", "drop_field", "swap_values", "alter_text"}
)
MODEL_TURNS = 60
_LONGEST_LOOP = 9
_DRAWS_AT_THE_REFERENCES_CALL = 20
"""With a real model, draws go by the reference. If it polled, its numbers are high, so later draws aim earlier."""
_AGENT_NAME = "gen_ai.agent.name"


def untidiness_of(benchmark: Benchmark, app: str, seed: int) -> Untidiness | None:
    """It is alike in every run of an application, so that the baseline is exchangeable with either split's controls."""
    return Untidiness(seed, app) if benchmark.profile == "wild" else None


def operators_for(job: Job, operators: Sequence[str]) -> list[str]:
    """A service that says "not found" cannot be told from a rightful refusal, so that operator is never drawn."""
    return [each for each in operators if each != "not_found" and (_is_test(job) or each not in HELD_OUT_OPERATORS)]


def could_show(fault: str, operator: str, site: Site) -> bool:
    """A job that is still running has no answer to repeat, swell or damage.

    A plausible change shows only in a look-up's answer, and there only in what is not live.
    """
    result = parsed_result(site.result or "") or {}
    if JOB in result and fault in ("infinite_loop", "context_overflow", "output_corruption"):
        return False
    if operator not in PLAUSIBLE:
        return True
    settled = json.dumps(settled_part(site.component, result))
    return is_lookup(site.component) and PLAUSIBLE[operator](settled, stable_rng()) != settled


def as_in_production(job: Job, rule: Rule, draw: int) -> Rule:
    """Give a delay the length of a healthy slow call, an error a real library's words, and a loop an end."""
    rng = stable_rng("wild", job.benchmark.seed, *job.key, draw)
    if draw >= _DRAWS_AT_THE_REFERENCES_CALL and not job.benchmark.is_scripted:
        rule = rule.but(call=rng.randint(1, rule.call or 1))
    if "seconds" in rule.params:
        return rule.but(params=rule.params | {"seconds": slow_seconds(rng)})
    if rule.fault == "tool_failure":
        text = rng.choice(outages(job.app, rule.params["operator"], held_out=_is_test(job))).format(tool=rule.target)
        return rule.but(params=rule.params | {"message": f"Error executing tool {rule.target}: {text}"})
    return rule.but(times=min(rule.times or 1, _LONGEST_LOOP)) if rule.fault == "infinite_loop" else rule


def _is_test(job: Job) -> bool:
    return split_of("wild", job.app, job.task_number) == "test"


def callers_only(trace: Trace) -> Trace:
    """The trace as client instrumentation alone records it: no server has a span, and no call names its caller.

    A callee is a caller too, so its own calls stay, directly under the delegation.
    """
    served = {child.span_id: span.span_id for span in trace.of_kind("delegation") for child in trace.children(span)}
    kept = []
    for span in trace.spans:
        if span.kind != "other" and span.span_id not in served:
            names_an_agent = span.kind in ("agent", "delegation")
            attributes = {key: value for key, value in span.attributes.items() if names_an_agent or key != _AGENT_NAME}
            parent_id = served.get(span.parent_id or "", span.parent_id)
            kept.append(interpret(replace(span, parent_id=parent_id, attributes=attributes, agent=None)))
    return Trace(kept)
