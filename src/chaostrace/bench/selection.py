"""Which part of a benchmark a command works on, and the tasks that it draws."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from chaostrace.apps import APP_NAMES, SMALL_APP, explaining_mistakes, load_app
from chaostrace.apps.spec import Task
from chaostrace.errors import ChaostraceError
from chaostrace.store.records import BASELINE, REFERENCE, control_names

DEFAULT_BASELINE_RUNS = 40
"""With 39 or more, one odd clean run does not set the threshold for one false alarm in twenty."""


@dataclass(frozen=True)
class Selection:
    """An empty field means the default when generating, and everything stored when reading."""

    apps: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    inputs: int | None = None
    baseline_runs: int | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    """By a fault's name: what a rule takes for it."""
    controls: int = 1
    """For each task. The second has the condition `no_fault 2`."""

    @property
    def conditions(self) -> tuple[str, ...]:
        """The faults, and the controls that always come with them."""
        return tuple(dict.fromkeys((*self.faults, *control_names(self.controls))))

    def includes(self, app: str, condition: str, task_number: int) -> bool:
        count = self.baseline_runs if condition == BASELINE else self.inputs
        wanted = not self.faults or condition.partition(" ")[0] in (*self.conditions, REFERENCE, BASELINE)
        return wanted and (not self.apps or app in self.apps) and (count is None or task_number < count)


@dataclass(frozen=True)
class Endpoints:
    """The outside services that runs connect to. None of this is stored."""

    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    otlp_endpoint: str | None = field(default=None, repr=False)


def controls_of(profile: str) -> int:
    """Healthy wild runs differ so much that one for each task would say little of false alarms."""
    return 3 if profile == "wild" else 1


def split_of(profile: str, app: str, task_number: int) -> Literal["train", "test"]:
    """Two of every five tasks are in the test split.

    The positions differ by application, so that a set with only one task for each still has both splits.
    """
    first = APP_NAMES.index(app) if app in APP_NAMES else 1
    return "test" if (profile, app) == ("wild", SMALL_APP) or task_number % 5 in (first, (first + 2) % 5) else "train"


def tasks_for(app: str, seed: int, count: int, *, baseline: bool) -> list[Task]:
    """A prompt's hash assigns it to the baseline or to the cases, so they never share one, at any count or seed."""
    of_this_half: Iterator[Task] = (task for task in load_app(app).tasks(seed) if int(task.id, 16) % 2 == baseline)
    with explaining_mistakes(app):
        tasks = list(itertools.islice(of_this_half, count))
    if len(tasks) < count:
        flag = "--baseline-runs" if baseline else "--inputs"
        raise ChaostraceError(f"{app} has only {len(tasks)} tasks for {flag}, and {count} were asked for")
    return tasks
