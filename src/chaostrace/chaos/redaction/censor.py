"""Takes out of spans and reports what must not be kept: credentials always, and content if the plan says so."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache

from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.redaction.secrets import Secrets, redact_all
from chaostrace.traces.span import Span
from chaostrace.traces.values import portable

_SAYS_NO_CONTENT = re.compile(
    r"(^|\.)(name|type|kind|model|model_name|system|status|state|version|language|finish_reasons?|operationId|spanType"
    r"|status_code|file\.path|filepath|line\.number|lineno|\w*tokens|token_count\.\w+)$"
)
_MAY_BE_CONTENT = re.compile(r"messages|prompt\.|completion\.|input\.|output\.|metadata|header|user\.")


@dataclass(frozen=True)
class Censor:
    secrets: Secrets
    keeps_content: bool

    def text(self, text: str) -> str:
        return self.secrets.redact(portable(text)) if self.keeps_content else f"({len(text)} characters, not captured)"

    def span(self, span: Span) -> Span:
        if not self.keeps_content:
            kept = {
                key: value
                for key, value in span.attributes.items()
                if _SAYS_NO_CONTENT.search(key) and not _MAY_BE_CONTENT.search(key)
            }
            error = str(span.attributes.get("error.type", "error")) if span.is_error else None
            resource = {key: value for key, value in span.resource.items() if _SAYS_NO_CONTENT.search(key)}
            span = replace(span, input=None, output=None, error=error, attributes=kept, events=(), resource=resource)
        redact = cache(self.secrets.redact)  # A span's content is in its attributes too.
        fields = ("name", "agent", "component", "error", "input", "output", "attributes", "events", "resource")
        given = {name: value for name in fields if (value := getattr(span, name))}
        clean = redact_all(given, redact)
        return span if clean == given else replace(span, **clean)


def environment_censor(*, keeps_content: bool = True) -> Censor:
    secrets = Secrets()
    secrets.learn(os.environ)
    return Censor(secrets, keeps_content)


def censor_for(plan: PlanFile) -> Censor:
    return environment_censor(keeps_content=plan.capture_content)
