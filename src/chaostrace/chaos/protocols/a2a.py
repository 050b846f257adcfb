"""A2A 1.0 and 0.3, over JSON-RPC."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from yarl import URL

from chaostrace.chaos.protocols.base import TASK_ID, Protocol, refusal
from chaostrace.chaos.protocols.message import Message, json_object, member, objects
from chaostrace.faults.base import Call, Reply

_SENDS = ("SendMessage", "SendStreamingMessage", "message/send", "message/stream")
_STREAMED = ("SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe")
_POLLS = ("GetTask", "SubscribeToTask", "tasks/get", "tasks/resubscribe")
_CANCELS = ("CancelTask", "tasks/cancel")
_EXTENDED_CARD = ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard")
CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_INTERNAL_ERROR = -32603
_STATE = "a2a.task.state"
_MOST_OWN_TASKS = 10_000
_ORIGIN = re.compile(r"^[^/]*//[^/?#]*")


@dataclass(frozen=True)
class _Task:
    id: str
    context_id: str
    state: str
    text: str = ""


class A2A(Protocol):
    """Rules name an agent by its upstream's name in the plan."""

    name = "a2a"
    boundary = "delegation"
    joins_paths = True
    upstream: str

    def __init__(self, upstream: str, path: str, agents: Sequence[str]) -> None:
        super().__init__(upstream)
        self._path = path.rstrip("/")
        self._agents = agents
        self._own_tasks: dict[str, _Task] = {}
        self._call_path: str | None = None

    @classmethod
    def base_of(cls, url: URL) -> URL:
        """A `url` may be the card's own. One that is not in the usual place says nothing of where the agent is."""
        above, is_well_known, _ = url.raw_path.partition("/.well-known/")
        is_elsewhere = not is_well_known and above.endswith(".json")
        return url.with_path("" if is_elsewhere else above, encoded=True, keep_query=True)

    @classmethod
    def for_upstream(cls, upstream: str, url: URL, peers: Sequence[str]) -> Self:
        return cls(upstream, url.raw_path, peers)

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if request.json.get("method") not in _SENDS:
            return None
        peers: dict[str, dict[str, Any]] = {other: {} for other in self._agents if other not in (self.upstream, agent)}
        return Call("delegation", self.upstream, agent, _asked(request), peers=peers, upstream=self.upstream)

    def write_call(self, request: Message, call: Call) -> Message:
        if call.payload == _asked(request):
            return request
        params = request.json["params"]
        files = [part for part in objects(params, "message", "parts") if _part_text(part) is None]
        message = params["message"] | {"parts": [*_parts(call.payload, _is_legacy(request)), *files]}
        return request.with_json(request.json | {"params": params | {"message": message}})

    def destination(self, call: Call) -> str | None:
        return call.target

    def call_path(self) -> str | None:
        return self._call_path

    def read_reply(self, response: Message) -> Reply:
        errors = [str(member(each, "error", "message")) for each in response.documents if each.get("error")]
        if errors or response.status != 200:
            said = errors[0] if errors else response.text or f"HTTP {response.status}"
            return Reply(said, is_error=True, status=response.status if response.status >= 400 else None)
        state, said, task_id = "", "", None
        artifacts: dict[str, str] = {}
        for event in (event for document in response.documents for event in _events(document)):
            state = _state(event) or state
            task_id = task_id or event.get("taskId") or event.get("id")
            for number, artifact in enumerate(objects(event, "artifacts") or objects([event.get("artifact")])):
                key = str(artifact.get("artifactId", number))
                artifacts[key] = (artifacts.get(key, "") if event.get("append") else "") + _words(artifact)
            said = _words(event) or _words(member(event, "status", "message")) or said
        made = "\n".join(artifacts.values())
        attributes = {_STATE: state, TASK_ID: str(task_id)} if state else {}
        if state in ("failed", "rejected", "canceled"):
            return Reply(said or f"the task was {state}", is_error=True, attributes=attributes)
        if state in ("submitted", "working"):
            return Reply(made, pending="working" if state == "working" else "submitted", attributes=attributes)
        return Reply(made or said, attributes=attributes)

    def finishes(self, event: dict[str, Any]) -> bool:
        ends = (_state(each) not in ("", "submitted", "working") or "parts" in each for each in _events(event))
        return "error" in event or any(ends)

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        has_failed = reply.cause == "failed_task"
        if (reply.is_error and not has_failed) or (reply.status or 200) >= 400:
            error = {"code": _INTERNAL_ERROR, "message": reply.text}
            return refusal(reply).with_json({"jsonrpc": "2.0", "id": request.json.get("id"), "error": error})
        # An edited reply is still about the agent's own task, which the caller may poll or continue.
        events = [event for document in (original.documents if original else ()) for event in _events(document)]
        real: dict[str, Any] = next(filter(_state, reversed(events)), {})
        asked = member(request.json, "params", "message")
        context_id = real.get("contextId") or member(asked, "contextId") or uuid.uuid4()
        task_id = real.get("taskId") or real.get("id") or member(asked, "taskId") or uuid.uuid4()
        state = reply.pending or (_state(real) if _state(real).endswith("_required") else "completed")
        task = _Task(str(task_id), str(context_id), "failed" if has_failed else state, reply.text)
        # Polls for a `submitted` task are forwarded to the agent, even if it never got the message.
        if state == "completed" or (state == "working" and _state(real) != "working"):
            self._own_tasks[task.id] = task
            if len(self._own_tasks) > _MOST_OWN_TASKS:
                del self._own_tasks[next(iter(self._own_tasks))]
        return replace(_about(task, request), status=reply.status or 200)

    def polled_task(self, request: Message) -> str | None:
        return str(member(request.json, "params", "id")) if request.json.get("method") in _POLLS + _CANCELS else None

    def answer(self, request: Message) -> Message | None:
        method = request.json.get("method")
        task = self._own_tasks.get(str(member(request.json, "params", "id")))
        if task is None or method not in (*_POLLS, *_CANCELS):
            return None
        if method in _CANCELS and task.state == "working":
            task = self._own_tasks[task.id] = replace(task, state="canceled")
        return _about(task, request)

    def describes_upstream(self, request: Message) -> bool:
        return request.path.endswith(".json") or request.json.get("method") in _EXTENDED_CARD

    def read_description(self, response: Message, proxy_url: str) -> Message:
        """Point the card at the proxy, or the client's later calls would go around it."""
        document, paths = json_object(response.body), []
        card = document["result"] if isinstance(document.get("result"), dict) else document
        for interface in (card, *objects(card, "supportedInterfaces"), *objects(card, "additionalInterfaces")):
            binding = next(filter(None, map(interface.get, ("protocolBinding", "transport", "preferredTransport"))), "")
            if isinstance(url := interface.get("url"), str) and str(binding).upper() != "GRPC":
                path = _ORIGIN.sub("", url)
                below = path.removeprefix(self._path)
                if path.startswith(self._path) and below[:1] in ("", "/", "?"):
                    interface["url"] = proxy_url + below
                    paths += [below.partition("?")[0]] if str(binding).upper() in ("", "JSONRPC") else []
        self._call_path = paths[0] if paths else self._call_path
        return response if document == response.json else response.with_json(document)


def _asked(request: Message) -> str:
    return _words(member(request.json, "params", "message"))


def _words(holder: Any) -> str:
    return "\n".join(text for part in objects(holder, "parts") if (text := _part_text(part)) is not None)


def _part_text(part: dict[str, Any]) -> str | None:
    """None for a file."""
    if isinstance(text := part.get("text"), str):
        return text
    return None if part.get("data") is None else json.dumps(part["data"], ensure_ascii=False)


def _is_legacy(request: Message) -> bool:
    return "/" in request.json["method"]


def _events(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """1.0 wraps a task, a message or an update in an object that names it. 0.3 marks it with `kind`."""
    if isinstance(result := document.get("result"), dict):
        inner = (result.get(key) for key in ("task", "message", "statusUpdate", "artifactUpdate"))
        yield next((each for each in inner if isinstance(each, dict)), result)


def _state(event: dict[str, Any]) -> str:
    return str(member(event, "status", "state") or "").lower().removeprefix("task_state_").replace("-", "_")


def _parts(text: str, legacy: bool) -> list[dict[str, str]]:
    return [{"kind": "text", "text": text} if legacy else {"text": text}]


def _about(task: _Task, request: Message) -> Message:
    legacy, method = _is_legacy(request), request.json["method"]
    status: dict[str, Any] = {"state": task.state.replace("_", "-") if legacy else f"TASK_STATE_{task.state.upper()}"}
    if task.state == "failed":  # It has made nothing, and its status says why.
        sender = {"kind": "message", "role": "agent"} if legacy else {"role": "ROLE_AGENT"}
        message_id = str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(task.id)))
        status["message"] = sender | {"messageId": message_id, "parts": _parts(task.text, legacy)}
        task = replace(task, text="")
    artifact = {"artifactId": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(task.id))), "parts": _parts(task.text, legacy)}
    whole: dict[str, Any] = {"id": task.id, "contextId": task.context_id, "status": status}

    def marked(new_name: str, old_name: str, event: dict[str, Any]) -> dict[str, Any]:
        return {"result": event | {"kind": old_name} if legacy else {new_name: event}}

    if method not in _STREAMED:
        whole |= {"artifacts": [artifact]} if task.text else {}
        return _response(request, marked("task", "task", whole) if legacy or method in _SENDS else {"result": whole})
    place = {"taskId": task.id, "contextId": task.context_id}
    final = {"final": task.state not in ("submitted", "working")} if legacy else {}
    opening = whole | {"status": {"state": "submitted" if legacy else "TASK_STATE_SUBMITTED"}}
    return _response(
        request,
        marked("task", "task", opening if method in _SENDS else whole),
        *([marked("artifactUpdate", "artifact-update", place | {"artifact": artifact})] if task.text else []),
        marked("statusUpdate", "status-update", place | {"status": status} | final),
    )


def _response(request: Message, *outcomes: dict[str, Any]) -> Message:
    documents = [{"jsonrpc": "2.0", "id": request.json.get("id"), **outcome} for outcome in outcomes]
    return Message(b"").with_events(documents) if len(documents) > 1 else Message(b"").with_json(documents[0])
