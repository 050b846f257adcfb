"""What a model asked for is not what runs, or not what it is then told."""

import random
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self

from pydantic import Field

from chaostrace.faults.base import Call, Fault, Forward, Reply, Steps, noted


class DroppedCall(Fault):
    """One of the calls that a model asks for in one turn never runs, and leaves no result.

    Imitates symfony/ai#2289 and lightdash/lightdash#25262.

    Only a call with another beside it counts as a match, so a turn always keeps one.
    """

    boundaries = ("tool", "delegation")
    through_model = "call"
    needs_model = True
    explore_rank = 21
    fix_hint = (
        "Before answering, check that every step which the task needs has a result, and ask for those that have none. "
        "Where the steps must all happen, turn parallel tool calls off."
    )

    def subject(self, call: Call) -> str | None:
        return super().subject(call) if call.beside else None

    def apply(self, call: Call, rng: random.Random) -> Reply:
        return Reply("")


class DuplicateResult(Fault):
    """A tool runs once, and later prompts hold its result twice. Imitates google-gemini/gemini-cli#29365.

    A provider that wants one result for each call refuses those prompts, as it would in production.
    """

    needs_model = True
    explore_rank = 27
    no_effect_reason = "no request to the model held the result"
    fix_hint = (
        "Keep one result for each call id. Work totals out from the calls that ran, and not from the conversation. "
        "If the provider refuses the history, start a new one."
    )

    def subject(self, call: Call) -> str | None:
        return super().subject(call) if call.via == "model" else None

    def retry_can_cure(self, operator: str | None) -> bool:
        return False

    def apply(self, call: Call, rng: random.Random) -> Steps:
        return replace((yield Forward(call)), is_doubled=True)


class ArgumentsLost(Fault):
    """The tool runs without `all` of its arguments, or without `one`. Imitates langchain-ai/langchain#38694.

    That one is `argument`, or else the last that the tool's schema does not require, or else the last.
    """

    operators = ("all", "one")
    through_model = "call"
    explore_rank = 23
    no_effect_reason = (
        "the call had no such argument to lose. A tool that may write is spared, unless `target` is its exact name or "
        "the plan says `writes: real`"
    )
    fix_hint = (
        "Require every argument that narrows what a tool does, so that a call without it is refused. Have the result "
        "repeat what was asked, and check it."
    )

    operator: str | None = "all"
    argument: str | None = Field(None, min_length=1)
    _is_spared: Callable[[str], bool] | None = None

    def sparing(self, is_spared: Callable[[str], bool]) -> Self:
        """Without its filter, a write may act on everything."""
        careful = self.model_copy()
        careful._is_spared = is_spared
        return careful

    def is_truthful_via_model(self, call: Call) -> bool:
        """A client cannot even read a call of the provider's own tools that lacks its fields."""
        return super().is_truthful_via_model(call) and not call.schema.get("builtIn")

    def apply(self, call: Call, rng: random.Random) -> Forward:
        if not isinstance(call.payload, Mapping) or (self._is_spared and self._is_spared(call.target)):
            return Forward(call)
        lost = list(call.payload)
        if self.argument:
            lost = [self.argument]
            noted("one", rng)
        elif self.choose_operator(rng) == "one":
            required = call.schema.get("required")
            lost = ([name for name in lost if isinstance(required, list) and name not in required] or lost)[-1:]
        return Forward(replace(call, payload={name: value for name, value in call.payload.items() if name not in lost}))
