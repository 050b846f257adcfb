"""The trivial methods that a score is set beside. They run by themselves, in rows that are never listed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chaostrace.bench.detect import Detection, detect, entrant_of
from chaostrace.bench.stored_cases import Dataset
from chaostrace.common.progress import Progress
from chaostrace.detectors.catalogue import Contender, contenders
from chaostrace.errors import StoreError
from chaostrace.models.spending import Budget
from chaostrace.scoring.metrics import Answers
from chaostrace.store.ledger import Entrant, Ledger

TRIVIAL = ("structure", "rules")
_UNLISTED = "as the floor"


def is_listed(entrant: Entrant) -> bool:
    return not (entrant.detector in TRIVIAL and entrant.variant.startswith(_UNLISTED))


def with_trivial(chosen: Sequence[Contender], more_settings: Collection[str] = ()) -> list[Contender]:
    """Adds the trivial methods that `chosen` lacks, so that one reading of the traces serves them all."""
    settings = {*more_settings, *(setting for each in chosen for setting in each.settings)}
    running = {(each.name, setting) for each in chosen for setting in each.settings}
    return [*chosen, *_unlisted({(name, setting) for name in TRIVIAL for setting in settings} - running)]


def trivial_answers(
    store: Path,
    dataset: Dataset,
    settings: Collection[str],
    stored: Mapping[Entrant, Sequence[Answers]],
    progress: Progress,
) -> dict[tuple[str, str], Answers]:
    """By method and setting. What is not stored is made now, unless the store takes no write."""
    found = _complete(dataset, stored)
    if lacking := {(name, setting) for name in TRIVIAL for setting in settings} - found.keys():
        with suppress(StoreError):
            detect(store, dataset, _unlisted(lacking), Detection(), Budget(), progress, only_missing=True)
            found = _complete(dataset, Ledger(store).diagnoses({label.trace_id for label in dataset.labels}))
    return found


def _unlisted(wanted: Collection[tuple[str, str]]) -> list[Contender]:
    return [
        replace(each, variant=_UNLISTED, settings=settings)
        for each in contenders(TRIVIAL, None, "structured")
        if (settings := [setting for setting in each.settings if (each.name, setting) in wanted])
    ]


def _complete(dataset: Dataset, stored: Mapping[Entrant, Sequence[Answers]]) -> dict[tuple[str, str], Answers]:
    listed = contenders(TRIVIAL, None, "structured")
    return {
        (each.name, setting): passes[0]
        for each in (*(replace(each, variant=_UNLISTED) for each in listed), *listed)
        for setting in each.settings
        if (passes := stored.get(entrant_of(each, setting, dataset)))
        and all(label.trace_id in passes[0] for label in dataset.labels)
    }
