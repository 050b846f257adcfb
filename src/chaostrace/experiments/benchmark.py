"""What makes one benchmark, and which part of it a command works on."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from chaostrace.apps import APP_NAMES, load_app
from chaostrace.apps.scripted import MODEL_NAME as SCRIPTED_MODEL
from chaostrace.apps.spec import Task
from chaostrace.errors import ChaostraceError
from chaostrace.taxonomy import BENCHMARK_FAULTS, NO_FAULT

Profile = Literal["default", "paper"]

REFERENCE = "reference"
BASELINE = "baseline"
DEFAULT_INPUTS = 5
DEFAULT_BASELINE_RUNS = 12


class Benchmark(BaseModel):
    """Runs that agree on all of this belong together. One store can hold several benchmarks."""

    model_config = ConfigDict(frozen=True)

    seed: int = 0
    profile: Profile = "default"
    model: str = SCRIPTED_MODEL

    @property
    def is_scripted(self) -> bool:
        return self.model == SCRIPTED_MODEL


@dataclass(frozen=True)
class Selection:
    """A count of None means the default when generating, and all that is stored when reading."""

    apps: tuple[str, ...] = APP_NAMES
    faults: tuple[str, ...] = tuple(BENCHMARK_FAULTS)
    inputs: int | None = None
    baseline_runs: int | None = None

    @property
    def conditions(self) -> tuple[str, ...]:
        """The faults, and the control that always comes with them."""
        return tuple(dict.fromkeys((*self.faults, NO_FAULT)))

    def with_default_counts(self) -> "Selection":
        baseline_runs = DEFAULT_BASELINE_RUNS if self.baseline_runs is None else self.baseline_runs
        return replace(self, inputs=self.inputs or DEFAULT_INPUTS, baseline_runs=baseline_runs)

    def includes(self, app: str, condition: str, task_number: int) -> bool:
        count = self.baseline_runs if condition == BASELINE else self.inputs
        wanted = condition in (*self.conditions, REFERENCE, BASELINE)
        return wanted and app in self.apps and (count is None or task_number < count)


@dataclass(frozen=True)
class Endpoints:
    """Where runs reach outside. None of it is stored."""

    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    otlp_endpoint: str | None = field(default=None, repr=False)


def tasks_for(app: str, seed: int, count: int, *, baseline: bool) -> list[Task]:
    """A prompt's hash assigns it to baselines or to cases, so the two never share one, at any count or seed."""
    of_this_half: Iterator[Task] = (task for task in load_app(app).tasks(seed) if int(task.id, 16) % 2 == baseline)
    tasks = list(itertools.islice(of_this_half, count))
    if len(tasks) < count:
        flag = "--baseline-runs" if baseline else "--inputs"
        raise ChaostraceError(f"{app} has only {len(tasks)} tasks for {flag}, and {count} were asked for")
    return tasks
