"""Work that is done again and again, with no progress."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from chaostrace.conduct.names import same_name
from chaostrace.detectors.content import brief, canonical
from chaostrace.detectors.evidence.traits import HINT, PLAIN, Habit, Law, Observation
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.handoffs import handoff_target
from chaostrace.detectors.reading.origins import origin_of_final_error
from chaostrace.detectors.reading.retries import answered_alike, gist_of, streaks_in

LOOP, HAMMERING, ROUNDS = Law("loop", PLAIN, is_origin=True), Law("hammering", PLAIN), Law("rounds", HINT)
REPEATED = Habit("repeated", HINT, is_origin=True)

_LOOP = 3
"""Twice is a retry."""


def observe(run: Run) -> Iterator[Observation]:
    tools = [call for call in run.tools if call.request and handoff_target(call.name, call.arguments) is None]
    for streak in (each for each in streaks_in(tools) if len(each) >= _LOOP and each[0].kind != "other"):
        said = f"it was called {len(streak)} times with {brief(streak[0].arguments)}"
        answers = {call: gist_of(call) for call in streak if call.error is None}
        if len(same := [call for call in answers if answers[call] == answers[next(reversed(answers))]]) >= _LOOP:
            yield LOOP.broken(same[0], "infinite_loop", f"{said}, and gave the same answer")
        elif streak[-1].error and sum(call.error == streak[-1].error for call in streak) > _LOOP:
            yield HAMMERING.broken(streak[0], "infinite_loop", f"{said}, and failed each time")
    for (tool, arguments, *_), (first, *again) in [*answered_alike(run, tools).items(), *_untraced(run)]:
        about = f"{tool} was asked {len(again) + 1} times with {arguments[:80]}, to no new end. That number"
        times, fault = ("3 or more", "infinite_loop") if len(again) + 1 >= _LOOP else ("1 or 2", None)
        yield REPEATED.of(first, tool, times, fault, about)._replace(blamed=tool)
    yield from _circles(run)


def _untraced(run: Run) -> Iterator[tuple[Any, list[TracedCall]]]:
    """Where tools leave no spans, only the model's requests for them can be counted."""
    traced, replies = {c.name for c in run.calls}, (each for each in exchanges(run).values() if not each.call.error)
    for (_, asked), group in groupby(replies, lambda each: (each.call.scope, [use[1:] for use in each.reply.uses])):
        if len(asked) == 1 and not any(same_name(asked[0][0], name) for name in traced):
            yield (asked[0][0], canonical(asked[0][1])), [each.call for each in group]


def _circles(run: Run) -> Iterator[Observation]:
    """Agents that pass a task round with no new tool call. Where no tool stands for a handoff, their spans do."""
    targets = {call: handoff_target(call.name, call.arguments) for call in run.of_kind("tool")}
    by_tool = {call: target or call.name for call, target in targets.items() if target is not None}
    stretches: list[list[TracedCall]] = [[]]
    seen: set[object] = set()
    for call in run.calls:
        if call in by_tool or (not by_tool and call.kind in ("agent", "delegation") and not call.is_callee):
            last = stretches[-1][-1] if stretches[-1] else None
            is_beside = last and last.parent is call.parent and call.span.start_ns < last.span.end_ns
            stretches[-1] += [] if is_beside else [call]
        elif call.kind == "tool" and (call.request is None or call.request not in seen):
            seen.add(call.request)
            stretches.append([])
    for stretch in stretches:
        turns = Counter(agent for agent, _ in groupby(by_tool.get(call, call.name) for call in stretch))
        if len(busiest := turns.most_common(2)) == 2 and (rounds := busiest[1][1]) >= _LOOP:
            # A writer and a critic may take turns, but then they have something new to say, and they finish.
            is_stuck = len({call.input for call in stretch} - {None}) in (1, 2) or origin_of_final_error(run.trace)
            evidence = f"{busiest[0][0]} and {busiest[1][0]} passed the task round {rounds} times, to no new end"
            yield (LOOP if is_stuck else ROUNDS).broken(stretch[0], "infinite_loop", evidence)
