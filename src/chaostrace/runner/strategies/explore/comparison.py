"""Compares an exploration with an earlier one, so that only new failures fail."""

import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from chaostrace.chaos.yaml_file import read_limited
from chaostrace.common.validation import within
from chaostrace.errors import ChaostraceError
from chaostrace.runner.model import WORST_FIRST
from chaostrace.runner.output.result import Exploration
from chaostrace.runner.output.schema import Cell, Change, Comparison
from chaostrace.scoring.survival import SEVERAL_FAULTS, Tried, compare_versions
from chaostrace.store.migration import upgraded_result

_MAX_BYTES = 128 * 1024 * 1024

Written = Sequence[Mapping[str, Any]]


def _cells_in(document: dict[str, Any]) -> tuple[Cell, ...]:
    with suppress(LookupError, TypeError, AttributeError):  # Validation then says what is wrong with it.
        document = upgraded_result({"failures": []} | document)
    return TypeAdapter(tuple[Cell, ...]).validate_python(document["matrix"])


def load_earlier(path: Path) -> Sequence[Cell]:
    with within(str(path)):
        try:
            document = json.loads(read_limited(path, _MAX_BYTES, "an earlier result"))
        except (ValueError, RecursionError):
            raise ChaostraceError("it is not JSON. Give what `chaostrace explore --json` printed") from None
        if not (isinstance(document, dict) and "matrix" in document):
            raise ChaostraceError("it has no matrix. Give what `chaostrace explore --json` printed")
        cells = _cells_in(document)
        if all(cell.verdict == "inconclusive" for cell in cells):
            raise ChaostraceError("that exploration judged no fault, so there is nothing to compare with")
        return cells


def places(rules: Written) -> frozenset[tuple[str, str]]:
    return frozenset((str(rule.get("fault")), str(rule.get("target"))) for rule in rules)


def compared(found: Exploration, earlier: Sequence[Cell]) -> Exploration:
    """A cell that was not tried before stands for the same faults on the same targets, at whichever call."""
    paired = compare_versions(map(_tried, earlier), map(_tried, found.matrix))
    earlier = [cell for cell in earlier if cell.verdict != "inconclusive"]
    exact = {_key(cell): cell for cell in earlier}
    alike = defaultdict(list)
    for cell in earlier:
        alike[cell.case, places(cell.rules)].append(cell)
    cells, worse, better = [], [], []
    for cell in found.matrix:
        is_exact = _key(cell) in exact
        before = exact.get(_key(cell)) or max(alike[cell.case, places(cell.rules)], key=_severity, default=None)
        change = Change(rules=cell.rules, case=cell.case, before=before and before.verdict, after=cell.verdict)
        is_known = False
        if cell.verdict != "inconclusive":
            is_no_worse = before is not None and _severity(cell) <= _severity(before) and not _breaks_more(cell, before)
            is_known = is_no_worse and not cell.accepted
            worse += [change] * (not is_no_worse and (before is not None or not cell.accepted))
            better += [change] * (
                is_exact and is_no_worse and before is not None and _severity(cell) < _severity(before)
            )
        cells.append(cell.model_copy(update={"known": is_known}))
    new = [places(cell.rules) for cell in cells if cell.verdict != "inconclusive" and not (cell.accepted or cell.known)]
    failures = [
        failure.model_copy(update={"known": not any(places(failure.rules) <= each for each in new)})
        for failure in found.failures
    ]
    tried = {_key(cell) for cell in cells if cell.verdict != "inconclusive"}
    against = Comparison(
        worse=tuple(worse),
        better=tuple(better),
        known=sum(cell.known for cell in cells),
        not_retried=sum(not cell.accepted and key not in tried for key, cell in exact.items()),
        paired=paired,
    )
    failures.sort(key=lambda failure: failure.known)
    return found.model_copy(update={"matrix": tuple(cells), "failures": tuple(failures), "against": against})


def _tried(cell: Cell) -> Tried:
    fault = str(cell.rules[0].get("fault")) if len(cell.rules) == 1 else SEVERAL_FAULTS
    return Tried(cell.case or "", fault, _key(cell), cell.verdict if cell.sound else "inconclusive")


def _breaks_more(cell: Cell, before: Cell) -> bool:
    return not cell.accepted and before.clauses is not None and not set(cell.clauses or ()) <= set(before.clauses)


def _key(cell: Cell) -> Hashable:
    return cell.case, frozenset(json.dumps(rule, sort_keys=True) for rule in cell.rules)


def _severity(cell: Cell) -> tuple[bool, bool, int, bool]:
    return not cell.accepted, cell.broke_invariant, -WORST_FIRST.index(cell.verdict), not cell.blind_spot
