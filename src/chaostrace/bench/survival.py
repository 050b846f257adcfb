"""How the applications coped, over every attempt in which a fault was applied."""

from collections.abc import Hashable, Sequence

from chaostrace.scoring.labels import TrueFault
from chaostrace.store.records import Attempt


def applied_faults(run: Attempt) -> tuple[TrueFault, ...]:
    """A fault that no span shows has no label, and was applied all the same. A decoy is no fault."""
    own = (each for each in run.injections if each.rule == 0 and each.fault == run.condition)
    hit = next((each for each in own if each.outcome == "applied"), None)
    if hit is None or any(fault.fault == hit.fault for fault in run.faults):
        return run.faults
    return (TrueFault(fault=hit.fault, component=hit.target, call=hit.call, operator=hit.operator), *run.faults)


def place_of(faults: Sequence[TrueFault]) -> Hashable:
    return frozenset((each.fault, each.component, each.call, each.operator) for each in faults)
