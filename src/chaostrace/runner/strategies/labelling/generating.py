"""Makes the labelled cases that a program's benchmark lacks, and stores each as it is made."""

import itertools
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.common.progress import Progress, no_progress
from chaostrace.common.seeding import stable_hash
from chaostrace.errors import ChaostraceError
from chaostrace.models.names import UNKNOWN_MODEL
from chaostrace.runner.campaign import Campaign, CaseRuns
from chaostrace.runner.diagnosis import views_of
from chaostrace.runner.options import Options
from chaostrace.runner.output.functions import missed_in
from chaostrace.runner.output.result import Result
from chaostrace.runner.sandbox.program import Program
from chaostrace.runner.strategies.explore.consent import open_search, unasked_writes
from chaostrace.runner.strategies.labelling.attempts import MOST_ATTEMPTS, Made, Spans, Task, task_id
from chaostrace.runner.strategies.labelling.tying import CALLS
from chaostrace.store.generating import begin_generating, sole_generator, store_attempts
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, REFERENCE, Attempt, Benchmark, control_names
from chaostrace.taxonomy import BENCHMARK_FAULTS, NO_FAULT

_TASKS_IN_A_BLOCK = 50
"""Cases are shuffled for this many tasks at a time, since each task's clean runs stay in memory meanwhile."""
_SPANS = "--spans"
_SCRIPT = re.compile(r"[^-].*\.(py|[cm]?[jt]s|rb|go|jar|dll|sh)")
_NAME_CHARACTERS = 60

_Job = tuple[Task, str, Rule | None]
"""A task, a condition, and the rule to draw from if that is a fault."""


@dataclass(frozen=True)
class Labelling:
    store: Path
    name: str | None = None
    faults: Sequence[str] = ()
    controls: int = 1
    baseline_runs: int = 0
    """The fewest that there should be, references included."""
    spans: Spans | None = None
    resume: bool = False
    note: Callable[[str], None] = lambda _: None

    def conditions(self, plan: Plan) -> dict[str, Rule | None]:
        """A rule of the plan says how its fault is to be injected."""
        planned = {rule.effect.name: rule for rule in plan.rules}
        names = [each for each in self.faults if each != NO_FAULT] if self.faults else BENCHMARK_FAULTS
        asked = {rule.effect.name: rule for rule in (Rule(fault=name) for name in names)}
        rules = {name: planned.get(name, rule) for name, rule in asked.items()} | ({} if self.faults else planned)
        return {**rules, **dict.fromkeys(control_names(self.controls))}


def generate_from(
    plan: PlanFile, program: Program, options: Options, how: Labelling, progress: Progress = no_progress
) -> tuple[Benchmark, str]:
    """Returns the benchmark that the cases are in, and the program's name there."""
    conditions, app = how.conditions(plan), _checked(how.name) if how.name else _name_of(program)
    rules = list(filter(None, conditions.values()))
    with sole_generator(how.store):
        stored = _Stored.find(how, plan.seed, app)
        with open_search(plan, rules, program, replace(options, live=True)) as campaign:
            origin = {"the command": campaign.subject_name, "the plan": plan.model_dump_json()}
            generator = _Generator(campaign, how, app, conditions, stored, progress)
            generator.check({part: f"{stable_hash(text):08x}" for part, text in origin.items()})
            return generator.generate(), app


def _name_of(program: Program) -> str:
    """That of its script or module, or else of the executable."""
    words = program.command
    module = next((word for before, word in itertools.pairwise(words) if before == "-m"), None)
    script = next((word for word in words[1:] if _SCRIPT.fullmatch(word)), words[0])
    return re.sub(r"[^a-z0-9]+", "_", (module or Path(script).stem).lower())[:_NAME_CHARACTERS]


def _checked(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", name) or len(name) > _NAME_CHARACTERS:
        raise ChaostraceError(
            f"--name takes up to {_NAME_CHARACTERS} small letters, digits and underscores, and not {name!r}"
        )
    return name


@dataclass(frozen=True)
class _Stored:
    """What the store already has of this program."""

    benchmark: Benchmark | None = None
    origin: Mapping[str, str] | None = None
    attempts: Sequence[Attempt] = ()

    @classmethod
    def find(cls, how: Labelling, seed: int, app: str) -> "_Stored":
        ledger = Ledger(how.store)
        for benchmark in ledger.benchmarks():
            origins = ledger.origins(benchmark) if (benchmark.profile, benchmark.seed) == ("program", seed) else {}
            if app in origins and not how.resume:
                raise ChaostraceError(
                    f"{how.store} has runs of {app}. If the program is unchanged, add --resume to go on from them. "
                    "For another version, give another --store or --name"
                )
            if app in origins:
                return cls(benchmark, origins[app], [each for each in ledger.attempts(benchmark) if each.app == app])
        return cls()


class _Generator:
    def __init__(
        self,
        campaign: Campaign,
        how: Labelling,
        app: str,
        conditions: Mapping[str, Rule | None],
        stored: _Stored,
        progress: Progress,
    ) -> None:
        self._campaign, self._how, self._app, self._conditions = campaign, how, app, conditions
        self._stored, self._progress, self._lock = stored, progress, threading.Lock()
        self._benchmark, self._origin = stored.benchmark, dict(stored.origin or {})
        self._has_begun = False
        self._done = {
            (each.task, each.condition) for each in stored.attempts if each.condition != REFERENCE or not each.rejection
        }
        self._clean_runs = sum(map(_is_clean_run, stored.attempts))
        self._numbers = {each.task: each.task_number for each in stored.attempts if each.condition != BASELINE}
        free = (number for number in itertools.count() if number not in self._numbers.values())
        for runs in campaign.cases:
            if task_id(runs) not in self._numbers:
                self._numbers[task_id(runs)] = next(free)

    def check(self, origin: Mapping[str, str]) -> None:
        origin = {**origin, **({_SPANS: self._how.spans} if self._how.spans else {})}
        changed = [part for part, now in origin.items() if self._origin.get(part) != now]
        if self._stored.benchmark and changed:
            since = f"{changed[0]} has changed since" if self._origin else "they were imported"
            raise ChaostraceError(
                f"{self._how.store} has runs of {self._app}, and {since}. Give another --store or --name"
            )
        self._origin |= origin

    def generate(self) -> Benchmark:
        is_short = self._clean_runs < self._how.baseline_runs
        cases = [runs for runs in self._campaign.cases if is_short or self._lacking(runs)]
        for start in range(0, len(cases), _TASKS_IN_A_BLOCK):
            tasks = self._tasks(cases[start : start + _TASKS_IN_A_BLOCK])
            jobs: list[_Job] = [
                (task, each, self._conditions[each]) for task in tasks for each in self._lacking(task.runs)
            ]
            # In any fixed order, a run's start time would give its label away.
            seed = self._campaign.plan.seed
            jobs.sort(key=lambda job: stable_hash(seed, job[0].id, job[1]))
            self._carry_out("Cases", jobs)
            lacking = max(self._how.baseline_runs - self._clean_runs, 0)
            more = itertools.islice(itertools.cycle(tasks), lacking)
            self._carry_out("Baseline runs", [(task, BASELINE, None) for task in more])
            for task in tasks:
                task.runs.release()
        for note in self._campaign.sandbox.sharing.notes() if self._campaign.sandbox.jobs > 1 else ():
            self._how.note(note)
        if self._benchmark is None:
            raise ChaostraceError(str(self._stop_notice))
        self._begin(self._benchmark)
        return self._benchmark

    def _lacking(self, runs: CaseRuns) -> list[str]:
        return [each for each in self._conditions if (task_id(runs), each) not in self._done]

    @property
    def _stop_notice(self) -> str | None:
        budget = self._campaign.options.budget
        return None if budget is None or budget.allows_more() else budget.stop_notice

    def _tasks(self, cases: Sequence[CaseRuns]) -> list[Task]:
        """Verdicts need a golden run, so a case that is resumed gets a new one. Its stored reference stays."""
        count = itertools.count(1)

        def begun(runs: CaseRuns) -> tuple[CaseRuns, Result | None] | None:
            found = None if self._stop_notice else self._golden(runs)
            self._progress("Golden runs", next(count), len(cases))
            return found

        self._progress("Golden runs", 0, len(cases))
        results = list(filter(None, self._campaign.sandbox.side_by_side(begun, cases)))
        good, failed = [runs for runs, failure in results if not failure], [each for _, each in results if each]
        if failed and not good and self._benchmark is None:
            raise ChaostraceError(". ".join(each.rstrip(".") for each in (*failed[0].reasons, *failed[0].hints)))
        if good and self._benchmark is None:
            self._benchmark = self._identified(good)
        tasks = []
        for runs, failure in results:
            task = Task(runs, self._app, self._numbers[task_id(runs)], self._spans)
            if (task.id, REFERENCE) in self._done:
                tasks += [] if failure else [task]
                continue
            earlier = sum((each.task, each.condition) == (task.id, REFERENCE) for each in self._stored.attempts)
            self._store([reference := task.reference(earlier, failure.reasons[0] if failure else None)])
            tasks += [] if reference.attempt.rejection else [task]
        return tasks

    def _golden(self, runs: CaseRuns) -> tuple[CaseRuns, Result | None]:
        for attempt in range(MOST_ATTEMPTS):
            runs = self._campaign.start_over(runs) if attempt else runs
            failure = runs.begin()
            if refusal := unasked_writes(runs, runs.golden):
                raise ChaostraceError(refusal)
            if failure is None or self._stop_notice:
                break
        return runs, failure

    def _identified(self, cases: Sequence[CaseRuns]) -> Benchmark:
        """The golden runs show which model the program uses, and whether it traces its own calls."""
        campaign, censor = self._campaign, self._campaign.censor
        calls = [record.call for runs in cases for record in runs.golden.records]
        if not calls:
            raise ChaostraceError(
                "the golden runs made no call that chaostrace could see. Give the program's model as an upstream"
            )
        own = (views_of(runs.golden, self._app, censor).own for runs in cases)
        has_own = any(trace and trace.of_kind(*CALLS) for trace in own)
        if self._how.spans == "own" and not has_own:
            raise ChaostraceError("the program exported no span of a call, so leave out --spans own")
        self._origin.setdefault(_SPANS, "own" if has_own else "proxy")
        whose = "the program's own spans" if self._spans == "own" else "the proxy's record"
        for note in (f"The traces of {self._app} are {whose}.", *missed_in(campaign.plan, cases[0].golden)):
            self._how.note(note)
        models = {call.target for call in calls if call.boundary == "llm" and not call.is_embedding}
        model = " and ".join(sorted(map(censor.name, models))) or UNKNOWN_MODEL
        return Benchmark(seed=campaign.plan.seed, profile="program", model=model)

    @property
    def _spans(self) -> Spans:
        return "own" if self._origin[_SPANS] == "own" else "proxy"

    def _carry_out(self, stage: str, jobs: Sequence[_Job]) -> None:
        count = itertools.count(1)

        def carry_out(job: _Job) -> None:
            task, condition, rule = job
            if not self._stop_notice:
                made = task.case(condition, rule)
                with self._lock:
                    self._store([*made, *task.further_clean_runs()])
                    self._progress(stage, next(count), len(jobs))

        if jobs:
            self._progress(stage, 0, len(jobs))
            self._campaign.sandbox.side_by_side(carry_out, jobs)

    def _store(self, made: Sequence[Made]) -> None:
        assert self._benchmark is not None
        self._begin(self._benchmark)
        kept = [each for each in made if each.attempt.condition != BASELINE or not each.attempt.rejection]
        spans = (span for each in kept if each.trace for span in each.trace.spans)
        store_attempts(self._how.store, self._benchmark, [each.attempt for each in kept], spans)
        self._clean_runs += sum(_is_clean_run(each.attempt) for each in kept)

    def _begin(self, benchmark: Benchmark) -> None:
        if not self._has_begun:
            begin_generating(self._how.store, benchmark, {self._app: self._origin})
            self._has_begun = True


def _is_clean_run(attempt: Attempt) -> bool:
    return attempt.condition in (REFERENCE, BASELINE) and not attempt.rejection
