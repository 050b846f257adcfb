"""DevOps: an on-call assistant whose commands pass a safety check."""

from ..domain import Domain
from ..faults import GUARDRAIL_FAULTS, TOOL_FAULTS
from .agent import DevOpsAgent
from .database import make_database
from .scenario import OnCallRequest

DEVOPS = Domain("devops", make_database, DevOpsAgent, OnCallRequest, TOOL_FAULTS + GUARDRAIL_FAULTS)
