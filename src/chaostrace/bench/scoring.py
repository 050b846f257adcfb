"""`score`, on a published set, a store or a file of labels."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from chaostrace.bench.datasets.card import LABELS, read_card
from chaostrace.bench.datasets.digests import check_files
from chaostrace.bench.datasets.evaluation import diagnose_set, open_set
from chaostrace.bench.datasets.reading import trace_files
from chaostrace.bench.detect import Detection
from chaostrace.bench.forecast import Forecast, forecast_detection
from chaostrace.bench.predictions import setting_of_files, store_predictions
from chaostrace.bench.results import Results, floors_of, score_cases, score_dataset, score_files, summarise
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset
from chaostrace.bench.trivial import is_listed
from chaostrace.common.progress import Progress
from chaostrace.detectors.catalogue import contenders
from chaostrace.errors import ChaostraceError
from chaostrace.models.spending import Budget
from chaostrace.scoring.answer_files import read_labels
from chaostrace.scoring.metrics import Floor
from chaostrace.store.ledger import Entrant, Ledger


@dataclass(frozen=True)
class Entries:
    """What is to be scored, besides detectors, and on which side of the split."""

    predictions: Sequence[Path] = ()
    against: Sequence[Path] = ()
    compare: Sequence[str] = ()
    split: str | None = None

    def pair(self, filed: Sequence[Entrant]) -> Sequence[str]:
        return self.compare or [each.detector for each in filed if self.against]


def score_set(
    path: Path, scope: Scope, how: Detection, entries: Entries, budget: Budget, progress: Progress, *, keep: bool
) -> Results:
    """With neither detectors nor files, it scores our usual ones."""
    if not how.detectors:
        named = [name for name in entries.compare if name not in {each.name for each in entries.predictions}]
        how = replace(how, detectors=named or _usual(how) * (not entries.predictions))
    with open_set(path, scope, keep=keep) as opened:
        dataset = _side(opened.dataset, entries.split)
        filed, settings = [], []
        if entries.predictions:
            settings = [setting_of_files(how.settings)]
            filed = store_predictions(opened.store, opened.labels, [entries.predictions, entries.against], *settings)
        entrants = diagnose_set(replace(opened, dataset=dataset), how, budget, progress, settings)
        if budget.has_stopped:
            results = Results(**dict(summarise(dataset, budget.stop_notice)))
        else:
            only = [*filed, *filter(is_listed, entrants)]
            results = score_dataset(opened.store, dataset, only, entries.pair(filed), progress)
    return results.model_copy(update={"data_set": opened.edition})


def verdicts_alone(path: Path | None, scope: Scope, split: str | None) -> Results:
    """How the applications coped needs no detector. With no `path`, it is that of the store."""
    if path is None:
        return Results(**dict(summarise(_side(scope.stored_dataset(), split))))
    with open_set(path, scope, keep=False) as opened:
        return Results(**dict(summarise(_side(opened.dataset, split))), data_set=opened.edition)


def forecast_set(path: Path, scope: Scope, how: Detection, split: str | None) -> Forecast:
    with open_set(path, scope, keep=False) as opened:
        dataset = _side(opened.dataset, split)
    cases = Forecast(model=dataset.benchmark.model, cases=len(dataset.labels))
    return forecast_detection(scope, replace(how, detectors=how.detectors or _usual(how)), cases)


def score_in_store(scope: Scope, how: Detection, entries: Entries, progress: Progress) -> Results:
    """The files stay in the store. They are scored beside the stored detectors that `how` or `entries` name."""
    dataset = _side(scope.stored_dataset(), entries.split)
    whole = Scope(scope.store, **dataset.benchmark.model_dump()).stored_dataset()
    files = [entries.predictions, entries.against]
    filed = store_predictions(scope.store, whole.labels, files, setting_of_files(how.settings))
    named = list(dict.fromkeys([*(each.detector for each in filed), *how.detectors, *entries.compare]))
    return score_cases(scope, named, entries.pair(filed), entries.split, progress)


def score_against_labels(labels: Path, entries: Entries, settings: Sequence[str], progress: Progress) -> Results:
    """Labels that lie in a set's folder are checked against its card, and its traces give the floor."""
    setting = setting_of_files(settings)
    card = read_card(labels.parent) if labels.name == LABELS else None
    if card:
        check_files(labels.parent, card.digests, [labels], may_lack=card.digests)
    results = score_files(labels, entries.predictions, entries.against, entries.split, setting)
    if card and trace_files(labels.parent):
        # A set with no digests vouches for nothing, so a flaw in its traces costs only the floor.
        with nullcontext() if card.digests else suppress(ChaostraceError):
            floor = _floor_on(labels, entries.split, setting, progress)
            results.scores = [each.model_copy(update={"floor": floor}) for each in results.scores]
    return results.model_copy(update={"data_set": card and card.edition})


def _floor_on(labels: Path, split: str | None, setting: str, progress: Progress) -> Floor | None:
    scored = {label.trace_id for label in read_labels(labels) if split in (None, label.split)}
    with open_set(labels.parent, Scope(Path()), keep=False) as opened:
        dataset = replace(opened.dataset, labels=[each for each in opened.labels if each.trace_id in scored])
        diagnose_set(replace(opened, dataset=dataset), Detection(), Budget(), progress, [setting])
        return floors_of(opened.store, dataset, [setting], Ledger(opened.store).diagnoses(scored), progress)[setting]


def _usual(how: Detection) -> list[str]:
    return [each.name for each in contenders((), how.model, how.view)]


def _side(dataset: Dataset, split: str | None) -> Dataset:
    if split and not dataset.only(split).labels:
        raise ChaostraceError(f"no case has the split {split!r}")
    return dataset.only(split)
