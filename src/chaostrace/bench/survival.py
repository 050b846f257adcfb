"""What an attempt shows of how its application copes, whether or not it was kept as a case."""

from collections.abc import Hashable, Sequence

from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.survival import SEVERAL_FAULTS, Tried
from chaostrace.store.records import Attempt
from chaostrace.taxonomy import NO_FAULT

_SPOILT = ("which no rule asked for", "the fault itself crashed")
"""A run that was rejected in these words may owe its verdict to something other than its fault."""


def tried_in(run: Attempt) -> Tried | None:
    """None for a clean run that is no control, and for an attempt whose fault never landed."""
    faults = applied_faults(run)
    if run.verdict is None or not (faults or run.condition.partition(" ")[0] == NO_FAULT):
        return None
    name = SEVERAL_FAULTS if len(faults) > 1 else faults[0].fault if faults else NO_FAULT
    verdict = "inconclusive" if any(words in (run.rejection or "") for words in _SPOILT) else run.verdict
    return Tried(run.task, name, place_of(faults), verdict, run.app, is_kept=run.rejection is None)


def applied_faults(run: Attempt) -> tuple[TrueFault, ...]:
    """A fault that no span shows has no label, and was applied all the same. A decoy is no fault."""
    own = (each for each in run.injections if each.rule == 0 and each.fault == run.condition)
    hit = next((each for each in own if each.outcome == "applied"), None)
    if hit is None or run.rejection is None or any(fault.fault == hit.fault for fault in run.faults):
        return run.faults
    return (TrueFault(fault=hit.fault, component=hit.target, call=hit.call, operator=hit.operator), *run.faults)


def place_of(faults: Sequence[TrueFault]) -> Hashable:
    return frozenset((each.fault, each.component, each.call, each.operator) for each in faults)
