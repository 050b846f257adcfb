"""Generates the runs that a benchmark still lacks, and stores them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import filelock

from chaostrace.apps.scripted import CONTEXT_TOKENS as SCRIPTED_CONTEXT_TOKENS
from chaostrace.errors import ChaostraceError, StoreError
from chaostrace.experiments.benchmark import BASELINE, REFERENCE, Benchmark, Endpoints, Selection, tasks_for
from chaostrace.experiments.dataset import Dataset, each_trace, load_dataset, selected_attempts
from chaostrace.experiments.endpoints import check_model
from chaostrace.experiments.jobs import Job, JobResult
from chaostrace.experiments.ledger import Ledger
from chaostrace.experiments.progress import Progress, no_progress
from chaostrace.experiments.sites import median_seconds, sites_of
from chaostrace.experiments.workers import default_workers, worker_pool
from chaostrace.seeding import stable_hash
from chaostrace.traces.store import BUSY_WAIT_SECONDS, TraceStore

DEFAULT_CONTEXT_TOKENS = 128_000
_COMMIT_SECONDS = 3


def generate(
    store: Path,
    benchmark: Benchmark,
    selection: Selection,
    endpoints: Endpoints,
    *,
    context_tokens: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Dataset:
    """What is stored already is kept, so repeating an interrupted call resumes it."""
    if benchmark.is_scripted and context_tokens not in (None, SCRIPTED_CONTEXT_TOKENS):
        raise ChaostraceError(f"--context-tokens needs --model. The scripted model's is {SCRIPTED_CONTEXT_TOKENS}")
    context_tokens = SCRIPTED_CONTEXT_TOKENS if benchmark.is_scripted else context_tokens or DEFAULT_CONTEXT_TOKENS
    selection = selection.with_default_counts()
    with _sole_generator(store):
        generation = _Generation(store, benchmark, selection, progress)
        clean_jobs = [
            Job(benchmark, app, task, number, condition, context_tokens)
            for condition, count in ((REFERENCE, selection.inputs), (BASELINE, selection.baseline_runs))
            for app in selection.apps
            for number, task in enumerate(tasks_for(app, benchmark.seed, count or 0, baseline=condition == BASELINE))
        ]
        generation.begin()
        to_run = generation.pending(clean_jobs)
        if not benchmark.is_scripted and (to_run or generation.case_jobs(clean_jobs)):
            check_model(benchmark.model, endpoints)
        with worker_pool(workers or default_workers(), selection.apps, endpoints) as run_jobs:
            generation.keep("Golden and baseline runs", run_jobs(to_run), len(to_run))
            to_run = generation.case_jobs(clean_jobs)
            generation.keep("Cases", run_jobs(to_run), len(to_run))
    return load_dataset(store, benchmark, selection)


@contextmanager
def _sole_generator(store: Path) -> Iterator[None]:
    """The operating system holds this lock, so it cannot go stale."""
    lock = filelock.FileLock(store / "generate.lock", timeout=BUSY_WAIT_SECONDS)
    try:
        store.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise StoreError(
            f"the store is busy: another command is generating in {store}. Wait for it, or choose another --store"
        ) from error
    except OSError as error:
        raise StoreError(f"cannot use {store} as a store: {error.strerror}. Choose another --store") from error
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class _Generation:
    store: Path
    benchmark: Benchmark
    selection: Selection
    progress: Progress

    def begin(self) -> None:
        TraceStore(self.store).add([])  # A busy or unwritable store shows now, before any run is paid for.
        Ledger(self.store).begin(self.benchmark)

    def pending(self, jobs: Iterable[Job]) -> list[Job]:
        """The jobs with no stored attempt, shuffled so that a run's start time says nothing of its label."""
        done = {(a.app, a.task, a.condition) for a in selected_attempts(self.store, self.benchmark, self.selection)}
        return sorted(
            (job for job in jobs if (job.app, job.task.id, job.condition) not in done),
            key=lambda job: stable_hash(self.benchmark.seed, job.app, job.task.id, job.condition),
        )

    def case_jobs(self, clean_jobs: Sequence[Job]) -> list[Job]:
        """The pending cases of each task that has a golden run."""
        clean = {
            (run.app, run.task): (run.trace_id, run.broken_promise is None)
            for run in selected_attempts(self.store, self.benchmark, self.selection)
            if run.condition in (REFERENCE, BASELINE) and run.rejection is None and run.trace_id
        }
        jobs = []
        for app in self.selection.apps:
            made = [
                (job, *clean[app, job.task.id]) for job in clean_jobs if job.app == app and (app, job.task.id) in clean
            ]
            baseline_ids = [trace_id for job, trace_id, _ in made if job.condition == BASELINE]
            usual_seconds = median_seconds(list(each_trace(self.store, baseline_ids)))
            goldens = {trace_id: (job, kept) for job, trace_id, kept in made if job.condition == REFERENCE}
            for golden in each_trace(self.store, list(goldens)):
                job, kept = goldens[golden.trace_id]
                job = replace(job, sites=sites_of(golden, usual_seconds), golden_promise_kept=kept)
                jobs += [replace(job, condition=condition) for condition in self.selection.conditions]
        return self.pending(jobs)

    def keep(self, stage: str, results: Iterator[JobResult], total: int) -> None:
        """Store results every few seconds, and whatever has finished when something goes wrong."""
        if not total:
            return
        self.progress(stage, 0, total)
        finished: list[JobResult] = []
        committed_at = time.monotonic()
        try:
            for done, result in enumerate(results, 1):
                finished.append(result)
                if time.monotonic() - committed_at >= _COMMIT_SECONDS:
                    batch, finished = finished, []
                    self._commit(batch)
                    committed_at = time.monotonic()
                self.progress(stage, done, total)
        finally:
            if finished:
                self._commit(finished)

    def _commit(self, results: Sequence[JobResult]) -> None:
        """Spans go first, so that a label never points to a trace that is not whole."""
        attempts = [attempt for result in results for attempt in result.attempts]
        stored = TraceStore(self.store).add(span for result in results for span in result.spans)
        if stored != (produced := sum(attempt.span_count for attempt in attempts)):
            raise StoreError(f"{stored} of {produced} spans were stored. Run the command again to resume")
        Ledger(self.store).add_attempts(self.benchmark, attempts)
