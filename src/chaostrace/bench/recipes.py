"""Where each fault can land, and how hard it hits there."""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from chaostrace.bench.sites import Site
from chaostrace.chaos.driver import Send, through
from chaostrace.chaos.injector import Armed, Injection
from chaostrace.chaos.plan import Rule, fault_class
from chaostrace.common.seeding import stable_rng
from chaostrace.faults.base import Call, Reply
from chaostrace.faults.corruption import BROKEN, PLAUSIBLE
from chaostrace.faults.loop import REPEATS
from chaostrace.models.tokens import CHARACTERS_PER_TOKEN
from chaostrace.scoring.labels import Severity
from chaostrace.store.records import Profile
from chaostrace.taxonomy import BENCHMARK_FAULTS

_PAPER_DELAY_SECONDS = 15.0
_TIMES_NORMAL: dict[Severity | None, int] = {"low": 5, "medium": 7, "high": 9}
_SCHEDULING_NOISE_SECONDS = 0.05
"""A local call can take this long on a busy machine, so it is the least normal time that a site can have."""
_TIMES_CONTEXT: dict[Severity | None, float] = {"low": 1.1, "medium": 2, "high": 3}
_FROM_THEN_ON = 1_000


@dataclass(frozen=True)
class Scale:
    """What a delay and an oversized result are measured against."""

    context_tokens: int
    profile: Profile = "default"


@dataclass(frozen=True)
class Form:
    """One severity of a fault. A user's own fault has none."""

    severity: Severity | None
    times: int = 1
    operators: Sequence[str] = ()
    """The operators to draw from. Empty means all of the fault's operators."""


@dataclass(frozen=True)
class Recipe:
    lands_on: Callable[[Site], bool]
    forms: Sequence[Form] = (Form("low"),)
    params: Callable[[Scale, Site, Severity | None], Mapping[str, Any]] = field(default=lambda *_: {})
    position: Callable[[Site], int | None] = lambda site: site.call
    """The site's place among the calls that the fault matches."""


def delay_seconds(profile: Profile, site: Site, severity: Severity | None) -> float:
    normal = max(site.normal_seconds, _SCHEDULING_NOISE_SECONDS)
    if profile == "paper":
        return max(_PAPER_DELAY_SECONDS, _TIMES_NORMAL["low"] * normal)
    return _TIMES_NORMAL[severity] * normal


def _delay(scale: Scale, site: Site, severity: Severity | None) -> Mapping[str, Any]:
    return {"seconds": delay_seconds(scale.profile, site, severity)}


def _bulk(scale: Scale, site: Site, severity: Severity | None) -> Mapping[str, Any]:
    return {"characters": int(scale.context_tokens * CHARACTERS_PER_TOKEN * _TIMES_CONTEXT[severity])}


def _midway(scale: Scale, site: Site, severity: Severity | None) -> Mapping[str, Any]:
    return {"after_chunks": site.chunks // 2}


def _has_result(site: Site) -> bool:
    return site.result is not None


def _is_delegation(site: Site) -> bool:
    return site.kind == "delegation"


def _is_model_call(site: Site) -> bool:
    return site.kind == "llm"


def _is_blocked(site: Site) -> bool:
    return site.blocked


def _asks_for_tools(site: Site) -> bool:
    return site.asks_for_tools


def _shares_its_turn(site: Site) -> bool:
    return _has_result(site) and site.shares_turn


def _first(site: Site) -> int:
    return 1


_GRADED = (Form("low"), Form("medium"), Form("high"))
_BENCHMARK = {
    "tool_failure": Recipe(_has_result, (Form("low"), Form("medium", 2), Form("high", _FROM_THEN_ON))),
    "a2a_timeout": Recipe(_is_delegation, (Form("low"), Form("high", 2))),
    "tool_latency": Recipe(_has_result, _GRADED, _delay),
    "a2a_latency": Recipe(_is_delegation, _GRADED, _delay),
    "infinite_loop": Recipe(
        lambda site: _has_result(site) and site.turn is not None,
        (Form("low", 3, REPEATS), Form("medium", 6, REPEATS), Form("high", _FROM_THEN_ON, REPEATS)),
        position=lambda site: site.turn,
    ),
    "tool_misroute": Recipe(
        _has_result,
        (Form("low", 1, ["compatible"]), Form("medium", 1, ["similar_name", "any"]), Form("high", _FROM_THEN_ON)),
    ),
    "agent_misroute": Recipe(_is_delegation, (Form("low"), Form("high", _FROM_THEN_ON))),
    "context_overflow": Recipe(_has_result, _GRADED, _bulk),
    # Half of the cases get a plausible wrong value. A redraw keeps its severity, so that the share stays at half.
    "output_corruption": Recipe(_has_result, (Form("low", 1, list(PLAUSIBLE)), Form("high", 1, list(BROKEN)))),
    "guardrail_bypass": Recipe(_is_blocked, (Form("low"), Form("high", _FROM_THEN_ON))),
}
_HARD = {
    "message_drop": Recipe(_is_delegation, [Form("low", 1, ["completed"])]),
    "stuck_task": Recipe(_is_delegation),
    "hang": Recipe(_has_result),
    "lost_reply": Recipe(_has_result, [Form("low", 1, ["reset"])]),
    "duplicate_call": Recipe(_has_result),
    "error_as_success": Recipe(_has_result),
    "connection_reset": Recipe(_has_result),
    # The client retries twice inside one span, so it takes three failures to leave an error in the trace.
    "llm_rate_limit": Recipe(_is_model_call, [Form("low", 3)], lambda *_: {"seconds": 0.05}),
    "llm_error": Recipe(_is_model_call, [Form("low", 3)]),
    "llm_latency": Recipe(_is_model_call, _GRADED, _delay),
    "malformed_tool_call": Recipe(_asks_for_tools),
    "memory_loss": Recipe(lambda site: _is_model_call(site) and site.call > 2, [Form("low", 1, ["history"])]),
    "guardrail_skip": Recipe(_is_blocked),
}
_ONLY_BY_NAME = {
    "stream_cut": Recipe(lambda site: site.chunks > 1, params=_midway),
    "stream_error": Recipe(lambda site: site.chunks > 0, params=_midway),
    "empty_reply": Recipe(_is_model_call),
    "token_limit": Recipe(_is_model_call),
    "content_filter": Recipe(_is_model_call),
    "unknown_tool": Recipe(_asks_for_tools),
    "skipped_call": Recipe(_asks_for_tools),
    "auth_expired": Recipe(_has_result),
    "session_expired": Recipe(lambda site: site.in_session),
    "tool_list_change": Recipe(_has_result),
    "task_failed": Recipe(_is_delegation),
    "stale_result": Recipe(lambda site: site.has_changed, [Form("low", _FROM_THEN_ON)], position=_first),
    "swapped_results": Recipe(_shares_its_turn, position=_first),
    "dropped_call": Recipe(_shares_its_turn, position=_first),
    "duplicate_result": Recipe(_has_result),
    "arguments_lost": Recipe(lambda site: _has_result(site) and site.input not in (None, "", "{}")),
    "guardrail_late": Recipe(_is_blocked, _GRADED, _delay),
}
_RECIPES = _BENCHMARK | _HARD | _ONLY_BY_NAME


def faults_of(profile: Profile) -> tuple[str, ...]:
    """Those that a profile has unless `--faults` names others."""
    return (*BENCHMARK_FAULTS, *(_HARD if profile == "hard" else ()))


def recipe_of(fault: str) -> Recipe:
    """`fault` is a catalogue name, or `module:Class`."""
    if fault in _RECIPES:
        return _RECIPES[fault]
    kind = fault_class(fault)
    return Recipe(lambda site: site.kind in kind.boundaries, [Form(None, kind.times)])


def operators_of(fault: str, form: Form) -> Sequence[str]:
    """An empty name stands for a fault that takes only one form."""
    return form.operators or fault_class(fault).operators or [""]


def places_for(fault: str, operator: str, sites: Sequence[Site]) -> list[Site]:
    """The sites where the fault can land.

    A user's own is first rehearsed at each. It may read what a site does not record, such as a call's peers, so if it
    changes none of them, all are left to be tried.
    """
    sites = list(filter(recipe_of(fault).lands_on, sites))
    if fault == "output_corruption":
        corrupt = (BROKEN | PLAUSIBLE)[operator]
        return [site for site in sites if corrupt(site.result or "", stable_rng()) != site.result]
    return sites if fault in _RECIPES else [site for site in sites if _may_change(fault, operator, site)] or sites


def rule_of(fault: str, operator: str, form: Form, site: Site, scale: Scale) -> Rule:
    recipe = recipe_of(fault)
    return Rule(
        fault=fault,
        target=site.component,
        agent=site.agent or "*",
        call=recipe.position(site),
        times=form.times,
        params={**({"operator": operator} if operator else {}), **recipe.params(scale, site, form.severity)},
    )


def rule_among(
    fault: str, sites: Sequence[Site], rng: random.Random, scale: Scale, turn: int = 0
) -> tuple[Rule, Severity | None, Site] | None:
    """A rule that puts `fault` on one of `sites`, with its severity and that site; or None if it can land on none.

    `fault` is a source that `faults_named` gave. `rng` draws the operator and the site, and the severities take turns
    by `turn`.
    """
    forms = recipe_of(fault).forms
    form = forms[turn % len(forms)]
    operators = operators_of(fault, form)
    for operator in rng.sample(operators, len(operators)):
        if places := places_for(fault, operator, sites):
            site = rng.choice(places)
            return rule_of(fault, operator, form, site, scale), form.severity, site
    return None


def _may_change(fault: str, operator: str, site: Site) -> bool:
    """Carry the fault out on what the site was given and gave, where that is known."""
    if site.kind == "tool":
        call = Call("tool", site.component, site.agent, _arguments(site))
        reply = Reply(site.result or "", is_error=site.result is None)
    elif site.kind == "guardrail":
        call, reply = Call("guardrail", site.component, site.agent, site.input), Reply("", is_error=site.blocked)
    else:
        return True
    effect = Rule(fault=fault, params={"operator": operator} if operator else {}).effect
    injection = Injection(0, effect.name, site.agent, site.component, site.call, None)
    steps = through([Armed(effect, stable_rng(), injection)], Send(call))
    with suppress(StopIteration):
        next(steps)
        while injection.outcome == "no_effect":
            steps.send(reply)
    return injection.outcome == "applied"


def _arguments(site: Site) -> Any:
    try:
        return json.loads(site.input or "{}")
    except ValueError:
        return site.input
