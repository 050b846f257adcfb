"""A call that takes several requests is one call. Its faults wait, where they are, for the request with its result."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from chaostrace.chaos.driver import Crossing, Step
from chaostrace.chaos.protocols.message import Message
from chaostrace.faults.base import Call, Reply

_MOST_PAUSED = 10_000
_Record = TypeVar("_Record")


class Interim(Exception):
    """Raised by a transport whose response is not yet the result. The caller is to come back with `key`."""

    def __init__(self, key: Hashable, response: Message) -> None:
        self.key = key
        self.response = response


@dataclass
class Progress(Generic[_Record]):
    """How far a call has come."""

    call: Call
    request: Message
    """The last request that made the call, and so the one that its result answers."""
    crossing: Crossing
    record: _Record
    """Where it is written down, if that is in this process."""
    fetched: list[tuple[Reply, Message]] = field(default_factory=list)
    waiting_in: Step | None = None

    def onward(self) -> Crossing:
        """The steps that are left. `Interim` does not reach the faults, so that its step can be taken again."""
        try:
            step = self.waiting_in or next(self.crossing)
            while True:
                try:
                    reply = yield step
                except Interim:
                    self.waiting_in = step
                    raise
                except BaseException as error:
                    self.crossing.throw(error)
                step = self.crossing.send(reply)
        except StopIteration as stop:
            result: Reply = stop.value
            return result


class Paused(Generic[_Record]):
    """The calls that wait for their callers to come back. Identical ones go on in the order that they stopped."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, list[Progress[_Record]]] = {}

    def put(self, key: Hashable, progress: Progress[_Record]) -> None:
        self._calls.setdefault(key, []).append(progress)
        if len(self._calls) > _MOST_PAUSED:
            del self._calls[next(iter(self._calls))]

    def take(self, key: Hashable) -> Progress[_Record] | None:
        waiting = self._calls.get(key)
        if waiting and len(waiting) == 1:
            del self._calls[key]
        return waiting.pop(0) if waiting else None
