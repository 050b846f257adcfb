"""The next prompt holds what each tool returned, once, and keeps the instructions and the turns before."""

import re
from collections.abc import Iterator
from typing import Any

from chaostrace.detectors.content import brief, canonical, parsed
from chaostrace.detectors.evidence.traits import FIRM, HINT, PLAIN, Fact, Habit, Law, Observation
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.delivery import said
from chaostrace.detectors.reading.envelopes import bare_result
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.fields import results_of
from chaostrace.detectors.reading.handoffs import handoff_target
from chaostrace.detectors.reading.messages import ToolUse
from chaostrace.detectors.reading.wording import BAD_REQUEST

_FEWER_TOKENS, _STRAY_TOKENS = 0.9, 50
"""The same request is counted a little differently now and then, as when it holds fresh ids."""

CARRIED = Law("carried", PLAIN, is_origin=True)
KEPT, GROWS, INSTRUCTED = Habit("turns kept", FIRM), Habit("tokens grow", FIRM), Habit("instructed", HINT)
TOKENS_READ = Fact(
    "tokens read", FIRM, contradicts=lambda now, was: now < max(_FEWER_TOKENS * was, was - _STRAY_TOKENS)
)

_WORDS = re.compile(r"\d+\.\d*[1-9]|(?<![\d.])\d+|[^\W\d_]+")
_NOTHING = frozenset({"null", "none", "undefined", "object"})
"""What is left of a result that was dropped, or printed in place of being serialised."""
_FEWEST_CAPPED = 12
"""Some instrumentors record only so many messages of a request, and none stops at fewer than this."""


def observe(run: Run) -> Iterator[Observation]:
    captured = [exchange for exchange in exchanges(run).values() if exchange.prompt]
    cap = max([_FEWEST_CAPPED, *(len(exchange.prompt) for exchange in captured)])
    for exchange in captured:
        call, then = exchange.call, exchange.then
        if exchange.said_by("assistant"):
            state, fault = ("there", None) if exchange.said_by("system") else ("missing", "memory_loss")
            yield INSTRUCTED.of(call, (call.scope and call.scope.name, call.name), state, fault, "the system message")
        # A span holds what was sent. If turns went missing on the way, only the provider's count of tokens shows it.
        if tokens := exchange.tokens_read:
            about = "the number of tokens that the model read of this request"
            yield TOKENS_READ.of(call, (exchange.request,), tokens, "memory_loss", about)
            if then and then.known and (after := then.tokens_read):
                change, fault = ("fewer", "memory_loss") if after < _FEWER_TOKENS * tokens else ("no fewer", None)
                about = f"it adds to a request of {tokens:,} tokens, and the model read {after:,}, which"
                yield GROWS.of(then.call, call.name, change, fault, about)
        if call.span.is_error and BAD_REQUEST.search(said(call)) and (orphans := exchange.unpaired_ids):
            evidence = f"the request has only half of the tool call {min(orphans)}, and the provider refused it"
            yield CARRIED.broken(call, "memory_loss", evidence)
        # One that shares no turn with it is another conversation.
        if then and then.prompt and (then.known or not set(exchange.turns).isdisjoint(then.turns)):
            yield from _history(exchange, then) if len(then.prompt) < cap else ()
            for use, made in exchange.outcomes if len(then.prompt) < cap or then.results else ():
                is_due = made in results_of(run) and made.span.end_ns <= then.call.span.start_ns
                if made and is_due and handoff_target(use.name, use.arguments) is None:
                    yield from _passage(exchange, then, use, made)


def _history(exchange: Exchange, then: Exchange) -> Iterator[Observation]:
    before, after = exchange.turns, then.turns
    if exchange.prompt[0].role == "system" and not then.said_by("system") and then.said_by("assistant"):
        yield CARRIED.broken(then.call, "memory_loss", "the request lacks the instructions that the one before it had")
    elif then.known or (before[-1] in after[:-1] and set(after[: after.index(before[-1])]) <= set(before)):
        # Turns that were replaced, as by a summary, are not simply gone. A longer talk may meet a window by design.
        lost = 0 if then.known else len(set(before) - set(after))
        about = "the number of turns that the request lacks of the one before it"
        yield KEPT.of(then.call, (then.call.name, len(before)), lost, "memory_loss" if lost else None, about)


def _passage(exchange: Exchange, then: Exchange, use: ToolUse, call: TracedCall) -> Iterator[Observation]:
    """A framework may format or summarise results on purpose, so other words alone are no fault."""
    result, where = exchange.result_of(use), f"the next prompt (span {then.call.span.span_id})"
    if use.id and sum(each.id == use.id for each in then.results) > sum(u.id == use.id for u in exchange.reply.uses):
        yield CARRIED.broken(call, "duplicate_result", f"it ran once, and {where} holds its result twice")
    given = result and _opened(result.value)
    if given == call.result or (returned := _words(call.result)) <= _NOTHING | (words := _words(given)):
        return
    evidence = f"it returned {brief(call.result)}, but {where} gives {brief(given)}"
    if result is None:
        if (use.id or not then.results) and not returned <= _words([each.raw for each in then.prompt[then.known :]]):
            evidence = f"the request lacks the result of {call.name} (span {call.span.span_id})"
            yield CARRIED.broken(then.call, "memory_loss", evidence, call.name)
    elif words and (others := [other for other in exchange.following if _words(other.result) == words]):
        if use.id and all(other.request != call.request for other in others):
            yield CARRIED.broken(call, "swapped_results", f"{evidence}, the result of another call")
    elif words <= _NOTHING or (type(given) is type(call.result) is dict and given.keys() == call.result.keys()):
        yield CARRIED.broken(call, "output_corruption", evidence)


def _opened(value: Any) -> Any:
    return bare_result(parsed(value) if isinstance(value, str) else value)[0]


def _words(value: Any) -> frozenset[str]:
    """They survive a change of syntax, as from JSON to a printed object."""
    text = value if isinstance(value, str) else canonical(value)
    return frozenset(_WORDS.findall(re.sub(r"\\+[ntr]", " ", text).lower().replace("none", "null")))
