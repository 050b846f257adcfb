"""The in-process transport. Guardrails cross no wire, so an application is handed this hook to run them through."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from opentelemetry import trace

from chaostrace.chaos.driver import drive, resolve
from chaostrace.chaos.injector import Injector
from chaostrace.faults.base import Call, Reply


@dataclass(frozen=True)
class _LocalCheck:
    objection: Callable[[str], str | None]

    async def forward(self, call: Call) -> Reply:
        reason = self.objection(call.payload)
        return Reply(reason or "", is_error=reason is not None)

    async def stall(self, keep_alive: bool) -> NoReturn:
        while True:
            await asyncio.Event().wait()


async def check_guardrail(
    injector: Injector, agent: str, guardrail: str, content: str, objection: Callable[[str], str | None]
) -> str | None:
    """Why `content` is blocked, or None if it passes, after any faults that fire on the check."""
    call = Call("guardrail", guardrail, agent, content)
    span = trace.get_current_span().get_span_context()
    armed = injector.arm(call, trace.format_span_id(span.span_id) if span.is_valid else None)
    transport = _LocalCheck(objection)
    verdict = await resolve(await drive(armed, call, transport), transport)
    return verdict.text if verdict.is_error else None
