"""How a span differs from other calls of the same thing.

Each remark is a measurement, with what it was measured against. None names a fault, ranks spans or weighs an excuse:
healthy runs get remarks too, and the reader decides what they mean.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, product

from chaostrace.detectors.alignment import align
from chaostrace.detectors.content import parsed
from chaostrace.detectors.views.abridging import Abridger, bracketed, named, wording
from chaostrace.detectors.views.measures import Call, Callee, Place, calls_of, field_at
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

BASELINE_RUNS = 50
_TIMES_THE_MEDIAN = 3
_LEAST_EXCESS = {"time": 250, "own time": 250, "size": 2_000, "prompt growth": 30_000}
_FEWEST_PEERS = 3
_TOOLS_OF_A_ROUTINE = 3
_MOST_COMPARED = 12
_MOST_NAMED = 3


class Comparison:
    def __init__(self, trace: Trace, reference: Trace | None = None, baseline: Sequence[Trace] = ()) -> None:
        runs = [*([reference] if reference else []), *islice(baseline, BASELINE_RUNS)]
        runs = list({run.trace_id: run for run in runs if run.trace_id != trace.trace_id}.values())
        self.clean_runs = len(runs)
        own, clean = calls_of(trace), [call for run in runs for call in calls_of(run)]
        self._own = {call.span.span_id: call for call in own}
        self._amounts = {"clean": _sorted_amounts(clean), "other": _sorted_amounts(own)}
        self._clean_calls = Counter(call.callee for call in clean)
        self._errors = Counter((call.callee, wording(call.span.error or "")) for call in clean if call.span.is_error)
        self._callees: dict[str | None, set[Callee]] = defaultdict(set)
        for call in clean:
            self._callees[call.span.agent].add(call.callee)
        self._shapes: dict[Callee, Counter[frozenset[tuple[str, str]]]] = defaultdict(Counter)
        for call in (call for call in (*clean, *own) if call.values and call.span.kind != "guardrail"):
            self._shapes[call.callee][call.fields] += 1
        self.sentences, self._answers = Sentences(own, clean), _Answers(own, clean)
        # What a guardrail checks is seldom worded twice in the same way.
        pairs = align(trace, reference) if reference and trace.of_kind("guardrail") else []
        self._other_verdicts = {
            pair.span.span_id: pair.twin
            for pair in pairs
            if pair.span and pair.twin and pair.span.kind == "guardrail" and pair.difference != "same"
        }

    def remarks(self, span: Span) -> list[str]:
        call = self._own[span.span_id]
        remarks = [*self._of_amounts(call), *self._of_fields(call)]
        if twin := self._other_verdicts.get(span.span_id):
            remarks.append(f"for like input the reference has {bracketed(Abridger()(parsed(twin.output or ''), 80))}")
        elif others := self._answers.other_values(call):
            remarks.append(f"a clean call with this input has {_listed(others)}")
        if span.kind in ("tool", "delegation") and call.callee not in self._callees.get(span.agent, {call.callee}):
            remarks.append(f"in no clean run does {named(span.agent or 'the agent')} call this")
        if span.is_error and span.kind != "other" and (calls := self._clean_calls[call.callee]):
            same = self._errors[call.callee, wording(span.error or "")]
            remarks.append(f"{same} of {calls} clean calls have this error")
        return remarks

    def _of_amounts(self, call: Call) -> Iterator[str]:
        """Against the best peers that there are enough of: clean calls of the same thing, at worst any of its kind."""
        groups = [call.callee] if call.span.kind == "other" else [call.callee, (call.span.kind, "")]
        for name, amount in call.amounts.items():
            for group, whose in product(groups, self._amounts):
                peers = self._amounts[whose].get((group, name), [])
                if (others := len(peers) - (whose == "other")) < _FEWEST_PEERS:
                    continue
                median, unit = peers[(others - 1) // 2], "ms" * name.endswith("time")
                if amount >= max(_TIMES_THE_MEDIAN * median, median + _LEAST_EXCESS[name]):
                    calls = f"{others} {whose} {'calls' if group[1] else f'{call.span.kind} calls'}"
                    reached = f"reached by {others - bisect_left(peers, amount)} of {calls}"
                    yield f"{name} {amount:.0f}{unit}, median {median:.0f}{unit}, {reached}"
                break

    def _of_fields(self, call: Call) -> Iterator[str]:
        shapes = self._shapes.get(call.callee, Counter())
        if shapes[call.fields] != 1 or (others := shapes.total() - 1) < _FEWEST_PEERS:
            return
        known = [shape for shape in shapes if shape != call.fields]
        if new := sorted((name, kind) for name, kind in call.fields.difference(*known) if kind):
            yield f"none of {others} other results has {_listed([f'{name} as {kind}'.strip() for name, kind in new])}"
        elif lacking := set.intersection(*map(_outer_names, known)) - _outer_names(call.fields):
            yield f"all {others} other results have {_listed(sorted(lacking))}"


class Sentences:
    """Those that results have in lists, such as notes and warnings."""

    def __init__(self, own: Sequence[Call], clean: Sequence[Call]) -> None:
        self._said_by: dict[str, Counter[Callee]] = defaultdict(Counter)
        self._only_here: dict[str, str] = {}
        for calls in (clean, own):
            for call in calls:
                for key, text in {wording(text): text for text in _listed_sentences(call)}.items():
                    if calls is own and key not in self._said_by:
                        self._only_here[key] = text
                    self._said_by[key][call.callee] += 1

    def commonness(self, text: str) -> int:
        return self._said_by.get(wording(text), Counter()).total()

    def is_routine(self, text: str) -> bool:
        """A sentence that several tools add to their results is not about any one call."""
        return len(self._said_by.get(wording(text), ())) >= _TOOLS_OF_A_ROUTINE

    @property
    def routine_only_here(self) -> list[str]:
        return list(filter(self.is_routine, self._only_here.values()))


class _Answers:
    """What clean runs were told when they asked the same question."""

    def __init__(self, own: Sequence[Call], clean: Sequence[Call]) -> None:
        known: dict[tuple[Callee, str], list[Call]] = defaultdict(list)
        for call in clean:
            if call.values and len(answers := known[call.callee, call.question]) < _MOST_COMPARED:
                answers.append(call)
        self._nearest = {
            call: min(answers, key=lambda other: (len(call.fields ^ other.fields), len(_differences(call, other))))
            for call in own
            if call.values and (answers := known.get((call.callee, call.question), []))
        }
        # For each field, the pairs of answers to one question that had it, and those in which it differed.
        self._compared: dict[object, set[object]] = defaultdict(set)
        self._varied: dict[object, set[object]] = defaultdict(set)
        for one, other in (pair for answers in known.values() for pair in pairwise(answers)):
            self._note(one, other, identity=one)
        for one, other in self._nearest.items():
            self._note(one, other, identity=(one.callee, one.question))

    def other_values(self, call: Call) -> list[str]:
        """Of the closest such answer, where it differs in a field that is steady. All of it, if they share no field."""
        other = self._nearest.get(call, call)
        if other is not call and call.values.keys().isdisjoint(other.values):
            return [Abridger()(parsed(other.span.output or ""), 80)]
        steady = [place for place in _differences(call, other) if not self._varies(call, place)]
        return [f"{'.'.join(map(str, at))}:{Abridger()([other.values[at]], 60)[1:-1]}".lstrip(":") for at in steady]

    def _note(self, one: Call, other: Call, identity: object) -> None:
        for place in one.values.keys() & other.values.keys():
            for key in (field_at(place), (one.callee, field_at(place))):
                self._compared[key].add(identity)
                if one.values[place] != other.values[place]:
                    self._varied[key].add(identity)

    def _varies(self, call: Call, place: Place) -> bool:
        """As a request's id or a timing does. The call's own difference is no proof of that."""
        own = (call.callee, call.question)
        for key in ((call.callee, field_at(place)), field_at(place)):
            compared, varied = (len(pairs[key]) - (own in pairs[key]) for pairs in (self._compared, self._varied))
            if compared:
                return 4 * varied >= compared
        return False


def _sorted_amounts(calls: Sequence[Call]) -> dict[tuple[Callee, str], list[float]]:
    """By what was called, and by its kind alone."""
    found = defaultdict(list)
    for call in calls:
        for group, (name, amount) in product((call.callee, (call.span.kind, "")), call.amounts.items()):
            found[group, name].append(amount)
    return {key: sorted(amounts) for key, amounts in found.items()}


def _differences(one: Call, other: Call) -> list[Place]:
    return [place for place, value in one.values.items() if other.values.get(place, value) != value]


def _listed_sentences(call: Call) -> Iterator[str]:
    for place, value in call.values.items():
        if place and isinstance(place[-1], int) and isinstance(value, str) and value.count(" ") >= 2:
            yield value


def _outer_names(fields: Iterable[tuple[str, str]]) -> set[str]:
    return {name.partition(".")[0] for name, _ in fields if name}


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return bracketed(", ".join(item[:100] for item in items[:_MOST_NAMED])) + more
