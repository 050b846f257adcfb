"""Generates the runs that a benchmark still lacks, and stores them."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from chaostrace.apps import APP_NAMES, BUILT_IN, load_app, source_of
from chaostrace.apps.scripted import CONTEXT_TOKENS as SCRIPTED_CONTEXT_TOKENS
from chaostrace.bench.endpoints import check_model, endpoints_for
from chaostrace.bench.jobs import Job, JobResult
from chaostrace.bench.named_faults import check_can_be_generated, faults_named
from chaostrace.bench.origins import checked_origins
from chaostrace.bench.recipes import faults_of
from chaostrace.bench.scope import Scope
from chaostrace.bench.selection import DEFAULT_BASELINE_RUNS, Endpoints, Selection, controls_of, tasks_for
from chaostrace.bench.sites import median_seconds, sites_of
from chaostrace.bench.stored_cases import Dataset, load_dataset, selected_attempts
from chaostrace.bench.worker import RunJobs, local_workers
from chaostrace.common.installation import require_full_package
from chaostrace.common.progress import Progress, no_progress
from chaostrace.common.seeding import stable_hash
from chaostrace.errors import ChaostraceError
from chaostrace.models.spending import Budget
from chaostrace.store.generating import begin_generating, sole_generator, store_attempts
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, REFERENCE, Benchmark
from chaostrace.store.sources import each_trace
from chaostrace.taxonomy import NO_FAULT

DEFAULT_CONTEXT_TOKENS = 128_000
_DEFAULT_INPUTS = 5
_COMMIT_SECONDS = 3
_TASKS_IN_A_BLOCK = 50
"""Cases are drawn up, and shuffled, for this many tasks at a time, so that memory does not grow with the set."""


@dataclass(frozen=True)
class Generation:
    """How the applications are run."""

    base_url: str | None = None
    context_tokens: int | None = None
    otlp_endpoint: str | None = None
    workers: int | None = None
    scheduler: str | None = None


def generate(scope: Scope, how: Generation, budget: Budget, progress: Progress = no_progress) -> Dataset:
    """What is stored already is kept, so repeating an interrupted call resumes it."""
    store, (benchmark, selection) = scope.store, to_generate(scope)
    endpoints = endpoints_for(benchmark, how.base_url, how.otlp_endpoint)
    clean_jobs = clean_jobs_for(benchmark, selection, how.context_tokens)
    budget.require_price(benchmark.model)
    with _executor(how, selection, endpoints, budget) as run_jobs, sole_generator(store):
        generator = _Generator(store, benchmark, selection, budget, progress)
        begin_generating(
            store, benchmark, checked_origins(store, benchmark, selection.apps, clean_jobs[0].context_tokens)
        )
        done = Ledger(store).finished_jobs(benchmark)
        to_run = shuffled(job for job in clean_jobs if job.key not in done)
        if not benchmark.is_scripted and (to_run or generator.goldens_with_work(clean_jobs, done)):
            check_model(benchmark.model, endpoints)
        generator.carry_out("Golden and baseline runs", run_jobs, to_run, len(to_run))
        goldens = generator.goldens_with_work(clean_jobs, done)
        total = sum(len(conditions) for *_, conditions in goldens)
        generator.carry_out("Cases", run_jobs, generator.case_jobs(goldens), total)
    return load_dataset(store, benchmark, selection)


def to_generate(scope: Scope) -> tuple[Benchmark, Selection]:
    """The scope, with a default for all that it leaves open."""
    require_full_package("generating benchmark cases")
    benchmark, selection = scope.new_benchmark(), scope.selection()
    faults = selection.sources or faults_named(faults_of(benchmark.profile))
    check_can_be_generated(scope.store, benchmark, faults)
    return benchmark, Selection(
        selection.apps or (BUILT_IN if benchmark.profile == "wild" else APP_NAMES),
        tuple(faults),
        _DEFAULT_INPUTS if selection.inputs is None else selection.inputs,
        DEFAULT_BASELINE_RUNS if selection.baseline_runs is None else selection.baseline_runs,
        {name: source for name, source in faults.items() if name != NO_FAULT},
        controls_of(benchmark.profile),
    )


def clean_jobs_for(benchmark: Benchmark, selection: Selection, context_tokens: int | None = None) -> list[Job]:
    """Every reference and baseline run, whether or not it is stored."""
    if benchmark.is_scripted:
        if context_tokens not in (None, SCRIPTED_CONTEXT_TOKENS):
            raise ChaostraceError(f"--context-tokens needs --model. The scripted model's is {SCRIPTED_CONTEXT_TOKENS}")
        for app in selection.apps:
            if unplayed := load_app(app).unscripted_agents:
                raise ChaostraceError(f"the agent {unplayed[0]} of {app} has no script, so it needs --model")
    context_tokens = SCRIPTED_CONTEXT_TOKENS if benchmark.is_scripted else context_tokens or DEFAULT_CONTEXT_TOKENS
    return [
        Job(benchmark, app, task, number, condition, context_tokens)
        for condition, count in ((REFERENCE, selection.inputs), (BASELINE, selection.baseline_runs))
        for app in selection.apps
        for number, task in enumerate(tasks_for(app, benchmark.seed, count or 0, baseline=condition == BASELINE))
    ]


def shuffled(jobs: Iterable[Job]) -> list[Job]:
    """Shuffle the jobs, so that a run's start time reveals nothing about its label."""
    return sorted(jobs, key=lambda job: stable_hash(job.benchmark.seed, *job.key))


def _executor(
    how: Generation, selection: Selection, endpoints: Endpoints, budget: Budget
) -> AbstractContextManager[RunJobs]:
    sources = tuple(map(source_of, selection.apps))
    # Every submitted job will be paid for, so under a cost limit none is queued ahead.
    queued = 1 if budget.limit_usd is not None else 3
    if how.scheduler is None:
        return local_workers(how.workers, sources, endpoints, queued)
    if how.workers is not None:
        raise ChaostraceError("--workers starts local processes, so it cannot go with --scheduler")
    from chaostrace.bench.cluster import cluster

    return cluster(how.scheduler, sources, endpoints, queued)


_Golden = tuple[Job, str, list[str]]
"""A task's reference job, its trace id, and the conditions that it still lacks."""


@dataclass(frozen=True)
class _Generator:
    store: Path
    benchmark: Benchmark
    selection: Selection
    budget: Budget
    progress: Progress

    def goldens_with_work(self, clean_jobs: Sequence[Job], done: set[tuple[str, str, str]]) -> list[_Golden]:
        stored = {
            (run.app, run.task): (run.trace_id, run.broken_promise is None)
            for run in selected_attempts(self.store, self.benchmark, self.selection)
            if run.condition == REFERENCE and run.rejection is None and run.trace_id
        }
        goldens = []
        for job in sorted(clean_jobs, key=lambda job: job.task_number):
            lacking = [each for each in self.selection.conditions if (job.app, job.task.id, each) not in done]
            if job.condition == REFERENCE and lacking and (found := stored.get((job.app, job.task.id))):
                goldens.append((replace(job, golden_promise_kept=found[1]), found[0], lacking))
        return goldens

    def case_jobs(self, goldens: Sequence[_Golden]) -> Iterator[Job]:
        baselines = load_dataset(self.store, self.benchmark, replace(self.selection, inputs=0)).baselines
        usual = {app: median_seconds(each_trace(self.store, baselines.get(app, ()))) for app in self.selection.apps}
        for start in range(0, len(goldens), _TASKS_IN_A_BLOCK):
            block = goldens[start : start + _TASKS_IN_A_BLOCK]
            traces = each_trace(self.store, [trace_id for _, trace_id, _ in block])
            yield from shuffled(
                replace(job, sites=sites, condition=condition, source=self.selection.sources.get(condition))
                for (job, _, conditions), trace in zip(block, traces, strict=True)
                for sites in [sites_of(trace, usual[job.app])]
                for condition in conditions
            )

    def carry_out(self, stage: str, run_jobs: RunJobs, jobs: Iterable[Job], total: int) -> None:
        """Store results every few seconds, and whatever has finished when something goes wrong."""
        if not total or not self.budget.allows_more():
            return
        self.progress(stage, 0, total)
        finished: list[JobResult] = []
        committed_at = time.monotonic()
        try:
            for done, result in enumerate(run_jobs(itertools.takewhile(lambda _: self.budget.allows_more(), jobs)), 1):
                finished.append(result)
                for tokens in result.tokens:
                    self.budget.charge(self.benchmark.model, *tokens)
                if time.monotonic() - committed_at >= _COMMIT_SECONDS:
                    batch, finished = finished, []
                    self._commit(batch)
                    committed_at = time.monotonic()
                self.progress(stage, done, total)
        finally:
            if finished:
                self._commit(finished)

    def _commit(self, results: Sequence[JobResult]) -> None:
        attempts = [attempt for result in results for attempt in result.attempts]
        spans = (span for result in results for span in result.spans)
        replies = {trace_id: packed for result in results for trace_id, packed in result.replies.items()}
        store_attempts(self.store, self.benchmark, attempts, spans, replies)
