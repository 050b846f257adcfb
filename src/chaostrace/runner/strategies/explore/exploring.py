"""`explore`: searches each case, and gives one verdict."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from chaostrace.chaos.plan import Rule
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.common.display import counted
from chaostrace.common.files import check_writable, make_store
from chaostrace.errors import ChaostraceError
from chaostrace.runner.descriptions import describe_trial
from chaostrace.runner.model import WORST_FIRST, Case, Kind
from chaostrace.runner.options import Options
from chaostrace.runner.output.result import Exploration, Failure
from chaostrace.runner.output.summary import Summary
from chaostrace.runner.sandbox.subject import Subject
from chaostrace.runner.strategies.explore.candidates import default_faults
from chaostrace.runner.strategies.explore.comparison import compared, load_earlier, places
from chaostrace.runner.strategies.explore.consent import open_search
from chaostrace.runner.strategies.explore.search import NOTHING_TO_TRY, Explorer

RUNS_FOR_A_TURN = 100
_FEWEST_RUNS = 3


@dataclass(frozen=True)
class Search:
    folder: Path
    """Where the shrunk plans go."""
    budget: int | None = None
    """The total number of runs, including the clean ones. The cases share it equally."""
    faults: Sequence[str] = ()
    against: Path | None = None
    """An earlier result, whose failures are known."""
    on_stop: Callable[[Exploration], object] = lambda found: None
    """Is given what was found before a signal or Ctrl-C, which then takes its course."""

    def runs_for(self, cases: Sequence[Case]) -> list[int]:
        """For each case, or for the one that a program without cases has."""
        turns = [len(case.turns) for case in cases] or [1]
        if self.budget is not None and self.budget < _FEWEST_RUNS * len(turns):
            raise ChaostraceError(
                f"the budget must be at least {_FEWEST_RUNS * len(turns)}: two clean runs and a faulted one a case"
            )
        return [RUNS_FOR_A_TURN * each if self.budget is None else self.budget // len(turns) for each in turns]


def explore(plan: PlanFile, subject: Subject, options: Options, search: Search) -> Exploration:
    general = tuple(Rule(fault=fault) for fault in search.faults or default_faults(plan.rules))
    faults, budgets = list(dict.fromkeys(rule.fault for rule in general)), search.runs_for(options.cases)
    earlier = load_earlier(search.against) if search.against else None
    check_writable(search.folder / "plan.yaml")
    notes = ["The plan's own rules were not used. `chaostrace run` carries them out."] * bool(plan.rules)
    with open_search(plan, general, subject, options, "explore") as campaign:
        sandbox = campaign.sandbox
        explorers = [
            Explorer(runs, budget, is_thorough=bool(earlier))
            for runs, budget in zip(campaign.cases, budgets, strict=True)
        ]

        def searched(explorer: Explorer) -> None:
            with sandbox.workers() as pool:
                explorer.search(pool)

        def finished(stopped: str | None = None) -> Exploration:
            if options.store and search.folder.parent == options.store:
                make_store(options.store, search.folder.name)
            parts = {
                runs.name: each.report(search.folder) for runs, each in zip(campaign.cases, explorers, strict=True)
            }
            found = _joined(parts, notes, stopped)
            found = _concluded(compared(found, earlier) if earlier else found)
            return campaign.finished(found, is_whole=not found.stopped)

        try:
            sandbox.side_by_side(lambda explorer: explorer.begin(faults), explorers)
            sandbox.side_by_side(searched, explorers)
        except (KeyboardInterrupt, SystemExit):
            search.on_stop(finished("The search was stopped. Add --resume to go on from here."))
            raise
        return finished()


def _joined(parts: dict[str | None, Exploration], notes: Sequence[str], stopped: str | None) -> Exploration:
    """A case that leads to no call that the faults apply to is no gap, if another case does."""
    has_cells = any(part.matrix for part in parts.values())
    failures: dict[object, Failure] = {}
    for part in parts.values():
        alike = Counter[object]()  # One case may fail in several ways at one place, but cases repeat each other.
        for failure in part.failures:
            alike[key := (failure.verdict, failure.problem, failure.result.blind_spot, places(failure.rules))] += 1
            if (first := failures.setdefault((key, alike[key]), failure)) is not failure:
                failures[key, alike[key]] = first.model_copy(update={"also": first.also + failure.also})
    gaps = [
        f"{name}: {reason}" if name else reason
        for name, part in parts.items()
        for reason in part.reasons
        if not (has_cells and reason == NOTHING_TO_TRY)
    ]
    cells = (cell for part in parts.values() for cell in part.matrix)
    return Exploration(
        verdict="inconclusive",
        accepted=False,
        reasons=tuple(gaps),
        stopped=stopped or next((part.stopped for part in parts.values() if part.stopped), None),
        runs=sum(part.runs for part in parts.values()),
        untried=sum(part.untried for part in parts.values()),
        calls_seen=tuple(dict.fromkeys(call for part in parts.values() for call in part.calls_seen)),
        matrix=tuple(sorted(cells, key=lambda cell: (WORST_FIRST.index(cell.verdict), cell.blind_spot))),
        failures=tuple(sorted(failures.values(), key=_urgency)),
        notes=tuple(dict.fromkeys((*(note for part in parts.values() for note in part.notes), *notes))),
    )


def _urgency(failure: Failure) -> tuple[bool, bool, int]:
    return failure.result.blind_spot, failure.verdict == "degraded", get_args(Kind).index(failure.problem)


def _concluded(found: Exploration) -> Exploration:
    """It passes only if it found no new failure, and left no gap in which one could hide."""
    summary = Summary(found.matrix, has_gaps=bool(found.reasons or found.stopped))
    spoilt = [f"{describe_trial(cell.rules, None)}: {cell.reasons[0]}" for cell in found.matrix if not cell.sound]
    reasons = [*found.reasons, *spoilt[:1], *[f"{counted(len(spoilt), 'run')} could not be judged"] * (len(spoilt) > 1)]
    reasons += ["no fault had an effect"] * (not (reasons or found.stopped or summary.judged))
    keys = {"verdict": summary.verdict, "accepted": summary.accepted, "reasons": tuple(reasons)}
    return found.model_copy(update=keys | {"blind_spot": summary.accepted and summary.worst.blind_spot})
