"""Which run, if any, the code now executing belongs to."""

import os
from contextvars import ContextVar
from dataclasses import dataclass

from chaostrace.chaos.run import LiveRun
from chaostrace.chaos.transports.remote import ADDRESS_VARIABLE, RemoteRun


@dataclass(frozen=True, slots=True)
class Place:
    run: LiveRun | RemoteRun
    span_id: str | None = None
    """The decorated call that this code runs inside."""
    agent: str | None = None


# The whole of a program that `chaostrace run` has started belongs to that run.
_address = os.environ.get(ADDRESS_VARIABLE)
CURRENT: ContextVar[Place | None] = ContextVar("chaostrace", default=Place(RemoteRun(_address)) if _address else None)
