"""A2A 1.0 and 0.3, over JSON-RPC."""

import copy
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from chaostrace.chaos.protocols.base import TASK_ID, Protocol
from chaostrace.chaos.protocols.message import Message, member, objects, text_of
from chaostrace.faults.base import Call, Reply

_SENDS = ("SendMessage", "SendStreamingMessage", "message/send", "message/stream")
_STREAMED = ("SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe")
_POLLS = ("GetTask", "SubscribeToTask", "tasks/get", "tasks/resubscribe")
_CANCELS = ("CancelTask", "tasks/cancel")
_EXTENDED_CARD = ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard")
_CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_INTERNAL_ERROR = -32603


@dataclass(frozen=True)
class _Task:
    id: str
    context_id: str
    state: str
    text: str = ""


class A2A(Protocol):
    """An agent goes by its upstream's name."""

    upstream: str

    def __init__(self, upstream: str, path: str, agents: Sequence[str]) -> None:
        super().__init__(upstream)
        self._path = path.rstrip("/")
        self._agents = agents
        self._own_tasks: dict[str, _Task] = {}

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if request.json.get("method") not in _SENDS:
            return None
        peers: dict[str, dict[str, Any]] = {other: {} for other in self._agents if other not in (self.upstream, agent)}
        return Call("delegation", self.upstream, agent, _asked(request), peers, self.upstream)

    def write_call(self, request: Message, call: Call) -> Message:
        if call.payload == _asked(request):
            return request
        document = copy.deepcopy(request.json)
        document["params"]["message"]["parts"] = _parts(call.payload, _is_legacy(request))
        return request.with_json(document)

    def destination(self, call: Call) -> str | None:
        return call.target

    def read_reply(self, response: Message) -> Reply:
        errors = [str(member(each, "error", "message")) for each in response.documents if each.get("error")]
        if errors or response.status != 200:
            return Reply(errors[0] if errors else response.text or f"HTTP {response.status}", is_error=True)
        state, made, said, task_id = "", "", "", None
        for event in (event for document in response.documents for event in _events(document)):
            state = _state(event) or state
            task_id = task_id or event.get("taskId") or event.get("id")
            if "artifacts" in event:
                made = "\n".join(_words(artifact) for artifact in objects(event, "artifacts"))
            made += _words(event.get("artifact"))
            said = _words(event) or _words(member(event, "status", "message")) or said
        if state in ("failed", "rejected", "canceled"):
            return Reply(said or f"the task was {state}", is_error=True)
        attributes = {"a2a.task.state": state, TASK_ID: str(task_id)} if state else {}
        if state in ("submitted", "working"):
            return Reply(made, pending="working" if state == "working" else "submitted", attributes=attributes)
        return Reply(made or said, attributes=attributes)

    def finishes(self, event: dict[str, Any]) -> bool:
        ends = (_state(each) not in ("", "submitted", "working") or "parts" in each for each in _events(event))
        return "error" in event or any(ends)

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        if reply.is_error:
            return _response(request, {"error": {"code": _INTERNAL_ERROR, "message": reply.text}})
        context_id = member(request.json, "params", "message", "contextId") or uuid.uuid4()
        task_id = member(request.json, "params", "message", "taskId") or uuid.uuid4()
        task = _Task(str(task_id), str(context_id), reply.pending or "completed", reply.text)
        if reply.pending != "submitted":  # Polls for that one go to the agent, which never got it.
            self._own_tasks[task.id] = task
        return _about(task, request)

    def polled_task(self, request: Message) -> str | None:
        return str(member(request.json, "params", "id")) if request.json.get("method") in _POLLS else None

    def answer(self, request: Message) -> Message | None:
        method = request.json.get("method")
        task = self._own_tasks.get(str(member(request.json, "params", "id")))
        if task is None or method not in (*_POLLS, *_CANCELS):
            return None
        if method in _CANCELS and task.state == "working":
            task = self._own_tasks[task.id] = replace(task, state="canceled")
        return _about(task, request)

    def describes_upstream(self, request: Message) -> bool:
        return request.path.endswith(_CARD_PATHS) or request.json.get("method") in _EXTENDED_CARD

    def read_description(self, response: Message, proxy_url: str) -> Message:
        """Point the card at the proxy, or the client's later calls would go around it."""
        document = copy.deepcopy(response.json)
        card = document["result"] if isinstance(document.get("result"), dict) else document
        for interface in (card, *objects(card, "supportedInterfaces"), *objects(card, "additionalInterfaces")):
            binding = next(filter(None, map(interface.get, ("protocolBinding", "transport", "preferredTransport"))), "")
            if isinstance(url := interface.get("url"), str) and str(binding).upper() != "GRPC":
                path = "/" + url.partition("://")[2].partition("/")[2]
                if f"{path}/".startswith(f"{self._path}/"):
                    interface["url"] = proxy_url + path.removeprefix(self._path)
        return response if document == response.json else response.with_json(document)


def _asked(request: Message) -> str:
    return _words(member(request.json, "params", "message"))


def _words(holder: Any) -> str:
    return text_of(member(holder, "parts"))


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
    status = {"state": task.state if legacy else f"TASK_STATE_{task.state.upper()}"}
    artifact = {"artifactId": str(uuid.uuid5(uuid.NAMESPACE_OID, task.id)), "parts": _parts(task.text, legacy)}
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
