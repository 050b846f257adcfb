"""The A2A client: sends a delegation to another agent."""

from collections.abc import Awaitable, Callable
from functools import partial

from a2a.client import ClientCallContext, ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest, TaskState
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict
from opentelemetry.propagate import inject
from opentelemetry.trace import SpanKind, get_current_span

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.caller import Caller
from chaostrace.apps.spec import AgentFailure

_SDK_TIMEOUT = "Client Request timed out"


async def delegate(run: Caller, callee: str, request: str) -> str:
    return await asking_again(run, callee, request, partial(_deliver, run, callee))


async def asking_again(run: Caller, callee: str, request: str, deliver: Callable[[str], Awaitable[str]]) -> str:
    """In an untidy run agents err by themselves, so one that fails, or talks past the request, is asked again."""
    untidiness = run.session.wiring.untidiness
    if untidiness is None:
        return await deliver(request)
    try:
        if not untidiness.is_evasive(reply := await deliver(request)):
            return reply
    except AgentFailure as failure:
        if failure.__cause__ is not None:
            raise
    note = untidiness.say("resend", untidiness.next_rng("resend", callee))
    return await deliver(f"{request}\n{note}")


async def _deliver(run: Caller, callee: str, request: str) -> str:
    """Only a timeout is retried, since an agent that answered with a failure would fail again."""
    limits = run.session.wiring.limits
    for _ in range(limits.delegation_attempts - 1):
        try:
            return await _attempt(run, callee, request)
        except AgentFailure as failure:
            if not isinstance(failure.__cause__, TimeoutError):
                raise
    return await _attempt(run, callee, request)


async def _attempt(run: Caller, callee: str, request: str) -> str:
    seconds = run.session.wiring.limits.deadline_seconds(callee)
    attributes = {"gen_ai.agent.name": callee, "gen_ai.input.messages": spans.text_message("user", request)}
    with spans.operation("invoke_agent", callee, attributes, kind=SpanKind.CLIENT) as span:
        try:
            async with run.deadline(seconds):
                state, reply = await _send(run, callee, request)
        except TimeoutError as error:
            in_own_words = f"{callee} did not answer within {seconds:.3g} s"
            raise AgentFailure(_SDK_TIMEOUT if run.session.wiring.untidiness else in_own_words) from error
        except A2AError as error:
            raise AgentFailure(f"{callee} could not be reached: {error}") from error
        span.set_attribute("a2a.task.state", TaskState.Name(state).removeprefix("TASK_STATE_").lower())
        if state != TaskState.TASK_STATE_COMPLETED:
            raise AgentFailure(f"{callee} failed: {reply}")
        span.set_attribute("gen_ai.output.messages", spans.text_message("assistant", reply))
        return reply


async def _send(run: Caller, callee: str, request: str) -> tuple[int, str]:
    # The client is not closed, because that would close the HTTP client that all runs share.
    client = await create_client(run.address(callee), ClientConfig(httpx_client=run.http))
    headers: dict[str, str] = {}
    inject(headers)
    message = new_text_message(request or "(empty)", context_id=run.session.id, role=Role.ROLE_USER)
    state: int = TaskState.TASK_STATE_UNSPECIFIED
    reply = ""
    async for event in client.send_message(
        SendMessageRequest(message=message), context=ClientCallContext(service_parameters=headers)
    ):
        reply += get_stream_response_text(event)
        if event.HasField("status_update"):
            state = event.status_update.status.state
            for key, value in MessageToDict(event.status_update.metadata).items():
                get_current_span().set_attribute(f"a2a.task.metadata.{key}", value)
    return state, reply
