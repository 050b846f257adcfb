"""The timeouts and retry limits of a sample application's run. They are stored with each benchmark case."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limits:
    model_seconds: float = 300
    tool_seconds: float = 60
    delegation_seconds: Mapping[str, float] = field(default_factory=dict)
    """The timeout for each callee. One that is not listed gets an hour."""
    delegation_attempts: int = 2
    model_turns: int = 20

    def deadline_seconds(self, callee: str) -> float:
        return self.delegation_seconds.get(callee, 3600)
