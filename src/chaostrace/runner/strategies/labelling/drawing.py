"""Draws the rule of a labelled case from the calls of its golden run."""

from collections.abc import Callable, Sequence

from chaostrace.chaos.plan import Rule, StackPlan, matches
from chaostrace.chaos.run import Record
from chaostrace.common.seeding import stable_hash, stable_rng
from chaostrace.runner.strategies.explore.candidates import candidates

_NO_IDENTICAL_CALLS = "cycle"
"""The one form of a loop that its label, of one call repeated, does not describe."""
_TIMES_NORMAL = (5, 9)
_LEAST_NORMAL_SECONDS = 0.05
"""A local call can take this long on a busy machine."""


def rules_to_try(
    general: Rule, records: Sequence[Record], plan: StackPlan, task_number: int, glob_for: Callable[[str], str]
) -> list[Rule]:
    """Every rule that would change the golden run, in the order of drawing. `general` may narrow or set any of it.

    Targets take turns, from task to task and from draw to draw. Independent draws over a few tasks would often hit one
    component, and a detector could score by always naming it.
    """
    by_target: dict[str, list[Rule]] = {}
    for found in candidates(records, [general.fault], plan, glob_for):
        if matches(found.rule.target, general.target) and found.rule.params.get("operator") != _NO_IDENTICAL_CALLS:
            by_target.setdefault(found.rule.target, []).append(found.rule)
    targets = sorted(by_target, key=lambda target: stable_hash(plan.seed, general.fault, target))
    rng = stable_rng(plan.seed, general.fault, task_number)
    placed = [
        ((round_, (place - task_number) % len(targets)), rule)
        for place, target in enumerate(targets)
        for round_, rule in enumerate(rng.sample(by_target[target], len(by_target[target])))
    ]
    return [
        rule.but(
            params=rule.params | _delay(rule, records, rng.uniform(*_TIMES_NORMAL)) | general.params,
            **({"times": general.times} if general.times else {}),
        )
        for _, rule in sorted(placed, key=lambda each: each[0])
    ]


def _delay(rule: Rule, records: Sequence[Record], times_normal: float) -> dict[str, float]:
    """A fixed delay would be glaring on a quick tool, and lost in the noise of a slow agent."""
    if not (rule.effect.delay_seconds() and "seconds" in type(rule.effect).model_fields):
        return {}
    normal = [(each.end_ns - each.start_ns) / 1e9 for each in records if rule.subject(each.call) is not None]
    return {"seconds": round(times_normal * max([*normal, _LEAST_NORMAL_SECONDS]), 2)}
