"""A2A over JSON-RPC."""

import copy
from collections.abc import Sequence
from urllib.parse import urlsplit

from chaostrace.chaos.protocols.base import Message, Protocol, member
from chaostrace.faults.base import Call, Reply

_SEND_METHODS = ("SendMessage", "SendStreamingMessage")
_CARD_PATH = "/.well-known/agent-card.json"


class A2A(Protocol):
    """An agent goes by its upstream's name."""

    def __init__(self, name: str, url: str, agents: Sequence[str]) -> None:
        self._name = name
        self._path = urlsplit(url).path.rstrip("/")
        self._agents = agents

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if request.json.get("method") not in _SEND_METHODS:
            return None
        peers = [other for other in self._agents if other not in (self._name, agent)]
        return Call("delegation", self._name, agent, peers={peer: {} for peer in peers})

    def destination(self, call: Call) -> str | None:
        return call.target

    def read_reply(self, response: Message) -> Reply:
        failed = response.status != 200 or any("error" in document for document in response.documents())
        return Reply(response.body.decode(errors="replace"), is_error=failed)

    def describes_upstream(self, request: Message) -> bool:
        return request.path.endswith(_CARD_PATH)

    def read_description(self, response: Message, proxy_url: str) -> Message:
        """Point the card at the proxy, or the client's later calls would go around it."""
        card = copy.deepcopy(response.json)
        for interface in card.get("supportedInterfaces", ()):
            path = urlsplit(str(member(interface, "url"))).path
            if member(interface, "protocolBinding") == "JSONRPC" and path.startswith(self._path):
                interface["url"] = proxy_url + path.removeprefix(self._path)
        return response if card == response.json else response.with_json(card)
