"""Rules, which say where and when a fault fires, and plans, which list rules."""

from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from chaostrace.chaos.strict import Strict, check_keys
from chaostrace.errors import ChaostraceError
from chaostrace.faults import FAULTS
from chaostrace.faults.base import Call, Fault
from chaostrace.plugins import load_object
from chaostrace.taxonomy import fault_name

# Fault classes that were passed as objects. One that is defined inside a function cannot be imported by name.
_GIVEN: dict[str, type[Fault]] = {}


class Rule(Strict):
    fault: str
    """A catalogue name, or `module:Class`."""
    target: str = "*"
    """A glob over tool, agent, guardrail, memory or model names."""
    agent: str = "*"
    """A glob over callers."""
    upstream: str = "*"
    """A glob over the plan's upstreams."""
    call: int | None = Field(None, ge=1)
    """The first match to fire on, counting from 1 with retries included. Without it, every match fires."""
    times: int | None = Field(None, ge=1)
    """How many matches in a row fire. Without it, the fault's own `times`."""
    probability: float = Field(1.0, ge=0, le=1)
    params: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def shapes_for(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        with suppress(ChaostraceError):  # Checking the rule will report it, with the rule's number.
            return {"params": _fault_class(cls._by_name(str(given.get("fault"))))}
        return {}

    @model_validator(mode="before")
    @classmethod
    def _params_are_in_their_place(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if any(key in fault.model_fields for fault in FAULTS.values()):
                raise ChaostraceError(f"unknown key {key!r}. It belongs under params, as in params: {{{key}: ...}}")
        return given

    @field_validator("fault", mode="before")
    @classmethod
    def _by_name(cls, fault: Any) -> Any:
        if isinstance(fault, type) and issubclass(fault, Fault):
            reference = f"{fault.__module__}:{fault.__qualname__}"
            _GIVEN[reference] = fault
            return reference
        return fault_name(fault, FAULTS) if isinstance(fault, str) and ":" not in fault else fault

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        _ = self.effect
        return self

    @cached_property
    def effect(self) -> Fault:
        kind = _fault_class(self.fault)
        check_keys(self.params, kind.model_fields, f"parameter of {kind.name}")
        return kind.model_validate(self.params)

    def subject(self, call: Call) -> str | None:
        """The name that this rule matches `call` by, or None if it does not match."""
        name = self.effect.subject(call)
        if name is None or not matches(name, self.target) or call.named_by not in self.target:
            return None
        return name if matches(call.agent, self.agent) and self.reaches(call.upstream) else None

    def reaches(self, upstream: str | None) -> bool:
        return matches(upstream, self.upstream)

    def fires_on(self, match_number: int) -> bool:
        if self.call is None:
            return self.times is None or match_number <= self.times
        return self.call <= match_number < self.call + (self.times or self.effect.times)

    def written(self) -> dict[str, Any]:
        """The rule as a person would write it in a plan."""
        return self.model_dump(exclude_defaults=True)

    def but(self, **changes: Any) -> "Rule":
        return Rule.model_validate(self.written() | changes)


class Plan(Strict):
    """A plan with no rules gives a golden run."""

    seed: int = 0
    rules: tuple[Rule, ...] = ()


def _fault_class(name: str) -> type[Fault]:
    kind = FAULTS.get(name) or _GIVEN.get(name) or load_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Fault)) or kind.__abstractmethods__:
        raise ChaostraceError(f"{name} is not a subclass of chaostrace.Fault with an `apply` method")
    return kind


def matches(name: str | None, pattern: str) -> bool:
    # A name may itself hold brackets, as `model[1m]` does.
    return pattern in ("*", name) or fnmatchcase(name or "", pattern)
