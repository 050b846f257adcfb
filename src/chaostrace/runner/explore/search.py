"""Searches for the faults that break a program."""

import itertools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.files import check_writable
from chaostrace.runner.experiment import Experiment, Options, open_experiment
from chaostrace.runner.explore.candidates import candidates, default_faults
from chaostrace.runner.explore.checkpoint import Checkpoint, Tried
from chaostrace.runner.explore.plan_writing import write_plan
from chaostrace.runner.explore.shrinking import Rules, most_runs, shrink
from chaostrace.runner.output.descriptions import calls_seen, describe_rule
from chaostrace.runner.records import WORST_FIRST
from chaostrace.runner.result_builder import repeated_unchecked, repeats_note, unreached
from chaostrace.runner.results import Cell, Exploration, Failure
from chaostrace.runner.subjects.base import Subject
from chaostrace.runner.verdict import JudgedRun
from chaostrace.seeding import stable_rng

_PERSISTENT = 3
"""One more than the retries that the SDKs make by default."""
_COMBINATION_SHARE = 4


@dataclass(frozen=True)
class Search:
    folder: Path
    """Where the shrunk plans go."""
    budget: int
    """The total number of runs, including the two clean ones."""
    faults: Sequence[str] = ()


def explore(plan: PlanFile, subject: Subject, options: Options, search: Search) -> Exploration:
    general = tuple(Rule(fault=fault) for fault in search.faults or default_faults(plan.rules))
    check_writable(search.folder / "plan.yaml")
    with open_experiment(plan.model_copy(update={"rules": ()}), subject, options) as experiment:
        experiment.harness.prepare_for(Plan(rules=general))
        checkpoint = Checkpoint.of(options.store or search.folder, experiment.plan, subject.name)
        experiment.takes += checkpoint.takes
        notes = ["The plan's own rules were not used. `chaostrace run` carries them out."] * bool(plan.rules)
        notes += [f"It went on from an earlier stop, with {len(checkpoint.passed)} runs kept."] * bool(
            checkpoint.passed
        )
        found = _Explorer(experiment, options, search, subject, checkpoint).explore([rule.fault for rule in general])
        if found.stopped:
            checkpoint.save(experiment.takes if plan.capture_content else (), experiment.harness.censor.secrets)
        else:
            checkpoint.remove()
        return experiment.stored(found.model_copy(update={"notes": (*found.notes, *notes)}))


class _Explorer:
    def __init__(
        self, experiment: Experiment, options: Options, search: Search, subject: Subject, checkpoint: Checkpoint
    ) -> None:
        self._passed = checkpoint.passed
        self._kept = 0
        self._repeated: set[str] = set()
        self._experiment, self._options, self._search, self._subject = experiment, options, search, subject
        self._plan = experiment.plan
        self._cells: list[Cell] = []
        self._failures: dict[object, JudgedRun] = {}
        self._smallest: dict[object, tuple[JudgedRun, bool]] = {}
        """Each failure after shrinking, and whether shrinking finished."""
        self._survived: list[Rule] = []
        self._retried: list[Rule] = []
        self._hung: set[tuple[str, str]] = set()
        self._our_errors: list[str] = []

    def explore(self, faults: Sequence[str]) -> Exploration:
        experiment = self._experiment
        if failed := experiment.failed_golden():
            return self._inconclusive(failed.reasons, failed.hints)
        sites = list(candidates(experiment.golden.observed.records, faults))
        if not sites:
            reason = "the golden run made no call that these faults apply to"
            return self._inconclusive([reason], list(unreached(self._plan, experiment.golden)))
        self._options.announce("second run with no fault")
        control = experiment.run(Plan(seed=self._plan.seed))
        if control.verdict != "tolerated":
            hint = "State a promise in expect that every healthy run keeps, and reset the state in setup."
            return self._inconclusive(
                [f"a second run with no fault failed: {each}" for each in control.reasons], [hint]
            )

        untried = [site.rule for site in sorted(sites, key=lambda site: not site.is_first_call) if site.is_first_form]
        # Shrinking seldom uses all the runs reserved for it, so the search resumes with the rest.
        while untried and (self._can_search() or self._shrink_new_failures()):
            if self._can_search():
                self._try((untried.pop(0),))
        others = ((site.rule,) for site in sites if not site.is_first_form)
        persistent = [(rule.but(times=_PERSISTENT),) for rule in self._retried]
        mixed = itertools.chain.from_iterable(itertools.zip_longest(self._combinations(), others))
        for rules in filter(None, itertools.chain(persistent, mixed)):
            if not self._can_search():
                break
            self._try(rules)
        return self._report(self._shrunk_failures(), len(untried))

    def _can_search(self) -> bool:
        """Whether runs are left for searching. Up to a third of the budget is reserved for shrinking."""
        held = sum(most_runs(judged.observed.plan.rules) for _, judged in self._new_failures())
        return self._can_run(min(held, self._search.budget // 3))

    def _can_run(self, held_back: int = 0) -> bool:
        has_runs = self._runs + held_back < self._search.budget
        return has_runs and (self._options.budget is None or self._options.budget.allows_more())

    @property
    def _runs(self) -> int:
        return self._experiment.runs + self._kept

    def _run(self, rules: Rules, doing: str) -> JudgedRun:
        words = " + ".join(map(describe_rule, rules))
        self._options.announce(f"run {self._runs + 1} of at most {self._search.budget}: {doing}{words}")
        return self._experiment.run(Plan(seed=self._plan.seed, rules=rules))

    def _try(self, rules: Rules) -> None:
        # A run that hangs costs a whole deadline, so the same fault is not tried on the same target again.
        if any((rule.fault, rule.target) in self._hung for rule in rules):
            return
        key = json.dumps([rule.written() for rule in rules], sort_keys=True)
        self._kept += key in self._passed
        made = self._passed.get(key) or self._made(rules)
        self._cells.append(made.cell)
        if made.cell.accepted:
            self._passed[key] = made
        if len(rules) == 1 and made.timed_out:
            self._hung.add((rules[0].fault, rules[0].target))
        if len(rules) == 1 and made.cell.verdict == "tolerated" and rules[0].times is None:
            self._survived += rules
            self._retried += rules * (made.was_retried and rules[0].effect.times == 1)

    def _made(self, rules: Rules) -> Tried:
        judged = self._run(rules, "")
        self._our_errors += judged.our_errors
        # One rule of a combination may end the run before another's call comes.
        is_void = bool(judged.our_errors) or len(judged.idle_rules) == len(rules)
        verdict = "inconclusive" if is_void else judged.outcome
        cell = Cell(
            rules=tuple(rule.written() for rule in rules),
            verdict=verdict,
            accepted=judged.is_accepted(verdict, self._plan.accept),
            reasons=judged.reasons if is_void else tuple(judged.failings()),
            seconds=round(judged.observed.finish.seconds, 3),
        )
        self._repeated.update(repeated_unchecked(self._plan, judged) if cell.accepted else ())
        if not is_void and not cell.accepted:
            self._failures.setdefault(_identity(judged), judged)
        usual = sum(rules[0].subject(each.call) is not None for each in self._experiment.golden.observed.records)
        return Tried(cell, judged.observed.matches[0] > usual, judged.observed.finish.timed_out)

    def _combinations(self) -> list[Rules]:
        """Combine rules that were each tolerated alone. Half of the combinations put a second fault on a retry."""
        rng = stable_rng(self._plan.seed, "combinations")
        most, survived = self._search.budget // _COMBINATION_SHARE, self._survived
        on_retries: list[Rules] = [
            (first, second.but(call=(first.call or 1) + 1))
            for first in self._retried
            for second in survived
            if (second.target, second.call) == (first.target, first.call) and second.fault != first.fault
        ]
        chosen = rng.sample(on_retries, min(len(on_retries), -(-most // 2)))
        by_call: dict[object, list[Rule]] = defaultdict(list)
        for rule in survived:
            by_call[rule.target, rule.call].append(rule)
        while len(chosen) < most and len(by_call) > 1:
            calls = rng.sample(list(by_call.values()), min(rng.choice((2, 2, 3)), len(by_call)))
            chosen.append(tuple(map(rng.choice, calls)))
        return list({frozenset(map(describe_rule, rules)): rules for rules in chosen}.values())

    def _new_failures(self) -> list[tuple[object, JudgedRun]]:
        return [(identity, judged) for identity, judged in self._failures.items() if identity not in self._smallest]

    def _shrink_new_failures(self) -> bool:
        new = sorted(self._new_failures(), key=lambda each: WORST_FIRST.index(each[1].outcome))
        self._smallest |= {identity: self._shrunk(judged) for identity, judged in new}
        return bool(new)

    def _shrunk_failures(self) -> list[Failure]:
        self._shrink_new_failures()
        distinct: dict[object, tuple[JudgedRun, bool]] = {}
        for smallest, is_shrunk in sorted(self._smallest.values(), key=lambda each: WORST_FIRST.index(each[0].outcome)):
            distinct.setdefault(_identity(smallest), (smallest, is_shrunk))
        return [self._failure(judged, is_shrunk) for judged, is_shrunk in distinct.values()]

    def _shrunk(self, found: JudgedRun) -> tuple[JudgedRun, bool]:
        smallest, is_shrunk = found, True

        def still_fails(rules: Rules) -> bool:
            nonlocal smallest, is_shrunk
            if not self._can_run():
                is_shrunk = False
                return False
            judged = self._run(rules, "shrinking to ")
            is_same = not judged.our_errors and len(judged.idle_rules) < len(rules) and judged.manner == found.manner
            is_same = is_same and len(judged.idle_rules) <= len(smallest.idle_rules)
            smallest = judged if is_same else smallest
            return is_same

        shrink(found.observed.plan.rules, still_fails)
        return smallest, is_shrunk

    def _failure(self, judged: JudgedRun, is_shrunk: bool) -> Failure:
        rules = _fired(judged)
        plan = self._plan.model_copy(update={"rules": rules})
        path, text = write_plan(self._search.folder, plan, judged.outcome, self._subject.name, judged.censor.secrets)
        written = tuple(rule.written() for rule in rules)
        result = self._experiment.result(judged)
        result = result.model_copy(update={"verdict": judged.outcome, "reasons": tuple(judged.failings())})
        return Failure(
            verdict=judged.outcome, rules=written, shrunk=is_shrunk, plan=str(path), plan_text=text, result=result
        )

    def _report(self, failures: Sequence[Failure], untried: int) -> Exploration:
        matrix = sorted(self._cells, key=lambda cell: WORST_FIRST.index(cell.verdict))
        verdicts = [failure.verdict for failure in failures] or [cell.verdict for cell in matrix] or ["inconclusive"]
        stopped = self._options.budget.stop_notice if self._options.budget else None
        verdict = "inconclusive" if (self._our_errors or stopped) and not failures else verdicts[0]
        idle = ["no fault had an effect"] * (verdicts[0] == "inconclusive" and not self._our_errors and not stopped)
        return Exploration(
            verdict=verdict,
            accepted=verdict in self._plan.accept and not failures,
            reasons=(*self._our_errors[:1], *idle),
            stopped=stopped,
            runs=self._runs,
            untried=untried,
            calls_seen=calls_seen(self._experiment.golden.observed.records),
            matrix=tuple(matrix),
            failures=tuple(failures),
            notes=(
                *unreached(self._plan, self._experiment.golden),
                *[repeats_note(self._repeated)] * bool(self._repeated),
            ),
        )

    def _inconclusive(self, reasons: Sequence[str], notes: Sequence[str]) -> Exploration:
        return Exploration(
            verdict="inconclusive",
            accepted=False,
            reasons=tuple(reasons),
            runs=self._runs,
            calls_seen=calls_seen(self._experiment.golden.observed.records),
            notes=tuple(notes),
        )


def _fired(judged: JudgedRun) -> Rules:
    return tuple(rule for index, rule in enumerate(judged.observed.plan.rules) if index not in judged.idle_rules)


def _identity(judged: JudgedRun) -> object:
    """The same faults at the same targets, failing in the same way, are one failure, whichever calls they hit."""
    return judged.manner, frozenset((rule.fault, rule.target) for rule in _fired(judged))
