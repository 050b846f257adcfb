"""The stored cases of one benchmark, with their references and baselines."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel

from chaostrace.apps import APP_NAMES
from chaostrace.bench.selection import Selection, controls_of, split_of
from chaostrace.bench.survival import tried_in
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.labels import Label
from chaostrace.scoring.metrics import in_order
from chaostrace.scoring.survival import Tried
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, REFERENCE, Attempt, Benchmark
from chaostrace.store.sources import CleanRuns, each_trace
from chaostrace.taxonomy import BENCHMARK_FAULTS, NO_FAULT
from chaostrace.traces.trace import Trace

_MOST_SHARED_RUNS = 100
"""Each task among them has a baseline of its own, which a detector must learn afresh."""


class Skipped(BaseModel):
    app: str
    task: str
    fault: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    benchmark: Benchmark
    labels: Sequence[Label]
    """The labels of one task are next to each other."""
    baselines: Mapping[str, Sequence[str]]
    """Trace ids, by application."""
    skipped: Sequence[Skipped]
    rejected_attempts: int
    """Those that were made again. A job whose last attempt was rejected is skipped."""
    runs_of_cases: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By application: the clean runs that serve every case but their own as a baseline, each with its task."""
    tried: Sequence[Tried] = field(default=(), kw_only=True)
    """The controls, and every attempt in which a fault was applied."""
    read: Callable[[Sequence[str]], Iterator[Trace]] | None = field(default=None, kw_only=True)
    """Gives the traces of a set that is scored from its files, and not from a store."""

    def baseline_of(self, app: str, task: str) -> list[str]:
        shared = self.runs_of_cases.get(app, {})
        runs = sorted(shared)[:_MOST_SHARED_RUNS] or self.baselines.get(app, ())
        return [each for each in runs if shared.get(each) != task]

    def only(self, split: str | None) -> "Dataset":
        others = {(label.app, label.task) for label in self.labels if split not in (None, label.split)}
        labels = [label for label in self.labels if split in (None, label.split)]
        return replace(self, labels=labels, tried=[run for run in self.tried if run.case not in others])

    @property
    def trace_ids(self) -> list[str]:
        """The ids of the cases, and then of the reference and baseline runs."""
        references = filter(None, (label.reference_id for label in self.labels))
        cases = (label.trace_id for label in self.labels)
        return list(dict.fromkeys(itertools.chain(cases, references, *self.baselines.values())))


def find_benchmark(store: Path, *, seed: int | None, profile: str | None, model: str | None) -> Benchmark:
    """The most recently generated benchmark that matches the arguments that are not None."""
    stored = Ledger(store).benchmarks()
    for found in stored:
        if seed in (None, found.seed) and profile in (None, found.profile) and model in (None, found.model):
            return found
    if not stored:
        raise ChaostraceError(f"there are no cases in {store}. Run `chaostrace generate`, or set --store")
    held = "; ".join(f"--seed {b.seed} --profile {b.profile} --model {b.model}" for b in stored)
    raise ChaostraceError(f"{store} has no such benchmark. It holds: {held}. Run `chaostrace generate`")


def selected_attempts(store: Path, benchmark: Benchmark, selection: Selection) -> Iterator[Attempt]:
    return (a for a in Ledger(store).attempts(benchmark) if selection.includes(a.app, a.condition, a.task_number))


def load_dataset(store: Path, benchmark: Benchmark, selection: Selection) -> Dataset:
    rejected = 0
    labels: list[tuple[int, Label]] = []
    baselines: list[tuple[str, int, str]] = []
    skipped = []
    tried: list[Tried] = []
    runs_of_cases: dict[str, dict[str, str]] = {}
    for (app, task), attempts in itertools.groupby(selected_attempts(store, benchmark, selection), _task_of):
        last: dict[str, Attempt] = {}
        for attempt in attempts:
            rejected += attempt.condition in last
            last[attempt.condition] = attempt
            tried += filter(None, [tried_in(attempt)])
        reference_id = last[REFERENCE].trace_id if REFERENCE in last else None
        for condition, run in last.items():
            if (own_task := benchmark.shared_by(run)) and run.trace_id and not run.rejection:
                runs_of_cases.setdefault(app, {})[run.trace_id] = own_task
            if condition == BASELINE:
                baselines += [(app, run.task_number, run.trace_id)] if run.trace_id and not run.rejection else []
            elif run.rejection is not None:
                # A task with no golden run loses all of its cases.
                lost = _conditions(store, benchmark, selection) if condition == REFERENCE else [condition]
                reason = f"no golden run: {run.rejection}" if condition == REFERENCE else run.rejection
                skipped += [Skipped(app=app, task=task, fault=fault, reason=reason) for fault in lost]
            elif condition != REFERENCE and run.trace_id:
                label = Label(
                    trace_id=run.trace_id,
                    app=app,
                    task=task,
                    reference_id=reference_id,
                    faults=run.faults,
                    verdict=run.verdict,
                    model=benchmark.model,
                    split=split_of(benchmark.profile, app, run.task_number),
                )
                labels.append((run.task_number, label))

    order = [*selection.apps, *APP_NAMES, *sorted({label.app for _, label in labels})]
    labels.sort(key=lambda numbered: (order.index(numbered[1].app), numbered[0]))
    by_app: dict[str, list[str]] = {label.app: [] for _, label in labels}
    for app, _, trace_id in sorted(baselines):
        by_app.setdefault(app, []).append(trace_id)
    return Dataset(benchmark, [label for _, label in labels], by_app, skipped, rejected, runs_of_cases, tried=tried)


def stored_faults(store: Path, *only: Benchmark) -> tuple[str, ...]:
    """The names of the faults that the store has runs of, a user's own included."""
    ledger = Ledger(store)
    names = {each.partition(" ")[0] for found in only or ledger.benchmarks() for each in ledger.conditions(found)}
    return tuple(in_order(names - {REFERENCE, BASELINE, NO_FAULT}))


def _conditions(store: Path, benchmark: Benchmark, selection: Selection) -> Sequence[str]:
    """Those that were asked for, or else those that the benchmark's other tasks have."""
    faults = selection.faults or stored_faults(store, benchmark) or tuple(BENCHMARK_FAULTS)
    return replace(selection, faults=faults, controls=controls_of(benchmark.profile)).conditions


def _task_of(attempt: Attempt) -> tuple[str, str]:
    return attempt.app, attempt.task


def clean_runs_of_case(store: Path, trace_id: str) -> CleanRuns:
    """The baseline and reference that were generated with a benchmark case. Any other trace has none."""
    for benchmark in Ledger(store).benchmarks():
        dataset = load_dataset(store, benchmark, Selection())
        for label in dataset.labels:
            if label.trace_id == trace_id:
                has_reference = label.reference_id not in (None, trace_id)
                references = list(each_trace(store, [str(label.reference_id)] if has_reference else []))
                return CleanRuns(list(each_trace(store, dataset.baseline_of(label.app, label.task))), references)
    return CleanRuns()


def label_of_case(store: Path, trace_id: str) -> Label | None:
    labels = (label for each in Ledger(store).benchmarks() for label in load_dataset(store, each, Selection()).labels)
    return next((label for label in labels if label.trace_id == trace_id), None)
