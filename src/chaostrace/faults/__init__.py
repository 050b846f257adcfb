"""What goes wrong with a call. Nothing here does I/O, decides when to fire, or knows a protocol."""

from chaostrace.faults.availability import A2ATimeout, ToolFailure
from chaostrace.faults.base import Fault
from chaostrace.faults.bypass import GuardrailBypass
from chaostrace.faults.corruption import OutputCorruption
from chaostrace.faults.latency import A2ALatency, ToolLatency
from chaostrace.faults.loop import InfiniteLoop
from chaostrace.faults.misroute import AgentMisroute, ToolMisroute
from chaostrace.faults.overflow import ContextOverflow

FAULTS: dict[str, type[Fault]] = {
    fault.name: fault
    for fault in (
        ToolFailure,
        A2ATimeout,
        ToolLatency,
        A2ALatency,
        InfiniteLoop,
        ToolMisroute,
        AgentMisroute,
        ContextOverflow,
        OutputCorruption,
        GuardrailBypass,
    )
}
