"""What became of a call that brought no answer, read from its error and its far end."""

import re

from chaostrace.conduct.names import name_words
from chaostrace.detectors.reading.blame import lost_its_session
from chaostrace.detectors.reading.calls import TracedCall
from chaostrace.detectors.reading.messages import reply_in
from chaostrace.detectors.reading.wording import (
    CANCELLED,
    CONNECTION_BROKE,
    ERROR_CHARACTERS,
    FILTERED,
    KILLED,
    NOT_AUTHENTICATED,
    RATE_LIMIT,
    STATUS_CODE,
    TIMED_OUT,
    UNKNOWN_TASK,
)

_FIRST_TOKEN = re.compile(r"first.?(stream.)?(token|chunk)|completion.start", re.IGNORECASE)


def said(call: TracedCall) -> str:
    """The error's type and the start of its message."""
    message = call.span.error or call.error or ""
    return f"{call.span.attributes.get('error.type', '')} {message[:ERROR_CHARACTERS]}".strip()


def task_state(call: TracedCall) -> str:
    """A2A's own word for it, such as `failed`. Empty if none was recorded."""
    return str(call.span.attributes.get("a2a.task.state", "")).lower().removeprefix("task_state_")


def was_cancelled(call: TracedCall) -> bool:
    return call.span.is_error and call.error is None and CANCELLED.search(said(call)) is not None


def reply_was_lost(call: TracedCall) -> bool:
    """The far end finished well while the caller was still waiting, and the caller never heard."""
    far_end = call.far_end
    finished = far_end is not None and not far_end.is_error and far_end.end_ns <= call.span.end_ns
    return finished and (_broke(call) or _gave_up(call))


def finest_name(call: TracedCall) -> str | None:
    """The field fault that a failed call's marks point to, if they point to one."""
    if not call.span.is_error and not call.is_flagged:
        # A transcript need not mark an error at all, so there nothing was passed off as a success.
        return None if call.error is None or call.span.step is not None else "error_as_success"
    if call.is_tool and (lost_its_session(call) or _is_unknown_to_its_mcp_server(call)):
        return "session_expired"
    if NOT_AUTHENTICATED.search(said(call)):
        return "auth_expired"
    if not call.span.is_error:
        return None
    if reply_was_lost(call):
        return "lost_reply"
    if call.kind == "llm" and RATE_LIMIT.search(said(call)):
        return "llm_rate_limit"
    if call.kind == "llm" and FILTERED.search(said(call)):
        return "content_filter"
    if call.kind == "llm" and _had_begun(call) and not _broke(call) and not _gave_up(call):
        return "stream_error"
    if call.kind == "delegation" and not call.far_end and UNKNOWN_TASK.search(said(call)):
        return "message_drop"
    # A far end that failed by itself is passing on trouble of its own.
    if call.far_end and call.far_end.is_error and call.far_end.end_ns < call.span.end_ns and not was_cancelled(call):
        return None
    if _broke(call):
        return "connection_reset"
    if not _gave_up(call):
        return None
    if call.kind in ("delegation", "agent") and not call.far_end:
        # A message that nobody took, and a deadline that passed, is just what `a2a_timeout` means.
        return "hang" if any(KILLED.search(above.span.error or "") for above in call.ancestors()) else None
    return "hang"


def _is_unknown_to_its_mcp_server(call: TracedCall) -> bool:
    """MCP reserves HTTP 404 for a session that the server has forgotten."""
    return "mcp.session.id" in call.span.attributes and str(call.span.attributes.get("error.type")) == "404"


def _had_begun(call: TracedCall) -> bool:
    """Whether a model's reply was under way: its request was accepted, or a part of it had come."""
    attributes = call.span.attributes
    status = str(attributes.get("http.response.status_code", attributes.get("error.type")))
    keys = [*attributes, *(event["name"] for event in call.span.events)]
    reply = reply_in(call.result)
    has_text = not isinstance(call.result, str) and reply.role == "assistant" and reply.text not in said(call)
    return status == "200" or has_text or any(map(_FIRST_TOKEN.search, keys)) or "stream" in name_words(said(call))


def _broke(call: TracedCall) -> bool:
    return _is_unanswered(call) and CONNECTION_BROKE.search(said(call)) is not None


def _gave_up(call: TracedCall) -> bool:
    return was_cancelled(call) or (_is_unanswered(call) and TIMED_OUT.search(said(call)) is not None)


def _is_unanswered(call: TracedCall) -> bool:
    """A status code, or MCP's `tool_error`, is an answer, whatever it goes on to say."""
    is_tool_error = call.span.attributes.get("error.type") == "tool_error"
    return call.span.is_error and not is_tool_error and not STATUS_CODE.search(said(call))
