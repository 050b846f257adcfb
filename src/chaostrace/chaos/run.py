"""A run that is under way, and the record of its calls."""

import os
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from chaostrace.chaos.aftermath import Aftermath
from chaostrace.chaos.driver import Crossing, Send, Step, through
from chaostrace.chaos.functions import Functions, name_ends_in
from chaostrace.chaos.injector import Armed, Injection, Injector
from chaostrace.chaos.plan import Plan
from chaostrace.chaos.replay.world import World
from chaostrace.chaos.rounds import Paused
from chaostrace.faults.base import Call, Reply
from chaostrace.probe.link import DeadlinePassed

# A private random generator, so that we never disturb the global one, which the program under test may seed.
_IDS = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDS.seed)
_MOST_REMEMBERED, _MOST_REMEMBERED_CHARACTERS = 1_000, 32_000_000


def new_span_id() -> str:
    return f"{_IDS.getrandbits(64):016x}"


def new_trace_id() -> str:
    return f"{_IDS.getrandbits(128):032x}"


@dataclass(slots=True)
class Execution:
    """One time that a call really reached its target."""

    target: str
    start_ns: int
    end_ns: int = 0
    is_error: bool | None = None
    """None if it was not seen to end."""
    payload: Any = None
    """What a tool was really sent."""
    reply: Reply | None = None
    """The true one, before any fault had touched it."""
    is_disowned: bool = False
    """A fault in the model's traffic stands for a call that never ran, though the program had already made it."""
    is_served: bool = False
    """It was answered from a recording, and so did not really run."""
    is_guess: bool = False
    """The recording had no result left for it, so its reply is another call's."""


@dataclass(slots=True)
class Record:
    """One call, as its caller saw it."""

    call: Call
    span_id: str
    parent_id: str | None
    """The enclosing decorated call, or the caller's own span if the call carried trace context."""
    trace_id: str | None
    start_ns: int
    armed: list[Armed]
    end_ns: int = 0
    reply: Reply | None = None
    failure: tuple[str, str] | None = None
    """Why there is no reply: an error's type and message."""
    executions: list[Execution] = field(default_factory=list)
    chunks: int = 0
    """How many events its reply was streamed in."""
    is_unanswered: bool = False
    """A model asked for it, and was never sent its result. Nothing more is known."""
    in_model: "Record | None" = None
    """For a function's call: the same call as the model asked for it, and as its result was shown."""
    paced: Callable[[Step], Step] | None = None
    """For a run with a clock of its own: it takes a step that only passes time, and gives the one to perform."""


@dataclass(frozen=True)
class Doubt:
    """Something that chaostrace did, which the program could never meet in production."""

    reason: str
    only_if_it_fails: bool = False
    """Whether it matters only if the program then ends in an error."""


class LiveRun:
    """Calls may come from any thread."""

    def __init__(self, plan: Plan, *, recording: bool = True) -> None:
        self.plan = plan
        self.recording = recording
        """If False, replies are read only where a fault needs them, and only the faulted calls are kept."""
        self.records: list[Record] = []
        self.over = threading.Event()
        self.is_late = False
        self.turn: Callable[[], int] = lambda: 1
        self.first_answers: dict[str, str] = {}
        """For each upstream that was reached: its first error, or nothing once it has answered well."""
        self.injector = Injector(plan)
        self.aftermath: defaultdict[str, Aftermath] = defaultdict(Aftermath)
        """By upstream."""
        self.paused: Paused[Record] = Paused()
        self.doubts: list[Doubt] = []
        self.real_addresses: dict[str, str] = {}
        """What each of the proxy's addresses stands for, if a reply may have given it to the program."""
        self.functions = Functions()
        self.world: World | None = None
        self.descriptions: dict[str, Any] = {}
        """By upstream: its list of tools, or its agent card."""
        self._latest: dict[tuple[str, str], Record] = {}
        """The last call of each tool with the same arguments."""
        self._lock = threading.Lock()

    @property
    def injections(self) -> list[Injection]:
        return [armed.injection for record in self.records for armed in record.armed]

    def begin(
        self,
        call: Call,
        parent_id: str | None = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        rules: Collection[int] | None = None,
    ) -> Record:
        """`rules` are the only ones that may fire on it, if not all may."""
        key = (f"{call.via} {call.target}", repr(call.payload)) if call.boundary == "tool" else None
        call = call if (turn := self.turn()) == call.turn else replace(call, turn=turn)
        if call.via == "function" and (spared := self.functions.spared.get(call.target)):
            rules = set(range(len(self.plan.rules))) - spared
        with self._lock:
            if key and (last := self._latest.pop(key, None)) and last.reply and not last.reply.is_error:
                call = call if last.is_unanswered or last.reply.pending else replace(call, earlier=last.reply)
            armed = self.injector.arm(call, parent_id, rules)
            record = Record(call, span_id or new_span_id(), parent_id, trace_id, time.time_ns(), armed)
            if call.boundary == "guardrail":
                record.armed = [replace(each, idle_seconds=partial(self._idle_beside, record)) for each in armed]
            if self.recording or armed:
                self.records.append(record)
            if key:
                self._latest[key] = record
                if len(self._latest) > _MOST_REMEMBERED:
                    del self._latest[next(iter(self._latest))]
        return record

    def _idle_beside(self, held: Record) -> float:
        """A tool or an agent that began earlier may be waiting for `held`. Another guardrail may be held too."""
        now = time.time_ns()
        ends = (
            each.end_ns or now
            for each in self.records
            if each.call.boundary != "guardrail" and each.call.via != "model"
            if each.call.boundary == "llm" or each.start_ns >= held.start_ns
        )
        return (now - max(ends, default=0)) / 1e9

    def forget(self, record: Record) -> None:
        with self._lock:
            self.records = [each for each in self.records if each is not record]

    def drop_rules(self) -> None:
        with self._lock:
            self.plan = Plan()
            self.injector = Injector(self.plan)
            self.aftermath.clear()

    def doubt(self, doubt: Doubt) -> None:
        self.doubts.append(doubt)

    def cross(self, call: Call, parent_id: str | None = None, span_id: str | None = None) -> Crossing:
        if self.is_late:
            raise DeadlinePassed
        if self.over.is_set():  # A task that the run started may outlive it.
            return through((), Send(call, final=True))
        return crossing_of(self.begin(call, parent_id, span_id=span_id))

    def answered(self, upstream: str, request: str, status: int) -> None:
        if status < 400:
            self.first_answers[upstream] = ""
        else:
            self.first_answers.setdefault(upstream, f"{status} to {request}")

    def expire(self) -> None:
        """The deadline has passed. Every call from now on fails."""
        self.is_late = True
        self.over.set()

    def end(self) -> None:
        """Close the calls that are still open, and free any thread that is stalled in one."""
        self.over.set()
        for record in self.records:
            record.end_ns = record.end_ns or time.time_ns()
        if self.world:
            self._mark_served(self.world)
        if any(record.call.via == "function" for record in self.records):
            wire = [record for record in self.records if record.call.via == "wire"]
            with self._lock:
                self.records = [record for record in self.records if not _is_also_on_a_wire(record, wire)]

    def _mark_served(self, world: World) -> None:
        due = [each for record in self.records if record.call.via != "model" for each in record.executions]
        for served in world.served:
            own = (each for each in due if each.target == served.name and each.start_ns <= served.at_ns)
            if found := next(
                (each for each in own if not each.is_served and served.at_ns <= (each.end_ns or served.at_ns)), None
            ):
                found.is_served, found.is_guess = True, served.is_guess

    def take_ended(self, is_held: Callable[[Record], bool] = lambda record: False) -> list[Record]:
        """Hand over the calls that have ended, and forget them. `is_held` is asked of the latest first."""
        with self._lock:
            ended = [record for record in reversed(self.records) if record.end_ns and not is_held(record)][::-1]
            taken = set(map(id, ended))
            self.records = [record for record in self.records if id(record) not in taken]
            self._forget_long_results()
        return ended

    def _forget_long_results(self) -> None:
        """A run whose records are taken never ends, and a count alone would let it keep gigabytes."""
        sizes = [len(key[1]) + len(each.reply.text if each.reply else "") for key, each in self._latest.items()]
        excess = sum(sizes) - _MOST_REMEMBERED_CHARACTERS
        for key, size in zip(list(self._latest), sizes, strict=True):
            if excess <= 0:
                break
            del self._latest[key]
            excess -= size


def _is_also_on_a_wire(record: Record, wire: Sequence[Record]) -> bool:
    """A function that only makes or serves the call of the same name is recorded there."""
    if record.call.via != "function" or record.armed:
        return False
    during = (each.call for each in wire if each.start_ns <= record.end_ns and record.start_ns <= each.end_ns)
    return any(call.boundary != "llm" and name_ends_in(record.call.target, call.target) for call in during)


def idle_run() -> LiveRun:
    """One that passes every call untouched, and keeps none."""
    return LiveRun(Plan(), recording=False)


def crossing_of(record: Record) -> Crossing:
    """The steps of one call. Its outcome is written into `record`."""
    steps = through(record.armed, Send(record.call, final=True))
    try:
        step = next(steps)
        while True:
            if isinstance(step, Send):
                execution = Execution(step.call.target, time.time_ns())
                execution.payload = step.call.payload if step.call.boundary == "tool" else None
                record.executions.append(execution)
                for armed in record.armed:
                    armed.injection.executed = True
                reply = yield step
                execution.end_ns, execution.is_error, execution.reply = time.time_ns(), reply.is_error, reply
            else:
                reply = yield record.paced(step) if record.paced else step
            step = steps.send(reply)
    except StopIteration as stop:
        result: Reply = stop.value
        record.reply = result
        return result
    except BaseException as error:
        record.failure = failure_of(error)
        raise
    finally:
        record.end_ns = time.time_ns()


def failure_of(error: BaseException) -> tuple[str, str]:
    if isinstance(error, RemoteFailure):
        return error.args[0], error.args[1]
    if isinstance(error, Exception):
        return type(error).__name__, str(error)
    return ABANDONED


class RemoteFailure(Exception):
    """A failure in another process, as its type's name and its message."""


ABANDONED = ("cancelled", "no answer came before the caller's deadline passed")
