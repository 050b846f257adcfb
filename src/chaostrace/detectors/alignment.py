"""Pairs the spans of a run with those of its reference, as trees.

Two healthy runs differ in wording, in order and in optional steps. So children are paired by what they are and how
alike their inputs are, not by position, and a span may be left without a partner.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from chaostrace.detectors.content import canonical, parsed, readable
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.detectors.similarity import words_of
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

# Another question to the same tool is another step. An agent's work is the same step, however it is put.
_ASKED = ("tool", "guardrail", "memory")
_COMPARED_WITH = 20
"""How many of the remaining candidates a span is compared with, which keeps long traces linear."""

Difference = Literal["same", "reworded", "changed", "added", "missing"]


@dataclass(frozen=True)
class Pair:
    depth: int
    span: Span | None
    twin: Span | None
    """Its partner in the reference."""

    @property
    def difference(self) -> Difference:
        """`changed` means the same question with another answer, or an error on one side only."""
        if self.span is None or self.twin is None:
            return "missing" if self.span is None else "added"
        if self.span.is_error != self.twin.is_error or _was_cut(self.span) != _was_cut(self.twin):
            return "changed"
        if _value(self.span.output) == _value(self.twin.output):
            return "same"
        asked_alike = _value(self.span.input) == _value(self.twin.input)
        return "changed" if asked_alike and self.span.kind in ("tool", "guardrail", "memory") else "reworded"


def align(trace: Trace, reference: Trace) -> list[Pair]:
    """Every span of both traces once, depth first, in the run's order. A missing step follows the one before it."""
    return _walk(trace, reference)


def outline(trace: Trace) -> list[Pair]:
    """One trace in the same form, with no twins."""
    return _walk(trace, None)


def counterpart(pair: Pair, reference: Trace) -> Span | None:
    """Its twin, or else the same call elsewhere in the reference, as when either run retried a delegation."""
    if pair.twin or pair.span is None or pair.span.kind not in _ASKED:
        return pair.twin
    identity, gist = _identity(pair.span), _gist(pair.span)
    return next(
        (each for each in reversed(reference.spans) if _identity(each) == identity and _gist(each) == gist), None
    )


def first_divergence(pairs: Sequence[Pair], diagnosis: Diagnosis) -> Pair | None:
    """The earliest step that a finding rests on. Differences before it are those that healthy runs have too."""
    blamed = {finding.span_id for finding in diagnosis.findings}
    found = [(pair.span.start_ns, pair) for pair in pairs if pair.span and pair.span.span_id in blamed]
    return min(found, key=lambda each: each[0])[1] if found else None


def _walk(trace: Trace, reference: Trace | None) -> list[Pair]:
    aligned = []
    pending = list(_paired(0, trace.roots, reference.roots if reference else []))[::-1]
    while pending:
        pair = pending.pop()
        aligned.append(pair)
        children = trace.children(pair.span) if pair.span else []
        twins = reference.children(pair.twin) if reference and pair.twin else []
        if children or twins:
            pending += list(_paired(pair.depth + 1, children, twins))[::-1]
    return aligned


def _paired(depth: int, spans: Sequence[Span], twins: Sequence[Span]) -> Iterator[Pair]:
    if len(spans) == len(twins) == 1 and _identity(spans[0]) == _identity(twins[0]) and spans[0].kind not in _ASKED:
        yield Pair(depth, spans[0], twins[0])
        return
    gists, twin_gists = list(map(_gist, spans)), list(map(_gist, twins))
    partner: dict[int, int] = {}
    exact: dict[object, list[int]] = defaultdict(list)
    for number in reversed(range(len(twins))):
        exact[_identity(twins[number]), twin_gists[number]].append(number)
    for number, span in enumerate(spans):
        if candidates := exact.get((_identity(span), gists[number])):
            partner[number] = candidates.pop()

    free: dict[object, list[int]] = defaultdict(list)
    for number in sorted(set(range(len(twins))) - set(partner.values())):
        free[_identity(twins[number])].append(number)
    for number, span in enumerate(spans):
        if number not in partner and (candidates := free.get(_identity(span))):
            likeness = {each: _likeness(gists[number], twin_gists[each]) for each in candidates[:_COMPARED_WITH]}
            best = max(likeness, key=likeness.__getitem__)
            if span.kind not in _ASKED or likeness[best] >= 0.5:
                partner[number] = best
                candidates.remove(best)

    taken = set(partner.values())

    def missing_after(number: int) -> Iterator[Pair]:
        while (number := number + 1) < len(twins) and number not in taken:
            yield Pair(depth, None, twins[number])

    yield from missing_after(-1)
    for number, span in enumerate(spans):
        yield Pair(depth, span, twins[partner[number]] if number in partner else None)
        if number in partner:
            yield from missing_after(partner[number])


def _was_cut(span: Span) -> bool:
    return span.attributes.get("gen_ai.response.finish_reasons") == []


def _identity(span: Span) -> tuple[str, str]:
    return span.kind, span.name if span.kind == "other" else span.component or span.name


def _gist(span: Span) -> str | None:
    """What a step is about. For a model that is its reply, since its input is the whole conversation."""
    return readable(span.output or "") if span.kind == "llm" else _value(span.input)


def _likeness(gist: str | None, twin_gist: str | None) -> float:
    mine, theirs = words_of(gist or ""), words_of(twin_gist or "")
    return len(mine & theirs) / len(mine | theirs) if mine or theirs else 1.0


def _value(content: str | None) -> str | None:
    return None if content is None else canonical(parsed(readable(content)))
