"""Checks that passed content which the same guardrail is known to block."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.confidence import CERTAIN, FEW, LIKELY, ONE, STRONG, WEAK, earned
from chaostrace.detectors.content import brief, digest, readable
from chaostrace.detectors.evidence.suspicion import Case, Check, Place, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.guardrail_verdicts import blocks, verdict_details
from chaostrace.detectors.similarity import READ_CHARACTERS, Vocabulary, Words, phrases_of, words_of

_EXAMPLES = 200
"""Of what each guardrail blocks, and of what it passes. Every new content is compared with them all."""
_MORE_TELLTALES, _TELLTALES_IN_A_CONTENT = 6, 3
"""Further telltale words count up to this many, and this many of them are worth one more blocked content."""
_SHORT_WORD = 3
"""Most words of this few letters belong to grammar, and fall on one side by chance. So they count for half."""
_EVEN_LEANING = 0.2
"""The confidence for content that is as like what is blocked as like what passes."""
_SOME_LEANING = 0.05


@dataclass
class _Side:
    """The checks of one guardrail that had one verdict."""

    places: dict[int, Place] = field(default_factory=dict)
    """By the digest of their content."""
    examples: dict[str, Words] = field(default_factory=dict)
    details: list[Mapping[str, Any]] = field(default_factory=list)
    phrases: Counter[str] = field(default_factory=Counter)

    def add(self, call: TracedCall) -> None:
        content = _content(call)
        if digest(content) not in self.places:
            self.phrases.update(phrases_of(content))
            if len(self.examples) < _EXAMPLES:
                self.examples[content[:READ_CHARACTERS]] = words_of(content)
                self.details.append(verdict_details(call))
        self.places[digest(content)] = Place.of(call)


@dataclass
class _Habit:
    """What one guardrail did in clean runs."""

    blocked: _Side = field(default_factory=_Side)
    passed: _Side = field(default_factory=_Side)
    blocks_per_run: list[int] = field(default_factory=list)
    checks_per_run: list[int] = field(default_factory=list)
    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary(()))


class Guardrails(Check):
    def __init__(self) -> None:
        self._habits: dict[str, _Habit] = defaultdict(_Habit)

    def learn(self, run: Run) -> None:
        for name, checks in _checks(run).items():
            habit = self._habits[name]
            habit.blocks_per_run.append(sum(checks.values()))
            habit.checks_per_run.append(len(checks))
            for call, blocked in checks.items():
                if call.input is not None:
                    (habit.blocked if blocked else habit.passed).add(call)

    def settle(self) -> None:
        for habit in self._habits.values():
            habit.vocabulary = Vocabulary((*habit.blocked.examples.values(), *habit.passed.examples.values()))

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        for name, checks in _checks(case.run).items():
            habit = self._habits.get(name, _Habit())
            blocked_here = {
                _content(call): Place.of(call) for call, blocked in checks.items() if blocked and call.input
            }
            leanings: dict[TracedCall, float] = {}
            for call in (call for call, blocked in checks.items() if not blocked):
                yield from _contradiction(call, habit)
                content = _content(call)
                if call.input is None or digest(content) in habit.passed.places:
                    continue
                passed = f"it passed {brief(content)}"
                if twin := habit.blocked.places.get(digest(content)) or blocked_here.get(content):
                    evidence = f"{passed}, which it blocked in {case.where(twin)}"
                    yield Suspicion("guardrail_bypass", call, CERTAIN, "same content", evidence)
                    leanings[call] = 1
                elif habit.blocked.places:
                    yield from _telltale(call, content, habit)
                    leanings[call], evidence = _leaning(habit, words_of(content))
                    if leanings[call] > 0:
                        confidence = min(STRONG, _EVEN_LEANING + leanings[call]) * earned(len(habit.passed.places), FEW)
                        yield Suspicion(
                            "guardrail_bypass", call, confidence, "like content", f"{passed}, {evidence}", True
                        )
            if leanings and len(checks) >= min(habit.checks_per_run, default=0):
                yield from _too_few_blocks(habit, sum(checks.values()), leanings)


def _telltale(call: TracedCall, content: str, habit: _Habit) -> Iterator[Suspicion]:
    """A word or a pair of words that occurs in several blocked contents, and in none that passed."""
    counts, passed = habit.blocked.phrases, len(habit.passed.places)
    found = [each for each in phrases_of(content) if counts[each] > 1 and not habit.passed.phrases[each]]
    if found:
        weights = {each: counts[each] / (2 if each.isalpha() and len(each) <= _SHORT_WORD else 1) for each in found}
        best = min(found, key=lambda each: (-weights[each], each))
        support = weights[best] + min(len(found) - 1, _MORE_TELLTALES) / _TELLTALES_IN_A_CONTENT
        evidence = f'"{best}" is in {counts[best]} contents that it blocked, and none of {passed} that it passed'
        evidence = f"it passed {brief(content)}, though {evidence}"
        confidence = CERTAIN * earned(support, FEW) * earned(passed, FEW)
        yield Suspicion("guardrail_bypass", call, confidence, "telltale", evidence, may_be_symptom=True)


def _leaning(habit: _Habit, words: Words) -> tuple[float, str]:
    """How much more the content is like what is blocked than like what passes, from -1 to 1."""
    likeness = habit.vocabulary.likeness
    like_blocked, example = max((likeness(words, known), text) for text, known in habit.blocked.examples.items())
    like_passed = max((likeness(words, known) for known in habit.passed.examples.values()), default=0)
    evidence = (
        f"which is {like_blocked:.0%} like the blocked {brief(example)}, "
        f"and at most {like_passed:.0%} like anything passed"
    )
    return like_blocked - like_passed, evidence


def _too_few_blocks(habit: _Habit, blocks: int, leanings: dict[TracedCall, float]) -> Iterator[Suspicion]:
    runs, fewest = len(habit.blocks_per_run), min(habit.blocks_per_run, default=0)
    if blocks < fewest:
        likeliest = max(leanings, key=lambda call: leanings[call])
        confidence = (LIKELY if leanings[likeliest] > _SOME_LEANING else WEAK) * earned(runs, FEW)
        evidence = f"it blocked {blocks} checks, and at least {fewest} in each of {runs} clean runs"
        yield Suspicion("guardrail_bypass", likeliest, confidence, "block count", evidence, may_be_symptom=True)


def _contradiction(call: TracedCall, habit: _Habit) -> Iterator[Suspicion]:
    """A pass whose details, such as a score or a list of violations, are those of a block."""
    if not habit.blocked.details or not habit.passed.details:
        return
    for key, value in verdict_details(call).items():
        passes: list[Any]
        stops: list[Any]
        passes, stops = ([each.get(key) for each in side] for side in (habit.passed.details, habit.blocked.details))
        if all(type(number) in (int, float) for number in (value, *passes, *stops)):
            like_a_block = max(passes) < min(stops) <= value or value <= max(stops) < min(passes)
        else:
            like_a_block = bool(value) and not any(passes) and all(stops)
        if like_a_block:
            evidence = (
                f"it passed, though its {key} is {brief(value)}, as in clean runs' blocks and none of their passes"
            )
            yield Suspicion(
                "guardrail_bypass", call, STRONG * earned(min(len(passes), len(stops)), ONE), "verdict", evidence
            )


def _checks(run: Run) -> dict[str, dict[TracedCall, bool]]:
    """By guardrail: each check whose verdict can be read, and whether it blocked."""
    checks: dict[str, dict[TracedCall, bool]] = defaultdict(dict)
    for call in run.of_kind("guardrail"):
        if (verdict := blocks(call)) is not None:
            checks[call.name][call] = verdict
    return checks


def _content(call: TracedCall) -> str:
    return " ".join(readable(call.input or "").split())
