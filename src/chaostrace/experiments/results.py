"""A benchmark's counts and scores, as `--json` prints them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from chaostrace.detectors.diagnosis import SETTINGS
from chaostrace.errors import ChaostraceError
from chaostrace.experiments.dataset import Dataset, Skipped
from chaostrace.experiments.ledger import Entrant, Ledger
from chaostrace.scoring.metrics import Score, score
from chaostrace.scoring.prior import commonest_answers

_CHANCE_LINES = ("random", "prior")


class Summary(BaseModel):
    model: str
    """The model that drove the applications."""
    seed: int
    profile: str
    cases: int
    skipped: list[Skipped]
    rejected_attempts: int
    verdicts: dict[str, int]
    """Over faulty cases."""


class Results(Summary):
    scores: list[Score]


def summarise(dataset: Dataset) -> Summary:
    return Summary(
        **dataset.benchmark.model_dump(),
        cases=len(dataset.labels),
        skipped=list(dataset.skipped),
        rejected_attempts=dataset.rejected_attempts,
        verdicts=dict(Counter(str(label.verdict) for label in dataset.labels if label.faults).most_common()),
    )


def score_dataset(store: Path, dataset: Dataset, only: Sequence[Entrant] | None = None) -> Results:
    """Score the stored diagnoses of `only`, or of every detector that has diagnosed any of these cases."""
    stored = Ledger(store).diagnoses({label.trace_id for label in dataset.labels})
    if dataset.labels and not stored:
        raise ChaostraceError(f"the cases in {store} have no diagnoses yet. Run `chaostrace detect`")
    answers = {entrant: diagnoses for entrant, diagnoses in stored.items() if only is None or entrant in only}
    if dataset.labels:
        answers[Entrant("prior", "", "single")] = commonest_answers(dataset.labels)
    order = sorted(
        answers, key=lambda e: (e.detector in _CHANCE_LINES, e.detector, SETTINGS.index(e.setting), e.variant)
    )
    scores = [
        score(dataset.labels, answers[e], detector=e.detector, setting=e.setting, variant=e.variant or None)
        for e in order
    ]
    return Results(**dict(summarise(dataset)), scores=scores)
