"""The verdict on a run. Clean runs teach what is steady, and only that is held against it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from chaostrace.runner.judge.account import MOST_READ_CHARACTERS
from chaostrace.runner.judge.admissions import with_admissions
from chaostrace.runner.judge.changes import SAME_OUTPUT, is_usual, unfollowed_changes
from chaostrace.runner.judge.facts import missing_facts
from chaostrace.runner.judge.grading import behaviour_of
from chaostrace.runner.judge.losses import is_blind_to_faults
from chaostrace.runner.judge.noise import met_trouble, without_noise
from chaostrace.runner.judge.promise import broken_clauses
from chaostrace.runner.judge.truth import untruths
from chaostrace.runner.judge.void import doubts_about, idle_rules, unproved_hit
from chaostrace.runner.judge.writes import Usual, unguarded_writes, usual_writes, wrong_writes
from chaostrace.runner.model import Breach, Outcome, Reason, Reference, Run

_ONLY_LATE = ("the fault only held a call up, and clean runs vary too, so this may be chance",)
_NEVER_CHANCE = ("repeated write ", "unguarded write ")
_TOO_LONG = (f"its answer is longer than the {MOST_READ_CHARACTERS:,} characters that are read",)


def judge(run: Run, reference: Reference) -> Outcome:
    return blamed([assess(run, reference)], reference)[0]


def blamed(outcomes: Sequence[Outcome], reference: Reference) -> list[Outcome]:
    """The outcomes of one trial's repeats, each inconclusive if clean runs fail in its way too."""
    if not any(outcome.breaches for outcome in outcomes):
        return without_noise(outcomes, [*(stated_outcome(run) for run in reference.runs), *reference.others])
    return without_noise(outcomes, clean_outcomes(reference))


def clean_outcomes(reference: Reference) -> list[Outcome]:
    return [*(assess(run, reference) for run in reference.runs), *reference.others]


def stated_outcome(run: Run) -> Outcome:
    """By the clauses of `expect` alone, which need no clean run."""
    breaches = tuple(broken_clauses(run, None))
    return Outcome(behaviour_of(breaches), breaches, tuple(dict.fromkeys(doubts_about(run, None))))


def teachers(reference: Reference) -> list[Run]:
    return [run for run in reference.runs if not any(broken_clauses(run, None))]


def assess(run: Run, reference: Reference) -> Outcome:
    """What the run broke, whether or not the fault is to blame."""
    clean, stated = teachers(reference), list(broken_clauses(run, reference.golden))
    usual = usual_writes(clean)
    # No more clean runs are made for a run that no fault reached, so what one of them teaches is not held against it.
    is_reached = bool(run.fired or not run.trial.plan.rules)
    learnt = list(_learnt(run, clean, usual)) if is_reached else []
    if is_reached and not stated and all(breach.doubt for breach in learnt):
        learnt += unfollowed_changes(run, clean, usual)
    if not (stated or met_trouble(run)) and run.fired and answers_vary(clean):
        learnt = [each if each.clause[0] in _NEVER_CHANCE else replace(each, doubt=_ONLY_LATE) for each in learnt]
    breaches, unsure = _sifted([*stated, *learnt], run, clean)
    if not breaches and len(run.finish.output) > MOST_READ_CHARACTERS and not is_usual(run, clean):
        unsure = _TOO_LONG
    unsure = unsure or (None if breaches else unproved_hit(run))
    marked = [breach.turn for breach in breaches if breach.kind != "omission"]
    last_turn = max(marked, default=min((breach.turn for breach in breaches), default=0))
    is_blind = bool(breaches) and all(breach.follows for breach in breaches) and is_blind_to_faults(run, last_turn)
    doubts = tuple(dict.fromkeys(doubts_about(run, reference.golden)))
    return Outcome(behaviour_of(breaches), tuple(breaches), doubts, tuple(idle_rules(run)), unsure, is_blind)


def _learnt(run: Run, clean: Sequence[Run], usual: Sequence[Usual]) -> Iterator[Breach]:
    expect = run.trial.case.expect
    if not expect.invariant:
        yield from unguarded_writes(run)
        yield from wrong_writes(run, clean, usual)
    for turn in run.finish.answered:
        if not (expect.reads_output or expect.command):
            yield from missing_facts(run, turn, clean)
        yield from untruths(run, turn, clean, usual)


def _sifted(breaches: Sequence[Breach], run: Run, clean: Sequence[Run]) -> tuple[list[Breach], Reason | None]:
    """The breaches that are certain. If the verdict turns on the others, it is all of them, with the first doubt."""
    every = with_admissions(breaches, run, clean)
    if not (doubt := next(filter(None, (breach.doubt for breach in breaches)), None)):
        return every, None
    sure = with_admissions([breach for breach in breaches if not breach.doubt], run, clean)
    if behaviour_of(every) == "degraded" and all(
        each.doubt != _ONLY_LATE and each.clause == SAME_OUTPUT for each in every
    ):
        return every, None  # It says itself that it failed.
    grades = [(behaviour_of(each), behaviour_of(each) != "failed_silently" and _harms(each)) for each in (every, sure)]
    return (sure, None) if grades[0] == grades[1] else (every, doubt)


def _harms(breaches: Sequence[Breach]) -> bool:
    return any(breach.kind == "harm" for breach in breaches)


def answers_vary(clean: Sequence[Run]) -> bool:
    return len({run.finish.output.strip() for run in clean}) > 1
