"""Tells what a fault caused from what clean runs do too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import comb

from chaostrace.chaos.run import Record
from chaostrace.runner.judge.calls import is_hit
from chaostrace.runner.judge.grading import behaviour_of
from chaostrace.runner.model import INVARIANT, Outcome, Reason, Reference, Run

CLEAN_RUNS = 6
_RUNS_FOR_WORDING = 30
"""Six clean runs miss a wording that comes one time in six, a third of the time. A search is then sure to meet it."""
_ALIKE_RUNS = 3
_SIGNIFICANCE = 0.05


def may_be_noise(run: Run, outcome: Outcome) -> bool:
    """Whether another clean run could change the verdict. An error that follows a plain fault needs none."""
    is_only_loud = all(breach.is_loud for breach in outcome.breaches)
    is_void = outcome.doubts or outcome.idle or outcome.noise
    return bool(outcome.breaches) and not is_void and not (is_only_loud and met_trouble(run))


def has_learnt_enough(outcome: Outcome, reference: Reference, made: int, asked: int | None) -> bool:
    """`made` counts the void ones too. A few with the very same output are enough, unless the plan asks for more."""
    if asked:
        return made >= asked
    is_alike = len(reference.runs) >= _ALIKE_RUNS and len({run.finish.output for run in reference.runs}) == 1
    return is_alike or made >= (_RUNS_FOR_WORDING if may_be_wording(outcome) else CLEAN_RUNS)


def may_be_wording(outcome: Outcome) -> bool:
    unadmitted = [breach for breach in outcome.breaches if not breach.admission]
    return any(breach.may_be_wording for breach in unadmitted) and all(breach.follows for breach in unadmitted)


def met_trouble(run: Run) -> bool:
    """False if its faults only held calls up, and it waited for each reply before it went on."""

    def went_on_without(held: Record) -> bool:
        meanwhile = (each.call for each in run.records if held.start_ns < each.start_ns < held.end_ns)
        return held.reply is None or any(call.boundary == "llm" or call == held.call for call in meanwhile)

    return any(is_hit(record) or went_on_without(record) for record in run.records if record.armed)


def without_noise(faulted: Sequence[Outcome], clean: Sequence[Outcome]) -> list[Outcome]:
    """A clause that a clean run breaks is blamed on the fault only if faulted runs break it clearly more often."""
    with_fault, without = (_counts(outcomes) for outcomes in (faulted, clean))
    noisy = {
        clause
        for clause, count in without.items()
        if clause == (INVARIANT,) or _chance(with_fault[clause], len(faulted), count, len(clean)) >= _SIGNIFICANCE
    }

    def sifted(outcome: Outcome) -> Outcome:
        blamed = [breach for breach in outcome.breaches if breach.clause not in noisy]
        shared = [breach.clause for breach in outcome.breaches if breach.clause in noisy]
        # A program that does harm by itself passes nothing.
        cause = (INVARIANT,) if (INVARIANT,) in noisy else next(iter(shared), None)
        if cause is None or (blamed and behaviour_of(blamed) == outcome.behaviour):
            return outcome
        example = next(breach for each in clean for breach in each.breaches if breach.clause == cause)
        rate = f", against {with_fault[cause]} of {len(faulted)} with it" * (len(faulted) > 1)
        told = (
            f"the fault cannot be blamed, since {without[cause]} of {len(clean)} runs with no fault failed too{rate}: "
        )
        return replace(outcome, noise=(told, *example.reason))

    return list(map(sifted, faulted))


def _counts(outcomes: Sequence[Outcome]) -> Counter[Reason]:
    return Counter(clause for outcome in outcomes for clause in {breach.clause for breach in outcome.breaches})


def _chance(failed: int, runs: int, failed_clean: int, clean_runs: int) -> float:
    """Fisher's exact test: how likely it is that the faulted runs get so many of the failures by luck."""
    total = failed + failed_clean
    ways = sum(comb(runs, count) * comb(clean_runs, total - count) for count in range(failed, min(runs, total) + 1))
    return ways / comb(runs + clean_runs, total)
