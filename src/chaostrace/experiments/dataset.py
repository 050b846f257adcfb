"""The stored cases of one benchmark, with their references and baselines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from chaostrace.errors import ChaostraceError, StoreError
from chaostrace.experiments.benchmark import BASELINE, REFERENCE, Benchmark, Selection
from chaostrace.experiments.jobs import Attempt
from chaostrace.experiments.ledger import Ledger
from chaostrace.scoring.labels import Label
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import Trace

_TRACES_IN_MEMORY = 60


class Skipped(BaseModel):
    app: str
    task: str
    fault: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    benchmark: Benchmark
    labels: Sequence[Label]
    baselines: Mapping[str, Sequence[str]]
    """Trace ids, by application."""
    skipped: Sequence[Skipped]
    rejected_attempts: int


def find_benchmark(store: Path, *, seed: int | None, profile: str | None, model: str | None) -> Benchmark:
    """The most recently generated benchmark that agrees with whatever is given."""
    stored = Ledger(store).benchmarks()
    for found in stored:
        if seed in (None, found.seed) and profile in (None, found.profile) and model in (None, found.model):
            return found
    held = "; ".join(f"--seed {b.seed} --profile {b.profile} --model {b.model}" for b in stored) or "no cases"
    raise ChaostraceError(f"{store} has no such benchmark. It holds: {held}. Run `chaostrace generate`")


def selected_attempts(store: Path, benchmark: Benchmark, selection: Selection) -> Iterator[Attempt]:
    return (a for a in Ledger(store).attempts(benchmark) if selection.includes(a.app, a.condition, a.task_number))


def load_dataset(store: Path, benchmark: Benchmark, selection: Selection) -> Dataset:
    rejected = 0
    last: dict[tuple[str, str, str], Attempt] = {}
    for attempt in selected_attempts(store, benchmark, selection):
        rejected += attempt.rejection is not None
        last[attempt.app, attempt.task, attempt.condition] = attempt.model_copy(
            update={"injections": (), "answer": None}
        )

    labels, skipped = [], []
    baselines: dict[str, list[str]] = {app: [] for app in selection.apps}
    for run in sorted(last.values(), key=lambda run: (selection.apps.index(run.app), run.task_number)):
        if run.condition == BASELINE:
            if run.rejection is None and run.trace_id:
                baselines[run.app].append(run.trace_id)
        elif run.rejection is not None:
            # A task with no golden run loses all of its cases.
            lost = selection.conditions if run.condition == REFERENCE else [run.condition]
            reason = f"no golden run: {run.rejection}" if run.condition == REFERENCE else run.rejection
            skipped += [Skipped(app=run.app, task=run.task, fault=fault, reason=reason) for fault in lost]
        elif run.condition != REFERENCE and run.trace_id:
            labels.append(
                Label(
                    trace_id=run.trace_id,
                    app=run.app,
                    task=run.task,
                    reference_id=last[run.app, run.task, REFERENCE].trace_id,
                    faults=(run.fault,) if run.fault else (),
                    verdict=run.verdict,
                    model=benchmark.model,
                )
            )
    return Dataset(benchmark, labels, baselines, skipped, rejected)


def each_trace(store: Path, trace_ids: Sequence[str]) -> Iterator[Trace]:
    """The traces in the order given, loaded a few at a time."""
    traces = TraceStore(store)
    for start in range(0, len(trace_ids), _TRACES_IN_MEMORY):
        wanted = trace_ids[start : start + _TRACES_IN_MEMORY]
        loaded = traces.load(wanted)
        for trace_id in wanted:
            if trace_id not in loaded:
                raise StoreError(
                    f"trace {trace_id} has a label but is not in {traces.path}. Generate into a new --store"
                )
            yield loaded[trace_id]
