"""What goes wrong with a call. Nothing here does I/O, decides when to fire, or knows a protocol."""

from chaostrace.faults.availability import A2ATimeout, ErrorAsSuccess, ToolFailure
from chaostrace.faults.base import Fault
from chaostrace.faults.bypass import GuardrailBypass, GuardrailSkip
from chaostrace.faults.connection import ConnectionReset, DuplicateCall, Hang, LostReply
from chaostrace.faults.corruption import OutputCorruption
from chaostrace.faults.delegation import MessageDrop, StuckTask
from chaostrace.faults.latency import A2ALatency, LlmLatency, ToolLatency
from chaostrace.faults.loop import InfiniteLoop
from chaostrace.faults.memory import MemoryLoss
from chaostrace.faults.misroute import AgentMisroute, ToolMisroute
from chaostrace.faults.overflow import ContextOverflow
from chaostrace.faults.provider import LlmError, LlmRateLimit, MalformedToolCall, StreamCut
from chaostrace.faults.tcp import TcpBandwidth, TcpLatency, TcpReset, TcpSlice, TcpTimeout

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
        MessageDrop,
        StuckTask,
        Hang,
        LostReply,
        DuplicateCall,
        ErrorAsSuccess,
        LlmRateLimit,
        LlmError,
        LlmLatency,
        StreamCut,
        MalformedToolCall,
        GuardrailSkip,
        MemoryLoss,
        ConnectionReset,
        TcpLatency,
        TcpBandwidth,
        TcpTimeout,
        TcpReset,
        TcpSlice,
    )
}
