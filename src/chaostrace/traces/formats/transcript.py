"""A chat transcript as a trace: a model span for each assistant message, and a tool span for each tool result."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from chaostrace.traces.conventions import interpret
from chaostrace.traces.formats import fields
from chaostrace.traces.formats.messages import Message, Part, failure_fields, is_message, read_message, read_messages
from chaostrace.traces.formats.node import JsonFormat, MalformedError, Node
from chaostrace.traces.span import REQUEST_STEP, STEP, TRANSCRIPT_ID, UNREAD, UNTIMED, Span
from chaostrace.traces.values import as_text

MAX_PROMPT_CHARACTERS = 256 * 1024 * 1024
"""In all the model spans of one transcript. Each repeats the messages before it, so the total grows quadratically."""

_DEFAULT_AGENT = "assistant"
# A transcript has no times. Spans are laid end to end at this pace, only so that they sort in order.
_SPAN_NS = 1_000_000
# A log of a request may hold the last reply beside the messages.
_REPLY_KEYS = ("response", "choices", "completion", "output")


def is_message_list(node: Node) -> bool:
    return node.starts_with(is_message)


def _recognises(record: Node) -> bool:
    return is_message_list(record) or (record.has("messages") and is_message_list(record.field("messages")))


def _read(record: Node) -> Iterator[Span]:
    header, listed = (Node({}), record) if is_message_list(record) else (record, record.field("messages"))
    messages = list(read_messages(listed))
    if not any(message.role == "assistant" for message in messages):
        raise MalformedError(listed.path, "the transcript has no assistant message, so there is nothing to diagnose")
    yield from _Conversation(header, listed, messages).spans()


class _Conversation:
    def __init__(self, header: Node, listed: Node, messages: list[Message]) -> None:
        self._listed, self._messages = listed, messages
        self._own_id = as_text(header.field("id").content())
        self._model = header.field("model").text() or None
        self._tools = as_text(header.field("tools", "functions").content())
        self._unread = failure_fields(header, *_REPLY_KEYS) + [key for each in messages for key in each.unread]
        # Anthropic's format keeps the system prompt beside the messages, so it has no step.
        system = header.field("system")
        preamble = [read_message(Node({"role": "system", "content": system.value}))] if system.value else []
        self._preamble = [as_text(message.in_conventions()) or "" for message in preamble]
        self._written = [as_text(message.in_conventions()) or "" for message in messages]
        # Ids such as `1` recur from file to file, so the content is hashed too.
        identity = json.dumps([self._own_id, self._preamble, self._written])
        self._trace_id = hashlib.sha256(identity.encode()).hexdigest()[: fields.TRACE_DIGITS]
        self._count = 0

    def spans(self) -> Iterator[Span]:
        self._check_size()
        unanswered: list[tuple[int, Message, Part]] = []
        for index, message in enumerate(self._messages):
            if message.role == "assistant":
                yield self._model_span(index, message)
            for step, part in zip(message.part_steps, message.parts, strict=True):
                if part["type"] == "tool_call":
                    unanswered.append((step, message, part))
                elif part["type"] == "tool_call_response":
                    yield self._tool_span(step, part, *self._take_request(unanswered, step, message.name, part))
        yield self._root()

    def _check_size(self) -> None:
        history, total = sum(map(len, self._preamble)) + len(self._tools or ""), 0
        for message, written in zip(self._messages, self._written, strict=True):
            total += history if message.role == "assistant" else 0
            history += len(written)
        if total > MAX_PROMPT_CHARACTERS:
            cause = f"the transcript's prompts are over the limit of {MAX_PROMPT_CHARACTERS:,} characters in all"
            raise MalformedError(self._listed.path, f"{cause}. Split the conversation")

    def _take_request(
        self, unanswered: list[tuple[int, Message, Part]], step: int, name: str | None, result: Part
    ) -> tuple[int, Message, Part]:
        """The call that `result` answers: the one with its id, or with no id, the earliest of the latest message."""
        matching = [
            index
            for index, (_, _, call) in enumerate(unanswered)
            if (call["id"] == result["id"] if call["id"] and result["id"] else name in (None, call["name"]))
        ]
        if not matching:
            place = f"{self._listed.path}[{step - 1}]"
            raise MalformedError(place, f"no earlier message makes the tool call {result['id'] or name or ''!r}")
        return unanswered.pop(max(matching, key=lambda index: (unanswered[index][1].step, -index)))

    def _model_span(self, index: int, message: Message) -> Span:
        model = message.model or self._model
        finish = {"finish_reason": message.finish_reason} if message.finish_reason else {}
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.agent.name": message.name,
            "gen_ai.tool.definitions": self._tools,
            "gen_ai.input.messages": f"[{', '.join(self._preamble + self._written[:index])}]",
            "gen_ai.output.messages": as_text([message.in_conventions() | finish]),
            STEP: message.step,
        }
        return self._child(f"chat {model}" if model else "chat", attributes)

    def _tool_span(self, step: int, result: Part, request_step: int, request: Message, call: Part) -> Span:
        failed = result.get("is_error", False)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call["name"],
            "gen_ai.agent.name": request.name,
            "gen_ai.tool.call.id": call["id"],
            "gen_ai.tool.call.arguments": as_text(call["arguments"]),
            "gen_ai.tool.call.result": result["response"],
            "error.type": "tool_error" if failed else None,
            STEP: step,
            REQUEST_STEP: request_step,
        }
        return self._child(f"execute_tool {call['name']}", attributes, result["response"] if failed else None)

    def _child(self, name: str, attributes: dict[str, Any], error: str | None = None) -> Span:
        self._count += 1
        return self._span(self._count, name, (self._count, self._count + 1), attributes, error)

    def _root(self) -> Span:
        asked = next((message for message in self._messages if message.role == "user"), None)
        last = next(message for message in reversed(self._messages) if message.role == "assistant")
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": _DEFAULT_AGENT,
            "gen_ai.input.messages": as_text([asked.in_conventions()]) if asked else None,
            "gen_ai.output.messages": as_text([last.in_conventions()]) if last.text else None,
            TRANSCRIPT_ID: self._own_id,
            UNREAD: sorted(set(self._unread)) or None,
        }
        return self._span(0, f"invoke_agent {_DEFAULT_AGENT}", (1, self._count + 1), attributes, None)

    def _span(
        self, number: int, name: str, ticks: tuple[int, int], attributes: dict[str, Any], error: str | None
    ) -> Span:
        given = {key: value for key, value in attributes.items() if value is not None} | {UNTIMED: True}
        start_ns, end_ns = (tick * _SPAN_NS for tick in ticks)
        ids = self._trace_id, self._span_id(number), self._span_id(0) if number else None
        return interpret(Span(*ids, name, start_ns, end_ns, error=error, attributes=given))

    def _span_id(self, number: int) -> str:
        return hashlib.sha256(f"{self._trace_id} {number}".encode()).hexdigest()[: fields.SPAN_DIGITS]


FORMAT = JsonFormat("chat transcripts", _recognises, _read)
