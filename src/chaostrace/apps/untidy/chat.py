"""The scripted model in an untidy run: it polls and pages, makes slips of its own, and sometimes loses the thread."""

import json
import random
from collections.abc import Sequence

from chaostrace.apps.scripted.chat import ERROR_PREFIX, Chat, Stuck, ToolCall, parsed_result
from chaostrace.apps.untidy.gateway import CURSOR, JOB, META, NEXT_CURSOR, is_lookup
from chaostrace.apps.untidy.untidiness import Untidiness

_SLIP = 0.07
_LOSES_THREAD = 0.3
_MOST_POLLS = 12


class UntidyChat(Chat):
    def __init__(
        self,
        request: str,
        history: Sequence[tuple[ToolCall, str]],
        rng: random.Random,
        untidiness: Untidiness,
        *,
        has_caller: bool,
    ) -> None:
        super().__init__(request, history, rng)
        self._untidiness = untidiness
        # It gives up only where that does no harm: before it has changed anything, and if its caller will ask again.
        will_be_asked_again = has_caller and not request.endswith(tuple(untidiness.wordings("resend")))
        loses_thread = will_be_asked_again and self.chance(_LOSES_THREAD)
        self._turns_left = self.pick(0, 0, 1, 2, 3) if loses_thread else None

    def stock_phrases(self, kind: str) -> list[str]:
        if kind == "narration" and self._history and self._history[-1][1].startswith(ERROR_PREFIX):
            return self._untidiness.wordings("apology")
        return [*super().stock_phrases(kind), *self._untidiness.wordings(kind)]

    def _results(self, calls: Sequence[ToolCall]) -> list[str]:
        if self._turns_left == 0:
            raise Stuck
        if self._turns_left is not None:
            self._turns_left = self._turns_left - 1 if all(is_lookup(call.name) for call in calls) else None
        for call in calls:
            if call.arguments and not call.name.startswith("ask_") and self.chance(_SLIP):
                wrong = self.pick(*call.arguments)
                renamed = {f"{key}_value" if key == wrong else key: value for key, value in call.arguments.items()}
                super()._results([ToolCall(call.name, renamed)])
        return [self._whole(call, text) for call, text in zip(calls, super()._results(calls), strict=True)]

    def _whole(self, call: ToolCall, text: str) -> str:
        """The call's answer, once its job has finished and its pages are joined."""
        asks_again = tuple(each.format(tool=call.name) for each in self._untidiness.wordings("ask_again"))
        for _ in range(_MOST_POLLS):
            if JOB not in (parsed_result(text) or ()) and not text.endswith(asks_again):
                break
            (text,) = super()._results([call])
        if (result := parsed_result(text)) is None:
            return text
        result.pop(META, None)
        if cursor := result.pop(NEXT_CURSOR, None):
            (text,) = super()._results([ToolCall(call.name, {**call.arguments, CURSOR: cursor})])
            if (rest := parsed_result(text)) is None:
                return text
            paged = next(key for key, value in result.items() if isinstance(value, list) and value != rest[key])
            result[paged] += rest[paged]
        return json.dumps(result)
