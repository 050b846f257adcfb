"""The long-running commands `proxy` and `wrap`, whose rules apply for as long as they are up."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from chaostrace.chaos.censor import censor_for
from chaostrace.chaos.driver import Crossing
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.protocols.registry import PROTOCOLS
from chaostrace.chaos.run import LiveRun
from chaostrace.chaos.transports.remote import cross_remotely
from chaostrace.chaos.transports.stdio.bridge import bridge
from chaostrace.chaos.transports.stdio.run_discovery import ancestors, find_run
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Call
from chaostrace.faults.tcp import TcpFault
from chaostrace.probe.link import RemoteDirector
from chaostrace.runner.standing.capture import Capture, Listener


@asynccontextmanager
async def standing_proxy(
    plan: PlanFile, store: Path | None, listener: Listener, *, host: str, port: int
) -> AsyncIterator[str]:
    """Yield the proxy's origin. With no store, nothing is captured."""
    from chaostrace.chaos.transports.http.proxy import serve_proxy
    from chaostrace.chaos.transports.http.toxiproxy import open_toxiproxy
    from chaostrace.chaos.transports.model.reach import Reach
    from chaostrace.chaos.transports.model.tools import ModelTools
    from chaostrace.runner.standing.control_messages import TOKEN_VARIABLE
    from chaostrace.runner.standing.control_server import Control

    if not plan.upstreams:
        raise ChaostraceError("the plan has no upstreams, so there is nothing to forward to")
    for number, rule in enumerate(plan.rules, 1):
        if set(rule.effect.boundaries).isdisjoint(protocol.boundary for protocol in PROTOCOLS.values()):
            raise ChaostraceError(f"rule {number}: {rule.fault} needs a decorated function, which a proxy cannot reach")
    capture = Capture(LiveRun(plan, recording=store is not None), censor_for(plan), store, listener)
    async with AsyncExitStack() as exits:
        toxiproxy = None
        if any(isinstance(rule.effect, TcpFault) for rule in plan.rules):
            toxiproxy = exits.enter_context(open_toxiproxy(plan.toxiproxy))
        await exits.enter_async_context(capture.going(check_store=True))

        def close_tools() -> None:
            tools, route.tools = route.tools, None
            if tools:
                tools.close()

        def hand_over() -> None:
            """The plan's own rules would spoil an attached run's golden run."""
            if capture.run.plan.rules:
                listener("a run has attached, so the plan's own rules are off from now on")
                capture.run.drop_rules()
                close_tools()

        control = Control(plan, capture.censor, host, hand_over, capture.add)
        serving = serve_proxy(capture.censor.secrets, host=host, port=port, own_routes=control.routes())
        proxy = control.proxy = await exits.enter_async_context(serving)
        exits.push_async_callback(control.close)
        route = exits.enter_context(proxy.attach(capture.run, plan.upstreams, standing=True))
        route.toxiproxy, route.router, route.admit = toxiproxy, control.router, capture.admit
        route.tools = ModelTools(capture.run, reach) if (reach := Reach.of(plan)).rules else None
        capture.may_revise = lambda record: route.tools is not None and route.tools.may_revise(record)
        exits.callback(close_tools)
        if control.is_off:
            listener(f"the control API is off, since the proxy listens beyond loopback and {TOKEN_VARIABLE} is not set")
        yield proxy.origin


@asynccontextmanager
async def wrap(
    plan: PlanFile, plan_path: Path, command: Sequence[str], store: Path | None, listener: Listener
) -> AsyncIterator[asyncio.Task[int]]:
    """Yield the server's exit code to come. Inside a run, that run decides the faults, and elsewhere the plan does."""
    capture = Capture(LiveRun(plan, recording=store is not None), censor_for(plan), store, listener)
    above = ancestors()

    def tell_of(tools: Sequence[str]) -> bool:
        if address := find_run(above, plan_path):
            RemoteDirector(address).tell({"wrapped": tools})
        return bool(address)

    has_joined = tell_of(())

    def cross(call: Call, parent_id: str | None) -> Crossing:
        nonlocal has_joined
        address = find_run(above, plan_path)
        has_joined = has_joined or address is not None
        # A server that outlives its run must not start to inject by itself.
        return cross_remotely(address or "", call, parent_id) if has_joined else capture.run.cross(call, parent_id)

    async with capture.going():
        serving = asyncio.create_task(bridge(command, cross, capture.admit, tell_of))
        try:
            yield serving
        finally:
            serving.cancel()
            await asyncio.wait([serving])
