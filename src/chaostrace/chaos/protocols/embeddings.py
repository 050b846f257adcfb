"""What the providers' embeddings endpoints have in common."""

from dataclasses import replace
from typing import Any, ClassVar

from chaostrace.chaos.protocols.editing import Block
from chaostrace.chaos.protocols.message import Message, member
from chaostrace.chaos.protocols.model_api import INPUT_TOKENS, ModelApi, Path
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Call, Reply, Turn

_INPUT_KEYS = ("input", "prompt", "inputText", "texts", "requests", "content", "parts", "text")
_VECTOR_KEYS = ("data", "embeddings", "embedding")


class Embeddings(ModelApi):
    """Mixed in before a provider's API, whose errors it shares. A call can fail or be late, and nothing else."""

    input_tokens_at: ClassVar[Path]

    def read_call(self, request: Message, agent: str | None) -> Call | None:
        if not (self._path.search(request.path) and request.json):
            return None
        model, turns = self.model(request), (Turn("user", "\n".join(_texts(request.json))),)
        # A rule for every model was written for those that talk.
        named_by = "embed" if "embed" in model else model
        return Call("llm", model, agent, turns, upstream=self.upstream, named_by=named_by, is_embedding=True)

    def write_call(self, request: Message, call: Call) -> Message:
        return self.for_model(request, call.target)

    def read_whole(self, whole: Block) -> Reply | None:
        if not any(key in whole for key in _VECTOR_KEYS):
            return None
        read = member(whole, *self.input_tokens_at)
        return Reply("", attributes={INPUT_TOKENS: read} if isinstance(read, int) else {})

    def write_reply(self, request: Message, reply: Reply, original: Message | None) -> Message:
        if not (reply.is_error or reply.status):
            raise ChaostraceError("an embeddings call has no text to alter. A fault can return an error for it")
        return self.write_error(replace(reply, is_error=True))


def _texts(given: Any) -> list[str]:
    pending, texts = [given], []
    while pending:
        match pending.pop():
            case str(text):
                texts.append(text)
            case list(items):
                pending += reversed(items)
            case dict(fields):
                pending += (fields[key] for key in _INPUT_KEYS if key in fields)
    return texts
