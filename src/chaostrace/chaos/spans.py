"""A run's calls as spans, in the OpenTelemetry GenAI conventions. Golden and faulted runs are written alike."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from chaostrace.chaos.run import ABANDONED, Record
from chaostrace.common.seeding import stable_rng
from chaostrace.faults.base import Reply, Turn
from chaostrace.traces.conventions import interpret
from chaostrace.traces.span import Span
from chaostrace.traces.values import as_text, portable

# For each boundary: the operation, and the attributes that hold the target, the input and the output.
_CONVENTIONS = {
    "llm": ("chat", "gen_ai.request.model", "gen_ai.input.messages", "gen_ai.output.messages"),
    "tool": ("execute_tool", "gen_ai.tool.name", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    "delegation": ("invoke_agent", "gen_ai.agent.name", "gen_ai.input.messages", "gen_ai.output.messages"),
    "guardrail": ("apply_guardrail", "gen_ai.guardrail.name", "gen_ai.guardrail.content", "gen_ai.guardrail.verdict"),
    "memory": ("search_memory", "gen_ai.memory.store.name", "gen_ai.memory.query.text", "gen_ai.memory.records"),
}
_MOST_WRITTEN_CHARACTERS, _TURN_CHARACTERS = 4_000_000, 200


def spans_of(record: Record, trace_id: str, parent_id: str | None) -> Iterator[Span]:
    """The caller's span, and below it a server span for each time that the tool or agent was really reached."""
    call, reply = record.call, record.reply
    if call.boundary == "guardrail" and reply and not record.executions:
        return  # A skipped guardrail leaves no span.
    if call.via == "model" and call.beside and reply and not record.executions:
        return  # Nor does a call that was dropped from among others.
    operation, name_key, input_key, output_key = _CONVENTIONS[call.boundary]
    operation = "embeddings" if call.is_embedding else operation
    attributes: dict[str, Any] = {"gen_ai.operation.name": operation, name_key: call.target, input_key: _input(record)}
    error = None
    if reply is None:
        attributes["error.type"], error = record.failure or ABANDONED
    elif call.boundary == "guardrail":
        verdict = "block" if reply.is_error else "pass"
        attributes |= {"gen_ai.guardrail.status": verdict, output_key: f"{verdict}: {reply.text}".removesuffix(": ")}
    elif reply.is_error:
        kind = "tool_error" if call.boundary == "tool" else "error"
        attributes["error.type"], error = str(reply.status or kind), reply.text
        attributes |= reply.attributes
    elif call.is_embedding:
        attributes |= reply.attributes
    elif not record.is_unanswered:
        attributes |= {output_key: _output(record, reply), **reply.attributes}
    end_ns = record.end_ns or record.start_ns
    role: Any = "client" if call.boundary in ("llm", "delegation") else "internal"
    name = f"{operation} {call.target}"
    fields: dict[str, Any] = {"error": portable(error), "attributes": portable(attributes), "role": role}
    span = Span(
        trace_id, record.span_id, parent_id, name, record.start_ns, end_ns, is_error=error is not None, **fields
    )
    span = interpret(span)
    yield span if span.agent == call.agent else replace(span, agent=call.agent)

    for number, execution in enumerate(record.executions if call.boundary in ("tool", "delegation") else ()):
        served = {"gen_ai.operation.name": operation, name_key: execution.target}
        yield interpret(
            Span(
                trace_id,
                far_end_id(record, number),
                record.span_id,
                f"{'tools/call' if call.boundary == 'tool' else operation} {execution.target}",
                execution.start_ns,
                execution.end_ns or end_ns,
                is_error=execution.is_error is not False,
                error=None if execution.is_error is False else error,
                role="server",
                attributes=served,
            )
        )


def far_end_id(record: Record, number: int) -> str:
    return f"{stable_rng(record.span_id, number).getrandbits(64):016x}"


def nested_spans(records: Sequence[Record], trace_id: str, root_id: str) -> Iterator[Span]:
    """Nest each call under the decorated call that made it, or else under the delegation that encloses it in time."""
    by_id = {record.span_id: record for record in records}
    delegations = [record for record in records if record.call.boundary == "delegation"]
    for record in records:
        parent = by_id.get(record.parent_id or "")
        if parent is None:
            around = [each for each in delegations if _encloses(each, record)]
            in_one_chain = all(_encloses(outer, inner) for outer, inner in itertools.pairwise(around))
            # Overlapping delegations are usually a fan-out, so a parent is chosen only if they nest strictly.
            parent = around[-1] if around and in_one_chain and record.call.boundary != "delegation" else None
        yield from spans_of(record, trace_id, _innermost_id(parent, record) if parent else root_id)


def _encloses(outer: Record, inner: Record) -> bool:
    return any(each.start_ns < inner.start_ns and inner.end_ns <= each.end_ns for each in outer.executions)


def _innermost_id(parent: Record, record: Record) -> str:
    started = sum(execution.start_ns <= record.start_ns for execution in parent.executions)
    return far_end_id(parent, started - 1) if started and parent.call.boundary == "delegation" else parent.span_id


def _input(record: Record) -> str | None:
    call = record.call
    if call.boundary == "llm":
        return _messages(call.payload)
    text = as_text(call.payload)
    return _messages([Turn("user", text or "")]) if call.boundary == "delegation" else text


def _output(record: Record, reply: Reply) -> str:
    if record.call.boundary in ("llm", "delegation"):
        return _messages([Turn("assistant", reply.text, reply.tool_uses)])
    return reply.text


def _messages(turns: Sequence[Turn]) -> str:
    pieces = [piece for turn in turns for piece in (", ", _WRITTEN.message(turn))]
    return "".join(["[", *pieces[1:], "]"])


class _Written:
    """A chat repeats its history in every request, so each turn is written as JSON only once."""

    def __init__(self) -> None:
        self._encode = json.JSONEncoder(ensure_ascii=False).encode
        self._messages: dict[Turn, tuple[Turn, str]] = {}
        self._characters = 0

    def message(self, turn: Turn) -> str:
        if (known := self._messages.get(turn)) is None:
            if self._characters > _MOST_WRITTEN_CHARACTERS:
                self._messages, self._characters = {}, 0
            known = self._messages[turn] = turn, self._encode({"role": turn.role, "parts": _parts(turn)})
            self._characters += len(known[1]) + _TURN_CHARACTERS
        elif known[0] is not turn:  # Under this very turn, it is next found with no comparison of its text.
            self._messages.pop(turn, None)
            self._messages[turn] = turn, known[1]
        return known[1]


_WRITTEN = _Written()


def _parts(turn: Turn) -> list[dict[str, Any]]:
    if turn.role == "tool":
        return [{"type": "tool_call_response", "id": turn.answers, "response": turn.text}]
    said = [{"type": "text", "content": turn.text}] if turn.text else []
    return said + [{"type": "tool_call", **vars(use)} for use in turn.tool_uses]
