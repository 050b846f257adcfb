"""The runs of one exploration. With several jobs, runs that are sure to be needed are started early."""

import json
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.runner.experiment import Experiment
from chaostrace.runner.explore.shrinking import Rules
from chaostrace.runner.output.descriptions import describe_rule
from chaostrace.runner.verdict import JudgedRun


def key_of(rules: Sequence[Rule]) -> str:
    return json.dumps([rule.written() for rule in rules], sort_keys=True)


class Trials:
    """A run is counted when its result is taken, so the search goes the same way with any number of jobs."""

    def __init__(self, experiment: Experiment, budget: int, pool: ThreadPoolExecutor) -> None:
        self.count = 0
        self._experiment, self._budget, self._pool = experiment, budget, pool
        self._started: dict[str, Future[JudgedRun]] = {}
        self._lock = threading.Lock()

    def start(self, upcoming: Iterable[Rules]) -> None:
        for rules in upcoming if self._experiment.harness.jobs > 1 else ():
            if (key := key_of(rules)) not in self._started:
                self._started[key] = self._pool.submit(self._experiment.run, self._plan(rules))

    def run(self, rules: Rules, doing: str = "") -> JudgedRun:
        with self._lock:
            self.count += 1
            words = " + ".join(map(describe_rule, rules))
            self._experiment.announce(f"run {self.count} of at most {self._budget}: {doing}{words}")
        started = self._started.pop(key_of(rules), None)
        return started.result() if started else self._experiment.run(self._plan(rules))

    def _plan(self, rules: Rules) -> Plan:
        return Plan(seed=self._experiment.plan.seed, rules=rules)
