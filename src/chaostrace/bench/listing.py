"""A benchmark's stored runs, as `chaostrace list runs` gives them."""

from collections.abc import Iterator
from typing import Any

from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import selected_attempts
from chaostrace.store.records import Attempt, Benchmark


def listed_runs(scope: Scope) -> tuple[Benchmark, Iterator[dict[str, Any]]]:
    benchmark = scope.stored_dataset().benchmark
    runs = selected_attempts(scope.store, benchmark, scope.stored_selection())
    return benchmark, (_listed(run) | {"model": benchmark.model} for run in runs)


def _listed(run: Attempt) -> dict[str, Any]:
    """Rules are stored counting from 0, and shown counting from 1."""
    listed = run.model_dump(exclude={"app_source", "task_number", "sample_seed", "limits"})
    return listed | {"injections": [each | {"rule": each["rule"] + 1} for each in listed["injections"]]}
