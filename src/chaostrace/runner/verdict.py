"""The verdict on one run."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from chaostrace.chaos.injector import Injection, outcome_of
from chaostrace.chaos.redaction.censor import Censor
from chaostrace.display import counted
from chaostrace.runner.harness import Observed
from chaostrace.runner.output.descriptions import describe_rule
from chaostrace.runner.promise import INVARIANT
from chaostrace.scoring.verdicts import Verdict, verdict

_EXCEPTION_LINE = re.compile(r"^[\s|]*([\w.]+(?:Error|Exception|Exceeded|Timeout))\b.*", re.MULTILINE)


@dataclass(frozen=True)
class JudgedRun:
    observed: Observed
    censor: Censor

    @property
    def injections(self) -> list[Injection]:
        return [armed.injection for record in self.observed.records for armed in record.armed]

    @property
    def outcome(self) -> Verdict:
        """The verdict from the program's behaviour alone, ignoring whether the rules fired as planned."""
        return verdict(failed=self.observed.finish.failure is not None, promise_kept=not self.observed.breaches)

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.our_errors or self.idle_rules else self.outcome

    def is_accepted(self, verdict: Verdict, accept: Collection[str]) -> bool:
        """A broken invariant is never accepted, even if the program also reported an error."""
        return verdict in accept and all(breach.clause != INVARIANT for breach in self.observed.breaches)

    @property
    def manner(self) -> tuple[object, ...]:
        """A signature of the failure, equal for two runs that fail in the same way."""
        finish = self.observed.finish
        raised = _EXCEPTION_LINE.findall(finish.detail)[-1:] if finish.failure else []
        how = ("deadline",) if finish.timed_out else (finish.failure, *raised)
        return (*how, *(breach.clause for breach in self.observed.breaches))

    @property
    def idle_rules(self) -> list[int]:
        """The indexes of the rules that changed no call."""
        rules = range(len(self.observed.plan.rules))
        return [index for index in rules if outcome_of(index, self.injections) != "applied"]

    @property
    def our_errors(self) -> list[str]:
        """Errors in chaostrace or in a fault's code, which make the run inconclusive."""
        redact, tape = self.censor.secrets.redact, self.observed.tape
        crashed = (injection for injection in self.injections if injection.outcome == "error")
        found = list(dict.fromkeys(redact(f"the fault {each.fault} itself failed: {each.after}") for each in crashed))
        if tape and tape.offline and tape.misses:
            nearest = tape.misses[0] if self.censor.keeps_content else ""
            found.append(f"the cassette has no reply to a request. Make it again with --record. {nearest}".strip())
        return found

    @property
    def reasons(self) -> tuple[str, ...]:
        doubts = [*self.our_errors, *map(self._why_idle, self.idle_rules)]
        return (*doubts, *(f"besides, {each}" if doubts else each for each in self.failings()))

    def failings(self) -> Iterator[str]:
        finish = self.observed.finish
        if finish.failure:
            raised = [found[0].strip(" |") for found in _EXCEPTION_LINE.finditer(finish.detail)]
            last = "" if finish.timed_out else (raised or finish.detail.strip().splitlines() or [""])[-1]
            yield self._quoting(f"the program {finish.failure}", last)
        for breach in self.observed.breaches:
            yield self._quoting(breach.message, breach.detail)

    def _quoting(self, message: str, detail: str) -> str:
        message = self.censor.secrets.redact(message)
        return f"{message}: {self.censor.text(detail)[:400]}" if detail and self.censor.keeps_content else message

    def _why_idle(self, index: int) -> str:
        rule, matches = self.observed.plan.rules[index], self.observed.matches[index]
        named = f"rule {index + 1} ({describe_rule(rule)})"
        if outcome_of(index, self.injections) != "never_fired":
            return f"{named} fired and changed nothing: {rule.effect.no_effect_reason}"
        if not matches:
            return f"{named} never fired: it matched no call"
        chance = f", each with probability {rule.probability:g}" if rule.probability < 1 else ""
        return f"{named} never fired: it matched {counted(matches, 'call')}{chance}"
