"""Makes the runs of one case of a program's benchmark, and says which of them count."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.common.installation import release
from chaostrace.common.seeding import stable_hash
from chaostrace.errors import ChaostraceError
from chaostrace.runner.campaign import CaseRuns
from chaostrace.runner.diagnosis import views_of
from chaostrace.runner.judge.verdict import stated_outcome
from chaostrace.runner.judge.void import outages
from chaostrace.runner.model import Outcome, Run
from chaostrace.runner.output.serialiser import told
from chaostrace.runner.strategies.explore.consent import unasked_writes
from chaostrace.runner.strategies.labelling.blinding import blinded
from chaostrace.runner.strategies.labelling.drawing import rules_to_try
from chaostrace.runner.strategies.labelling.tying import CALLS, UNSEEN, Unfit, span_hit
from chaostrace.scoring.examples import NOWHERE_TO_LAND, poor_example
from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.marks import telltales
from chaostrace.store.records import BASELINE, REFERENCE, Attempt
from chaostrace.traces.trace import Trace

Spans = Literal["own", "proxy"]
MOST_ATTEMPTS = 4


@dataclass(frozen=True)
class Made:
    attempt: Attempt
    trace: Trace | None = None
    is_outage: bool = False


@dataclass
class Task:
    """One of the user's cases, once its golden run is made."""

    runs: CaseRuns
    app: str
    number: int
    spans: Spans
    _seen: set[int] = field(default_factory=set)

    @property
    def id(self) -> str:
        return task_id(self.runs)

    @cached_property
    def _golden_words(self) -> frozenset[str]:
        """A word that the program uses with no fault gives nothing away."""
        golden = self._trace(self.runs.golden)
        return telltales(golden) if golden else frozenset()

    def reference(self, attempt: int, failure: str | None) -> Made:
        if failure:
            return Made(self._attempt(REFERENCE, attempt=attempt, rejection=failure))
        return self._made(REFERENCE, self.runs.golden, None, attempt)

    def case(self, condition: str, general: Rule | None) -> list[Made]:
        """Draws until a run counts. With no rule, it is a control or a baseline run."""
        campaign, made = self.runs.campaign, list[Made]()
        drawn: Sequence[tuple[Rule, ...]] = [()]
        if general:
            rules = rules_to_try(general, self.runs.golden.records, campaign.plan, self.number, campaign.censor.glob)
            drawn = [(rule,) for rule in rules if self.spans == "proxy" or rule.via != "model"]
            if not drawn:
                return [Made(self._attempt(condition, rejection=UNSEEN if rules else NOWHERE_TO_LAND))]
        for draw, each in zip(range(MOST_ATTEMPTS), itertools.cycle(drawn), strict=False):
            # Every reply is fresh. Replayed ones would make a case its reference's twin, up to the fault.
            trial = self.runs.trial(each, stable_hash(self.id, condition, draw))
            run = self.runs.execute(trial, is_fresh=True)
            self._check_consent(run)
            is_judged = condition != BASELINE and (run.fired or not each)
            made.append(self._made(condition, run, self.runs.judge(run) if is_judged else None, draw))
            self._check_consent(*self.runs.reference.runs[1:])
            if made[-1].attempt.rejection is None:
                break
        if all(each.is_outage for each in made):
            raise ChaostraceError(f"{made[-1].attempt.rejection}. When it is back, add --resume")
        return made

    def _check_consent(self, *runs: Run) -> None:
        for run in runs:
            if refusal := unasked_writes(self.runs, run):
                raise ChaostraceError(refusal)

    def further_clean_runs(self) -> list[Made]:
        """Those that verdicts have needed since the last time. They serve the other cases as a baseline."""
        new = [run for run in self.runs.reference.runs[1:] if id(run) not in self._seen]
        self._seen.update(map(id, new))
        return [self._made(BASELINE, run, None) for run in new]

    def _made(self, condition: str, run: Run, outcome: Outcome | None, draw: int = 0) -> Made:
        censor, trace = self.runs.campaign.censor, self._trace(run)
        try:
            rejection, faults = None, self._faults(run, trace, outcome or stated_outcome(run))
        except Unfit as why_not:
            rejection, faults = str(why_not), ()
        worst = outcome and outcome.worst
        attempt = self._attempt(
            condition,
            attempt=draw,
            draw=draw,
            rejection=rejection,
            trace_id=trace and trace.trace_id,
            span_count=len(trace) if trace else 0,
            plan=Plan(seed=run.trial.plan.seed, rules=run.trial.plan.rules).model_dump(),
            injections=tuple(map(censor.injection, run.injections)),
            faults=faults,
            verdict=outcome and outcome.verdict,
            answer=censor.text(run.finish.output),
            error=run.finish.failure,
            broken_promise=worst and told(worst.reason, censor),
        )
        return Made(attempt, trace, any(outages(run, self.runs.golden)))

    def _attempt(self, condition: str, **more: Any) -> Attempt:
        prompt = self.runs.campaign.censor.text("\n".join(self.runs.case.turns))
        # A baseline has many runs of one case, and the ledger has one job for each task and condition.
        place = {"task": more["trace_id"] or "", "case": self.id} if condition == BASELINE else {"task": self.id}
        return Attempt(
            app=self.app,
            task_number=self.number,
            prompt=prompt,
            condition=condition,
            versions={"chaostrace": release()},
            **place,
            **more,
        )

    def _trace(self, run: Run) -> Trace | None:
        views = views_of(run, self.app, self.runs.campaign.censor)
        return views.recorded if self.spans == "proxy" else views.own and blinded(views.own)

    def _faults(self, run: Run, trace: Trace | None, outcome: Outcome) -> tuple[TrueFault, ...]:
        """Its labels. It raises if the run would be a false example of them."""
        censor = self.runs.campaign.censor
        if outcome.doubts:
            raise Unfit(told(outcome.doubts[0], censor))
        if trace is None or not trace.of_kind(*CALLS):
            raise Unfit("the program exported no span of a call" if self.spans == "own" else "no call was seen")
        if not run.trial.plan.rules:
            if run.finish.failure:
                raise Unfit(f"the clean run failed: it {run.finish.failure}")
            return ()
        applied = ((record, each.injection) for record in run.records for each in record.armed)
        record, injection = next((each for each in applied if each[1].outcome == "applied"), (None, None))
        if record is None or injection is None:
            raise Unfit("the rule matched, and changed nothing" if run.injections else "the rule never matched")
        span = span_hit(trace, record, injection, censor.name(injection.target), is_own=self.spans == "own")
        if why_not := poor_example(injection.fault, span, trace):
            raise Unfit(why_not)
        if words := telltales(trace) - self._golden_words:
            raise Unfit(f"the trace gives its label away: it has the word {min(words)!r}")
        fault = TrueFault(
            fault=injection.fault,
            source=source if ":" in (source := run.trial.plan.rules[0].fault) else None,
            component=span.component or span.name,
            span_id=span.span_id,
            agent=span.agent,
            call=injection.call,
            operator=injection.operator,
        )
        return (fault,)


def task_id(runs: CaseRuns) -> str:
    """The same for the same input, so that two versions of a program can be paired."""
    return runs.case.key or "0"
