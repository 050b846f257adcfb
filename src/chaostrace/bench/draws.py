"""Draws each case's target, call position, severity and operator from the seed.

The choices rotate with the task's number. Over only five tasks, independent draws would often hit one component
repeatedly, and a detector could score well by always guessing it. The wild profile instead draws evenly from all calls.
"""

from collections.abc import Mapping

from chaostrace.apps.spec import App
from chaostrace.bench import wild
from chaostrace.bench.jobs import Job
from chaostrace.bench.recipes import Scale, delay_seconds, operators_of, places_for, recipe_of, rule_of
from chaostrace.chaos.plan import Rule
from chaostrace.common.limits import Limits
from chaostrace.common.seeding import stable_hash, stable_rng
from chaostrace.scoring.labels import Severity
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.span import Kind

_SLACK_SECONDS = 1.5
_WILD_SLACK_SECONDS = 300
"""Several calls in one delegation may each take half a minute to fail. None of this time is slept."""


def draw_rule(job: Job, draw: int) -> tuple[Rule, Severity | None] | None:
    """The rule for a case's draw number `draw`, or None if the golden run has no call that the fault applies to."""
    fault, profile = job.fault or job.condition, job.benchmark.profile
    key = (job.benchmark.seed, job.app, job.condition)
    rng = stable_rng(*key, job.task.id, draw)
    forms = recipe_of(fault).forms[: 1 if profile == "hard" else None]
    form = forms[(stable_hash(*key) + job.task_number) % len(forms)]
    operators = operators_of(fault, form)
    is_wild = profile == "wild" and fault in BENCHMARK_FAULTS
    operators = wild.operators_for(job, operators) if is_wild else operators
    for operator in rng.sample(operators, len(operators)):
        sites = places_for(fault, operator, job.sites)
        sites = [site for site in sites if not is_wild or wild.could_show(fault, operator, site)]
        if sites:
            components = sorted({site.component for site in sites}, key=lambda name: stable_hash(*key, name))
            component = components[(job.task_number + draw) % len(components)]
            site = rng.choice([site for site in sites if is_wild or site.component == component])
            rule = rule_of(fault, operator, form, site, Scale(job.context_tokens, profile))
            return wild.as_in_production(job, rule, draw) if is_wild else rule, form.severity
    return None


def limits_for(app: App, job: Job, patience: int = 1) -> Limits:
    """Timeouts that are longer than any delay injected into this task, multiplied by `patience`.

    A fixed timeout would turn a delay into a failure with a slow model, or idle for minutes with a fast one.
    """
    ordinary, slack_seconds = Limits(), _SLACK_SECONDS
    needed = {
        (site.kind, site.component): delay_seconds(job.benchmark.profile, site, "high") + 2 * site.normal_seconds
        for site in job.sites
    }
    if job.benchmark.profile == "wild":
        ordinary = Limits(model_turns=wild.MODEL_TURNS)
        needed = {(site.kind, site.component): 0.0 for site in job.sites}
        slack_seconds = _WILD_SLACK_SECONDS
    slow_tool_seconds = _slowest(needed, "tool")
    tool_seconds = ordinary.tool_seconds
    may_hang = job.benchmark.profile == "hard" or (job.condition == "hang" and job.benchmark.profile != "wild")
    if may_hang and job.sites:
        # A hung tool must time out, and a model call finish its retries, before the delegation around them times out.
        tool_seconds, slack_seconds = _SLACK_SECONDS, 2 * _SLACK_SECONDS + _slowest(needed, "llm")

    def deadline(callee: str) -> float:
        own = max(needed.get(("delegation", callee), 0), slow_tool_seconds) + slack_seconds
        # Leave time for all of a nested delegation's attempts, so that the inner timeout fires first.
        inner = max(map(deadline, app.agent(callee).delegates), default=0)
        return max(own, own / 4 + ordinary.delegation_attempts * inner)

    return Limits(
        model_turns=ordinary.model_turns,
        tool_seconds=patience * max(tool_seconds, slow_tool_seconds),
        delegation_seconds={
            callee: round(patience * deadline(callee), 1) for kind, callee in needed if kind == "delegation"
        },
    )


def _slowest(seconds: Mapping[tuple[Kind, str], float], kind: Kind) -> float:
    return max((each for key, each in seconds.items() if key[0] == kind), default=0)
