"""Draws a wild case's fault among the calls that its own run will make.

Untidy runs differ so much that half of the draws from a reference's calls would miss. With the scripted model, a
rehearsal tells the calls beforehand.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from chaostrace.apps import load_app
from chaostrace.apps.runtime.rehearsal import Alterations
from chaostrace.bench.draws import draw_rule
from chaostrace.bench.giveaways import Reader, alters_an_answer
from chaostrace.bench.jobs import Job
from chaostrace.bench.sites import sites_of
from chaostrace.chaos.driver import Send, through
from chaostrace.chaos.injector import Injector
from chaostrace.chaos.plan import Plan, Rule
from chaostrace.faults.base import Call, Reply
from chaostrace.scoring.labels import Severity
from chaostrace.traces.trace import Trace

_PICKS = 40
_REHEARSED_PICKS = 4

Rehearse = Callable[[Alterations], Awaitable[Trace]]


async def aimed_rule(job: Job, draw: int, plan_seed: int, rehearse: Rehearse) -> tuple[Rule, Severity | None] | None:
    """None if this draw's run has no call to land on, as when every block comes from the cache."""
    clean = await rehearse({})
    own = replace(job, sites=sites_of(clean, {}))
    if job.condition != "output_corruption":
        return draw_rule(own, draw)
    reader, rehearsed = Reader(load_app(job.app), clean, job.sites), 0
    for pick in range(_PICKS):
        if rehearsed == _REHEARSED_PICKS or not (drawn := draw_rule(own, draw * _PICKS + pick)):
            break
        rule, call = drawn[0], drawn[0].call or 1
        calls = [each for each in clean.of_kind("tool") if (each.agent, each.component) == (rule.agent, rule.target)]
        span = calls[call - 1]
        altered = _result_under(Plan(seed=plan_seed, rules=(rule,)), span.output or "")
        shown = reader.faults_shown_by(replace(span, output=altered))
        if shown == [job.condition] and alters_an_answer(rule.target, span.output, altered):
            rehearsed += 1
            # The task needs the value only if some agent then does or says something else.
            if _conduct(await rehearse({(rule.agent, rule.target, call): altered})) != _conduct(clean):
                return drawn
    return None


def _result_under(plan: Plan, result: str) -> str:
    """What the plan's one rule will make of its call's result."""
    (rule,), injector = plan.rules, Injector(plan)
    call = Call("tool", rule.target, rule.agent)
    steps = through([injector.arm(call, None) for _ in range(rule.call or 1)][-1], Send(call))
    next(steps)
    try:
        steps.send(Reply(result))
    except StopIteration as stop:
        return str(stop.value.text)
    raise AssertionError("a corruption makes its call once")


def _conduct(trace: Trace) -> Counter[tuple[str | None, ...]]:
    calls = trace.of_kind("tool", "delegation", "agent")
    return Counter((each.agent, each.name, each.input, None if each.kind == "tool" else each.output) for each in calls)
