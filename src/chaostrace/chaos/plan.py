"""Rules, which give a fault a place and a time, and plans, which list them."""

from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from chaostrace.errors import unknown
from chaostrace.faults import FAULTS
from chaostrace.faults.base import Call, Fault


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Upstream(_Strict):
    protocol: Literal["openai", "mcp", "a2a"]
    url: str


class Rule(_Strict):
    fault: str
    target: str = "*"
    """A glob over tool, agent, guardrail or model names."""
    agent: str = "*"
    """A glob over callers."""
    call: int | None = Field(None, ge=1)
    """The first match to fire on, counting from 1 with retries included. Without it, every match fires."""
    times: int | None = Field(None, ge=1)
    """How many matches in a row fire. Without it, as many as make one occurrence of the fault."""
    probability: float = Field(1.0, ge=0, le=1)
    params: dict[str, Any] = {}

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.fault not in FAULTS:
            raise unknown("fault", self.fault, FAULTS)
        _ = self.effect
        return self

    @cached_property
    def effect(self) -> Fault:
        return FAULTS[self.fault].model_validate(self.params)

    def subject(self, call: Call) -> str | None:
        """The name that this rule matches `call` by, or None if it does not match."""
        name = self.effect.subject(call)
        if name is not None and fnmatchcase(name, self.target) and fnmatchcase(call.agent or "", self.agent):
            return name
        return None

    def fires_on(self, match_number: int) -> bool:
        if self.call is None:
            return self.times is None or match_number <= self.times
        return self.call <= match_number < self.call + (self.times or self.effect.times)


class Plan(_Strict):
    """A plan with no rules gives a golden run."""

    seed: int = 0
    rules: tuple[Rule, ...] = ()
