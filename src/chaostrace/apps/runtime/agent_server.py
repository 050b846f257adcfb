"""The A2A server: answers the delegations that an agent receives."""

import asyncio
from collections.abc import Mapping
from functools import partial

import httpx2
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, TaskState
from opentelemetry.context import Context
from opentelemetry.propagate import extract
from starlette.routing import Route

from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.runtime.session import Session
from chaostrace.apps.spec import Agent, AgentFailure
from chaostrace.apps.untidy.clock import span_in


class AgentServer(AgentExecutor):
    """Serves one agent at `url`. A message's context id names its session."""

    def __init__(self, agent: Agent, url: str, sessions: Mapping[str, Session], http: httpx2.AsyncClient) -> None:
        self._agent = agent
        self._sessions = sessions
        self._http = http
        self._tasks = InMemoryTaskStore()
        card = AgentCard(
            name=agent.name,
            description=agent.description,
            version="1",
            supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
            capabilities=AgentCapabilities(streaming=True),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id=agent.name, name=agent.name, description=agent.description, tags=["text"])],
        )
        self.handler = DefaultRequestHandler(self, self._tasks, card)
        self.routes: list[Route] = [*create_agent_card_routes(card), *create_jsonrpc_routes(self.handler, "/")]

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        session = self._sessions.get(task.context_id)
        if session is None:
            await updater.reject(updater.new_agent_message([new_text_part("the session has ended")]))
            return
        session.cleanups.append(partial(self._tasks.delete, task.id, context.call_context))
        parent = extract(context.call_context.state["headers"])
        timings: dict[str, float] = {}
        work = asyncio.create_task(self._answer(session, context.get_user_input(), parent, timings))
        session.working.add(work)
        await asyncio.wait([work])
        failure = AgentFailure("the session has ended") if work.cancelled() else work.exception()
        if failure is None:
            await updater.add_artifact([new_text_part(work.result())])
            await updater.update_status(TaskState.TASK_STATE_COMPLETED, metadata=timings or None)
        else:
            message = updater.new_agent_message([new_text_part(str(failure))])
            await updater.update_status(TaskState.TASK_STATE_FAILED, message, metadata=timings or None)

    async def _answer(self, session: Session, request: str, parent: Context, timings: dict[str, float]) -> str:
        """In an untidy run the task also waits, and `timings` is filled in with where its time went."""
        run, untidiness = AgentRun(self._agent, session, self._http), session.wiring.untidiness
        if untidiness is None:
            return await run.answer(request, parent)
        timings |= untidiness.agent_waits(self._agent.name)
        clock, delegation = untidiness.clock, span_in(parent)
        clock.wait(delegation, timings["queued_seconds"])
        started = clock.seconds_into(delegation)
        try:
            return await run.answer(request, parent)
        finally:
            timings["working_seconds"] = round(clock.seconds_into(delegation) - started, 3)
            clock.wait(delegation, timings["storing_seconds"])

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, str(context.task_id), str(context.context_id)).cancel()
