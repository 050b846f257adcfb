"""The rules worth trying on a program, learnt from its golden run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chaostrace.chaos.driver import Send, through
from chaostrace.chaos.injector import Armed, Injection
from chaostrace.chaos.plan import Rule
from chaostrace.chaos.run import Record
from chaostrace.faults.base import Cut, Drop, Stall
from chaostrace.faults.corruption import BROKEN, PLAUSIBLE
from chaostrace.seeding import stable_rng

# A small budget should go on the faults that fail silently, and not on those that cost a deadline each.
DEFAULT_FAULTS = (
    "lost_reply",
    "output_corruption",
    "duplicate_call",
    "error_as_success",
    "guardrail_bypass",
    "guardrail_skip",
    "message_drop",
    "stream_cut",
    "memory_loss",
    "tool_failure",
    "malformed_tool_call",
    "tool_misroute",
    "agent_misroute",
    "infinite_loop",
    "connection_reset",
    "llm_error",
    "llm_rate_limit",
    "context_overflow",
    "tool_latency",
    "a2a_latency",
    "llm_latency",
    "stuck_task",
    "a2a_timeout",
    "hang",
)
_DELAY_SECONDS = 3.0
_OPERATOR_ORDER = {"output_corruption": (*PLAUSIBLE, *BROKEN)}


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    is_first_form: bool
    """Whether it is the first of this fault's operators that has an effect at this call."""
    is_first_call: bool
    """Whether it is the first call of this target that the fault has an effect on."""


def candidates(records: Sequence[Record], faults: Sequence[str]) -> Iterator[Candidate]:
    for fault in faults:
        general = Rule(fault=fault)
        matches: Counter[str] = Counter()
        hit: set[str] = set()
        for record in records:
            if (target := general.subject(record.call)) is None:
                continue
            matches[target] += 1
            forms = (Rule(fault=fault, target=target, call=matches[target], params=p) for p in _params(general, record))
            effective = [rule for rule in forms if _has_effect(rule, record)]
            yield from (Candidate(rule, number == 0, target not in hit) for number, rule in enumerate(effective))
            hit.update([target] * bool(effective))


def _params(general: Rule, record: Record) -> Iterator[dict[str, Any]]:
    effect = general.effect
    sized: dict[str, Any] = {}
    if effect.delay_seconds() > _DELAY_SECONDS and "seconds" in type(effect).model_fields:
        sized["seconds"] = _DELAY_SECONDS
    if general.fault == "stream_cut":
        sized["after_chunks"] = record.chunks // 2
    operators = _OPERATOR_ORDER.get(general.fault, effect.operators)
    if len(operators) < 2:
        yield sized
    else:
        yield from (sized | ({} if each == effect.operator else {"operator": each}) for each in operators)


def _has_effect(rule: Rule, record: Record) -> bool:
    """A rehearsal against the golden run's reply, so that no run is spent on a fault that would change nothing."""
    injection = Injection(0, rule.fault, None, rule.target, 1, None)
    crossing = through([Armed(rule.effect, stable_rng(rule.target), injection)], Send(record.call))
    try:
        step = next(crossing)
        while record.reply and not isinstance(step, Stall | Drop):
            if isinstance(step, Send) and step.tamperings:
                return all(record.chunks > 1 for wire, _ in step.tamperings if isinstance(wire, Cut))
            step = crossing.send(record.reply)
    except StopIteration:
        pass
    return injection.outcome != "no_effect"
