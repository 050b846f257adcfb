"""One command's work: the runs of each case, clean runs on demand, the cost, and saving what was found."""

import itertools
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from chaostrace.chaos.plan import Plan, Rule, StackPlan
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.replay.cassette import Cassette, fit_to_store, load_cassette, save_cassette
from chaostrace.chaos.replay.recording import Recording
from chaostrace.chaos.replay.tape import Tape
from chaostrace.chaos.replay.usage import usage_of
from chaostrace.chaos.run import Doubt
from chaostrace.chaos.transports.http.routing import Attribution
from chaostrace.common.display import counted
from chaostrace.errors import ChaostraceError, StoreError
from chaostrace.runner.diagnosis import Views, examine, views_of
from chaostrace.runner.journal import Entry, Journal
from chaostrace.runner.judge.deeds import deeds_of
from chaostrace.runner.judge.names import check_names, names_in
from chaostrace.runner.judge.noise import CLEAN_RUNS, has_learnt_enough, may_be_noise, may_be_wording
from chaostrace.runner.judge.verdict import answers_vary, assess, judge, stated_outcome
from chaostrace.runner.judge.void import outages
from chaostrace.runner.model import Case, Outcome, Reason, Reference, Run, Trial
from chaostrace.runner.options import Options
from chaostrace.runner.output.result import Exploration, Result
from chaostrace.runner.output.schema import Written
from chaostrace.runner.output.serialiser import golden_failure, redacted, result_of
from chaostrace.runner.output.writes import summed, writes_in
from chaostrace.runner.recordings.runs import tools_of
from chaostrace.runner.replies import Replies
from chaostrace.runner.sandbox.program import Program
from chaostrace.runner.sandbox.sandbox import Sandbox, Setting, open_sandbox
from chaostrace.runner.sandbox.subject import Subject
from chaostrace.runner.worlds import Worlds, cannot_keep
from chaostrace.traces.trace import Trace

Report = TypeVar("Report", Result, Exploration)

GOLDEN_SECONDS = 600
SPARE_SECONDS = 15
_TIMES_GOLDEN = 3
_RETRIES = 2
_TOO_FEW_FOR_WORDING = ("the budget leaves too few clean runs to tell this from a rare wording. Raise --budget",)
_UNTRACED_RETRY = Doubt(
    "one of the run's calls came again without its trace context, and was not counted. Pass traceparent on retries"
)


class Campaign:
    def __init__(self, sandbox: Sandbox, subject: Subject, options: Options, cassette: Cassette, work: str) -> None:
        self.sandbox, self.subject, self.options = sandbox, subject, options
        self.plan, self.censor = sandbox.plan, sandbox.censor
        self.may_repeat_writes = bool(self.plan.writes or options.incident)
        flags = (options.live, str(options.replay), str(options.record), options.hosting.attached is None)
        command = (work, str(Path.cwd()), subject.name, subject.task, self.plan.model_dump_json(), *flags)
        self.journal = Journal(options.store if work else None, command, resume=options.resume)
        self.subject_name = self.censor.secrets.redact(subject.name if self.censor.keeps_content else subject.bare_name)
        self.names: set[str] = set()
        """Of all that its runs called or were offered."""
        self._writes: tuple[Written, ...] = ()
        self._lock = threading.Lock()
        self.takes = [*cassette.takes, *self.journal.takes]
        self.recorded_tools = cassette.tools
        self.cases = [CaseRuns(self, case) for case in options.cases or [_case_of(self.plan, options.incident)]]

    def start_over(self, runs: "CaseRuns") -> "CaseRuns":
        fresh = self.cases[self.cases.index(runs)] = CaseRuns(self, runs.case)
        return fresh

    def note(self, run: Run) -> None:
        with self._lock:
            self.names |= names_in(run)
            self._writes = summed((*self._writes, *writes_in(run, self.censor, only_real=True)))

    def check_names(self, *, is_final: bool) -> None:
        """A limit of 0 may rightly name what no run ever shows."""
        limits = [runs.case.expect.max_executions for runs in self.cases]
        needed = {name for each in limits for name, most in each.items() if most and is_final}
        try:
            check_names("max_executions", {name for each in limits for name in each}, self.names, needed)
        except ChaostraceError as error:
            raise ChaostraceError(self.censor.secrets.redact(str(error))) from None

    def finished(self, report: Report, *, is_whole: bool = True) -> Report:
        """Store the traces and the result. A store error becomes a note, so that the verdict is not lost."""
        options = self.options
        if report.accepted and not self.journal.resumed:
            self.check_names(is_final=True)
        notes = [*self.sandbox.sharing.notes(), *self._recorded(is_whole=is_whole)]
        if options.resume:
            notes.append(f"It went on from an earlier stop, with {counted(self.journal.resumed, 'result')} kept.")
        report = report.model_copy(update={"all_writes" if isinstance(report, Result) else "writes": self._writes})
        report = redacted(_noting(report, *notes), self.censor.secrets)
        try:
            report = report.model_copy(update={"stored_as": options.store and self._store(options.store, report)})
        except StoreError as error:
            return _noting(report, f"Nothing was stored: {error}.")
        if is_whole:
            self.journal.remove()
        return report

    def _recorded(self, *, is_whole: bool) -> Iterator[str]:
        """Write the cassette, or say why not. Part of one is better than none, and never replaces another."""
        if (path := self.options.record) is None:
            return
        failed, cause = sum(runs.has_failed for runs in self.cases), None
        gap = f"{counted(failed, 'golden run')} failed" if failed else None if is_whole else "the search was stopped"
        if any(runs.met_outage for runs in self.cases):
            cause = "an upstream failed by itself"
        elif gap and (path.exists() or failed == len(self.cases)):
            cause = gap
        else:
            takes = [take for runs in self.cases for take in runs.replies.takes]
            tools = {label: each for runs in self.cases for label, each in runs.tools.items()}
            save_cassette(path, Cassette(takes, tools), self.censor.secrets)
            yield from [f"The cassette {path} is incomplete, since {gap}."] * bool(gap)
        if cause:
            yield f"The cassette {path} was not written, since {cause}.{' The old one stays.' * path.exists()}"

    def _store(self, store: Path, report: Result | Exploration) -> int:
        """Returns the result's id in the ledger."""
        from chaostrace.store.ledger import Ledger
        from chaostrace.traces.store import TraceStore

        TraceStore(store).add(span for runs in self.cases for trace in runs.traces.values() for span in trace.spans)
        plan = str(self.options.plan_path) if self.options.plan_path and isinstance(self.subject, Program) else None
        how = {"flags": list(self.options.flags), "is_function": not isinstance(self.subject, Program)}
        record = json.dumps(report.model_dump(mode="json") | how)
        return Ledger(store).add_experiment(
            "run" if isinstance(report, Result) else "explore", self.subject_name, plan, record
        )


class CaseRuns:
    """The runs of one case. Its golden run is made first, and more clean runs when a verdict needs them."""

    def __init__(self, campaign: Campaign, case: Case) -> None:
        self.campaign, self.case = campaign, case
        self.name = case.name and campaign.censor.secrets.redact(case.name)
        self.replies = Replies(case, campaign.takes, campaign.sandbox.matcher, offline=bool(campaign.options.replay))
        self.tools: dict[str, Recording] = {}
        """For the cassette: what the tools gave in each run."""
        self._worlds = Worlds(
            campaign.plan, case, campaign.sandbox.matcher, campaign.recorded_tools, is_live=campaign.options.live
        )
        self._replays = itertools.count(1)
        self.reference = Reference()
        self.clean_runs = 0
        """How many were made after the golden run."""
        self.has_failed = False
        """Whether its golden run did."""
        self.met_outage = False
        self.traces: dict[str, Trace] = {}
        """What the store should keep."""
        self.attribution = Attribution()
        """Of all its runs together."""
        self._void: Reason | None = None
        """Why a clean run could teach nothing."""
        self._golden_shares = False
        self._golden_views: Views | None = None
        self._lock = threading.Lock()

    def announce(self, step: str) -> None:
        told = f"{self.name}: {step}" if self.name else step
        self.campaign.options.announce(self.campaign.censor.secrets.redact(told))

    def begin(self) -> Result | None:
        """Make the golden run. If it fails, that is the case's result."""
        self.announce("golden run")
        setting = Setting(deadline_of(self.campaign.plan, self.case) or GOLDEN_SECONDS)
        golden = self._execute(self.trial(()), self.replies.golden_label, setting)
        self.reference = Reference((golden,))
        if (outcome := stated_outcome(golden)).verdict == "tolerated":
            self._worlds.learn(golden)
            if len(self.campaign.cases) == 1:
                self.campaign.check_names(is_final=False)
            return None
        self.has_failed, views = True, self._views(golden)
        self._keep(trace := views.own or views.recorded)
        return golden_failure(self.campaign.plan, golden, outcome, trace, self.campaign.censor)

    @property
    def golden(self) -> Run:
        return self.reference.runs[0]

    @property
    def has_consent(self) -> bool:
        """To repeat its writes. A plan that resets or checks the state shows that its author knows of them."""
        plan = self.campaign.plan
        return bool(self.campaign.may_repeat_writes or plan.setup or plan.teardown or self.case.expect.invariant)

    def trial(self, rules: Sequence[Rule], repeat: int = 0, *, needs_every_rule: bool = False) -> Trial:
        plan = self.campaign.plan
        own = StackPlan(seed=plan.seed + repeat, rules=tuple(rules), tools=plan.tools, writes=plan.writes)
        return Trial(self.case, own, needs_every_rule)

    def execute(self, trial: Trial, *, is_fresh: bool = False) -> Run:
        label = self.replies.label_of(trial.plan, is_fresh=is_fresh or self.campaign.options.live)
        return self._execute(trial, label, Setting(self._deadline_for(trial.plan), self.golden))

    def replay(self, incident: Recording) -> Run:
        """With no rule and no golden run. Each one asks a live model afresh."""
        label = self.replies.clean_label(next(self._replays)) or self.replies.golden_label
        setting = Setting(deadline_of(self.campaign.plan, self.case) or GOLDEN_SECONDS)
        return self._execute(self.trial(()), label, setting, incident)

    def judge(self, run: Run, most_clean_runs: float = math.inf) -> Outcome:
        """`most_clean_runs` bounds those after the golden run."""
        with self._lock:
            while may_be_noise(run, outcome := judge(run, self.reference)):
                made, asked = self.clean_runs + 1, self.campaign.plan.clean_runs
                is_enough = has_learnt_enough(outcome, self.reference, made, asked) or (
                    made >= (asked or CLEAN_RUNS) and not self.has_consent and bool(deeds_of(self.golden))
                )
                is_cut_short = not is_enough and self.clean_runs >= most_clean_runs
                if is_cut_short and may_be_wording(outcome) and answers_vary(self.reference.runs):
                    return replace(outcome, unsure=_TOO_FEW_FOR_WORDING)
                if is_enough or is_cut_short or not self.add_clean_run(must_teach=True):
                    if self._void and len(self.reference.runs) == 1:
                        return replace(outcome, unsure=("no second clean run could be made: ", *self._void))
                    break
            return outcome

    def add_clean_run(self, *, must_teach: bool = False) -> bool:
        """False if a cassette has no more to give. Past the usual number, it only counts towards a rate."""
        if (label := self.replies.clean_label(self.clean_runs + 1)) is None:
            return False
        self.clean_runs += 1
        self.announce(f"clean run {self.clean_runs + 1}")
        trial, known = self.trial(()), self.reference
        run = self._execute(trial, label, Setting(self._deadline_for(trial.plan), self.golden))
        if doubts := stated_outcome(run).doubts:
            self._void = doubts[0]
        elif must_teach or len(known.runs) < (self.campaign.plan.clean_runs or CLEAN_RUNS):
            self.reference = replace(known, runs=(*known.runs, run))
        else:
            self.reference = replace(known, others=(*known.others, assess(run, known)))
        return True

    def result(self, run: Run, outcome: Outcome) -> Result:
        golden = self.reference.golden
        if golden and self._golden_views is None:
            self._golden_views = self._views(golden)
        examined = examine(self._views(run), self._golden_views, cut_short=run.finish.timed_out)
        self._keep(examined.trace, examined.reference)
        result = result_of(self.campaign.plan, run, outcome, golden, examined, self.campaign.censor)
        clean_writes = tuple(writes_in(each, self.campaign.censor) for each in self.reference.runs)
        return result.model_copy(update={"clean_writes": clean_writes})

    def release(self) -> None:
        """Free what only further runs would need, since a suite may have thousands of cases."""
        self.reference, self._golden_views = Reference(), None
        if not self.campaign.options.record:
            self.replies.forget()

    def _execute(self, trial: Trial, label: str, setting: Setting, incident: Recording | None = None) -> Run:
        campaign, options = self.campaign, self.campaign.options
        if not options.hosting.attached:
            new_world = partial(self._worlds.for_run, label, self.replies.golden_label, incident or options.incident)
            setting = replace(setting, new_tape=partial(self._tape, label), new_world=new_world)
        attempt = campaign.sandbox.execute(campaign.subject, trial, setting)
        run, seen, recorded = attempt.run, attempt.attribution, attempt.tape.recorded if attempt.tape else []
        if run.unkept and setting.golden is None:
            raise cannot_keep(run.unkept)
        self.attribution.add(seen)
        if setting.golden is None:
            self._golden_shares = bool(seen.left_alone)
        elif not self._golden_shares and seen.own_requests & seen.untraced_requests:
            run = replace(run, doubts=(*run.doubts, _UNTRACED_RETRY))
        campaign.note(run)
        if options.budget:
            for usage in filter(None, map(usage_of, recorded)):
                options.budget.charge(*usage)
        if not run.cassette_misses and any(outages(run, setting.golden)):
            self.met_outage = True
            return run
        is_paid_for = bool(options.record or options.budget)
        if is_paid_for or setting.golden is None:
            self.replies.keep(recorded)
        if options.record:
            self.tools[label] = tools_of(run)
        if is_paid_for and recorded and campaign.censor.keeps_content:
            campaign.journal.add(Entry(takes=fit_to_store(recorded, campaign.censor.secrets)))
        return run

    def _tape(self, label: str) -> Tape:
        """Offline, replies come at once, unless time is what the plan tests."""
        tape, plan = self.replies.tape(label), self.campaign.plan
        is_timed = any(rule.effect.delay_seconds() or rule.effect.outage_seconds() for rule in plan.rules)
        tape.keeps_pace = not tape.offline or is_timed or bool(deadline_of(plan, self.case))
        return tape

    def _deadline_for(self, plan: Plan) -> float:
        """Long enough for every planned delay, for some retries, and for sharing the cores with the other jobs."""
        golden, delays = self.golden, 0.0
        for rule in plan.rules:
            matches = sum(rule.subject(record.call) is not None for record in golden.records) + _RETRIES
            delays += rule.effect.delay_seconds() * (rule.times or (1 if rule.call else matches))
        crowding = math.ceil(self.campaign.sandbox.jobs / (os.cpu_count() or 1))
        usual = SPARE_SECONDS + (_TIMES_GOLDEN + crowding - 1) * golden.finish.seconds
        return deadline_of(self.campaign.plan, self.case) or usual + delays

    def _views(self, run: Run) -> Views:
        views = views_of(run, self.campaign.subject_name, self.campaign.censor)
        self._keep(views.own)
        return views

    def _keep(self, *traces: Trace | None) -> None:
        self.traces |= {trace.trace_id: trace for trace in traces if trace}


@contextmanager
def open_campaign(plan: PlanFile, subject: Subject, options: Options, work: str = "") -> Iterator[Campaign]:
    """Checks the plan and the options before anything runs. `work` names the journal, if the command keeps one."""
    if plan.recording and not options.incident:
        from chaostrace.runner.recordings.loading import load_recording

        if not Path(plan.recording).exists():
            raise ChaostraceError(f"there is no recording {plan.recording}. `chaostrace replay --out` writes one")
        options = replace(options, incident=load_recording(plan.recording, Path(), needs_model=not options.live)[0])
    options.check(plan, subject)
    cassette, incident = load_cassette(options.replay) if options.replay else Cassette(), options.incident
    offline = options.replay is not None or bool(incident and not options.live)
    with open_sandbox(
        plan, options.plan_path, options.hosting, options.announce, offline=offline, incident=incident
    ) as sandbox:
        if options.store:
            from chaostrace.traces.store import TraceStore

            TraceStore(options.store).add([])
        for text in (subject.name, *(turn for case in options.cases for turn in case.turns)):
            sandbox.censor.secrets.find(text)
        yield Campaign(sandbox, subject, options, cassette, work)


def _case_of(plan: PlanFile, incident: Recording | None) -> Case:
    turns = incident.turns if incident else ()
    return Case(plan.expect, turns, is_conversation=len(turns) > 1)


def deadline_of(plan: PlanFile, case: Case) -> float | None:
    return plan.deadline_seconds or case.expect.max_seconds


def _noting(report: Report, *notes: str) -> Report:
    return report.model_copy(update={"notes": (*report.notes, *notes)})
