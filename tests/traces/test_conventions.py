import json
import random

import pytest

from chaostrace.traces.conventions import code_location, interpret, token_usage
from chaostrace.traces.span import Span

OPERATION = "gen_ai.operation.name"


def span(attributes, name="step", events=(), **fields):
    recorded = tuple({"name": event, "time_ns": 0, "attributes": values} for event, values in events)
    return interpret(Span("a" * 32, "b" * 16, None, name, 0, 1, attributes=attributes, events=recorded, **fields))


TOOL_CALLS = {
    "GenAI": span(
        {
            OPERATION: "execute_tool",
            "gen_ai.tool.name": "add",
            "gen_ai.tool.call.arguments": {"x": 1},
            "gen_ai.tool.call.result": "",
        }
    ),
    "ADK": span(
        {
            OPERATION: "execute_tool",
            "gcp.vertex.agent.llm_request": "{}",
            "gcp.vertex.agent.tool_call_args": '{"x": 1}',
            "gcp.vertex.agent.tool_response": "",
        },
        "execute_tool add",
    ),
    "OpenInference": span(
        {"openinference.span.kind": "TOOL", "input.value": '{"x": 1}', "output.value": ""}, "add._use"
    ),
    "OpenLLMetry": span(
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "add",
            "traceloop.entity.input": '{"input_str": "x=1", "inputs": {"x": 1}, "kwargs": {}}',
            "traceloop.entity.output": '{"output": "", "kwargs": {}}',
        }
    ),
    "Langfuse": span(
        {
            "langfuse.observation.type": "tool",
            "langfuse.observation.input": {"x": 1},
            "langfuse.observation.output": "",
        },
        "add",
    ),
    "Vercel": span(
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": "add",
            "ai.toolCall.args": '{"x": 1}',
            "ai.toolCall.result": "",
        }
    ),
    "MLflow": span({"mlflow.spanType": '"TOOL"', "mlflow.spanInputs": '{"x": 1}', "mlflow.spanOutputs": '""'}, "add"),
    "Monocle": span(
        {"span.type": "agentic.tool.invocation", "entity.1.name": "add"},
        events=[("data.input", {"input": '{"x": 1}'}), ("data.output", {"response": ""})],
    ),
    "BeeAI": span({"target": "tool.add.success", "input.value": '{"x": 1}', "output.value": ""}, "tool.add.success-1"),
}
MESSAGES = [{"role": "user", "content": "hi"}]
MODEL_CALLS = {
    "GenAI": span(
        {
            OPERATION: "chat",
            "gen_ai.request.model": "m",
            "gen_ai.input.messages": json.dumps(MESSAGES),
            "gen_ai.usage.input_tokens": 7,
            "gen_ai.usage.output_tokens": 0,
        }
    ),
    "GenAI events": span(
        {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": "7", "gen_ai.usage.output_tokens": 0.0},
        events=[("gen_ai.user.message", {"gen_ai.system": "openai", "content": "hi"})],
    ),
    "GenAI prompt event": span(
        {"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 7, "gen_ai.usage.completion_tokens": 0},
        events=[("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(MESSAGES)})],
    ),
    "OpenInference": span(
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": "m",
            "input.value": "the raw request",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": "hi",
            "llm.token_count.prompt": 7,
            "llm.token_count.completion": 0,
        }
    ),
    "OpenLLMetry": span(
        {
            "llm.request.type": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": "hi",
            "gen_ai.prompt.prompt_filter_results": "[]",
            "gen_ai.usage.prompt_tokens": 7,
            "gen_ai.usage.completion_tokens": 0,
        }
    ),
    "Langfuse": span(
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "m",
            "langfuse.observation.input": json.dumps(MESSAGES),
            "langfuse.observation.usage_details": '{"input": 7, "output": 0}',
        }
    ),
    "Vercel": span(
        {
            "ai.operationId": "ai.streamText.doStream",
            "ai.model.id": "m",
            "ai.prompt.messages": json.dumps(MESSAGES),
            "ai.usage.promptTokens": 7,
            "ai.usage.completionTokens": 0,
        }
    ),
    "MLflow": span(
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "invocation_params": '{"model": "m"}',
            "mlflow.spanInputs": json.dumps(MESSAGES),
            "mlflow.chat.tokenUsage": '{"input_tokens": 7, "output_tokens": 0}',
        }
    ),
    "Monocle": span(
        {"span.type": "inference.framework", "entity.2.name": "m"},
        events=[
            ("data.input", {"input": [json.dumps(MESSAGES[0])]}),
            ("metadata", {"prompt_tokens": 7, "completion_tokens": 0}),
        ],
    ),
}


@pytest.mark.parametrize("convention", TOOL_CALLS)
def test_a_tool_call_with_an_empty_result(convention):
    call = TOOL_CALLS[convention]
    assert (call.kind, call.component, call.input, call.output) == ("tool", "add", '{"x": 1}', "")
    assert token_usage(call) == (None, None)


@pytest.mark.parametrize("convention", MODEL_CALLS)
def test_a_model_call_whose_answer_was_not_captured(convention):
    call = MODEL_CALLS[convention]
    assert (call.kind, call.component, json.loads(call.input), call.output) == ("llm", "m", MESSAGES, None)
    assert token_usage(call) == (7, 0)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (span({OPERATION: "invoke_agent", "gen_ai.agent.name": "a"}), ("agent", "a", "a")),
        (span({OPERATION: "invoke_agent", "gen_ai.agent.name": "a"}, role="client"), ("delegation", None, "a")),
        (span({OPERATION: "invoke_agent"}, "invoke_agent"), ("agent", None, None)),
        (span({OPERATION: "execute_tool", "gen_ai.tool.name": "t"}, role="server"), ("other", None, "t")),
        (span({OPERATION: "apply_guardrail", "gen_ai.guardrail.name": "pii"}), ("guardrail", None, "pii")),
        (span({"gen_ai.guardrail.name": "pii", "gen_ai.guardrail.status": "PASSED"}), ("guardrail", None, "pii")),
        (span({OPERATION: "embeddings", "gen_ai.request.model": "m"}), ("other", None, "m")),
        (span({"openinference.span.kind": "AGENT"}, "agent_run [a]"), ("agent", "a", "a")),
        (span({"openinference.span.kind": "RETRIEVER"}, "docs"), ("memory", None, "docs")),
        (span({"traceloop.span.kind": "task", "traceloop.entity.name": "t"}), ("other", None, None)),
        (span({"ai.operationId": "ai.generateText", "ai.telemetry.functionId": "a"}), ("other", "a", None)),
        (
            span({"span.type": "agentic.delegation", "entity.1.from_agent": "a", "entity.1.to_agent": "b"}),
            ("delegation", "a", "b"),
        ),
        (span({"target": "tool.t.start", "openinference.span.kind": "TOOL"}, "tool.t.start-1"), ("other", None, None)),
        (span({"http.method": "GET"}), ("other", None, None)),
    ],
)
def test_kind_agent_and_component(found, expected):
    assert (found.kind, found.agent, found.component) == expected


def test_flattened_messages_nest_in_numeric_order_and_leave_the_attributes_alone():
    attributes = {
        "gen_ai.completion.10.content": "last",
        "gen_ai.completion.2.tool_calls.0.name": "add",
        "gen_ai.completion.2.tool_calls.0.arguments": "{}",
    }
    found = span(dict(attributes))
    assert json.loads(found.output) == [{"tool_calls": [{"name": "add", "arguments": "{}"}]}, {"content": "last"}]
    assert found.attributes == attributes


def test_content_that_a_length_limit_cut_is_kept_as_it_is():
    assert span({"traceloop.span.kind": "tool", "traceloop.entity.output": '{"output": "a'}).output == '{"output": "a'


RAISED = [("exception", {"exception.type": "OSError", "exception.message": "down"})]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (span({}, events=RAISED, is_error=True, error="refused"), (True, "refused")),
        (span({}, events=RAISED, is_error=True), (True, "OSError: down")),
        (span({}, events=RAISED), (False, None)),
        (span({"exception.type": "KeyboardInterrupt"}, is_error=True), (True, "KeyboardInterrupt")),
        (span({"error.type": "tool_error"}), (True, None)),
        (span({"langfuse.observation.level": "WARNING", "langfuse.observation.status_message": "slow"}), (False, None)),
    ],
)
def test_errors(found, expected):
    assert (found.is_error, found.error) == expected


@pytest.mark.parametrize(
    ("attributes", "location"),
    [
        ({"code.file.path": "app.py", "code.line.number": 12}, "app.py:12"),
        ({"code.filepath": "app.py", "code.lineno": "12"}, "app.py:12"),
        ({"code.filepath": "app.py"}, "app.py"),
        ({"code.lineno": 12}, None),
    ],
)
def test_code_location(attributes, location):
    assert code_location(span(attributes)) == location


def test_attributes_of_any_type_in_any_mixture_give_text():
    rng = random.Random(1)
    pairs = [pair for call in (TOOL_CALLS | MODEL_CALLS).values() for pair in call.attributes.items()]
    pairs += [("gen_ai.prompt.0.content.0.text", "a"), ("gen_ai.prompt.0" + ".a" * 5000, "a")]
    odd = [None, 1, True, "", "[" * 5000, [], [1], {"kwargs": 1}]
    for _ in range(1000):
        found = span({key: rng.choice([value, rng.choice(odd)]) for key, value in rng.sample(pairs, 12)})
        assert all(isinstance(field, str | None) for field in (found.agent, found.component, found.input, found.output))
        assert all(isinstance(tokens, int | None) for tokens in token_usage(found))
