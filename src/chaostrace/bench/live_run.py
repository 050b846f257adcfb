"""The injector's side of an application's run."""

import itertools
import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import Plan
from chaostrace.chaos.run import LiveRun, Record
from chaostrace.chaos.transports.model.reach import Reach
from chaostrace.faults.base import Call
from chaostrace.traces.trace import Trace


class AppRun(LiveRun):
    def __init__(self, plan: Plan) -> None:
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
        return record

    def injections_in(self, trace: Trace) -> Iterator[Injection]:
        """One in the model's traffic knows only the turn that asked for its call, so that call's span is looked up."""
        for call, injection in self._hit:
            own = _span_that_ran(call, injection, trace) if call.via == "model" else None
            yield replace(injection.brief(), span_id=own or injection.span_id)


def _span_that_ran(call: Call, injection: Injection, trace: Trace) -> str | None:
    asker = trace.get(injection.span_id or "")
    agent = asker and trace.parent(asker)
    if not (asker and agent):
        return None
    later = (span for span in trace.children(agent) if span.start_ns > asker.start_ns)
    asked = (call.target, json.dumps(call.payload, ensure_ascii=False))
    turn = itertools.takewhile(lambda span: span.kind != "llm", later)
    return next((span.span_id for span in turn if (span.component, span.input) == asked), None)
