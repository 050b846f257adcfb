"""An experiment: one golden run, and the faulted runs that are compared with it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from chaostrace.chaos.plan import Plan
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.replay.cassette import GOLDEN, Take, load_cassette, save_cassette
from chaostrace.chaos.replay.tape import Tape
from chaostrace.chaos.replay.usage import usage_of
from chaostrace.errors import ChaostraceError, StoreError
from chaostrace.files import check_writable
from chaostrace.runner.diagnosis import Views, examine, views_of
from chaostrace.runner.harness import Harness, open_harness
from chaostrace.runner.output.descriptions import calls_seen
from chaostrace.runner.records import WORST_FIRST, Repeat
from chaostrace.runner.result_builder import result_of, summary_of, unreached
from chaostrace.runner.results import Exploration, Result
from chaostrace.runner.subjects.base import Subject
from chaostrace.runner.subjects.program import Program
from chaostrace.runner.verdict import JudgedRun
from chaostrace.scoring.intervals import wilson_interval
from chaostrace.seeding import stable_hash
from chaostrace.spending import Budget
from chaostrace.traces.trace import Trace

Report = TypeVar("Report", Result, Exploration)

GOLDEN_SECONDS = 600
SPARE_SECONDS = 15
_TIMES_GOLDEN = 3
_RETRIES = 2


@dataclass(frozen=True)
class Options:
    plan_path: Path | None = None
    store: Path | None = None
    record: Path | None = None
    """Save the model's replies here."""
    replay: Path | None = None
    """Replay the model's replies from this cassette, and never call the model."""
    live: bool = False
    """Call the model in every run, and replay nothing."""
    announce: Callable[[str], None] = lambda _: None
    budget: Budget | None = None
    flags: Sequence[str] = ()
    """The flags that `chaostrace run` needs, besides the plan, to repeat such a run."""


class Experiment:
    def __init__(self, harness: Harness, subject: Subject, options: Options, takes: list[Take]) -> None:
        self.harness = harness
        self.plan = harness.plan
        self.runs = 0
        self.takes = takes
        self.traces: dict[str, Trace] = {}
        """What the store should keep."""
        self._subject, self._options = subject, options

    @cached_property
    def golden(self) -> JudgedRun:
        self._options.announce("golden run")
        return self._run(Plan(seed=self.plan.seed), GOLDEN, deadline_of(self.plan) or GOLDEN_SECONDS, None)

    def run(self, plan: Plan) -> JudgedRun:
        label = f"{stable_hash(plan.seed, [rule.written() for rule in plan.rules]):08x}"
        return self._run(plan, label, deadline_of(self.plan) or self._deadline_for(plan), self.golden)

    def _run(self, plan: Plan, label: str, deadline_seconds: float, golden: JudgedRun | None) -> JudgedRun:
        options = self._options
        offline = options.replay is not None
        tape = Tape(label, () if options.live else self.takes, self.harness.matcher, offline=offline)
        observed = self.harness.observe(
            self._subject, plan, deadline_seconds, tape, golden.observed.finish if golden else None
        )
        self.runs += 1
        if options.budget:
            for usage in filter(None, map(usage_of, tape.recorded)):
                options.budget.charge(*usage)
        if golden is None or options.record or options.budget:
            self.takes += tape.recorded
        return JudgedRun(observed, self.harness.censor)

    def _deadline_for(self, plan: Plan) -> float:
        """Long enough for every planned delay, and for some retries."""
        golden, delays = self.golden.observed, 0.0
        for rule in plan.rules:
            matches = sum(rule.subject(record.call) is not None for record in golden.records) + _RETRIES
            delays += rule.effect.delay_seconds() * (rule.times or (1 if rule.call else matches))
        return SPARE_SECONDS + _TIMES_GOLDEN * golden.finish.seconds + delays

    @cached_property
    def _golden_views(self) -> Views:
        return self._views(self.golden)

    def _views(self, judged: JudgedRun) -> Views:
        views = views_of(judged.observed, self._subject.name, self.harness.censor)
        self._keep(views.own)
        return views

    def _keep(self, *traces: Trace | None) -> None:
        self.traces |= {trace.trace_id: trace for trace in traces if trace}

    def result(self, judged: JudgedRun) -> Result:
        examined = examine(self._views(judged), self._golden_views, cut_short=judged.observed.finish.timed_out)
        self._keep(examined.trace, examined.reference)
        return result_of(self.plan, judged, self.golden, examined)

    def failed_golden(self) -> Result | None:
        """The inconclusive result to report if the golden run failed, or else None."""
        golden = self.golden
        if golden.verdict == "tolerated":
            return None
        trace = self._golden_views.own or self._golden_views.recorded
        self._keep(trace)
        return Result(
            verdict="inconclusive",
            accepted=False,
            reasons=tuple(
                golden.our_errors or (f"the golden run failed, with no fault: {each}" for each in golden.failings())
            ),
            hints=tuple(unreached(self.plan, golden)),
            calls_seen=calls_seen(golden.observed.records),
            golden=summary_of(golden, trace),
        )

    def stored(self, report: Report) -> Report:
        """Store the traces and the result. A store error becomes a note, so that the verdict is not lost."""
        if self._options.store is None:
            return report
        from chaostrace.runner.storing import store_result

        name = self.harness.censor.secrets.redact(self._subject.name)
        plan_path = self._options.plan_path if isinstance(self._subject, Program) else None
        try:
            number = store_result(
                self._options.store, name, plan_path, report, self.traces.values(), self._options.flags
            )
        except StoreError as error:
            return report.model_copy(update={"notes": (*report.notes, f"Nothing was stored: {error}.")})
        return report.model_copy(update={"stored_as": number})


@contextmanager
def open_experiment(plan: PlanFile, subject: Subject, options: Options) -> Iterator[Experiment]:
    """Checks the plan and the options before anything runs."""
    if options.replay and (options.record or options.live):
        raise ChaostraceError("--replay never reaches the model, so it cannot go with --record or --live")
    if (options.record or options.replay) and not any(each.is_model for each in plan.upstreams.values()):
        raise ChaostraceError("a cassette holds a model's replies, and the plan has no openai or anthropic upstream")
    if options.record:
        if not plan.capture_content:
            raise ChaostraceError("a cassette is made of content, so --record cannot go with content capture off")
        check_writable(options.record)
    takes = load_cassette(options.replay) if options.replay else []
    with open_harness(plan, options.plan_path, offline=options.replay is not None) as harness:
        if options.store:
            from chaostrace.runner.storing import check_store

            check_store(options.store)
        harness.censor.secrets.find(subject.name)
        experiment = Experiment(harness, subject, options, takes)
        yield experiment
        # A run that could not reach its model must not replace a good cassette.
        if options.record and experiment.golden.verdict == "tolerated":
            save_cassette(options.record, experiment.takes, harness.censor.secrets)


def deadline_of(plan: PlanFile) -> float | None:
    return plan.deadline_seconds or plan.expect.max_seconds


def run_pair(plan: PlanFile, subject: Subject, options: Options, repeat: int = 1) -> Result:
    """One golden run, and `repeat` faulted ones, each with the next seed. The result is that of the worst."""
    with open_experiment(plan, subject, options) as experiment:
        return experiment.stored(experiment.failed_golden() or _faulted(experiment, options, repeat))


def _faulted(experiment: Experiment, options: Options, repeat: int) -> Result:
    plan = experiment.plan
    repeats: list[Repeat] = []
    worst: JudgedRun | None = None

    def rank(judged: JudgedRun) -> tuple[bool, bool, int]:
        passes = judged.verdict == "inconclusive" or judged.is_accepted(judged.verdict, plan.accept)
        return passes, not judged.our_errors, WORST_FIRST.index(judged.verdict)

    for seed in range(plan.seed, plan.seed + repeat):
        options.announce(f"faulted run {len(repeats) + 1} of {repeat}" if repeat > 1 else "faulted run")
        judged = experiment.run(Plan(seed=seed, rules=plan.rules))
        accepted, seconds = judged.is_accepted(judged.verdict, plan.accept), round(judged.observed.finish.seconds, 3)
        repeats.append(
            Repeat(seed=seed, verdict=judged.verdict, accepted=accepted, reasons=judged.reasons, seconds=seconds)
        )
        worst = min(worst or judged, judged, key=rank)
    assert worst is not None
    result = experiment.result(worst)
    if not plan.rules:
        reason = "the plan has no rules, so nothing was injected. `chaostrace explore` needs none"
        return result.model_copy(
            update={"verdict": "inconclusive", "accepted": False, "reasons": (reason, *result.reasons)}
        )
    counted = [each.accepted for each in repeats if each.verdict != "inconclusive"]
    if repeat == 1 or not counted:
        return result.model_copy(update={"repeats": tuple(repeats)})
    rate, interval = sum(counted) / len(counted), wilson_interval(sum(counted), len(counted))
    return result.model_copy(update={"repeats": tuple(repeats), "pass_rate": rate, "pass_rate_interval": interval})
