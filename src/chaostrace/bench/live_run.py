"""The injector's side of an application's run."""

import itertools
import json
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from chaostrace.apps.untidy.backends import seconds_to_fail
from chaostrace.apps.untidy.clock import Clock
from chaostrace.chaos.driver import Step
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import Plan
from chaostrace.chaos.run import LiveRun, Record
from chaostrace.chaos.transports.model.reach import Reach
from chaostrace.faults.availability import ToolFailure
from chaostrace.faults.base import Call, Stall, Wait
from chaostrace.traces.trace import Trace


class AppRun(LiveRun):
    def __init__(self, plan: Plan, clock: Clock | None = None) -> None:
        self._clock = clock
        self.reach = Reach.of(plan)
        super().__init__(plan, recording=bool(self.reach.rules))
        self._hit: list[tuple[Call, Injection]] = []

    def begin(
        self,
        call: Call,
        parent_id: str | None = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        rules: Collection[int] | None = None,
    ) -> Record:
        record = super().begin(call, parent_id, trace_id, span_id, rules)
        self._hit += [(call, armed.injection) for armed in record.armed]
        if self._clock and record.armed and parent_id:
            record.paced = partial(_accounted, self._clock, int(parent_id, 16))
            # Whether the program is idle is a matter of real time.
            record.armed = [replace(armed, idle_seconds=None) for armed in record.armed]
            for armed in record.armed:
                if isinstance(armed.fault, ToolFailure):
                    self._clock.wait(int(parent_id, 16), seconds_to_fail(armed.fault.message or ""))
        return record

    def injections_in(self, trace: Trace) -> Iterator[Injection]:
        """One in the model's traffic knows only the turn that asked for its call, so that call's span is looked up."""
        for call, injection in self._hit:
            own = _span_that_ran(call, injection, trace) if call.via == "model" else None
            yield replace(injection.brief(), span_id=own or injection.span_id)


def _accounted(clock: Clock, span_id: int, step: Step) -> Step:
    """A wait ends at once. A stall takes the clock to the caller's deadline, and the caller then hangs up."""
    if isinstance(step, Wait):
        return Wait(0) if clock.wait(span_id, step.seconds) else Stall(keep_alive=False)
    if isinstance(step, Stall):
        clock.wait(span_id, math.inf)
    return step


def _span_that_ran(call: Call, injection: Injection, trace: Trace) -> str | None:
    asker = trace.get(injection.span_id or "")
    agent = asker and trace.parent(asker)
    if not (asker and agent):
        return None
    later = (span for span in trace.children(agent) if span.start_ns > asker.start_ns)
    asked = (call.target, json.dumps(call.payload, ensure_ascii=False))
    turn = itertools.takewhile(lambda span: span.kind != "llm", later)
    return next((span.span_id for span in turn if (span.component, span.input) == asked), None)
