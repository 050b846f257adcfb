"""The commands that take several of the benchmark's steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from chaostrace.bench.detect import Detection, detect
from chaostrace.bench.generate import Generation, generate
from chaostrace.bench.results import Results, Summary, count_failures, score_dataset, summarise
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset
from chaostrace.common.progress import Progress
from chaostrace.models.spending import Budget
from chaostrace.store.ledger import Entrant


@dataclass(frozen=True)
class Diagnosed:
    summary: Summary
    detectors: Sequence[str]
    entrants: Sequence[Entrant]
    failures: int


def run_benchmark(
    scope: Scope, generation: Generation, detection: Detection, budget: Budget, progress: Progress
) -> tuple[Dataset, Results]:
    """Generate, diagnose and score. If the budget runs out, the results have counts but no scores."""
    # The detectors are checked first, so that a mistake in one costs no runs.
    with detection.open() as chosen:
        if detection.model:
            budget.require_price(detection.model.name)
            detection.model.check()
        dataset = generate(scope, generation, budget, progress)
        entrants = [] if budget.has_stopped else detect(scope.store, dataset, chosen, detection, budget, progress)
    if budget.has_stopped:
        return dataset, Results(**dict(summarise(dataset, budget.stop_notice)))
    return dataset, score_dataset(scope.store, dataset, entrants)


def diagnose_cases(scope: Scope, detection: Detection, budget: Budget, progress: Progress) -> Diagnosed:
    with detection.open() as chosen:
        dataset = detection.cases_in(scope)
        if detection.model:
            budget.require_price(detection.model.name)
        entrants = detect(scope.store, dataset, chosen, detection, budget, progress)
    summary, failures = summarise(dataset, budget.stop_notice), count_failures(scope.store, dataset, entrants)
    return Diagnosed(summary, [each.name for each in chosen], entrants, failures)
