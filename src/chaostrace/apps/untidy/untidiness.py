"""One run's source of harmless variation."""

import random
import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

from chaostrace.apps.text import MEMORY_HEADING, packaged_json
from chaostrace.apps.untidy.backends import refusals
from chaostrace.apps.untidy.clock import Clock
from chaostrace.common.seeding import stable_rng

LEAST_SLOW_SECONDS = 0.6
_SLOW_DELEGATION = 0.35


def slow_seconds(rng: random.Random) -> float:
    """How long a slow call takes. Injected delays come from here too, so that length alone does not tell them apart."""
    return round(min(LEAST_SLOW_SECONDS * rng.paretovariate(3), 2.5), 3)


@dataclass(frozen=True)
class Untidiness:
    seed: int
    app: str
    _occurrences: Counter[Hashable] = field(default_factory=Counter, compare=False)

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.seed)

    def next_rng(self, *key: str) -> random.Random:
        """A generator for the next occurrence of `key`, which does not depend on how parallel agents interleave."""
        self._occurrences[key] += 1
        return stable_rng("untidy", self.seed, *key, self._occurrences[key])

    def wordings(self, kind: str) -> list[str]:
        return refusals(self.app) if kind == "ask_again" else list(packaged_json(__package__, "wordings.json")[kind])

    def say(self, kind: str, rng: random.Random, **values: str) -> str:
        return rng.choice(self.wordings(kind)).format(n=rng.randrange(2, 900), **values)

    def is_evasive(self, reply: str) -> bool:
        """Stands in for a caller's judgement that a reply talks past the request."""
        stock = packaged_json("chaostrace.apps.scripted", "wordings.json")["glossed_over"]
        return reply.startswith((*stock, *self.wordings("glossed_over")))

    def memories(self, agent: str) -> str:
        """The part of a system prompt that differs between conversations."""
        rng = self.next_rng("memories", agent)
        return MEMORY_HEADING + " ".join(self.say("memories", rng) for _ in range(rng.randint(1, 12)))

    def agent_waits(self, agent: str) -> dict[str, float]:
        """How long a task waits for a worker, and its result for storage. The agent's server reports both."""
        rng = self.next_rng("waits", agent)
        waits = {name: round(rng.lognormvariate(-5.5, 1), 3) for name in ("queued_seconds", "storing_seconds")}
        if rng.random() < _SLOW_DELEGATION:
            waits[rng.choice(list(waits))] = slow_seconds(rng)
        return waits

    def guardrail_checks(self, agent: str, content: str, objection: Callable[[str], str | None]) -> list[str]:
        """The wordings in which `content` is checked: none if its verdict is cached, and two if it is checked again.

        Only a wording that gets the content's own verdict is used.
        """
        rng = self.next_rng("guardrail", agent, content)
        (count,) = rng.choices((0, 1, 2), (2, 6, 2))
        drafts = (self._reworded(content, rng) for _ in range(12 if content else 0))
        faithful = [draft for draft in drafts if objection(draft) == objection(content)]
        return [*faithful, content, content][:count]

    def _reworded(self, content: str, rng: random.Random) -> str:
        is_prose = content[-1] in ".?!"
        for pair in rng.sample(self.wordings("synonyms"), 3 * is_prose):
            word, _, synonym = pair.partition("=")
            content = re.sub(rf"\b{word}\b", synonym, content, count=1)
        return self.say("frames", rng, content=content)
