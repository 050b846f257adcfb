"""What a run's faults have done to an upstream. It holds for requests that are no calls, too, such as a listing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from chaostrace.faults.base import Call, Fault, Reply, ToolChange


@dataclass
class Aftermath:
    refusals: dict[object, Reply] = field(default_factory=dict)
    """By the credential or session that has expired."""
    tool_changes: dict[str, ToolChange] = field(default_factory=dict)
    """By tool."""

    def note(self, call: Call, reply: Reply, faults: Iterable[Fault] = ()) -> None:
        if reply.change:
            self.tool_changes.setdefault(call.target, reply.change)
        for fault in faults if reply.status else ():
            if (expired := fault.lasts_for(call)) is not None:
                self.refusals.setdefault(expired, reply)
