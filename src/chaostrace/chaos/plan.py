"""Rules, which say where and when a fault fires, and plans, which list rules."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from chaostrace.chaos.strict import Strict, check_keys
from chaostrace.common.plugins import load_object
from chaostrace.conduct.effects import ToolKind, kind_of_tool
from chaostrace.errors import ChaostraceError
from chaostrace.faults import FAULTS
from chaostrace.faults.base import Call, Fault, Via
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
    via: Via | None = None
    """Where to inject. Without it: on the wire and at functions, or in a model's traffic if neither shows a match."""
    turn: int | None = Field(None, ge=1)
    """The only turn of a conversation to fire in, from 1. `call` then counts within that turn."""
    call: int | None = Field(None, ge=1)
    """The first match to fire on, counting from 1 with retries included. Without it, every match fires."""
    times: int | None = Field(None, ge=1)
    """How many matches in a row fire. Without it, the fault's own `times`."""
    probability: float = Field(1.0, ge=0, le=1)
    params: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def shapes_for(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        with suppress(ChaostraceError):  # Checking the rule will report it, with the rule's number.
            return {"params": fault_class(cls._by_name(str(given.get("fault"))))}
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
        effect = self.effect
        is_of_tools = not {"tool", "delegation"}.isdisjoint(effect.boundaries) and not effect.needs_upstream
        if self.via == "model" and not (effect.through_model and (is_of_tools or effect.through_model == "call")):
            cause = f"{effect.name} cannot be injected through the model's traffic, where the tool has already run"
            raise ChaostraceError(
                f"{cause}. It needs a function or an upstream" if is_of_tools else f"{cause}. Leave out via"
            )
        return self

    @cached_property
    def effect(self) -> Fault:
        kind = fault_class(self.fault)
        check_keys(self.params, kind.model_fields, f"parameter of {kind.name}")
        return kind.model_validate(self.params)

    def subject(self, call: Call) -> str | None:
        """The name that this rule matches `call` by, or None if it does not match."""
        name = self.applies_to(call, is_named=self.target != "*")
        if name is None or call.named_by not in self.target or self.turn not in (None, call.turn):
            return None
        if not (matches(name, self.target) or (call.tool_name and matches(call.tool_name, self.target))):
            return None
        return name if matches(call.agent, self.agent) and self.reaches(call.upstream) else None

    def applies_to(self, call: Call, *, is_named: bool) -> str | None:
        """As `subject`, but ignoring the globs. An agent that is called as a tool takes tool faults if it is named."""
        effect = self.effect
        if self.via not in (None, call.via, effect.via(call)):
            return None
        if call.via == "model" and not effect.is_truthful_via_model(call):
            return None
        as_tool = is_named and call.tool_name and effect.through_model == "result"
        return effect.subject(call) or (effect.subject(replace(call, boundary="tool")) if as_tool else None)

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

    def effect_on(self, call: Call, rule: Rule) -> Fault:
        return rule.effect


class StackPlan(Plan):
    """One for a user's own stack, where a write is real."""

    tools: dict[str, ToolKind] = Field(default_factory=dict)
    """By name or glob. It overrides what is inferred."""
    writes: Literal["real", "replay"] | None = None
    """`real` is consent to repeat the program's writes in a search, and to let a fault reach or alter one."""

    def effect_on(self, call: Call, rule: Rule) -> Fault:
        def is_spared(tool: str) -> bool:
            if tool == call.target == rule.target:
                return False
            hints = call.hints if tool == call.target else call.peer_hints.get(tool, {})
            return kind_of_tool(tool, hints, self.tools) != "read"

        return rule.effect if self.writes == "real" else rule.effect.sparing(is_spared)


def fault_class(name: str) -> type[Fault]:
    kind = FAULTS.get(name) or _GIVEN.get(name) or load_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Fault)) or kind.__abstractmethods__:
        raise ChaostraceError(f"{name} is not a subclass of chaostrace.Fault with an `apply` method")
    return kind


def matches(name: str | None, pattern: str) -> bool:
    # A name may itself hold brackets, as `model[1m]` does.
    return pattern in ("*", name) or fnmatchcase(name or "", pattern)
