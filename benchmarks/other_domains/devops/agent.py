"""The on-call assistant, shaped like a LangGraph graph and traced with OpenInference."""

import json
from typing import ClassVar

from ..agent import Agent
from ..faults import Fault
from ..messages import indexed_messages
from ..tracer import CLIENT, Error, Span
from ..values import read_text, uuid

# An SDK's limit on attributes drops the later messages.
RECORDED_MESSAGES = 24
CALL_KEYS = (
    "tool_calls.0.tool_call.id",
    "tool_calls.0.tool_call.function.name",
    "tool_calls.0.tool_call.function.arguments",
)
OUTPUT_AS_MESSAGE_REPR = ("read_runbook", "list_alerts")
OUTPUT_AS_MESSAGE_JSON = ("query_metrics", "search_logs", "run_command", "get_job")


class DevOpsAgent(Agent):
    service = "ops-copilot"
    scope = "openinference.instrumentation.langchain"
    system_prompt = read_text("devops_prompt")
    tool_latency_s: ClassVar = {
        "describe_service": 0.15,
        "query_metrics": 0.45,
        "list_deployments": 0.25,
        "search_logs": 1.2,
        "list_alerts": 0.2,
        "read_runbook": 0.1,
        "run_command": 0.8,
        "get_job": 0.08,
        "cost_report": 1.6,
        "post_message": 0.3,
    }
    latency_sigma = 0.35
    marks_success = True
    records_exception_events = True

    def __init__(self, seed: int, fault: Fault | None = None):
        super().__init__(seed, fault)
        self.thread_id = uuid(self.noise)
        self.graph_step = 0

    def render(self, result) -> str:
        return result if isinstance(result, str) else repr(result)

    def open_root_span(self) -> Span:
        return self.tracer.open("LangGraph", {"openinference.span.kind": "CHAIN", "session.id": self.thread_id})

    def open_node_span(self, name: str) -> Span:
        self.graph_step += 1
        metadata = {"langgraph_node": name, "langgraph_step": self.graph_step, "thread_id": self.thread_id}
        return self.tracer.open(name, {"openinference.span.kind": "CHAIN", "metadata": json.dumps(metadata)})

    def open_model_span(self, reply: dict | None, output_tokens: int) -> Span:
        attributes = {"openinference.span.kind": "LLM", "llm.model_name": "qwen2.5-72b-instruct"}
        attributes |= indexed_messages(self.messages[:RECORDED_MESSAGES], "llm.input_messages.{}.message.", CALL_KEYS)
        if reply:
            attributes |= indexed_messages([reply], "llm.output_messages.{}.message.", CALL_KEYS)
            attributes |= {"llm.token_count.prompt": self.context_tokens, "llm.token_count.completion": output_tokens}
        return self.tracer.open("ChatOpenAI", attributes)

    def open_tool_span(self, name: str, args: dict, output: str | None, call_id: str) -> Span:
        attributes = {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": repr(args)}
        if output is not None:
            attributes["output.value"] = _recorded_output(name, output, call_id)
        return self.tracer.open(name, attributes)

    def open_guardrail_span(self, name: str, content: str, blocked: bool, score: float) -> Span:
        verdict = {"decision": "deny" if blocked else "allow", "risk_score": score, "threshold": 0.7}
        attributes = {
            "openinference.span.kind": "GUARDRAIL",
            "input.value": content,
            "output.value": json.dumps(verdict),
        }
        return self.tracer.open(name, attributes)

    def spend_tool_time(self, tool: str, duration_s: float, delay_s: float, http_status: int) -> None:
        """Every tool but the runbook makes an HTTP request, and a delay falls inside it or before it."""
        if tool == "read_runbook":
            super().spend_tool_time(tool, duration_s, delay_s, http_status)
            return
        delay_in_request = self.noise.random() < 0.6
        self.tracer.wait(duration_s * 0.05 + (0 if delay_in_request else delay_s))
        # A client's own retry leaves an error span in a healthy run.
        if http_status == 200 and self.noise.random() < 0.03:
            self._record_request(tool, 503, duration_s * 0.2)
        self._record_request(tool, http_status, duration_s * 0.9 + (delay_s if delay_in_request else 0))

    def _record_request(self, tool: str, status: int, duration_s: float) -> None:
        method = "POST" if tool in ("run_command", "post_message") else "GET"
        attributes = {
            "http.request.method": method,
            "url.full": f"https://platform.example.com/v2/{tool.split('_')[1]}",
            "http.response.status_code": status,
        }
        span = self.tracer.open(method, attributes, CLIENT)
        if status >= 400:
            span.error = Error("HTTPError", str(status))
        self.tracer.wait(duration_s)
        self.tracer.close()

    def await_approval(self) -> None:
        """Pause for a person. The interrupt is recorded as an error, although nothing is wrong."""
        self.open_node_span("approval").error = Error("GraphInterrupt", "(Interrupt(value='Approve this change?'),)")
        self.tracer.close()
        self.tracer.wait(self.noise.lognormvariate(3.2, 0.7))
        self.open_node_span("approval")
        self.tracer.close()

    def sleep(self, duration_s: float) -> None:
        self.open_node_span("wait")
        self.tracer.wait(duration_s)
        self.tracer.close()


def _recorded_output(tool: str, output: str, call_id: str) -> str:
    """The output bare, or inside one of the two serialisations of a LangChain ToolMessage."""
    if tool in OUTPUT_AS_MESSAGE_REPR:
        return f"content={output!r} name={tool!r} tool_call_id={call_id!r}"
    if tool in OUTPUT_AS_MESSAGE_JSON:
        message = {
            "content": output,
            "additional_kwargs": {},
            "type": "tool",
            "name": tool,
            "id": None,
            "tool_call_id": call_id,
            "artifact": None,
            "status": "success",
        }
        return json.dumps({"type": "tool", "data": message})
    return output
