"""Insurance claims: a coordinator that consults remote agents and screens its letters."""

from ..domain import Domain
from ..faults import DELEGATION_FAULTS, GUARDRAIL_FAULTS, TOOL_FAULTS
from .agent import ClaimsAgent
from .database import make_database
from .scenario import ClaimDecision

CLAIMS = Domain("claims", make_database, ClaimsAgent, ClaimDecision, TOOL_FAULTS + GUARDRAIL_FAULTS + DELEGATION_FAULTS)
