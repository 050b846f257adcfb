"""Looks for label leaks: tries to guess a data set's labels without diagnosing anything."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from chaostrace.common.display import composed
from chaostrace.common.seeding import stable_hash
from chaostrace.scoring.checks import Audit, Check
from chaostrace.scoring.intervals import binomial_tail
from chaostrace.scoring.labels import Label, own_faults
from chaostrace.scoring.marks import IN_PATHS, Marks
from chaostrace.taxonomy import NO_FAULT

_SIGNIFICANCE = 1e-4
_LEAST_EDGE = 0.1
_MOST_UNUSUAL = 0.25
_LEAST_LOCATION_EDGE = 0.25
_KINDS = ("tool", "delegation", "guardrail", "llm", "agent")


def audit(
    labels: Sequence[Label],
    marks: Mapping[str, Marks],
    names: Mapping[str, Sequence[str]],
    further: Iterable[Check] = (),
) -> Audit:
    """`marks` is by trace id, and has the clean runs too. `names` has each case's file path and any other id."""
    cases = [_Case(label, marks[label.trace_id], names.get(label.trace_id, ())) for label in labels]
    labelled = {label.trace_id for label in labels}
    clean = [each for trace_id, each in marks.items() if trace_id not in labelled]
    checks = [
        _label_words(cases, clean),
        _names_and_paths(cases),
        _attribute_keys(cases, clean),
        _marked_spans(cases, clean),
        _location(cases, marks),
        _guessable("label from an attribute", cases, _tag_guessers(cases)),
        _guessable("label from prompt", cases, _prompt_guessers(cases, marks)),
        _guessable("label from ids", cases, _id_guessers()),
        _guessable("label from start time", cases, _time_guessers(cases)),
        _span_count(cases, marks),
        *further,
    ]
    return Audit(passed=all(check.passed for check in checks), cases=len(cases), model=labels[0].model, checks=checks)


@dataclass(frozen=True, eq=False)
class _Case:
    label: Label
    marks: Marks
    names: Sequence[str]

    @property
    def answer(self) -> str:
        return self.label.faults[0].fault if self.label.faults else NO_FAULT


_Guesser = Callable[[Sequence[_Case]], int]
"""Returns how many cases it labels correctly, guessing each from the other cases' labels (leave-one-out)."""


def _label_words(cases: Sequence[_Case], clean: Iterable[Marks]) -> Check:
    """Look for fault names in spans. A word that clean runs also have leaks only if it predicts the label."""
    own = {word for each in clean for word in each.words}
    found = [(word, case) for case in cases for word in sorted(case.marks.words - own)]
    if found:
        (word, first), count = found[0], len({case for _, case in found})
        detail = f"{count} cases have one, such as {word!r} in {first.label.trace_id}"
        return Check(name="label words in spans", passed=False, detail=detail)
    guessed = _guessable("label words in spans", cases, {"the words": _by_value(lambda case: case.marks.words)})
    return guessed if not guessed.passed else Check(name=guessed.name, passed=True, detail="none that clean runs lack")


def _names_and_paths(cases: Sequence[_Case]) -> Check:
    texts = (text for case in cases for text in (case.label.trace_id, *case.names))
    own = set(own_faults(case.label for case in cases))
    found = [text for text in texts if IN_PATHS.search(text.lower()) or not own.isdisjoint(text.split("/"))]
    detail = f"{len(found)} have one, such as {found[0]}" if found else "none"
    return Check(name="label words in ids and paths", passed=not found, detail=detail)


def _attribute_keys(cases: Sequence[_Case], clean: Iterable[Marks]) -> Check:
    healthy = [*clean, *(case.marks for case in cases if not case.label.faults)]
    usual = {re.sub(r"\d+", "N", key) for each in healthy for key in each.keys}
    keys = (key for case in cases for key in case.marks.keys - case.marks.keys_of_other_errors)
    odd = sorted({key for key in keys if re.sub(r"\d+", "N", key) not in usual})
    if not healthy:
        return Check(name="keys only under a fault", passed=True, detail="not checked: there is no healthy run")
    return Check(name="keys only under a fault", passed=not odd, detail=", ".join(odd[:5]) or "none, errors aside")


def _marked_spans(cases: Sequence[_Case], clean: Iterable[Marks]) -> Check:
    """Look for span names or events on the faulted span that no healthy run has.

    Only that span is checked, since a fault may rightly lead to later calls that healthy runs never make.
    """
    usual = {name for each in (*clean, *(case.marks for case in cases if not case.label.faults)) for name in each.names}
    faulty = [case for case in cases if case.label.faults]
    odd = [min(names) for case in faulty if (names := case.marks.names_where_hit - usual)]
    leaks = bool(usual) and len(odd) > _MOST_UNUSUAL * len(faulty)
    detail = f"{len(odd)} have a name or an event that healthy runs lack, such as {odd[0]!r}" if odd else "none"
    return Check(name="marks on the span that was hit", passed=not leaks, detail=detail)


def _location(cases: Sequence[_Case], marks: Mapping[str, Marks]) -> Check:
    """Try to guess the faulty component from only the application and the kind of component.

    Chance is an even draw among the components that every healthy run of the task calls. A fault cannot land on a
    tool that its task does not need, and it lands less often on an optional one.
    """
    healthy: dict[tuple[str, str], list[Marks]] = defaultdict(list)
    for case in cases:
        runs = (marks.get(case.label.reference_id or ""), None if case.label.faults else case.marks)
        healthy[case.label.app, case.label.task] += filter(None, runs)
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    chances = []
    for case in cases:
        runs_of_task = healthy[case.label.app, case.label.task] or [case.marks]
        for component in (composed(fault.component) for fault in case.label.faults):
            seen = (case.marks, *runs_of_task)
            kind = next((kind for kind in _KINDS if any(component in run.components.get(kind, ()) for run in seen)), "")
            places = frozenset.intersection(*(run.components.get(kind, frozenset()) for run in runs_of_task))
            if places - {component}:
                groups[case.label.app, kind].append(component)
                chances.append(1 / len(places | {component}))
    if not chances:
        return Check(name="location from app", passed=True, detail="not checked: no fault had a choice of places")
    hits, total, chance = sum(map(_majority_hits, groups.values())), len(chances), statistics.fmean(chances)
    leaks = hits / total - chance >= _LEAST_LOCATION_EDGE and binomial_tail(hits, total, chance) < _SIGNIFICANCE
    detail = "always naming the application's commonest tool, agent or guardrail"
    return Check(name="location from app", passed=not leaks, detail=detail, accuracy=hits / total, chance=chance)


def _guessable(name: str, cases: Sequence[_Case], guessers: Mapping[str, _Guesser]) -> Check:
    """Test the best guesser against chance, with a Bonferroni correction for the number of guessers."""
    hits, best = max((guess(cases), how) for how, guess in guessers.items())
    accuracy, chance = hits / len(cases), max(Counter(case.answer for case in cases).values()) / len(cases)
    leaks = accuracy - chance >= _LEAST_EDGE and binomial_tail(hits, len(cases), chance) * len(guessers) < _SIGNIFICANCE
    return Check(name=name, passed=not leaks, detail=f"best: {best}", accuracy=accuracy, chance=chance)


def _span_count(cases: Sequence[_Case], marks: Mapping[str, Marks]) -> Check:
    def beyond_reference(case: _Case) -> float:
        reference = marks.get(case.label.reference_id or "")
        return case.marks.spans / reference.spans if reference else 0

    features: dict[str, Callable[[_Case], Any]] = {
        "the count, within an application": lambda case: (case.label.app, case.marks.spans),
        "the count, against the reference's": beyond_reference,
    }
    guessers = {how: _by_neighbours(feature, len(cases) // 50 + 1) for how, feature in features.items()}
    found = _guessable("label from span count", cases, guessers)
    return found.model_copy(
        update={"passed": True, "detail": f"{found.detail}. Faults do change it, so it never fails"}
    )


def _prompt_guessers(cases: Sequence[_Case], marks: Mapping[str, Marks]) -> dict[str, _Guesser]:
    def added_words(case: _Case) -> Hashable:
        reference = marks.get(case.label.reference_id or "")
        return frozenset(case.marks.prompt.split()) - frozenset(reference.prompt.split() if reference else ())

    return {
        "the same prompt": _by_value(lambda case: case.marks.prompt),
        "the words that the reference's prompt lacks": _by_value(added_words),
        "how it starts": _by_neighbours(lambda case: case.marks.prompt),
        "how it ends": _by_neighbours(lambda case: case.marks.prompt[::-1]),
    }


def _tag_guessers(cases: Sequence[_Case]) -> dict[str, _Guesser]:
    """A guesser for each attribute that every trace has, with one value throughout. None should predict the label."""
    everywhere = set.intersection(*(set(case.marks.tags) for case in cases))
    return {key: _by_value(partial(_tag, key)) for key in sorted(everywhere)} or {"there is none": lambda _: 0}


def _tag(key: str, case: _Case) -> str:
    return case.marks.tags[key]


def _id_guessers() -> dict[str, _Guesser]:
    sources: dict[str, Callable[[_Case], str]] = {
        "trace id": lambda case: case.label.trace_id,
        "root span id": lambda case: case.marks.root_id,
        "file path": lambda case: case.names[0] if case.names else "",
    }

    def of(what: str, text: Callable[[_Case], str]) -> Iterator[tuple[str, _Guesser]]:
        yield f"the order of the {what}", _by_neighbours(text)
        yield f"the end of the {what}", _by_neighbours(lambda case: text(case)[::-1])
        for place in range(32 if what == "trace id" else 0):
            yield f"digit {place + 1} of the {what}", _by_value(partial(_digit, place))

    return {how: guess for what, text in sources.items() for how, guess in of(what, text)}


def _digit(place: int, case: _Case) -> str:
    return case.label.trace_id[place : place + 1]


def _time_guessers(cases: Sequence[_Case]) -> dict[str, _Guesser]:
    seen: Counter[tuple[str, str]] = Counter()
    turns = {}
    for case in sorted(cases, key=lambda case: (case.marks.start_ns, case.label.trace_id)):
        turns[case] = seen[case.label.app, case.label.task]
        seen[case.label.app, case.label.task] += 1
    return {
        "the run that started next": _by_neighbours(lambda case: case.marks.start_ns),
        "the application's next run": _by_neighbours(lambda case: (case.label.app, case.marks.start_ns)),
        "its turn within its task": _by_value(turns.__getitem__),
    }


def _by_value(feature: Callable[[_Case], Hashable]) -> _Guesser:
    """Guess the commonest label of the other cases with the same value."""

    def hits(cases: Sequence[_Case]) -> int:
        groups = defaultdict(list)
        for case in cases:
            groups[feature(case)].append(case.answer)
        return sum(map(_majority_hits, groups.values()))

    return hits


def _by_neighbours(feature: Callable[[_Case], Any], reach: int = 1) -> _Guesser:
    """Guess the commonest label among the `reach` cases on either side, in the given sort order."""

    def hits(cases: Sequence[_Case]) -> int:
        # Ties are broken in an order that is unrelated to ids and labels.
        ordered = sorted(cases, key=lambda case: (feature(case), stable_hash(case.label.trace_id)))
        answers = [case.answer for case in ordered]
        around = (answers[at + 1 : at + 1 + reach] + answers[max(at - reach, 0) : at] for at in range(len(answers)))
        return sum([answer] == statistics.multimode(near)[:1] for answer, near in zip(answers, around, strict=True))

    return hits


def _majority_hits(answers: Sequence[str]) -> int:
    """How many answers equal the majority of the others. That takes a value that leads the next by two or more."""
    (_, most), (_, second) = [*Counter(answers).most_common(2), (None, 0)][:2]
    return most if most - second >= 2 else 0
