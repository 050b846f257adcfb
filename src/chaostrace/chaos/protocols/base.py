"""The interface that a protocol implements for the proxy."""

import hashlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Self

from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.aftermath import Aftermath
from chaostrace.chaos.protocols.digests import vouched_for
from chaostrace.chaos.protocols.message import SERVER_SENT, Framing, Message
from chaostrace.faults.base import Boundary, Call, Reply

TASK_ID = "a2a.task.id"
_CREDENTIALS = ("Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key")
_IDEMPOTENCY_KEY = re.compile(
    r"(?i)(?:.*idempoten(?:cy|ce)[-_./]?(?:key|token|id)|paypal-request-id|repeatability-request-id|x-amzn?-client-token)"
)
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-")


class Protocol(ABC):
    """Translates one upstream's traffic to calls and replies, and back. Reading never raises, whatever it holds."""

    name: ClassVar[str]
    """What a plan gives as an upstream's `protocol`."""
    boundary: ClassVar[Boundary]
    variables: ClassVar[tuple[str, ...]] = ()
    """The environment variables that its SDKs read their address from, used where a plan gives no `env`."""
    other_variables: ClassVar[tuple[str, ...]] = ()
    """Those that some frameworks read in their place. With no plan, the ones that are set are overridden too."""
    default_url: ClassVar[str] = ""
    """Its provider's own address, written as a plan's `url`."""
    url_advice: ClassVar[str] = ""
    """A sentence on the form of its URL, for an upstream that answers only with errors."""
    joins_paths: ClassVar[bool] = False
    """Whether its clients may resolve a path against its URL, and so lose the end of the proxy's own path."""
    has_rounds: ClassVar[bool] = False
    """Whether one call can take several requests."""
    keeps_state: ClassVar[bool] = False
    """Whether a later call can refer to a reply, so that `remember` must be shown every one."""
    framing: ClassVar[Framing] = SERVER_SENT

    def __init__(self, upstream: str | None) -> None:
        self.upstream = upstream

    @classmethod
    def configured_url(cls) -> str:
        """Where its SDKs go when none of its variables is set."""
        return cls.default_url

    @classmethod
    def spelt_out(cls, url: str) -> str:
        """The whole URL, where its SDKs take a shorter form."""
        return url

    @classmethod
    def base_of(cls, url: URL) -> URL:
        """What the upstream's paths are below, given a plan's `url`."""
        return url

    @classmethod
    def for_upstream(cls, upstream: str, url: URL, peers: Sequence[str]) -> Self:
        """`peers` are the plan's other servers with the same protocol."""
        return cls(upstream)

    @abstractmethod
    def read_call(self, request: Message, agent: str | None) -> Call | None:
        """The call that a request makes. None leaves the request untouched."""

    @abstractmethod
    def write_call(self, request: Message, call: Call) -> Message:
        """The request that makes an altered call."""

    def unread_part(self, request: Message) -> str | None:
        """Names what it uses, if a request that is not read as a call may yet be one, or lead to one."""
        encoding = request.headers.get("Content-Encoding", "identity")
        return None if encoding.lower() == "identity" or not request.body else f"the encoding {encoding[:20]}"

    def sends_reply_elsewhere(self, request: Message) -> bool:
        """Whether the request also asks for its result by a way that does not lead through the proxy."""
        return False

    def located(self, url: URL, request: Message) -> URL | Message:
        """Where a request for `url` goes, if the request has a say in that. A message is our refusal to guess."""
        return url

    def destination(self, call: Call) -> str | None:
        """The upstream to send a call to, for a protocol in which a fault can redirect it to another one."""
        return None

    def call_path(self) -> str | None:
        """The path below the upstream's URL that takes calls, if its description, such as an agent card, gave one."""
        return None

    @abstractmethod
    def read_reply(self, response: Message) -> Reply: ...

    @abstractmethod
    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        """The response that carries an altered reply, keeping what it can of the `original`."""

    @abstractmethod
    def finishes(self, event: dict[str, Any]) -> bool:
        """Whether this event of a stream completes the reply."""

    def response_for(self, request: Message, reply: Reply, fetched: Sequence[tuple[Reply, Message]]) -> Message:
        """The response that `reply` came in, if it is unaltered, or else a new one."""
        unaltered = (response for read, response in fetched if read == reply)
        if not fetched:
            return self.write_reply(request, reply, None)
        return next(unaltered, None) or vouched_for(self.write_reply(request, reply, fetched[-1][1]), fetched[-1][1])

    def write_stream_error(self, reply: Reply) -> bytes:
        """The event with which a stream fails."""
        return self.framing.event(self.write_reply(Message(b""), reply, None).body)

    def outgoing(self, request: Message) -> Message:
        """The request that the upstream needs, where earlier faults have told the caller something else than it did."""
        return request

    def remember(self, request: Message, reply: Reply, response: Message, real: Message | None) -> None:
        """The caller got `reply`, in `response`. `real` is the upstream's own response, if it was asked."""
        return

    def made_up_part_of(self, call: Call) -> bool:
        """Whether the call repeats something that a fault added to an earlier reply."""
        return False

    def refers_back(self, request: Message) -> bool:
        """Whether it asks about an earlier call of this API, among the several that one upstream may speak."""
        return False

    def next_round(self, request: Message, response: Message) -> Hashable | None:
        """If the response is not yet the result: what `round_of` will give for the request that goes on from it."""
        return None

    def round_of(self, request: Message) -> Hashable | None:
        return None

    def session(self, request: Message) -> str | None:
        return None

    def credential(self, request: Message) -> int | None:
        """A hash, which is enough to tell whether the caller has got a new one."""
        for name in _CREDENTIALS:
            if name in request.headers:
                return hash(request.headers[name])
        return None

    def polled_task(self, request: Message) -> str | None:
        """The id of the task that a request polls or cancels.

        A reply gives its task's id in the attribute `TASK_ID`.
        """
        return None

    def answer(self, request: Message) -> Message | None:
        """Our own response to a request about something that a fault made up, such as a poll for a forged task."""
        return None

    def describes_upstream(self, request: Message) -> bool:
        """Whether the response tells what the upstream offers, and so must go through `read_description`."""
        return False

    def read_description(self, response: Message, proxy_url: str) -> Message:
        return response

    def amended(self, description: Message, aftermath: Aftermath) -> Message:
        """The description, with the changes that faults have made to the upstream."""
        return description

    def trace_context(self, request: Message) -> tuple[str, str] | None:
        """The caller's trace and span ids."""
        return trace_context(request.headers.get("traceparent"))


def refusal(reply: Reply) -> Message:
    """A response with the reply's status and its advice on retrying, and no body yet."""
    headers: CIMultiDict[str] = CIMultiDict()
    if reply.retry_after_seconds is not None:
        headers["Retry-After"] = str(math.ceil(reply.retry_after_seconds))
    return Message(b"", headers, status=reply.status or 200)


def idempotency_key(*places: Mapping[str, Any]) -> str | None:
    """A hash of the first one among these headers or fields. It is the same in every process."""
    for place in places:
        for name, value in place.items():
            if _IDEMPOTENCY_KEY.fullmatch(name) and type(value) in (str, int) and value != "":
                return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:32]
    return None


def trace_context(traceparent: object) -> tuple[str, str] | None:
    match = _TRACEPARENT.match(traceparent) if isinstance(traceparent, str) else None
    return (match[1], match[2]) if match else None
