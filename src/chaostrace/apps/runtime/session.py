"""What an application is handed for one run."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from chaostrace.apps.spec import App
from chaostrace.apps.workspace import Workspace
from chaostrace.limits import Limits

MODEL_SERVICE = "model"
TOOL_SERVICE = "tools"

Objection = Callable[[str], str | None]
GuardrailHook = Callable[[str, str, str, Objection], Awaitable[str | None]]
"""Runs a guardrail: (agent, guardrail name, content, its check) gives the objection, or None for a pass."""


async def run_guardrail(agent: str, guardrail: str, content: str, objection: Objection) -> str | None:
    return objection(content)


@dataclass(frozen=True)
class Wiring:
    address: Callable[[str, str], str]
    """The URL at which (an agent) reaches (a service): the model, the tools, or another agent by name."""
    model: str
    sample_seed: int
    api_key: str | None = field(default=None, repr=False)
    limits: Limits = field(default_factory=Limits)
    guardrail_hook: GuardrailHook = run_guardrail
    strict_scripts: bool = False
    """Whether any exception in a script is a mistake, even one that bad data could explain."""


@dataclass
class Session:
    """One run's state. The servers outlive it, and find it by the id that each request carries."""

    id: str
    app: App
    wiring: Wiring
    workspace: Workspace
    working: set[asyncio.Task[Any]] = field(default_factory=set)
    """The work of each delegation, which may outlast its caller's patience."""
    cleanups: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    script_mistake: Exception | None = None
