"""What came of asking again. It tells a poll or a confirmation from an answer, whatever words they use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from chaostrace.detectors.content import canonical
from chaostrace.detectors.reading.blame import blame_for
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.fields import outline, results_of
from chaostrace.detectors.reading.wording import CLOCK_OR_FRESH_ID


@once_per_run
def retries(run: Run) -> Mapping[TracedCall, TracedCall]:
    """For a failed call, the last identical one that got further: it was served, or refused for what it asked."""
    last = {call.request: call for call in run.tools}
    served = {call.request: call for call in run.tools if call.error is None}
    found = {}
    for call in (each for each in run.tools if each.request and each.error is not None):
        retry = served.get(call.request, last[call.request])
        is_later = retry.span.start_ns > call.span.start_ns
        if is_later and (retry.error is None or (blame_for(call), blame_for(retry)) == (None, "request")):
            found[call] = retry
    return found


@once_per_run
def interim_answers(run: Run) -> set[TracedCall]:
    """Results such as "still running", which the agent's last identical call replaced with another kind of answer."""
    forms = {call: outline(fields) for call, fields in results_of(run).items() if call.request}
    final = {(call.scope, call.request): forms.get(call) for call in run.tools}
    return {
        call
        for call, form in forms.items()
        if (last := final[call.scope, call.request]) is None or not (form <= last or last <= form)
    }


def answered_alike(run: Run, tools: Sequence[TracedCall]) -> dict[Any, list[TracedCall]]:
    """Identical calls with no other write between them, which each got a final answer, as a poll's do not."""
    writes: dict[TracedCall | None, Counter[object]] = defaultdict(Counter)
    alike = defaultdict(list)
    for call in filter(results_of(run).__contains__, tools):
        done = writes[call.scope]
        if call.request and call not in interim_answers(run):
            alike[*call.request, call.scope, done["all"] - done[call.request]].append(call)
        done.update(("all", call.request) if call.effect == "writes" else ())
    return alike


def streaks_in(tools: Sequence[TracedCall]) -> Iterator[Sequence[TracedCall]]:
    """Identical calls by one agent. Any new request in between is progress, and ends a streak."""
    open_streaks: dict[TracedCall | None, dict[object, list[TracedCall]]] = defaultdict(dict)
    seen: set[object] = set()
    for call in tools:
        streaks = open_streaks[call.scope]
        if (call.scope, call.request) not in seen and call.kind != "other":
            yield from streaks.values()
            streaks.clear()
        seen.add((call.scope, call.request))
        streak = streaks.setdefault(call.request, [])
        # Two instrumentors may each record the one call.
        if not streak or call.span.start_ns >= streak[-1].span.end_ns or call.span.scope == streak[-1].span.scope:
            streak.append(call)
    for streaks in open_streaks.values():
        yield from streaks.values()


def gist_of(call: TracedCall) -> str:
    """Its answer without clocks, and without the new reference that each write is given."""
    answer = CLOCK_OR_FRESH_ID.sub("", canonical(call.result))
    return answer if call.only_reads else re.sub(r'"[\w#-]*\d[\w-]*"', "", answer)
