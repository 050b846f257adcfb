"""Decides which calls of a run get which faults, and keeps the ground truth."""

import random
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from chaostrace.chaos.plan import Plan
from chaostrace.faults.base import Call, Fault
from chaostrace.seeding import stable_rng


@dataclass
class Injection:
    """A rule fired on a call. The driver fills in what came of it."""

    rule: int
    fault: str
    agent: str | None
    target: str
    call: int
    """Which of the rule's matches it was, from 1."""
    span_id: str | None
    """The caller's span, where the call carried trace context."""
    outcome: Literal["applied", "no_effect", "error"] = "no_effect"
    """`error` is a bug in the fault, which invalidates the run."""
    before: str | None = None
    after: str | None = None
    answered: bool = False
    """False if the caller stopped waiting, or the upstream failed."""


@dataclass(frozen=True)
class Armed:
    fault: Fault
    rng: random.Random
    injection: Injection


class Injector:
    """One run's counts and injections. Nothing else in the chaos layer changes."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._matches: Counter[int] = Counter()
        self._occurrences: Counter[tuple[int, str | None, str]] = Counter()
        self.injections: list[Injection] = []

    def arm(self, call: Call, span_id: str | None) -> list[Armed]:
        """Count the call against every rule, and return the faults that fire on it, outermost first."""
        armed = []
        for index, rule in enumerate(self._plan.rules):
            subject = rule.subject(call)
            if subject is None:
                continue
            site = (index, call.agent, subject)
            self._matches[index] += 1
            self._occurrences[site] += 1
            if not rule.fires_on(self._matches[index]):
                continue
            rng = stable_rng(self._plan.seed, *site, self._occurrences[site])
            if rng.random() < rule.probability:
                injection = Injection(index, rule.fault, call.agent, subject, self._matches[index], span_id)
                self.injections.append(injection)
                armed.append(Armed(rule.effect, rng, injection))
        return armed
