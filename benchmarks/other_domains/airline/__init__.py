"""Airline support: a conversation with a customer about one booking."""

from ..domain import Domain
from ..faults import TOOL_FAULTS
from .agent import AirlineAgent
from .database import make_database
from .scenario import SupportConversation

AIRLINE = Domain("airline", make_database, AirlineAgent, SupportConversation, TOOL_FAULTS)
