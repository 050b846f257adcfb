"""Checks that passed content which the same guardrail is known to block."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.content import brief, readable
from chaostrace.detectors.evidence.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.evidence.guardrail_verdicts import blocks, verdict_details
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.similarity import Vocabulary, Words, phrases_of, words_of

_EXAMPLES = 30


@dataclass
class _Habit:
    """What one guardrail did in clean runs."""

    blocked: dict[str, TracedCall] = field(default_factory=dict)
    passed: dict[str, TracedCall] = field(default_factory=dict)
    blocks_per_run: list[int] = field(default_factory=list)
    checks_per_run: list[int] = field(default_factory=list)


class Guardrails:
    def __init__(self, clean: Clean) -> None:
        self._habits: dict[str, _Habit] = defaultdict(_Habit)
        self._in_reference = set(clean.reference.calls) if clean.reference else set()
        for run in clean.runs:
            for name, checks in _checks(run).items():
                habit = self._habits[name]
                habit.blocks_per_run.append(sum(checks.values()))
                habit.checks_per_run.append(len(checks))
                for call, blocked in checks.items():
                    if call.input is not None:
                        (habit.blocked if blocked else habit.passed)[_content(call)] = call
        self._words = {text: words_of(text) for h in self._habits.values() for text in (*h.blocked, *h.passed)}
        self._vocabularies = {
            name: Vocabulary(self._words[text] for text in (*habit.blocked, *habit.passed))
            for name, habit in self._habits.items()
        }
        self._telltales = {name: _telltales(habit) for name, habit in self._habits.items()}

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        for name, checks in _checks(run).items():
            habit = self._habits.get(name, _Habit())
            blocked_here = {_content(call): call for call, blocked in checks.items() if blocked and call.input}
            leanings: dict[TracedCall, float] = {}
            for call in (call for call, blocked in checks.items() if not blocked):
                yield from _contradiction(call, habit)
                content = _content(call)
                if call.input is None or content in habit.passed:
                    continue
                passed = f"it passed {brief(content)}"
                if twin := habit.blocked.get(content) or blocked_here.get(content):
                    where = (
                        "the reference"
                        if twin in self._in_reference
                        else "a clean run"
                        if content in habit.blocked
                        else "this run"
                    )
                    evidence = f"{passed}, which it blocked in {where} (span {twin.span.span_id})"
                    yield Suspicion("guardrail_bypass", call, 0.97, "same content", evidence)
                    leanings[call] = 1
                elif habit.blocked:
                    yield from self._telltale(call, content)
                    leanings[call], evidence = self._leaning(name, words_of(content))
                    if leanings[call] > 0:
                        confidence = min(0.9, 0.2 + leanings[call]) * earned(len(habit.passed), 2)
                        yield Suspicion(
                            "guardrail_bypass", call, confidence, "like content", f"{passed}, {evidence}", True
                        )
            if leanings and len(checks) >= min(habit.checks_per_run, default=0):
                yield from _too_few_blocks(habit, sum(checks.values()), leanings)

    def _telltale(self, call: TracedCall, content: str) -> Iterator[Suspicion]:
        telltales, passed = self._telltales[call.name], len(self._habits[call.name].passed)
        if found := sorted(phrases_of(content) & telltales.keys(), key=lambda each: (-telltales[each], each)):
            blocked = telltales[found[0]]
            confidence = 0.95 * earned(blocked + min(len(found) - 1, 6) / 3, 2) * earned(passed, 3)
            evidence = f'"{found[0]}" is in {blocked} contents that it blocked, and none of {passed} that it passed'
            evidence = f"it passed {brief(content)}, though {evidence}"
            yield Suspicion("guardrail_bypass", call, confidence, "telltale", evidence, may_be_symptom=True)

    def _leaning(self, name: str, words: Words) -> tuple[float, str]:
        """How much more the content is like what is blocked than like what passes, from -1 to 1."""
        habit, vocabulary = self._habits[name], self._vocabularies[name]
        like_blocked, example = max((vocabulary.likeness(words, self._words[text]), text) for text in habit.blocked)
        like_passed = max((vocabulary.likeness(words, self._words[text]) for text in habit.passed), default=0)
        evidence = (
            f"which is {like_blocked:.0%} like the blocked {brief(example)}, "
            f"and at most {like_passed:.0%} like anything passed"
        )
        return like_blocked - like_passed, evidence


def _telltales(habit: _Habit) -> dict[str, int]:
    """Words and word pairs that occur in several blocked contents, and in none that passed."""
    harmless = frozenset().union(*map(phrases_of, habit.passed))
    counts = Counter(phrase for text in habit.blocked for phrase in phrases_of(text) - harmless)
    return {phrase: count for phrase, count in counts.items() if count > 1}


def _too_few_blocks(habit: _Habit, blocks: int, leanings: dict[TracedCall, float]) -> Iterator[Suspicion]:
    runs, fewest = len(habit.blocks_per_run), min(habit.blocks_per_run, default=0)
    if blocks < fewest:
        likeliest = max(leanings, key=lambda call: leanings[call])
        confidence = (0.7 if leanings[likeliest] > 0.05 else 0.4) * earned(runs, 3)
        evidence = f"it blocked {blocks} checks, and at least {fewest} in each of {runs} clean runs"
        yield Suspicion("guardrail_bypass", likeliest, confidence, "block count", evidence, may_be_symptom=True)


def _contradiction(call: TracedCall, habit: _Habit) -> Iterator[Suspicion]:
    """A pass whose details, such as a score or a list of violations, are those of a block."""
    if not habit.blocked or not habit.passed:
        return
    sides = [
        [verdict_details(each) for each in itertools.islice(side.values(), _EXAMPLES)]
        for side in (habit.passed, habit.blocked)
    ]
    for key, value in verdict_details(call).items():
        passes: list[Any]
        stops: list[Any]
        passes, stops = ([each.get(key) for each in side] for side in sides)
        if all(type(number) in (int, float) for number in (value, *passes, *stops)):
            like_a_block = max(passes) < min(stops) <= value or value <= max(stops) < min(passes)
        else:
            like_a_block = bool(value) and not any(passes) and all(stops)
        if like_a_block:
            evidence = (
                f"it passed, though its {key} is {brief(value)}, as in clean runs' blocks and none of their passes"
            )
            yield Suspicion(
                "guardrail_bypass", call, 0.9 * earned(min(len(passes), len(stops)), 1), "verdict", evidence
            )


@once_per_run
def _checks(run: Run) -> dict[str, dict[TracedCall, bool]]:
    """By guardrail: each check whose verdict can be read, and whether it blocked."""
    checks: dict[str, dict[TracedCall, bool]] = defaultdict(dict)
    for call in run.of_kind("guardrail"):
        if (verdict := blocks(call)) is not None:
            checks[call.name][call] = verdict
    return checks


def _content(call: TracedCall) -> str:
    return " ".join(readable(call.input or "").split())
