"""A tool's result that a guardrail rightly stopped. The blame goes to the tool, and not to the guardrail."""

from collections.abc import Iterator

from chaostrace.detectors.confidence import PLAUSIBLE
from chaostrace.detectors.content import quoted
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.guardrail_verdicts import stopped_work


class Blocked(Check):
    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        for check, source in stopped_work(case.run):
            if source.is_tool and case.familiar.is_rare_block(check):
                verdict = quoted(check.error or check.result)
                evidence = f"{check.name} (span {check.span.span_id}) blocked its result: {verdict}"
                yield Suspicion("output_corruption", source, PLAUSIBLE, "blocked", evidence, may_be_symptom=True)
