"""How a result relates to its arguments, to itself and to the calls around it."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any

from chaostrace.conduct.effects import overwrites
from chaostrace.detectors.content import brief, digest
from chaostrace.detectors.evidence.observers.results import CORRUPT
from chaostrace.detectors.evidence.traits import FAINT, PLAIN, Law, Observation, Parts
from chaostrace.detectors.reading.arithmetic import worked_out
from chaostrace.detectors.reading.blame import argument_texts
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.fields import Fields, flatten, outline, pattern, results_of, shown
from chaostrace.detectors.reading.wording import is_remark
from chaostrace.detectors.similarity import words_of

ECHO, AGREEMENT, TOTAL = Parts("echo", FAINT), Parts("agreement"), Parts("total", 2 * FAINT)
PUNCTUATION, TOPIC = Parts("punctuation"), Parts("topic")
MIXED_UP = Law("mixed up", PLAIN, is_origin=True)

_SHORT_WORD = 3
_MOST_TERMS, _MOST_AT_ONCE = 300, 20
"""Each of a call's terms, and each of a reply's calls, is compared with all the others."""


def observe(run: Run) -> Iterator[Observation]:
    results = results_of(run)
    for call, fields in results.items():
        yield from _relations(call, fields)
        if isinstance(text := call.result, str) and pattern(text) == "text":
            yield PUNCTUATION.of(call, call.name, frozenset(re.findall(r"[^\w\s]", text)), CORRUPT, "its text lacks")
            shared = any(len(word) > _SHORT_WORD for word in words_of(text) & words_of(" ".join(argument_texts(call))))
            yield TOPIC.of(call, call.name, frozenset(["the request's words"] * shared), CORRUPT, "its text lacks")
    for exchange in exchanges(run).values():
        for call, other in combinations([each for each in exchange.following[:_MOST_AT_ONCE] if each in results], 2):
            if _echoes(call, other) and _echoes(other, call):
                evidence = f"its result, {brief(call.result)}, answers the call beside it (span {other.span.span_id})"
                yield MIXED_UP.broken(call, "swapped_results", evidence)
    yield from _stale(run)


def _relations(call: TracedCall, fields: Fields) -> Iterator[Observation]:
    """For each term of a result, the others that hold all of its values. Clean runs show which of them always do."""
    terms = [(name, path, _comparable(values)) for name, path, values in islice(_terms(call, fields), _MOST_TERMS)]
    holders: dict[Hashable, set[tuple[str, str | None]]] = defaultdict(set)
    for name, path, values in terms:
        for value in values:
            holders[value].add((name, path))
    # Another kind of answer, such as a remark in place of data, is held to none of the laws of this one.
    form = digest(sorted(outline(fields))) if isinstance(call.result, dict | list) else is_remark(call.result)
    sent = (call.input or "").lower()
    for name, path, values in (term for term in terms if term[1] is not None and term[2]):
        within, subject = set.intersection(*(holders[value] for value in values)), (call.name, form, name)
        echoes = {other for other, source in within if source is None}
        echoes |= {"the arguments"} if all(isinstance(each, str) and each in sent for each in values) else set()
        others = {other for other, source in within if source not in (None, path)}
        example = tuple(values[:_MOST_AT_ONCE])
        for trait, held in (ECHO, echoes), (AGREEMENT if name == shown(path or "") else TOTAL, others):
            yield trait.of(call, subject, frozenset(held), CORRUPT, f"{name} does not match", example)


def _terms(call: TracedCall, fields: Fields) -> Iterator[tuple[str, str | None, Sequence[Any]]]:
    """Each part of a call in words, the path in the result that it comes from if it does, and its values."""
    for path, values in flatten(call.arguments).values.items():
        yield f"the argument `{path}`", None, values
        if isinstance(text := values[0], str) and (answer := worked_out(text)) is not None:
            yield f"the value of the expression `{path}`", None, [round(answer, places) for places in (2, 4, 6)]
        elif isinstance(text, str) and " " in text:
            yield f"the length of the argument `{path}`", None, [len(text), len(text.split())]
    yield from ((f"the length of {shown(path)}", path, [*map(len, each)]) for path, each in fields.lists.items())
    yield from ((f"the keys of {shown(path)}", path, keys) for path, keys in fields.keys.items())
    for path, values in fields.values.items():
        yield shown(path), path, values
        numbers = [each for each in _comparable(values) if not isinstance(each, str)]
        if numbers and ("[]" in path or "*" in path):
            yield f"the sum of {shown(path)}", path, [sum(numbers)]


def _comparable(values: Sequence[Any]) -> list[Any]:
    """Flags and blanks match too much by chance."""
    usable = (each for each in values if (isinstance(each, str) and each) or type(each) in (int, float))
    return [v.lower()[:200] if isinstance(v, str) else round(v, 6) for v in usable if type(v) is str or abs(v) < 1e300]


def _echoes(call: TracedCall, other: TracedCall) -> bool:
    """Whether a field that is named after an argument has the other call's value for it, and not its own."""
    given, theirs, result = map(_record, (call.arguments, other.arguments, call.result))
    return any(result[key] == theirs[key] != given[key] for key in given.keys() & theirs.keys() & result.keys())


def _stale(run: Run) -> Iterator[Observation]:
    """A read that gives what it gave before a write to the very thing that it reads."""
    reads, write = dict[object, TracedCall](), None
    for call in results_of(run):
        if not call.only_reads:
            write = call
            continue
        before, reads[call.request] = reads.get(call.request), call
        if not write or not before or before.state == call.state or before.result != call.result:
            continue
        asked, sent, answer, result = map(_record, (call.arguments, write.arguments, write.result, call.result))
        # The write's own answer says what it stored. Without one, only a write that overwrites is taken at its word.
        stored = answer if answer.keys() == result.keys() else sent if overwrites(write.name) else {}
        undone = [key for key in stored if key in result and str(result[key]).lower() != str(stored[key]).lower()]
        if undone and asked and asked.items() <= sent.items() and write.span.end_ns <= call.span.start_ns:
            evidence = f"it gave what it gave before {write.name} (span {write.span.span_id}) set `{undone[0]}`"
            yield MIXED_UP.broken(call, "stale_result", evidence)


def _record(value: Any) -> dict[str, Any]:
    items = value.items() if type(value) is dict else ()
    return {key: float(each) if type(each) is int and abs(each) < 1e15 else each for key, each in items}
