"""What a run of a user's program owes its model's provider."""

from collections.abc import Iterator

from multidict import CIMultiDict

from chaostrace.chaos.driver import describe_reply
from chaostrace.chaos.protocols.message import Message
from chaostrace.chaos.replay.cassette import Tape, as_bytes
from chaostrace.chaos.transports.http.proxy import model_apis
from chaostrace.tokens import tokens_in


def paid_for(tape: Tape) -> Iterator[tuple[str, tuple[int, int]]]:
    """The model, and the tokens in and out, of each reply that was not replayed."""
    for take in tape.recorded:
        body = as_bytes("".join(text for _, text in take.pieces))
        request = Message(as_bytes(take.request.body), path=take.request.path.partition("?")[0])
        for api in model_apis(take.request.upstream) if take.status == 200 else ():
            if call := api.read_call(request, None):
                reply = api.read_reply(Message(body, CIMultiDict(take.headers)))
                read, written = (reply.attributes.get(f"gen_ai.usage.{side}_tokens") for side in ("input", "output"))
                yield (
                    call.target,
                    (tokens_in(read, len(request.body)), tokens_in(written, len(describe_reply(call, reply)))),
                )
