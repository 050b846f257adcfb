"""The support agent, traced with the OpenTelemetry GenAI conventions."""

import json
from typing import ClassVar

from ..agent import Agent
from ..messages import genai_messages
from ..tracer import CLIENT, Span
from ..values import hex_id, read_text

MODEL = "gpt-4.1-mini"


class AirlineAgent(Agent):
    service = "skylark-support"
    scope = "opentelemetry.instrumentation.genai"
    system_prompt = read_text("airline_prompt")
    tool_latency_s: ClassVar = {
        "get_customer": 0.09,
        "get_booking": 0.12,
        "search_flights": 0.7,
        "flight_status": 0.25,
        "fare_rules": 0.05,
        "change_flight": 1.1,
        "cancel_booking": 0.9,
        "add_bags": 0.5,
        "send_email": 0.35,
        "open_ticket": 0.3,
    }

    def open_root_span(self) -> Span:
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "support",
            "gen_ai.conversation.id": hex_id(self.noise, 12),
        }
        return self.tracer.open("invoke_agent support", attributes)

    def open_model_span(self, reply: dict | None, output_tokens: int) -> Span:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": MODEL,
            "gen_ai.input.messages": genai_messages(self.messages),
        }
        if reply:
            attributes |= {
                "gen_ai.output.messages": genai_messages([reply]),
                "gen_ai.usage.input_tokens": self.context_tokens,
                "gen_ai.usage.output_tokens": output_tokens,
                "gen_ai.response.finish_reasons": ["tool_calls" if "call" in reply else "stop"],
            }
        return self.tracer.open(f"chat {MODEL}", attributes, CLIENT)

    def open_tool_span(self, name: str, args: dict, output: str | None, call_id: str) -> Span:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(args),
            "gen_ai.tool.call.result": output,
        }
        return self.tracer.open(f"execute_tool {name}", attributes)
