"""What each model call was asked, what it answered, and which of the run's calls followed from that answer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from chaostrace.conduct.names import same_name
from chaostrace.detectors.content import canonical, parsed
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.messages import Message, ToolResult, ToolUse, messages_in, reply_in
from chaostrace.traces.conventions import token_usage
from chaostrace.traces.span import Span

_ATTRIBUTE_LIMIT = 128
"""The OpenTelemetry SDK's default. It drops a span's attributes beyond this many."""
_FRAMING_TOKENS = 5
"""Providers count a few tokens even for a reply with nothing in it."""
_FINISH_KEY = re.compile(r"(finish|stop|done)_?reasons?$", re.IGNORECASE)
_FINISH_IN_REPLY = re.compile(r'(?<!\\)"(?:finish|stop|done)_?reason": ?(?:"([\w.-]*)"|null)', re.IGNORECASE)
_NO_REASON = {"", "none", "null", "unknown"}


@dataclass(eq=False)
class Exchange:
    """One model call."""

    call: TracedCall
    prompt: tuple[Message, ...]
    """Empty unless the request was captured whole."""
    known: int
    """How many of the prompt's first messages were in the prompt before it too."""
    finish_reason: str | None
    """In lower case. Empty if the span has a place for one and gives none, and None if it has no such place."""
    following: list[TracedCall] = field(default_factory=list)
    """The tool calls and delegations that its agent made before its next model call."""
    then: "Exchange | None" = None
    """That next model call."""

    @cached_property
    def reply(self) -> Message:
        return Message(None, "") if self.call.output is None else reply_in(self.call.result)

    @cached_property
    def turns(self) -> tuple[int, ...]:
        return tuple(message.fingerprint for message in self.prompt)

    @cached_property
    def request(self) -> tuple[str, int] | None:
        """Equal for the same prompt to the same model. None if the prompt was not captured."""
        return (self.call.name, hash(self.turns)) if self.prompt else None

    @cached_property
    def results(self) -> list[ToolResult]:
        """The tool results that the prompt ends with, after the last thing that the model said."""
        latest = list(takewhile(lambda message: message.role != "assistant", reversed(self.prompt)))
        return [result for message in reversed(latest) for result in message.results]

    @cached_property
    def tokens_read(self) -> int | None:
        """None if a part of the prompt was cached, since some providers leave that out of the count."""
        span = self.call.span
        is_cached = any("cache" in key and value not in (0, "0") for key, value in span.attributes.items())
        return None if is_cached else token_usage(span)[0]

    @property
    def shows_an_empty_reply(self) -> bool:
        """Of a reply with no text: as opposed to one that was not recorded, or whose tool calls were not."""
        call, (read, written) = self.call, token_usage(self.call.span)
        if self.reply.has_media or may_lack_attributes(call) or any(each.kind == "tool" for each in self.following):
            return call.output is not None and written is not None and 0 < written <= _FRAMING_TOKENS
        if call.output is None:
            return bool(self.finish_reason and read and written == 0)
        is_counted = self.finish_reason and written is not None and written <= _FRAMING_TOKENS
        was_answered = call.children or (self.then and self.then.known and self.then.results)
        return bool(is_counted or (any(message.text for message in self.prompt) and not was_answered))

    @property
    def unpaired_ids(self) -> set[str]:
        """Of the tool calls in the prompt that have no result there, and the results that have no call."""
        asked = {use.id for message in self.prompt for use in message.uses}
        answered = {result.id for message in self.prompt for result in message.results}
        return set() if None in asked | answered else set(map(str, asked ^ answered))

    def said_by(self, role: str) -> list[str]:
        return [message.text for message in self.prompt if message.role == role]

    def result_of(self, use: ToolUse) -> ToolResult | None:
        """What the next prompt gives as the result of one of the reply's calls."""
        results = self.then.results if self.then else []
        if use.id and any(result.id for result in results):
            return next((result for result in results if result.id == use.id), None)
        return results[self.reply.uses.index(use)] if len(results) == len(self.reply.uses) else None

    @cached_property
    def outcomes(self) -> list[tuple[ToolUse, TracedCall | None]]:
        """Each call that the reply asks for, with the traced call that carried it out, if there is one."""
        by_id = {call_id(call): call for call in self.following}
        by_request = {call.request: call for call in self.following}
        found = []
        for use in self.reply.uses:
            call = (by_id.get(use.id) if use.id else None) or by_request.get((use.name, canonical(use.arguments)))
            if call is None and sum(each.name == use.name for each in self.reply.uses) == 1:
                call = next((each for each in self.following if same_name(use.name, each.name)), None)
            found.append((use, call))
        return found


@once_per_run
def exchanges(run: Run) -> Mapping[TracedCall, Exchange]:
    """In start order."""
    found: dict[TracedCall, Exchange] = {}
    latest: dict[TracedCall | None, Exchange] = {}
    for call in run.calls:
        previous = latest.get(call.scope)
        if call.kind == "llm":
            found[call] = latest[call.scope] = Exchange(call, *_prompt(call, previous), _finish_reason(run, call))
            if previous:
                previous.then = found[call]
        elif previous and (call.kind in ("tool", "delegation", "memory") or (call.kind == "other" and call.input)):
            previous.following.append(call)
    return found


def user_turns(run: Run) -> Iterator[tuple[Span, Span]]:
    """Each answer, with the model call that takes up the user's next message."""
    for exchange in exchanges(run).values():
        then = exchange.then
        if then and then.known and not exchange.reply.uses and then.prompt[-1].is_from_a_person:
            yield exchange.call.span, then.call.span


@once_per_run
def after_lost_spans(run: Run) -> dict[str, str]:
    """The id of each span that follows a step which the prompts mention and no span records, and that step."""
    every, lost = exchanges(run).values(), {}
    if all(exchange.call.output or exchange.call.span.is_error for exchange in every):
        recalled = (use for each in every for message in each.prompt[each.known :] for use in message.uses)
        unasked = {(use.name, canonical(use.arguments)) for use in recalled}
        unasked -= {(use.name, canonical(use.arguments)) for exchange in every for use in exchange.reply.uses}
        lost = {call.span.span_id: "the model call that asked for it" for call in run.tools if call.request in unasked}
    traced = {call.name for call in run.tools}
    for exchange in every:
        for use, call in exchange.outcomes:
            if call is None and exchange.then and use.name in traced and not exchange.following:
                lost[exchange.then.call.span.span_id] = f"tool {use.name}"
    return lost


def call_id(call: TracedCall) -> str | None:
    """The id that the model gave to a tool call."""
    return next((str(value) for key, value in call.span.attributes.items() if _is_call_id(key)), None)


def may_lack_attributes(call: TracedCall) -> bool:
    return len(call.span.attributes) == _ATTRIBUTE_LIMIT


@lru_cache(maxsize=1024)
def _is_call_id(key: str) -> bool:
    return re.search(r"tool[._]?call[._]id$", key, re.IGNORECASE) is not None


def _prompt(call: TracedCall, previous: Exchange | None) -> tuple[tuple[Message, ...], int]:
    if not call.input or may_lack_attributes(call):
        return (), 0
    # A conversation repeats its history in every request. Reading only what is new keeps a long one linear.
    before = previous.call.input if previous and previous.prompt else None
    if previous and before and before[0] == "[" and call.input.startswith(f"{before[:-1]},"):
        added = messages_in(parsed(f"[{call.input[len(before) :]}"))
        return ((*previous.prompt, *added), len(previous.prompt)) if added else ((), 0)
    return tuple(messages_in(parsed(call.input))), 0


def _finish_reason(run: Run, call: TracedCall) -> str | None:
    stated = list(_stated_reasons(run, call))
    words = (word.lower() for value in stated for word in re.findall(r"[\w-]+", str(value).rpartition(".")[2]))
    return next((word for word in words if word not in _NO_REASON), "") if stated else None


def _stated_reasons(run: Run, call: TracedCall) -> Iterator[Any]:
    for span in (call.span, *(span for span in run.trace.descendants(call.span) if span.kind == "llm")):
        yield from (value for key, value in span.attributes.items() if "eason" in key and _FINISH_KEY.search(key))
    yield from _FINISH_IN_REPLY.findall(call.output or "")
