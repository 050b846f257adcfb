"""Delegations that were reported as a success, and came to nothing."""

from collections import defaultdict
from collections.abc import Iterator

from chaostrace.detectors.content import brief, readable
from chaostrace.detectors.evidence.calls import Run, TracedCall
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.detectors.evidence.wording import DEADLINE, SERVICE_TROUBLE, is_error_text


class Tasks:
    """The benchmark calls any delegation that brings no reply an `a2a_timeout`, so the field names are finer ones."""

    def __init__(self, clean: Clean) -> None:
        self._clean: dict[str, list[TracedCall]] = defaultdict(list)
        self._left_open = {call.name for run in clean.runs for call in _left_open(run)}
        for run in clean.runs:
            for call in run.of_kind("delegation"):
                if not call.span.is_error:
                    self._clean[call.name].append(call)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        left_open = _left_open(run)
        run_failed = any(root.is_error for root in run.trace.roots)
        for call in run.of_kind("delegation"):
            clean = self._clean.get(call.name, [])
            unheard = bool(clean) and not call.children and all(each.far_end for each in clean)
            no_span = "; the agent left no span, unlike in clean runs" if unheard else ""
            if call in left_open and (unheard or call.name not in self._left_open):
                # With no clean run to say otherwise, the caller may never have meant to wait.
                confidence = 0.9 if clean or call.error else 0.6 if run_failed else 0.35
                finer = "message_drop" if _state(call) == "submitted" and not call.far_end else "stuck_task"
                evidence = f"its task was still {_state(call)} after {call.span.seconds:.2f} s{no_span}"
                yield Suspicion("a2a_timeout", call, confidence, "task", evidence, finer=finer)
            elif call.span.is_error or call.output is None or _state(call) in ("submitted", "working"):
                continue
            elif is_error_text(reply := _reply(call)) and not any(is_error_text(_reply(each)) for each in clean):
                # "Could not find a flight" is an answer, if the agent was there to give it.
                if unheard or SERVICE_TROUBLE.search(reply) or DEADLINE.search(reply):
                    evidence = f"it was marked a success, and its reply is {brief(reply, 120)}{no_span}"
                    confidence = 0.85 if unheard else 0.6 if clean and not call.children else 0.35
                    yield Suspicion(
                        "a2a_timeout", call, confidence, "task", evidence, not unheard, finer="error_as_success"
                    )
            elif not reply and not call.children and (unheard or (clean and all(map(_reply, clean)))):
                # After a long wait, an empty reply is a timeout that the caller swallowed.
                is_prompt = call.span.seconds < 2 * max(each.span.seconds for each in clean) + 0.5
                evidence = f"it was acknowledged after {call.span.seconds:.2f} s with an empty reply{no_span}"
                dropped = "message_drop" if is_prompt or _state(call) else None
                yield Suspicion(
                    "a2a_timeout", call, 0.85 if unheard else 0.55, "task", evidence, not unheard, finer=dropped
                )


def _left_open(run: Run) -> set[TracedCall]:
    """A task that is polled has several spans, and the last one has its fate."""
    delegations = run.of_kind("delegation")
    last = {(call.name, str(call.span.attributes.get("a2a.task.id"))): call for call in delegations}
    return {call for call in last.values() if _state(call) in ("submitted", "working")}


def _state(call: TracedCall) -> str:
    return str(call.span.attributes.get("a2a.task.state", "")).lower().removeprefix("task_state_")


def _reply(call: TracedCall) -> str:
    return readable(call.output or "").strip()
