"""Gives each call through a standing proxy a trace, by what links it to earlier calls.

A model's request repeats the reply before it, a tool call is one that a reply asked for, and an agent's opening prompt
holds what it was handed. Conversations that are the same word for word cannot be told apart, and need not be: each link
is taken once, so each of them gets one whole set of calls.
"""

import json
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from chaostrace.chaos.run import Record, new_trace_id
from chaostrace.faults.base import ToolUse, Turn
from chaostrace.traces.values import as_text, decoded

QUIET_SECONDS = 10
"""Calls that nothing links share a trace, until there is a pause as long as this."""
MOST_SPANS = 50_000
"""A conversation goes on in a new trace after this many, which is well within what can be loaded."""

_MOST_LINKS = 200_000
_MOST_ALIKE = 256
# Shorter text, such as "Done.", turns up in unrelated prompts.
_DISTINCTIVE_CHARACTERS = 20
_CANONICAL = json.JSONEncoder(sort_keys=True, default=str)


@dataclass(eq=False, slots=True)
class _Conversation:
    start_ns: int
    trace_id: str = field(default_factory=new_trace_id)
    spans: int = 0
    end_ns: int = 0


@dataclass(slots=True)
class _Link:
    waiting: list[_Conversation] = field(default_factory=list)
    taken: _Conversation | None = None
    """The last to be continued by it, which is where a retry or a repeat belongs."""


class Conversations:
    """Give it calls in the order in which they ended."""

    def __init__(self) -> None:
        self._links: OrderedDict[int, _Link] = OrderedDict()
        self._answers: deque[tuple[str, _Conversation]] = deque(maxlen=_MOST_ALIKE)
        self._loose: _Conversation | None = None
        self._latest: _Conversation | None = None
        self._others_end_ns = 0

    def trace_of(self, record: Record) -> str:
        if record.trace_id:
            conversation = self._take(("trace", record.trace_id))
            if conversation is None:
                conversation = _Conversation(record.start_ns, record.trace_id)
                self._offer(("trace", record.trace_id), conversation)
        elif record.call.boundary == "llm":
            conversation = self._of_model_call(record)
            if self._latest and self._latest is not conversation:
                self._others_end_ns = self._latest.end_ns
            self._latest = conversation
        else:
            conversation = self._requester(record) or self._unlinked(record)
        spans = 1 + len(record.executions) * (record.call.boundary != "llm")
        if conversation.spans + spans > MOST_SPANS:
            conversation.trace_id, conversation.spans = new_trace_id(), 0
        conversation.spans += spans
        conversation.end_ns = max(conversation.end_ns, record.end_ns)
        return conversation.trace_id

    def _of_model_call(self, record: Record) -> _Conversation:
        turns: Sequence[Turn] = [turn for turn in record.call.payload or () if turn.role != "system"]
        request = ("request", record.call.target, tuple((turn.role, turn.text, turn.answers) for turn in turns))
        opening = next((turn.text for turn in turns if turn.role == "user"), "")
        conversation = self._take(request, again=False) or self._continued(turns, opening)
        if conversation is None:
            conversation = self._handed(opening) or _Conversation(record.start_ns)
            self._offer(("opening", opening), conversation)
        reply = record.reply
        if reply is None or reply.is_error:
            self._offer(request, conversation)  # Its retry will be the same request.
            return conversation
        said = _said(reply.text, reply.tool_uses)
        for key in (("reply", said, opening), ("reply", said), *_asked(reply.tool_uses)):
            self._offer(key, conversation)
        if not reply.tool_uses and len(reply.text.strip()) >= _DISTINCTIVE_CHARACTERS:
            self._answers.append((reply.text.strip(), conversation))
        return conversation

    def _continued(self, turns: Sequence[Turn], opening: str) -> _Conversation | None:
        """A history that was trimmed has lost its opening, and one that the server keeps has only the new results."""
        last = next((turn for turn in reversed(turns) if turn.role == "assistant"), None)
        keys: list[Hashable] = [("id", turn.answers) for turn in turns[-1:] if turn.answers]
        if last:
            said = _said(last.text, last.tool_uses)
            keys = [("reply", said, opening), ("reply", said), *keys]
        return next(filter(None, map(self._take, keys)), None)

    def _handed(self, opening: str) -> _Conversation | None:
        """The conversation that passed this prompt to a tool, or whose answer it quotes."""
        if conversation := self._take(("text", opening.strip()), again=False):
            return conversation
        quoted = next((each for each in reversed(self._answers) if each[0] in opening), None)
        if quoted:
            self._answers.remove(quoted)
        return quoted[1] if quoted else None

    def _requester(self, record: Record) -> _Conversation | None:
        call = record.call
        if call.boundary == "delegation":  # It ends after the calls that it led to.
            text = as_text(call.payload) or ""
            return self._take(("text", text.strip())) or self._take(("opening", text))
        return self._take(("call", call.target, _canonical(call.payload))) or self._take(
            ("arguments", _canonical(call.payload)), again=False
        )

    def _unlinked(self, record: Record) -> _Conversation:
        """With one conversation under way, the call is taken to be part of it."""
        quiet_since_ns = record.start_ns - QUIET_SECONDS * 10**9
        latest = self._latest
        if latest and latest.end_ns >= quiet_since_ns and self._others_end_ns <= latest.start_ns:
            return latest
        if self._loose is None or self._loose.end_ns < quiet_since_ns:
            self._loose = _Conversation(record.start_ns)
        return self._loose

    def _offer(self, key: Hashable, conversation: _Conversation) -> None:
        digest = hash(key)  # So that no prompt is held.
        waiting = (self._links.get(digest) or self._links.setdefault(digest, _Link())).waiting
        waiting.append(conversation)
        del waiting[:-_MOST_ALIKE]
        self._links.move_to_end(digest)
        if len(self._links) > _MOST_LINKS:
            self._links.popitem(last=False)

    def _take(self, key: Hashable, *, again: bool = True) -> _Conversation | None:
        """The latest to offer it, since an earlier one may have been abandoned."""
        if (link := self._links.get(digest := hash(key))) is None or not (link.waiting or again):
            return None
        self._links.move_to_end(digest)
        if link.waiting:
            link.taken = link.waiting.pop()
        return link.taken


def _said(text: str, uses: Sequence[ToolUse]) -> Hashable:
    """Frameworks lay out the arguments anew when they repeat a reply."""
    return text.strip(), tuple((use.id, use.name, _canonical(use.arguments)) for use in uses)


def _asked(uses: Sequence[ToolUse]) -> Iterator[Hashable]:
    for use in uses:
        yield "id", use.id
        yield "call", use.name, _canonical(use.arguments)
        if isinstance(arguments := decoded(use.arguments), dict) and arguments:
            yield "arguments", _canonical(arguments)  # A framework may give the model another name for the tool.
            texts = (each.strip() for each in arguments.values() if isinstance(each, str))
            yield from (("text", text) for text in texts if len(text) >= _DISTINCTIVE_CHARACTERS)


def _canonical(arguments: Any) -> str:
    return _CANONICAL.encode(decoded(arguments) or {})
