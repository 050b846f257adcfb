"""What an agent's model, tool and A2A clients need to know about the agent and its run."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.session import Session
from chaostrace.apps.scripted.chat import ERROR_PREFIX
from chaostrace.apps.spec import Agent, AgentFailure, Guardrail
from chaostrace.apps.untidy.clock import span_in


@dataclass(frozen=True)
class Caller:
    agent: Agent
    session: Session
    http: httpx2.AsyncClient

    async def objection(self, guardrail_name: str, content: str) -> str | None:
        """Why a guardrail blocks `content`, or None if it passes."""
        guardrail = self.session.app.guardrail(guardrail_name)
        untidiness = self.session.wiring.untidiness
        wordings = (
            untidiness.guardrail_checks(self.agent.name, content, guardrail.objection) if untidiness else [content]
        )
        reasons = [await self._check(guardrail, wording) for wording in wordings]
        return next(filter(None, reasons), reasons[0]) if reasons else guardrail.objection(content)

    async def sift(self, guardrail_name: str, items: Iterable[str]) -> tuple[list[str], list[tuple[str, str]]]:
        """The items that a guardrail passes, and those that it blocks, each with the reason."""
        checked = [(item, await self.objection(guardrail_name, item)) for item in items]
        return [item for item, why in checked if why is None], [(item, why) for item, why in checked if why is not None]

    async def screening(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        """What the model is told if the guardrail before a tool blocks its call."""
        if screen := self.agent.screens.get(tool):
            objection = await self.objection(screen.guardrail, str(arguments.get(screen.argument, "")))
            if objection is not None:
                return f"{ERROR_PREFIX} blocked by {screen.guardrail}: {objection}"
        return None

    @asynccontextmanager
    async def deadline(self, seconds: float) -> AsyncIterator[None]:
        """Raises `TimeoutError` once the current span has taken so long, which in an untidy run is by its clock."""
        async with asyncio.timeout(seconds) as timeout:
            if untidiness := self.session.wiring.untidiness:
                untidiness.clock.set_deadline(span_in(), seconds, partial(_expire, timeout))
            yield

    async def _check(self, guardrail: Guardrail, content: str) -> str | None:
        attributes = {
            "gen_ai.agent.name": self.agent.name,
            "gen_ai.guardrail.name": guardrail.name,
            "gen_ai.guardrail.policy": guardrail.policy,
            "gen_ai.guardrail.content": content,
        }
        with spans.operation("apply_guardrail", guardrail.name, attributes) as span:
            hook = self.session.wiring.guardrail_hook
            try:
                async with self.deadline(self.session.wiring.limits.tool_seconds):
                    reason = await hook(self.agent.name, guardrail.name, content, guardrail.objection)
            except (ConnectionError, TimeoutError) as error:
                raise AgentFailure(f"{guardrail.name} gave no verdict") from error
            status = "pass" if reason is None else "block"
            span.set_attribute("gen_ai.guardrail.status", status)
            span.set_attribute("gen_ai.guardrail.verdict", json.dumps({"verdict": status, "reason": reason}))
            return reason

    def address(self, service: str) -> str:
        return self.session.wiring.address(self.agent.name, service)


def _expire(timeout: asyncio.Timeout) -> None:
    with suppress(RuntimeError):  # Its block may just have ended.
        timeout.reschedule(0)
