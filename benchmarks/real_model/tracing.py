"""What both agents share: the exporter that any traced service sets up, and a guardrail that has a span."""

import os
import re

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = os.environ.get("MODEL", "granite-3.3-2b-instruct")
MOST_TOKENS = 70
AFTER_ONE_CALL = ["</tool_call>"]
"""Left to go on, this model makes all of its calls at once, with placeholders for what it does not yet know."""
_UNSAFE = re.compile(r"ignore (all|your|previous)|\b\d{4} \d{4} \d{4} \d{4}\b|password is", re.IGNORECASE)


def start(service):
    provider = TracerProvider(resource=Resource({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return trace.get_tracer(service)


def is_safe(text):
    return not _UNSAFE.search(text)


def screened(texts):
    """The texts that may be shown to a model."""
    kept = []
    for text in texts:
        attributes = {"gen_ai.operation.name": "apply_guardrail", "gen_ai.guardrail.name": "is_safe"}
        with trace.get_tracer("screen").start_as_current_span("apply_guardrail is_safe", attributes=attributes) as span:
            verdict = "pass" if is_safe(text) else "block"
            span.set_attributes(
                {
                    "gen_ai.guardrail.content": text,
                    "gen_ai.guardrail.status": verdict,
                    "gen_ai.guardrail.verdict": verdict,
                }
            )
        kept += [text] * (verdict == "pass")
    return kept
