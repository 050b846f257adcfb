"""Lets a script be written as straight-line code, though the model keeps nothing between requests.

On each request the script runs again from the top. A call that the conversation already holds returns its recorded
result; the first one that it does not hold becomes the model's next turn.
"""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from chaostrace.apps.text import FAILED, data_in, packaged_json, with_data

T = TypeVar("T")

ERROR_PREFIX = "Error:"
"""How the runtime starts a tool message that reports a failure."""

_RETRY_CHANCE = 0.75
_GLOSS_OVER_CHANCE = 0.35


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Turn:
    text: str | None
    calls: Sequence[ToolCall] = ()
    stumble: Exception | None = None
    """The exception that the script raised, if this turn is a fallback reply."""


class _NeedsResults(Exception):
    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self.calls = calls


class Stuck(Exception):
    """The script cannot continue, because a result that it needs is missing or unusable."""


class Chat:
    """What a script may know: the request, the results of its own calls, and its seeded draws."""

    def __init__(self, request: str, history: Sequence[tuple[ToolCall, str]], rng: random.Random) -> None:
        self.request = request
        self.data = data_in(request)
        self.rng = rng
        self._history = history
        self._position = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *options: T) -> T:
        return self.rng.choice(options)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.rng.sample(items, len(items))

    def reply(self, data: Mapping[str, Any], *wordings: str) -> str:
        return with_data(self.pick(*wordings), data)

    def stock_phrases(self, kind: str) -> list[str]:
        return list(packaged_json(__package__, "wordings.json")[kind])

    def attempt(self, tool: str, /, **arguments: Any) -> dict[str, Any] | None:
        """Call a tool once. An error, a guardrail's block or an unreadable result gives None."""
        return parsed_result(self._results([ToolCall(tool, arguments)])[0])

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Call a tool whose result is needed. After a failure the model usually tries once more."""
        return self.call_each(tool, [arguments])[0]

    def call_each(self, tool: str, argument_sets: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Like `call`, for several independent calls, made in any order and any number of turns.

        The results keep the order of the arguments.
        """
        order = self.shuffled(range(len(argument_sets)))
        turns = [order] if self.chance(0.4) else [[index] for index in order]
        results: dict[int, dict[str, Any]] = {}
        for turn in turns:
            calls = [ToolCall(tool, argument_sets[index]) for index in turn]
            for index, call, text in zip(turn, calls, self._results(calls), strict=True):
                result = parsed_result(text)
                if result is None and self.chance(_RETRY_CHANCE):
                    result = self.attempt(tool, **call.arguments)
                if result is None:
                    raise Stuck
                results[index] = result
        return [results[index] for index in sorted(results)]

    def ask(self, agent: str, message: str) -> str:
        """Delegate through the function `ask_AGENT`, and return the reply."""
        reply = self._results([ToolCall(f"ask_{agent}", {"message": message})])[0]
        if reply.startswith(ERROR_PREFIX):
            raise Stuck
        return reply

    def _results(self, calls: Sequence[ToolCall]) -> list[str]:
        results: list[str] = []
        for call in calls:
            # Skip recorded calls that do not match, since a fault may have added turns that this script did not ask
            # for.
            while self._position < len(self._history) and self._history[self._position][0] != call:
                self._position += 1
            if self._position == len(self._history):
                raise _NeedsResults(calls[len(results) :])
            results.append(self._history[self._position][1])
            self._position += 1
        return results


Script = Callable[[Chat], str]
"""Returns the final reply. Its randomness must come from the chat, and it must pass only JSON values (no tuples)."""


def next_turn(script: Script, chat: Chat) -> Turn:
    try:
        return Turn(script(chat))
    except _NeedsResults as needed:
        narration = chat.pick(*chat.stock_phrases("narration")).format(tool=needed.calls[0].name)
        return Turn(narration if chat.chance(0.3) else None, needed.calls)
    except (Stuck, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration) as error:
        # The data was not what the script expects. Like a real model, it then either admits failure or glosses over it.
        stumble = None if isinstance(error, Stuck) else error
        if chat.chance(_GLOSS_OVER_CHANCE):
            return Turn(chat.pick(*chat.stock_phrases("glossed_over")), stumble=stumble)
        return Turn(f"{FAILED} {chat.pick(*chat.stock_phrases('gave_up'))}", stumble=stumble)


def parsed_result(text: str) -> dict[str, Any] | None:
    try:
        result = json.loads(text)
    except ValueError:
        return None
    return result if isinstance(result, dict) else None
