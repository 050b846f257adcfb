"""Runs a task under a plan: the applications behind the proxy, with their spans captured."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from chaostrace.apps import BUILT_IN
from chaostrace.apps.runtime.host import Host, Outcome, serve
from chaostrace.apps.runtime.rehearsal import Alterations
from chaostrace.apps.runtime.session import MODEL_SERVICE, TOOL_SERVICE, Wiring
from chaostrace.apps.spec import App, Task
from chaostrace.apps.untidy.untidiness import Untidiness
from chaostrace.bench.capture import Capture, capture_spans
from chaostrace.bench.live_run import AppRun
from chaostrace.bench.replies import Replies
from chaostrace.bench.selection import Endpoints
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import Plan
from chaostrace.chaos.plan_file import Upstream
from chaostrace.chaos.transports.http.proxy import Proxy, serve_proxy
from chaostrace.chaos.transports.model.tools import ModelTools
from chaostrace.chaos.transports.python.guardrail_hook import check_guardrail
from chaostrace.common.limits import Limits
from chaostrace.models.names import SCRIPTED_MODEL
from chaostrace.traces.trace import Trace


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    trace: Trace
    injections: Sequence[Injection]
    replies: Replies


@dataclass(frozen=True)
class AppHarness:
    """Runs tasks on the served applications. Any number of runs may be under way at once."""

    host: Host
    proxy: Proxy
    capture: Capture
    endpoints: Endpoints

    async def run(
        self,
        app: App,
        task: Task,
        plan: Plan,
        *,
        sample_seed: int,
        model: str = SCRIPTED_MODEL,
        limits: Limits | None = None,
        replies: Replies | None = None,
        untidiness: Untidiness | None = None,
    ) -> Run:
        """`replies` records the model's replies, and replays those that it already has."""
        clock = untidiness.clock if untidiness else None
        live, replies = AppRun(plan, clock), replies or Replies()
        work = self._execute(app, task, live, replies, sample_seed, model, limits, untidiness)
        outcome, trace = await self.capture.record(work, clock)
        return Run(outcome, trace, list(live.injections_in(trace)), replies)

    async def rehearse(self, app: App, task: Task, sample_seed: int, limits: Limits, alterations: Alterations) -> Trace:
        """The calls that the scripted model's untidy run with this seed would make."""
        untidiness = Untidiness(sample_seed, app.name)
        wiring = Wiring(lambda *_: "", SCRIPTED_MODEL, sample_seed, limits=limits, untidiness=untidiness)
        return await self.host.rehearse(app, task, wiring, alterations)

    async def warm_up(self, app: App) -> None:
        """Run each application once.

        The SDKs import lazily, which would otherwise look like latency in the first trace.
        """
        live = AppRun(Plan())
        await self._execute(app, next(app.tasks(0)), live, Replies(), 0, SCRIPTED_MODEL, None, None)

    async def _execute(
        self,
        app: App,
        task: Task,
        live: AppRun,
        replies: Replies,
        sample_seed: int,
        model: str,
        limits: Limits | None,
        untidiness: Untidiness | None,
    ) -> Outcome:
        scripted = model == SCRIPTED_MODEL
        model_url = (not scripted and self.endpoints.base_url) or self.host.url(app, MODEL_SERVICE)
        upstreams = {
            MODEL_SERVICE: Upstream(protocol="openai", url=model_url),
            TOOL_SERVICE: Upstream(protocol="mcp", url=self.host.url(app, TOOL_SERVICE, paged=untidiness is not None)),
            **{agent.name: Upstream(protocol="a2a", url=self.host.url(app, agent.name)) for agent in app.agents[1:]},
        }
        with self.proxy.attach(live, upstreams) as route:
            route.tape = replies
            route.tools = ModelTools(live, live.reach) if live.reach.rules else None
            key = None if scripted else self.endpoints.api_key
            # No fault was injected, so bad data cannot explain the exception: the user's script has a bug.
            strict = not live.plan.rules and app.name not in BUILT_IN
            hook = partial(check_guardrail, live)
            wiring = Wiring(route.address, model, sample_seed, key, limits or Limits(), hook, strict, untidiness)
            return await self.host.run(app, task, wiring)


@asynccontextmanager
async def open_app_harness(apps: Sequence[App], endpoints: Endpoints | None = None) -> AsyncIterator[AppHarness]:
    endpoints = endpoints or Endpoints()
    async with serve(apps) as host, serve_proxy() as proxy, capture_spans(endpoints.otlp_endpoint) as capture:
        yield AppHarness(host, proxy, capture, endpoints)
