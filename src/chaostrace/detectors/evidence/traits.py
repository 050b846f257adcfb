"""The few ways in which a call can be unlike clean ones.

Surprise is in nats: -log of the chance that a healthy call would be as odd. It is None where clean runs cannot tell.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from operator import ne
from typing import Any, NamedTuple

from chaostrace.common.display import counted
from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.memory import Memory, Runs, Values, count
from chaostrace.detectors.reading.calls import TracedCall

PLAIN, FIRM, HINT, FAINT = 12.0, 5.0, 3.0, 1.0
"""Priors. A plain sign is asserted at any rate of false alarms, and a firm one at the default. A hint needs a few clean
runs that lack it, and a faint one many."""
ANYTHING = "anything"
"""The value that frees a subject of its habits, as a field of free text is free of any format."""

_MOST_VALUES = 100
"""A subject with more values than this is data, and one more is no news."""
_ENOUGH_QUESTIONS, _MOST_QUESTIONS = 3, 500
_TAIL_RUNS = 4
_STEP = 0.05
"""Amounts are kept in steps of this much on a log scale."""

Entries = Iterable[tuple[Hashable, Hashable]]


class Observation(NamedTuple):
    """One thing that a call shows. A clean run's are learnt, and any other run's are judged."""

    trait: "Trait"
    call: TracedCall
    subject: Any
    value: Any
    fault: str | None
    """What it would mean, were it odd. None if it is only to be learnt."""
    about: str
    """The subject in words. For a law, the whole evidence."""
    example: Any
    blamed: str | None

    @property
    def key(self) -> Hashable:
        return self.trait.name, self.subject


@dataclass(frozen=True, eq=False)
class Trait:
    name: str
    prior: float = 0.0
    is_origin: bool = False
    """Whether no fault elsewhere could have led to it."""

    def of(
        self, call: TracedCall, subject: Any, value: Any, fault: str | None = None, about: str = "", example: Any = None
    ) -> Observation:
        return Observation(self, call, subject, value, fault, about, example, None)

    def entries(self, seen: Observation) -> Entries:
        """The subjects and values to remember."""
        return ((seen.key, seen.value),)

    def alike(self, seen: Observation, memory: Memory) -> Runs:
        """The clean runs that show the same."""
        return memory.runs_with(seen.key, seen.value)

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        """Of an observation that no clean run is like."""
        return self.prior

    def evidence(self, seen: Observation, memory: Memory) -> str:
        return seen.about

    def blamed(self, seen: Observation, memory: Memory) -> str:
        return seen.blamed or seen.call.name


@dataclass(frozen=True, eq=False)
class Law(Trait):
    """What holds in any healthy system, unless its clean runs break it too. It is observed only where it is broken."""

    is_never_normal: bool = False

    def broken(self, call: TracedCall, fault: str, evidence: str, subject: Any = None, blamed: str = "") -> Observation:
        return Observation(self, call, subject or blamed or call.name, fault, fault, evidence, None, blamed)


class Habit(Trait):
    """A subject keeps to a few values. By Good-Turing, those that only one run had foretell the chance of a new one."""

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        if len(memory.table.get(seen.key, ())) > _MOST_VALUES or not (known := memory.values(seen.key)):
            return None
        lone = sum(runs.bit_count() == 1 for runs in known.values())
        return 0 if ANYTHING in known else self.prior + math.log((count(known) + 1) / (lone + 1) / len(known))

    def evidence(self, seen: Observation, memory: Memory) -> str:
        known = memory.values(seen.key)
        example = "" if seen.example in (None, seen.value) else f", as in {brief(seen.example)}"
        return f"{seen.about} is {brief(seen.value)}{example}; {_clean(known)} had only {_some(sorted(known, key=str))}"


class Parts(Trait):
    """A set has the members that it had in every clean run. Runs with one `example` may agree by coincidence."""

    def entries(self, seen: Observation) -> Entries:
        return (seen.key, seen.value), ((seen.key, "examples"), seen.example if seen.value else None)

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        if not (known := memory.values(seen.key)):
            return None
        if frozenset.intersection(*known) <= seen.value:
            return 0
        support = min(count(known), len(memory.values((seen.key, "examples"))) - 1 if seen.example else math.inf)
        return self.prior + math.log(support + 1) if support else 0

    def evidence(self, seen: Observation, memory: Memory) -> str:
        known = memory.values(seen.key)
        lacking = _some(sorted(frozenset.intersection(*known) - seen.value), str)
        here = f"; here it is {_some(seen.example)}" if seen.example else ""
        return f"{seen.about} {lacking}, unlike in {_clean(known)}{here}"


class Keys(Parts):
    """A record has the keys that it always had, unless it is a kind of answer that most tools give."""

    def entries(self, seen: Observation) -> Entries:
        tool, path = seen.subject
        return (seen.key, seen.value), ((self.name, path), tool), ((self.name, path, seen.value), tool)

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        every, givers = (len(memory.values((self.name, seen.subject[1], *keys))) for keys in ((), (seen.value,)))
        return 0 if givers > max(every / 2, 1) else super().surprise(seen, memory)


@dataclass(frozen=True, eq=False)
class Amount(Trait):
    """A number is no greater than in clean runs. Beyond them, its tail falls off as their own highest values do.

    The subject lists what to compare with, best first: the first of them that two runs have, or else the last.
    """

    noise: float = 1.0
    """It is added to every value, since a small one may double by chance."""
    tail: float = 0.125
    """The least that it must grow on a log scale to gain a nat."""
    usual: float | None = None
    """The highest to expect where too few clean runs tell."""

    def entries(self, seen: Observation) -> Entries:
        return (((self.name, subject), self._step(seen.value)) for subject in seen.subject)

    def alike(self, seen: Observation, memory: Memory) -> Runs:
        step, runs = self._step(seen.value), 0
        for other, theirs in memory.table.get((self.name, seen.subject[0]), {}).items():
            runs |= theirs if other >= step else 0
        return runs & memory.runs

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        step, known = self._step(seen.value), self._known(seen, memory)
        if self.usual is not None and count(known) <= 1:
            return (step - max([self._step(self.usual), *known])) * _STEP / self.tail
        if not known:
            return None
        highest, passed = list[int](), 0
        for other in sorted(known, reverse=True):
            highest += [other] * (known[other] & ~passed).bit_count()
            passed |= known[other]
        # Hill's estimate of the tail, from each run's highest value. Few runs may agree by chance, so it is widened.
        *top, base = highest[: _TAIL_RUNS + 1]
        tail = max(self.tail, _STEP * sum(each - base for each in top) / _TAIL_RUNS) * (1 + 2 / len(highest))
        return (step - highest[0]) * _STEP / tail

    def evidence(self, seen: Observation, memory: Memory) -> str:
        said, known = f"{seen.about} is {round(seen.value, 2):,}", self._known(seen, memory)
        most = float(f"{max(math.exp(max(known, default=0) * _STEP) - self.noise, 0):.2g}")
        return f"{said}; {_clean(known)} had at most about {most:,g}" if known else said

    def _known(self, seen: Observation, memory: Memory) -> Values:
        each = [memory.values((self.name, subject)) for subject in seen.subject]
        return next((known for known in each if count(known) > 1), each[-1])

    def _step(self, value: float) -> int:
        return round(math.log(value + self.noise) / _STEP)


@dataclass(frozen=True, eq=False)
class Fact(Trait):
    """A question has the answer that it had before, as far as clean runs' answers to such questions have held steady.

    The subject is the question, and then the kinds of question that it is one of, the broadest first.
    """

    contradicts: Callable[[Any, Any], bool] = ne
    looks_volatile: Callable[[Observation, Any], bool] = lambda seen, before: False
    """It decides only where hardly any question of the narrowest kind was asked twice."""
    broadest_kind: Callable[[Observation, Any], Hashable] | None = None
    """One that depends on the answer, and so cannot be part of the question."""

    def _kinds(self, seen: Observation, answer: Any) -> tuple[Hashable, ...]:
        return (self.broadest_kind(seen, answer), *seen.subject[1:]) if self.broadest_kind else seen.subject[1:]

    def entries(self, seen: Observation) -> Entries:
        kinds = self._kinds(seen, seen.value)
        return (seen.key, seen.value), *(((self.name, "kind", kind), seen.subject) for kind in kinds)

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        if not (known := memory.values(seen.key)):
            return None
        if len(known) > 1 or not self.contradicts(seen.value, before := next(iter(known))):
            return 0
        chance, compared = math.exp(-self.prior), 0
        for kind in self._kinds(seen, before):
            compared = varied = 0
            for question in islice(memory.table.get((self.name, "kind", kind), ()), _MOST_QUESTIONS):
                answers = memory.values((self.name, question))
                compared += len(answers) > 1 or count(answers) > 1
                if (varied := varied + (len(answers) > 1)) >= _ENOUGH_QUESTIONS:
                    break
            chance = (varied + max(chance, math.exp(-self.prior))) / (compared + 1)
        is_excused = compared < _ENOUGH_QUESTIONS and self.looks_volatile(seen, before)
        return 0 if is_excused else math.log(count(known) / chance)

    def evidence(self, seen: Observation, memory: Memory) -> str:
        now, ((before, runs),) = seen.value, memory.values(seen.key).items()
        if isinstance(now, tuple):
            now, before = (_some(lacking(*pair), str) or "lacking" for pair in ((before, now), (now, before)))
        source = "the reference" if runs & memory.references else "a clean run"
        return f"{seen.about} is {now}; in {source} it was {before}"


@dataclass(frozen=True, eq=False)
class Likeness(Trait):
    """A set of marks is more like what its own label has shown than like another's, by naive Bayes.

    The subject is a group and a label in it, such as a guardrail and its verdict.
    """

    may_grow: bool = True
    """Whether what has all the marks of a clean case is like that, whatever else it has."""

    def entries(self, seen: Observation) -> Entries:
        group, label = seen.subject
        return (seen.key, seen.value), *(((self.name, group, mark), label) for mark in (None, *seen.value))

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        if not (own := memory.runs_with((self.name, seen.subject[0], None), seen.subject[1]).bit_count()):
            return None
        lead = self._rival(seen, memory)[0]
        has_grown = lead and self.may_grow and any(marks and marks <= seen.value for marks in memory.values(seen.key))
        return 0 if has_grown else min(lead, self.prior + 2 * math.log(own + 1))

    def evidence(self, seen: Observation, memory: Memory) -> str:
        _, rival, marks = self._rival(seen, memory)
        return f"{seen.about} has {_some(marks)}, which clean runs have for {rival} and never for {seen.subject[1]}"

    def _rival(self, seen: Observation, memory: Memory) -> tuple[float, str, list[str]]:
        """The other label that fits best. A mark that most labels have, as an envelope's keys are, tells of none."""
        group, label = seen.subject
        most = max(len(memory.values((self.name, group, None))) / 2, 2)
        owners = {mark: by for mark in seen.value if len(by := memory.values((self.name, group, mark))) <= most}
        best: tuple[float, str, list[str]] = (0, "", [])
        for rival in {each for by in owners.values() if label not in by for each in by}:
            theirs = {mark: by[rival].bit_count() for mark, by in owners.items() if rival in by and label not in by}
            ours = [by[label].bit_count() for by in owners.values() if label in by and rival not in by]
            lead = math.fsum(map(math.log1p, theirs.values())) - math.fsum(map(math.log1p, ours))
            best = max(best, (lead, rival, sorted(theirs, key=lambda mark: (-theirs[mark], mark))))
        return best


def lacking(now: tuple[Any, ...], before: tuple[Any, ...]) -> list[Any]:
    return list(Counter(before) - Counter(now))


def _clean(known: Values) -> str:
    return counted(count(known), "clean run")


def _some(values: Iterable[Any], quote: Callable[[Any], str] = brief) -> str:
    listed = list(values)
    return ", ".join(quote(value)[:100] for value in listed[:3]) + ", …" * (len(listed) > 3)
