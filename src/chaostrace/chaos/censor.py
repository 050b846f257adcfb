"""Takes out of spans and reports what must not be kept: credentials always, and content if the plan says so."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from chaostrace.chaos.contentless import bare_name, bare_span, words_in
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.run import Record
from chaostrace.common.redaction.secrets import Secrets, redact_all
from chaostrace.faults.base import Reply, Turn
from chaostrace.traces.span import Span
from chaostrace.traces.values import as_text, portable


@dataclass(frozen=True)
class Censor:
    secrets: Secrets
    keeps_content: bool
    own_words: frozenset[str] = frozenset()
    """Those that the plan names its calls with, which are therefore not a user's."""

    def name(self, text: str) -> str:
        """A call's or an agent's name, safe to keep. With no content, that is such as `POST /users/{id}/orders`."""
        redacted = self.secrets.redact(portable(text))
        return redacted if self.keeps_content else bare_name(redacted, self.own_words)

    def glob(self, text: str) -> str:
        """A target for a rule that is safe to keep."""
        return self.name(text).replace("{id}", "*")

    def injection(self, injection: Injection) -> Injection:
        """A shortened copy, safe to keep."""
        agent = injection.agent and self.name(injection.agent)
        return replace(injection.brief(self.text), target=self.name(injection.target), agent=agent)

    def text(self, text: str) -> str:
        return self.secrets.redact(portable(text)) if self.keeps_content else f"({len(text)} characters, not captured)"

    def notice(self, records: Iterable[Record]) -> None:
        """Learn the credentials that a run's calls name, before any text that merely repeats one is kept."""
        texts: dict[str, None] = {}
        for record in records:
            payload, reply = record.call.payload, record.reply or Reply("")
            turns = payload if isinstance(payload, tuple) else (Turn("user", as_text(payload) or ""),)
            for turn in (*turns, Turn("assistant", reply.text, reply.tool_uses)):
                texts |= dict.fromkeys((turn.text, *(use.arguments for use in turn.tool_uses)))
        for text in texts:
            self.secrets.find(text)

    def span(self, span: Span) -> Span:
        if not self.keeps_content:
            span = bare_span(span, self.name)
        done: dict[int, str] = {}  # A span's content is in its attributes too, and hashing a prompt is slow.

        def redact(text: str) -> str:
            return done.get(id(text)) or done.setdefault(id(text), self.secrets.redact(text))

        fields = ("name", "agent", "component", "error", "input", "output", "attributes", "events", "resource")
        given = {name: value for name in fields if (value := getattr(span, name))}
        clean = redact_all(given, redact)
        return span if clean == given else replace(span, **clean)


def is_withheld(text: str) -> bool:
    """Whether this is what `Censor.text` gives in place of content that is not kept."""
    return re.fullmatch(r"\(\d+ characters, not captured\)", text) is not None


def environment_censor(*, keeps_content: bool = True) -> Censor:
    secrets = Secrets()
    secrets.learn_environment(os.environ)
    return Censor(secrets, keeps_content)


def censor_for(plan: PlanFile) -> Censor:
    named = " ".join(
        [
            *plan.upstreams,
            *(f"{rule.target} {rule.agent}" for rule in plan.rules),
            *plan.tools,
            *plan.expect.max_executions,
        ]
    )
    return replace(environment_censor(keeps_content=plan.capture_content), own_words=words_in(named))
