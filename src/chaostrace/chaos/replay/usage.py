"""How many tokens the model's provider will bill for a recorded exchange."""

from typing import NamedTuple

from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.driver import describe_reply
from chaostrace.chaos.protocols.message import Message
from chaostrace.chaos.protocols.registry import protocols_for
from chaostrace.chaos.replay.cassette import Take, as_bytes
from chaostrace.tokens import tokens_in


class Usage(NamedTuple):
    model: str
    input_tokens: int
    output_tokens: int


def usage_of(take: Take) -> Usage | None:
    """None for a refusal, and for a request that is not a model call."""
    body = as_bytes("".join(text for _, text in take.pieces))
    request = Message(as_bytes(take.request.body), path=take.request.path.partition("?")[0])
    for api in protocols_for("openai", take.request.upstream, URL()) if take.status == 200 else ():
        if call := api.read_call(request, None):
            reply = api.read_reply(Message(body, CIMultiDict(take.headers)))
            read, written = (reply.attributes.get(f"gen_ai.usage.{side}_tokens") for side in ("input", "output"))
            answer = describe_reply(call, reply)
            return Usage(call.target, tokens_in(read, len(request.body)), tokens_in(written, len(answer)))
    return None
