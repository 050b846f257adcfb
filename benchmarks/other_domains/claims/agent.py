"""The claims coordinator, traced with OpenLLMetry."""

import json
from typing import ClassVar

from ..agent import Agent
from ..messages import indexed_messages
from ..tracer import CLIENT, Span
from ..values import read_text

# An SDK's limit on attributes drops the later messages.
RECORDED_MESSAGES = 26
CALL_KEYS = ("tool_calls.0.id", "tool_calls.0.name", "tool_calls.0.arguments")


class ClaimsAgent(Agent):
    service = "claims-coordinator"
    scope = "traceloop.tracer"
    system_prompt = read_text("claims_prompt")
    tool_latency_s: ClassVar = {
        "fetch_claim": 0.12,
        "fetch_policy": 0.15,
        "read_document": 0.3,
        "search_precedents": 0.6,
        "claim_history": 0.2,
        "weather_lookup": 0.35,
        "price_items": 0.25,
        "issue_payment": 0.8,
        "send_letter": 0.4,
    }
    specialists = ("coverage_analyst", "damage_assessor", "fraud_screener", "legal_reviewer")
    latency_sigma = 0.55

    def typical_latency_s(self, tool: str, output: str) -> float:
        return self.tool_latency_s[tool] * (1 + min(len(output), 20000) / 700)

    def open_root_span(self) -> Span:
        attributes = {
            "traceloop.span.kind": "agent",
            "traceloop.entity.name": "coordinator",
            "traceloop.workflow.name": "handle_claim",
        }
        return self.tracer.open("coordinator.agent", attributes)

    def open_model_span(self, reply: dict | None, output_tokens: int) -> Span:
        attributes = {"llm.request.type": "chat", "gen_ai.system": "openai", "gen_ai.request.model": "mistral-large"}
        attributes |= indexed_messages(self.messages[:RECORDED_MESSAGES], "gen_ai.prompt.{}.", CALL_KEYS)
        if reply:
            attributes |= indexed_messages([reply], "gen_ai.completion.{}.", CALL_KEYS)
            attributes |= {
                "gen_ai.usage.prompt_tokens": self.context_tokens,
                "gen_ai.usage.completion_tokens": output_tokens,
            }
        return self.tracer.open("openai.chat", attributes, CLIENT)

    def open_tool_span(self, name: str, args: dict, output: str | None, call_id: str) -> Span:
        if name == "weather_lookup":
            # Real systems have the odd tool that follows no convention.
            attributes = {"input.value": json.dumps(args), "output.value": output, "code.function.name": name}
            return self.tracer.open(name, attributes)
        attributes = {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": name,
            "traceloop.entity.input": json.dumps({"args": [], "kwargs": args}),
            "traceloop.entity.output": output,
        }
        return self.tracer.open(f"{name}.tool", attributes)

    def open_guardrail_span(self, name: str, content: str, blocked: bool, score: float) -> Span:
        attributes = {
            "gen_ai.guardrail.name": name,
            "gen_ai.guardrail.content": content,
            "gen_ai.guardrail.status": "FAILED" if blocked else "PASSED",
            "gen_ai.guardrail.score": score,
        }
        return self.tracer.open(f"{name}.guardrail", attributes)
