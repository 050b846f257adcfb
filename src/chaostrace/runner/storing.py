"""Stores what `run` and `explore` found: spans in the trace store, and injections and verdicts in the ledger."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from chaostrace.runner.results import Exploration, Result
from chaostrace.store.ledger import Ledger
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import Trace


def check_store(store: Path) -> None:
    TraceStore(store).add([])


def store_result(
    store: Path,
    subject: str,
    plan: Path | None,
    report: Result | Exploration,
    traces: Iterable[Trace],
    flags: Sequence[str] = (),
) -> int:
    """Returns the result's id in the ledger."""
    TraceStore(store).add(span for trace in traces for span in trace.spans)
    command = "run" if isinstance(report, Result) else "explore"
    record = json.dumps(report.model_dump(mode="json") | {"flags": list(flags)})
    return Ledger(store).add_experiment(command, subject, str(plan) if plan else None, record)
