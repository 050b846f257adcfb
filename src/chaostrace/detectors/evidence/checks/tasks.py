"""Delegations that were reported as a success, and came to nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from chaostrace.detectors.confidence import PLAUSIBLE, STRONG, WEAK
from chaostrace.detectors.content import quoted, readable
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.delivery import task_state
from chaostrace.detectors.reading.wording import DEADLINE, SERVICE_TROUBLE, is_error_text

_PROMPT_TIMES, _PROMPT_SPARE_SECONDS = 2, 0.5
"""An empty reply that took longer than this, beside the slowest clean one, is a timeout that the caller swallowed."""


@dataclass
class _Habit:
    """What one agent's clean delegations have in common."""

    has_far_end: bool = True
    has_reply: bool = True
    replies_with_errors: bool = False
    slowest: float = 0


class Tasks(Check):
    """The benchmark calls any delegation that brings no reply an `a2a_timeout`, so the field names are finer ones."""

    def __init__(self) -> None:
        self._habits: dict[str, _Habit] = {}
        self._left_open: set[str] = set()
        self._failing: set[str] = set()

    def learn(self, run: Run) -> None:
        self._left_open.update(call.name for call in _left_open(run))
        for call in run.of_kind("delegation"):
            if task_state(call) == "failed":
                self._failing.add(call.name)
            elif not call.span.is_error:
                habit, reply = self._habits.setdefault(call.name, _Habit()), _reply(call)
                habit.has_far_end &= call.far_end is not None
                habit.has_reply &= bool(reply)
                habit.replies_with_errors |= is_error_text(reply)
                habit.slowest = max(habit.slowest, call.span.seconds)

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        left_open = _left_open(case.run)
        run_failed = any(root.is_error for root in case.run.trace.roots)
        for call in case.run.of_kind("delegation"):
            habit = self._habits.get(call.name)
            unheard = habit is not None and habit.has_far_end and not call.children
            no_span = "; the agent left no span, unlike in clean runs" if unheard else ""
            if task_state(call) == "failed" and call.name not in self._failing:
                evidence = f"its task ended as failed, with {quoted(call.error or _reply(call))}"
                # The state says that it failed, and not why. If the agent ran, the cause may well lie elsewhere.
                confidence = PLAUSIBLE if call.children else STRONG
                yield Suspicion("task_failed", call, confidence, "task", evidence, may_be_symptom=bool(call.children))
            elif call in left_open and (unheard or call.name not in self._left_open):
                # With no clean run to say otherwise, the caller may never have meant to wait.
                confidence = STRONG if habit or call.error else PLAUSIBLE if run_failed else WEAK
                finer = "message_drop" if task_state(call) == "submitted" and not call.far_end else "stuck_task"
                evidence = f"its task was still {task_state(call)} after {call.span.seconds:.2f} s{no_span}"
                yield Suspicion("a2a_timeout", call, confidence, "task", evidence, finer=finer)
            elif call.span.is_error or call.output is None or task_state(call) in ("submitted", "working"):
                continue
            elif is_error_text(reply := _reply(call)) and not (habit and habit.replies_with_errors):
                # "Could not find a flight" is an answer, if the agent was there to give it.
                if unheard or SERVICE_TROUBLE.search(reply) or DEADLINE.search(reply):
                    evidence = f"it was marked a success, and its reply is {quoted(reply)}{no_span}"
                    confidence = STRONG if unheard else PLAUSIBLE if habit and not call.children else WEAK
                    yield Suspicion(
                        "a2a_timeout", call, confidence, "task", evidence, not unheard, finer="error_as_success"
                    )
            elif not reply and not call.children and habit and (unheard or habit.has_reply):
                is_prompt = call.span.seconds < _PROMPT_TIMES * habit.slowest + _PROMPT_SPARE_SECONDS
                evidence = f"it was acknowledged after {call.span.seconds:.2f} s with an empty reply{no_span}"
                dropped = "message_drop" if is_prompt or task_state(call) else None
                confidence = STRONG if unheard else PLAUSIBLE
                yield Suspicion("a2a_timeout", call, confidence, "task", evidence, not unheard, finer=dropped)


def _left_open(run: Run) -> set[TracedCall]:
    """A task that is polled has several spans, and the last one has its fate."""
    delegations = run.of_kind("delegation")
    last = {(call.name, str(call.span.attributes.get("a2a.task.id"))): call for call in delegations}
    return {call for call in last.values() if task_state(call) in ("submitted", "working")}


def _reply(call: TracedCall) -> str:
    return readable(call.output or "").strip()
