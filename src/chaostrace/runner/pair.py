"""One prompt under a plan: its golden run, its faulted runs, and the clean runs that tell a fault from noise."""

from dataclasses import dataclass, replace

from chaostrace.chaos.plan import Plan
from chaostrace.runner.experiment import Experiment
from chaostrace.runner.noise import why_noisy
from chaostrace.runner.records import WORST_FIRST, Repeat
from chaostrace.runner.results import Result
from chaostrace.runner.verdict import JudgedRun
from chaostrace.scoring.intervals import wilson_interval


@dataclass(frozen=True)
class Paired:
    result: Result
    is_sound: bool = False
    """False if the golden run failed, or if an error of ours or noise spoilt the run that is shown."""
    broke_invariant: bool = False
    fired: frozenset[int] = frozenset()
    """The indexes of the rules that changed a call in any repeat."""


def run_pair(experiment: Experiment, repeat: int) -> Paired:
    """`repeat` faulted runs, each with the next seed. The result is that of the worst."""
    if failed := experiment.failed_golden():
        return Paired(failed, broke_invariant=experiment.golden.broke_invariant)
    plan = experiment.plan
    made = _Runs(experiment)
    for number in range(1, repeat + 1):
        counting = f" {number} of {repeat}" * (repeat > 1)
        experiment.announce(f"faulted run{counting}")
        judged = experiment.run(Plan(seed=plan.seed + number - 1, rules=plan.rules))
        if repeat > 1 and not judged.is_accepted(judged.outcome, plan.accept):
            # One rule may end the run before another's call comes, and that failure must not drop out of the rate.
            judged = replace(judged, needs_every_rule=False)
        made.add(judged)
        if repeat > 1 or (judged.differs_from_golden and judged.verdict != "inconclusive"):
            experiment.announce(f"clean run{counting}")
            made.add_clean(experiment.clean_run(judged))
    worst = made.worst()
    result = experiment.result(worst).model_copy(update=made.rates())
    if not plan.rules:
        reasons = ("the plan has no rules, so nothing was injected. `chaostrace explore` needs none", *result.reasons)
        update = {"verdict": "inconclusive", "accepted": False, "reasons": reasons, "repeats": (), "pass_rate": None}
        return Paired(result.model_copy(update=update))
    return Paired(result, not made.is_spoilt(worst), made.broke_invariant, frozenset(made.fired))


class _Runs:
    """A later clean run may show an earlier change to have been noise. Only one run of each kind is kept whole."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._accept = experiment, experiment.plan.accept
        self._repeats: list[tuple[Repeat, bool]] = []
        self._kinds: dict[object, JudgedRun] = {}
        self.fired: set[int] = set()
        self.broke_invariant = False
        self._doubts_all = False
        self._clean: list[bool] = []
        self._noise: str | None = None

    def add(self, judged: JudgedRun) -> None:
        repeat = Repeat(
            seed=judged.observed.plan.seed,
            verdict=judged.verdict,
            accepted=judged.is_accepted(judged.verdict, self._accept),
            reasons=judged.reasons,
            seconds=round(judged.observed.finish.seconds, 3),
        )
        self._repeats.append((repeat, judged.differs_from_golden))
        self.fired |= set(range(len(judged.observed.plan.rules))).difference(judged.idle_rules)
        self.broke_invariant |= judged.broke_invariant
        self._kinds.setdefault((self._rank(judged), judged.differs_from_golden), judged)

    def add_clean(self, clean: JudgedRun) -> None:
        self._clean.append(clean.verdict == "tolerated")
        self.broke_invariant |= clean.broke_invariant
        self._doubts_all |= clean.broke_invariant
        if clean.broke_invariant or not (self._clean[-1] or self._noise):
            self._noise = why_noisy(self._experiment.golden, clean)

    def worst(self) -> JudgedRun:
        runs = (
            replace(run, noise=self._noise) if run.differs_from_golden or self._doubts_all else run
            for run in self._kinds.values()
        )
        return min(runs, key=self._rank)

    def rates(self) -> dict[str, object]:
        repeats = tuple(self._doubted(each) if differs or self._doubts_all else each for each, differs in self._repeats)
        rates: dict[str, object] = {"repeats": repeats, "clean_runs": len(self._clean)}
        rates["clean_pass_rate"] = sum(self._clean) / len(self._clean) if self._clean else None
        counted = [each.accepted for each in repeats if each.verdict != "inconclusive"]
        if len(repeats) > 1 and counted:
            rates["pass_rate"] = sum(counted) / len(counted)
            rates["pass_rate_interval"] = wilson_interval(sum(counted), len(counted))
        return rates

    def is_spoilt(self, judged: JudgedRun) -> bool:
        """A run that no fault reached, and that failed all the same, shows that the program is not reliable."""
        fails_alone = judged.verdict == "inconclusive" and not judged.is_accepted(
            judged.outcome, {"tolerated", *self._accept}
        )
        return bool(judged.our_errors) or fails_alone

    def _doubted(self, repeat: Repeat) -> Repeat:
        if self._noise is None:
            return repeat
        return repeat.model_copy(update={"verdict": "inconclusive", "accepted": False, "reasons": (self._noise,)})

    def _rank(self, judged: JudgedRun) -> tuple[bool, bool, bool, int]:
        passes = judged.verdict == "inconclusive" or judged.is_accepted(judged.verdict, self._accept)
        return passes, not self.is_spoilt(judged), not judged.broke_invariant, WORST_FIRST.index(judged.verdict)
