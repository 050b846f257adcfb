"""Runs detectors over a benchmark's cases, showing each only what its setting allows."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from chaostrace.detectors.catalogue import Contender
from chaostrace.detectors.diagnosis import Diagnosis, Setting
from chaostrace.experiments.benchmark import DEFAULT_BASELINE_RUNS
from chaostrace.experiments.dataset import Dataset, each_trace
from chaostrace.experiments.ledger import Entrant, Ledger
from chaostrace.experiments.progress import Progress, no_progress
from chaostrace.traces.trace import Trace

DEFAULT_CONCURRENCY = 4


@dataclass(frozen=True)
class _Case:
    trace: Trace
    baseline: Sequence[Trace]
    reference: Trace

    def diagnose(self, contender: Contender, setting: Setting) -> Diagnosis:
        return contender.detector(
            self.trace,
            baseline=() if setting == "single" else self.baseline,
            reference=self.reference if setting == "reference" else None,
        )


def detect(
    store: Path,
    dataset: Dataset,
    contenders: Sequence[Contender],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: Progress = no_progress,
) -> list[Entrant]:
    """Diagnose every case afresh. A model's replies are cached, so repeating this pays for none of them twice."""
    entrants = {_entrant(c, setting, dataset): (c, setting) for c in contenders for setting in c.settings}
    done, total = 0, len(dataset.labels) * len(entrants)
    pool = ThreadPoolExecutor(concurrency)
    try:
        for cases in _cases_by_task(store, dataset):
            work = [(entrant, case, *entrants[entrant]) for case in cases for entrant in entrants]
            asked = {
                index: pool.submit(case.diagnose, contender, setting)
                for index, (_, case, contender, setting) in enumerate(work)
                if contender.asks_a_model
            }
            diagnoses = []
            for index, (entrant, case, contender, setting) in enumerate(work):
                progress("Diagnoses", done, total)
                diagnoses.append(
                    (entrant, asked[index].result() if index in asked else case.diagnose(contender, setting))
                )
                done += 1
            Ledger(store).put_diagnoses(diagnoses)
        progress("Diagnoses", done, total)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return list(entrants)


def _entrant(contender: Contender, setting: Setting, dataset: Dataset) -> Entrant:
    """An unusual baseline makes a row of its own, or its scores would pass for the usual ones."""
    runs = max(map(len, dataset.baselines.values()), default=0)
    unusual = setting != "single" and contender.learns_from_baseline and runs != DEFAULT_BASELINE_RUNS
    variant = filter(None, [contender.variant, f"{runs} baseline runs" if unusual else ""])
    return Entrant(contender.name, ", ".join(variant), setting)


def _cases_by_task(store: Path, dataset: Dataset) -> Iterator[list[_Case]]:
    for app, of_app in itertools.groupby(dataset.labels, key=lambda label: label.app):
        baseline = tuple(each_trace(store, dataset.baselines[app]))
        tasks = [
            [str(reference_id), *(label.trace_id for label in labels)]
            for reference_id, labels in itertools.groupby(of_app, key=lambda label: label.reference_id)
        ]
        traces = each_trace(store, [trace_id for task in tasks for trace_id in task])
        for task in tasks:
            reference, *cases = itertools.islice(traces, len(task))
            yield [_Case(trace, baseline, reference) for trace in cases]
