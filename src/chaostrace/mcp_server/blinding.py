"""What may be known of the traces that chaostrace made itself. This is the server's only reader of the ledger.

Their labels could be guessed from more than their content. Faults are tried in a fixed order, so their times are
withheld. A clean run is served only as the reference or baseline of another, and never under its id.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, REFERENCE, Attempt, Benchmark


@dataclass(frozen=True)
class CleanIds:
    reference: str | None = None
    baseline: tuple[str, ...] = ()


@dataclass
class Blinding:
    undated: dict[str, CleanIds] = field(default_factory=dict)
    """A benchmark's cases, and the runs that `run` and `explore` made under a plan."""
    hidden: set[str] = field(default_factory=set)
    of_experiments: set[str] = field(default_factory=set)


def blinding_of(store: Path, stored_ns: Mapping[str, int]) -> Blinding:
    """`stored_ns` must have been read first, so that no trace in it can be newer than what the ledger knows."""
    ledger, blinding = Ledger(store, read_only=True), Blinding()
    made = set(ledger.arriving()).union(*ledger.holdings()[0].values())
    for benchmark in ledger.benchmarks():
        blinding.undated |= _cases(ledger.attempts(benchmark), benchmark)

    public: set[str] = set()
    for pair in (pair for each in ledger.experiments() for pair in _pairs(json.loads(each.record))):
        golden, faulted = ((pair.get(side) or {}).get("trace_id") for side in ("golden", "faulted"))
        public.update(filter(None, [pair.get("incident"), None if faulted else golden]))
        if faulted:
            blinding.undated[faulted] = CleanIds(golden)
            blinding.of_experiments.add(faulted)
            made.update(filter(None, [golden]))
    # A command's record names only some of its runs, but it stores them all in one write.
    writes = {stored_ns.get(trace_id) for trace_id in blinding.of_experiments} - {None, 0}
    made.update(trace_id for trace_id, written in stored_ns.items() if written in writes)
    blinding.hidden = made - blinding.undated.keys() - public
    return blinding


def _cases(attempts: Iterable[Attempt], benchmark: Benchmark) -> dict[str, CleanIds]:
    cases: dict[str, tuple[str, str]] = {}
    references: dict[tuple[str, str], str] = {}
    baselines: dict[str, dict[str, str | None]] = defaultdict(dict)
    for run in attempts:
        if run.trace_id is None or run.rejection is not None:
            continue
        if (own_task := benchmark.shared_by(run)) or run.condition == BASELINE:
            baselines[run.app][run.trace_id] = own_task
        if run.condition == REFERENCE:
            references[run.app, run.task] = run.trace_id
        elif run.condition != BASELINE:
            cases[run.trace_id] = (run.app, run.task)
    # In some sets the control is its task's reference, and comparing with it would give it away.
    references = {task: trace_id for task, trace_id in references.items() if trace_id not in cases}
    others = {
        (app, task): tuple(sorted(each for each, own in baselines[app].items() if own != task and each not in cases))
        for app, task in set(cases.values())
    }
    return {trace_id: CleanIds(references.get(task), others[task]) for trace_id, task in cases.items()}


def _pairs(record: Any) -> Iterator[Mapping[str, Any]]:
    """The results in a command's record, which has one for each case or failure."""
    if "golden" in record:
        yield record
    inner: Sequence[Any] = [*record.get("cases", ()), *(each["result"] for each in record.get("failures", ()))]
    for each in inner:
        yield from _pairs(each) if isinstance(each, dict) else ()
