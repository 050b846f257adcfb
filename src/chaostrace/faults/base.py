"""What a fault is: a generator that asks for steps and returns a reply, so that any transport can carry it out."""

import random
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, field_validator

Boundary = Literal["llm", "tool", "delegation", "guardrail"]


@dataclass(frozen=True)
class ToolUse:
    """A model's request for a tool call."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False
    """For a guardrail: the content is blocked, and `text` says why."""
    tool_uses: tuple[ToolUse, ...] = ()


@dataclass(frozen=True)
class Call:
    boundary: Boundary
    target: str
    """The model, tool, agent or guardrail that is called."""
    agent: str | None = None
    """The caller, where it is known."""
    payload: Any = None
    """A tool's arguments, or the content that a guardrail checks."""
    peers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The other targets that this call could reach, each with the JSON schema of its arguments."""
    previous_turn: Reply | None = None
    """For a model that is being sent tool results: the turn that asked for them."""


@dataclass(frozen=True)
class Forward:
    """Yielded, it makes the call and gives back the reply. Returned, it hands the reply over unread, as it streams."""

    call: Call


@dataclass(frozen=True)
class Wait:
    seconds: float


@dataclass(frozen=True)
class Stall:
    """Never answer. With `keep_alive` the connection shows signs of life, which defeats a read timeout."""

    keep_alive: bool


Steps = Generator[Forward | Wait | Stall, Reply, Reply | Forward]


class Fault(BaseModel, ABC):
    """What goes wrong with a call. Its fields are a rule's `params`. It never decides whether it fires."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    boundary: ClassVar[Boundary]
    operators: ClassVar[tuple[str, ...]]
    """The forms that it takes."""
    times: ClassVar[int] = 1
    """How many calls in a row make one occurrence."""

    operator: str | None = None
    """Drawn for each call unless given."""

    @field_validator("operator")
    @classmethod
    def _is_known(cls, operator: str | None) -> str | None:
        if operator is not None and operator not in cls.operators:
            raise ValueError(f"{cls.name} has no operator {operator!r}. Choose from: {', '.join(cls.operators)}")
        return operator

    def subject(self, call: Call) -> str | None:
        """The name that a rule's `target` is matched against, or None if this fault cannot apply to the call."""
        return call.target if call.boundary == self.boundary else None

    def choose_operator(self, rng: random.Random) -> str:
        return self.operator or rng.choice(self.operators)

    @abstractmethod
    def apply(self, call: Call, rng: random.Random) -> Steps: ...
