"""Idle time that is not a delay: a span was lost, or the run was waiting for a person."""

from bisect import bisect_left
from collections.abc import Iterator

from chaostrace.detectors.content import canonical
from chaostrace.detectors.familiar import Familiar
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.exchanges import exchanges, user_turns
from chaostrace.detectors.reading.origins import has_failed
from chaostrace.detectors.reading.pauses import NOTICEABLE_SECONDS, Pause, pauses


class Holes:
    def __init__(self, run: Run, familiar: Familiar) -> None:
        self.lost: list[tuple[Pause, str]] = []
        """Each with what seems to be missing from it."""
        self._excused: list[tuple[int, int]] = []
        long = [pause for pause in pauses(run) if pause.seconds > NOTICEABLE_SECONDS and run.trace.is_timed]
        if not long:
            return
        lost_before = dict(_lost_by_content(run, familiar))
        turns = {(answer.span_id, then.span_id) for answer, then in user_turns(run) if familiar.may_wait_for_a_person}
        strays = sorted(root.start_ns for root in run.trace.roots if root.parent_id)
        for pause in long:
            before, after = (span.span_id if span else "" for span in (pause.before, pause.after))
            was_interrupted = pause.before is not None and pause.before.is_error and not has_failed(pause.before)
            has_strays = pause.parent and bisect_left(strays, pause.start_ns + 1) < bisect_left(strays, pause.end_ns)
            lost = lost_before.get(after) or familiar.step_lost_in(pause) or ("a parent" if has_strays else None)
            if was_interrupted or (before, after) in turns or lost:
                self._excused.append((pause.start_ns, pause.end_ns))
                self.lost += [(pause, lost)] if lost and not was_interrupted else []
        self._excused.sort()

    def seconds_within(self, start_ns: int, end_ns: int) -> float:
        first, last = bisect_left(self._excused, (start_ns, 0)), bisect_left(self._excused, (end_ns, 0))
        return sum(min(end, end_ns) - start for start, end in self._excused[first:last]) / 1e9


def _lost_by_content(run: Run, familiar: Familiar) -> Iterator[tuple[str, str]]:
    """The id of each span that follows a step which the prompts mention and no span records, and that step."""
    every = exchanges(run).values()
    replied = {(use.name, canonical(use.arguments)) for exchange in every for use in exchange.reply.uses}
    recalled = {
        (use.name, canonical(use.arguments))
        for exchange in every
        for message in exchange.prompt[exchange.known :]
        for use in message.uses
    }
    if all(exchange.call.output or exchange.call.span.is_error for exchange in every):
        unasked = recalled - replied
        yield from (
            (call.span.span_id, "the model call that asked for it") for call in run.tools if call.request in unasked
        )
    traced = {call.name for call in run.tools}
    for exchange in every:
        for use, call in exchange.outcomes:
            if call is None and exchange.then and (use.name in traced or familiar.calls[use.name]):
                yield exchange.then.call.span.span_id, f"tool {use.name}"
