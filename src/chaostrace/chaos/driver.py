"""Carries out a fault's steps over any transport, and records whether they changed anything."""

import asyncio
import json
from collections.abc import Sequence
from typing import NoReturn, Protocol

from chaostrace.chaos.injector import Armed, Injection
from chaostrace.faults.base import Call, Forward, Reply, Stall, Wait

_RECORDED_CHARACTERS = 2_000


class Transport(Protocol):
    async def forward(self, call: Call) -> Reply: ...

    async def stall(self, keep_alive: bool) -> NoReturn: ...


async def drive(armed: Sequence[Armed], call: Call, transport: Transport) -> Reply | Forward:
    """The reply for the caller, or a call that is still to be made and whose reply goes to the caller untouched."""
    if not armed:
        return Forward(call)
    injection = armed[0].injection
    steps = armed[0].fault.apply(call, armed[0].rng)
    replies: list[Reply] = []
    waited_seconds = 0.0
    while True:
        try:
            step = steps.send(replies[-1]) if replies else next(steps)
        except StopIteration as stop:
            result: Reply | Forward = stop.value
            break
        except Exception as error:
            injection.outcome, injection.after = "error", repr(error)
            return replies[-1] if replies else Forward(call)
        match step:
            case Forward():
                replies.append(await resolve(await drive(armed[1:], step.call, transport), transport))
            case Wait() if step.seconds > 0:
                waited_seconds += step.seconds
                _record(injection, "no delay", f"delayed by {waited_seconds:.3g} s")
                await asyncio.sleep(step.seconds)
            case Stall():
                _record(injection, "delivered", "never answered")
                await transport.stall(step.keep_alive)
    injection.answered = True
    if isinstance(result, Forward):
        if result.call != call:
            _record(injection, _describe_call(call), _describe_call(result.call))
        return await drive(armed[1:], result.call, transport)
    if not replies or result != replies[0]:
        _record(injection, _describe_reply(call, replies[0]) if replies else None, _describe_reply(call, result))
    return result


async def resolve(result: Reply | Forward, transport: Transport) -> Reply:
    return await transport.forward(result.call) if isinstance(result, Forward) else result


def _record(injection: Injection, before: str | None, after: str) -> None:
    injection.outcome = "applied"
    injection.before = None if before is None else _cut(before)
    injection.after = _cut(after)


def _describe_call(call: Call) -> str:
    return call.target if call.payload is None else f"{call.target} {json.dumps(call.payload, ensure_ascii=False)}"


def _describe_reply(call: Call, reply: Reply) -> str:
    if call.boundary == "guardrail":
        return f"block: {reply.text}" if reply.is_error else "pass"
    uses = [f"{use.name} {use.arguments}" for use in reply.tool_uses]
    return " ".join(filter(None, ["error:" if reply.is_error else "", reply.text, *uses]))


def _cut(text: str) -> str:
    return text if len(text) <= _RECORDED_CHARACTERS else f"{text[:_RECORDED_CHARACTERS]}... ({len(text)} characters)"
