"""Searches for the faults that break a program on one case."""

import itertools
import json
import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from chaostrace.chaos.plan import Rule
from chaostrace.common.display import counted
from chaostrace.common.seeding import stable_hash, stable_rng
from chaostrace.errors import ChaostraceError
from chaostrace.runner.campaign import CaseRuns
from chaostrace.runner.descriptions import calls_seen, describe_rule
from chaostrace.runner.journal import Entry
from chaostrace.runner.judge.noise import met_trouble
from chaostrace.runner.model import Run
from chaostrace.runner.output.functions import found_in, missed_in
from chaostrace.runner.output.hints import unreached
from chaostrace.runner.output.result import Exploration
from chaostrace.runner.output.schema import Cell
from chaostrace.runner.output.serialiser import judged_keys, redacted, told
from chaostrace.runner.strategies.explore.candidates import candidates
from chaostrace.runner.strategies.explore.consent import unasked_writes
from chaostrace.runner.strategies.explore.failures import Group
from chaostrace.runner.strategies.explore.findings import Tried
from chaostrace.runner.strategies.explore.shrinking import Rules, most_runs

_PERSISTENT = (3, 10)
"""One more than the retries that the SDKs make by default, and then an outage that outlasts any retries."""
_MOST_MISSES = 3
_COMBINATION_SHARE = 4
_LOOKAHEAD = 4
"""How many runs for each job may be queued, so that one slow run does not leave the other jobs idle."""
_SHRINKING_MARGIN = 2
NOTHING_TO_TRY = "the golden run made no call that these faults apply to"

_Aim = tuple[str, str, int | None]
"""A fault, its target, and how many calls in a row it hits."""


class Explorer:
    """Explores one case. `budget` is the total number of runs, including the clean ones.

    With several jobs, runs that are sure to be needed are started early. A run is counted when its result is taken, so
    the search goes the same way with any number of jobs.
    """

    def __init__(self, runs: CaseRuns, budget: int, *, is_thorough: bool) -> None:
        self._runs, self._budget = runs, budget
        self._campaign, self._plan, self._spending = runs.campaign, runs.campaign.plan, runs.campaign.options.budget
        self._is_thorough = is_thorough
        """Whether a failure may turn out to be a known one, and so is no reason to skip or to group anything."""
        self._faulted_runs = 0
        self._lock = threading.Lock()
        self._started: dict[str, Future[Run]] = {}
        self._untried: deque[Rules] = deque()
        """What must be tried before the search can pass."""
        self._other_forms: list[Rules] = []
        self._cells: list[Cell] = []
        self._groups: dict[object, Group] = {}
        self._survived: list[Rule] = []
        self._retried: list[Rule] = []
        self._hung: set[tuple[str, str]] = set()
        self._reached: set[_Aim] = set()
        self._missed: dict[_Aim, list[bool]] = defaultdict(list)
        """For each run that never made the call that a fault was aimed at, whether it called that target at all."""
        self._gaps: list[str] = []
        self._notes: list[str] = []
        self._halted: str | None = None

    def begin(self, faults: Sequence[str]) -> None:
        """Make the golden run, and list what to try."""
        runs = self._runs
        if self._spending and self._spending.stop_notice:
            return
        if failed := runs.begin():
            self._gaps, self._notes = list(failed.reasons), list(failed.hints)
            return
        if refusal := unasked_writes(runs, runs.golden):
            raise ChaostraceError(refusal)
        self._notes += found_in(runs.golden)
        self._notes += missed_in(self._plan, runs.golden)
        sites = list(candidates(runs.golden.records, faults, self._plan, self._campaign.censor.glob))
        self._gaps += [NOTHING_TO_TRY] * (not sites)
        self._untried += [
            (each.rule,) for each in sorted(sites, key=lambda s: not s.is_first_call) if each.is_first_form
        ]
        self._other_forms = [(site.rule,) for site in sites if not site.is_first_form]

    def search(self, pool: ThreadPoolExecutor) -> None:
        if not self._untried:
            return
        # Shrinking seldom uses all the runs reserved for it, so the search resumes with the rest.
        while self._untried and (self._can_search() or self._shrink_new_failures()):
            self._try_in_turn(self._untried, pool)
        mixed = itertools.chain.from_iterable(itertools.zip_longest(self._combinations(), self._other_forms))
        self._try_in_turn(deque(filter(None, mixed)), pool, is_needed=False)
        self._shrink_new_failures()
        missed = {place: all(was_called) for place, was_called in self._missed.items() if place not in self._reached}
        if never_fired := sum(missed.values()):
            self._gaps.append(f"{counted(never_fired, 'fault')} never fired, as the program made other calls")
        if optional := [f"{fault} on {target}" for (fault, target, _), is_usual in missed.items() if not is_usual]:
            listed = ", ".join(dict.fromkeys(optional))
            self._notes.append(f"The program makes some calls only now and then, so these never fired: {listed}.")

    def report(self, folder: Path) -> Exploration:
        """What it has found so far. Its reasons say why it is incomplete, and its verdict is settled later."""
        stopped, golden = self._halted or (self._spending and self._spending.stop_notice), self._runs.reference.golden
        goldens = [each.golden for each in self._campaign.cases if each.reference.runs]
        hints = (
            unreached(self._plan, golden, self._campaign.censor.name, goldens)
            if golden and not self._runs.has_failed
            else ()
        )
        return Exploration(
            verdict="inconclusive",
            accepted=False,
            reasons=(*["not every fault was tried at every call"] * bool(self._untried and not stopped), *self._gaps),
            stopped=stopped or None,
            runs=self._count if golden else 0,
            untried=len(self._untried),
            calls_seen=calls_seen(golden.records if golden else (), self._campaign.censor.name),
            matrix=tuple(self._cells),
            failures=tuple(group.failure(self._runs, folder) for group in self._groups.values()),
            notes=(*hints, *self._notes),
        )

    @property
    def _count(self) -> int:
        return 1 + self._runs.clean_runs + self._faulted_runs

    def _key(self, rules: Rules) -> str:
        """A hash, since a rule's target may hold content."""
        case = self._runs.case
        trial = (case.name, case.expect.model_dump_json(), json.dumps([rule.written() for rule in rules]))
        return f"{case.key} {stable_hash(*trial):08x}{stable_hash(trial):08x}"

    def _run(self, rules: Rules, doing: str = "") -> Tried:
        runs = self._runs
        with self._lock:
            self._faulted_runs += 1
            runs.announce(
                f"run {self._count} of at most {self._budget}: {doing}{' + '.join(map(describe_rule, rules))}"
            )
        started = self._started.pop(self._key(rules), None)
        run = started.result() if started else runs.execute(runs.trial(rules))
        self._halt_if_unasked(run)
        spare = 0 if self._halted else self._budget - self._count
        outcome = runs.judge(run, min(runs.clean_runs + spare, max(self._budget // 3, 1)))
        for clean in runs.reference.runs[1:]:
            self._halt_if_unasked(clean)
        return Tried(run, outcome)

    def _halt_if_unasked(self, run: Run) -> None:
        self._halted = self._halted or unasked_writes(self._runs, run)

    def _try_in_turn(self, waiting: deque[Rules], pool: ThreadPoolExecutor, *, is_needed: bool = True) -> None:
        while waiting and self._can_search():
            for rules in self._sure_to_run(waiting) if self._campaign.sandbox.jobs > 1 else ():
                if self._key(rules) not in self._started:
                    self._started[self._key(rules)] = pool.submit(self._runs.execute, self._runs.trial(rules))
            further = self._try(waiting[0])
            waiting.popleft()
            waiting.extend(further if is_needed else ())

    def _sure_to_run(self, waiting: Iterable[Rules]) -> Iterator[Rules]:
        """The next runs that will be made even if each one before them fails, or hangs."""
        may_fail: list[Rules] = []
        may_hang = set(self._hung)
        for rules in itertools.islice(waiting, _LOOKAHEAD * self._campaign.sandbox.jobs):
            if not self._can_search(may_fail):
                return
            if may_hang.isdisjoint(_places(rules)) and self._key(rules) not in self._campaign.journal:
                yield rules
            may_fail.append(rules)
            may_hang |= _places(rules) if len(rules) == 1 and not self._is_thorough else set()

    def _can_search(self, after: Sequence[Rules] = ()) -> bool:
        """Whether runs are left for searching. Up to a third of the budget is reserved for shrinking."""
        failing = (*(group.smallest.rules for group in self._unshrunk()), *after)
        return self._can_run(len(after) + min(sum(map(most_runs, failing)), self._budget // 3))

    def _can_run(self, held_back: int = 0) -> bool:
        """A failure needs a second clean run, so there is always room for one."""
        has_runs = self._count + held_back + (not self._runs.clean_runs) < self._budget
        return has_runs and not self._halted and (self._spending is None or self._spending.allows_more())

    def _try(self, rules: Rules) -> Sequence[Rules]:
        """Returns what to try next: a longer outage after a retry, or any call of the target after a miss."""
        # A run that hangs costs a whole deadline, so a fault that failed so is not tried on the same target again.
        if not self._hung.isdisjoint(_places(rules)):
            return []
        misses = len(self._missed.get(_aim(rules[0]), ()))
        if entry := self._campaign.journal.take(self._key(rules)):
            self._faulted_runs += 1
            cell, was_retried = Cell.model_validate(entry.result), entry.result["was_retried"]
        else:
            cell, was_retried = self._made(rules)
        self._cells.append(cell)
        rule, *others = rules
        if len(self._missed.get(place := _aim(rule), ())) > misses:
            may_fire = place not in self._reached and misses + 1 < _MOST_MISSES
            return [(rule.but(turn=None, call=1),)] * may_fire
        self._reached.update([place] * (not others))
        if not others and cell.problem == "hang" and not (cell.accepted or self._is_thorough):
            self._hung |= _places(rules)
        if others or cell.verdict != "tolerated":
            return []
        was_retried = was_retried and rule.effect.times == 1
        self._survived += rules * (rule.times is None)
        self._retried += rules * (was_retried and rule.times is None)
        return [(rule.but(times=times),) for times in _PERSISTENT if was_retried and times > (rule.times or 1)][:1]

    def _made(self, rules: Rules) -> tuple[Cell, bool]:
        """The cell, and whether the program tried the call again. Only one that passes is kept for `--resume`."""
        run, outcome = tried = self._run(rules)
        censor = self._campaign.censor
        if len(rules) == 1 and not (run.injections or outcome.doubts):
            anywhere = rules[0].but(turn=None)
            self._missed[_aim(rules[0])].append(any(anywhere.subject(each.call) for each in run.records))
        keys = judged_keys(outcome, self._runs.case, self._plan.accepted, censor)
        keys["accepted"] = tried.is_accepted(self._plan.accept)
        # At worst it is a blind spot, so it can hide no failure.
        keys["sound"] |= self._plan.accept is None and outcome.is_blind and not outcome.doubts
        cell = Cell(
            **keys,
            rules=tuple(rule.written() for rule in rules),
            seconds=round(run.finish.seconds, 3),
            case=self._runs.name,
            clauses=tuple(dict.fromkeys(told(each.clause, censor) for each in outcome.breaches if not each.is_loud)),
            problem=outcome.worst and outcome.worst.kind,
        )
        usual = sum(rules[0].subject(each.call) is not None for each in self._runs.golden.records)
        last_hit = (rules[0].call or 1) + (rules[0].times or 1) - 1
        was_retried = run.matches.get(0, 0) > max(usual, last_hit) and met_trouble(run)
        if cell.accepted:
            kept = redacted(cell, censor.secrets).model_dump(mode="json") | {"was_retried": was_retried}
            self._campaign.journal.add(Entry(key=self._key(rules), result=kept))
        elif cell.verdict not in ("inconclusive", "tolerated"):
            key = (tried.fix, frozenset(_places(tried.fired)) if self._is_thorough else None)
            if (group := self._groups.setdefault(key, Group(tried))).smallest is not tried:
                group.others.append(tried.fired)
        return cell, was_retried

    def _combinations(self) -> list[Rules]:
        """Combine rules that were each tolerated alone. Half of the combinations put a second fault on a retry."""
        rng = stable_rng(self._plan.seed, "combinations")
        most, survived = self._budget // _COMBINATION_SHARE, self._survived
        on_retries: list[Rules] = [
            (first, second.but(call=(first.call or 1) + 1))
            for first in self._retried
            for second in survived
            if (second.target, second.turn, second.call) == (first.target, first.turn, first.call)
            and second.fault != first.fault
        ]
        chosen = rng.sample(on_retries, min(len(on_retries), -(-most // 2)))
        by_call: dict[object, list[Rule]] = defaultdict(list)
        for rule in survived:
            by_call[rule.target, rule.turn, rule.call].append(rule)
        while len(chosen) < most and len(by_call) > 1:
            calls = rng.sample(list(by_call.values()), min(rng.choice((2, 2, 3)), len(by_call)))
            chosen.append(tuple(map(rng.choice, calls)))
        return list({frozenset(map(describe_rule, rules)): rules for rules in chosen}.values())

    def _unshrunk(self) -> list[Group]:
        return [group for group in self._groups.values() if group.is_shrunk is None]

    def _shrink_new_failures(self) -> bool:
        def shrink(group: Group) -> None:
            group.shrink(lambda rules: self._run(rules, "shrinking to ") if self._can_run() else None)

        new = self._unshrunk()
        # Failures compete for a short budget, so they are shrunk side by side only if it is ample.
        needed = _SHRINKING_MARGIN * sum(most_runs(group.smallest.rules) for group in new)
        each = self._campaign.sandbox.side_by_side if self._count + needed < self._budget else map
        return bool(list(each(shrink, new)))


def _aim(rule: Rule) -> _Aim:
    return rule.fault, rule.target, rule.times


def _places(rules: Rules) -> set[tuple[str, str]]:
    return {(rule.fault, rule.target) for rule in rules}
