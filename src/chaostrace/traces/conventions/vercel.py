"""The Vercel AI SDK."""

from chaostrace.traces.conventions.reading import Convention, Reading, Usage, count, text
from chaostrace.traces.span import Span
from chaostrace.traces.values import as_text, decoded


def _read(span: Span) -> Reading:
    attributes = span.attributes
    operation = str(attributes.get("ai.operationId"))
    agent = text(attributes, "ai.telemetry.functionId")
    if operation == "ai.toolCall":
        return Reading(
            kind="tool",
            name=text(attributes, "ai.toolCall.name"),
            agent=agent,
            input=text(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            output=text(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        )
    if not operation.startswith("ai."):
        return Reading()
    model = text(attributes, "ai.model.id")
    # `ai.generateText` and its like wrap a loop of model and tool calls, each of which has a span of its own.
    return Reading(
        kind="llm" if operation.endswith((".doGenerate", ".doStream")) else "other",
        name=model if operation.endswith(".doEmbed") else None,
        model=model,
        agent=agent,
        input=text(attributes, "ai.prompt.messages", "ai.prompt", "ai.values", "ai.value"),
        output=_response(span),
    )


def _response(span: Span) -> str | None:
    answer = text(span.attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    calls = decoded(text(span.attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    return as_text([{"role": "assistant", "content": answer, "tool_calls": calls}]) if calls else answer


def _usage(span: Span) -> Usage:
    return (
        count(span.attributes, "ai.usage.inputTokens", "ai.usage.promptTokens"),
        count(span.attributes, "ai.usage.outputTokens", "ai.usage.completionTokens"),
    )


CONVENTION = Convention(frozenset({"ai"}), _read, _usage)
