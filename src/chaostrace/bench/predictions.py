"""Puts files of predictions in a store, where they are scored and reported as any detector's diagnoses are."""

from collections.abc import Sequence
from pathlib import Path

from chaostrace.detectors.catalogue import DESCRIPTIONS
from chaostrace.detectors.diagnosis import SETTINGS
from chaostrace.errors import ChaostraceError, unknown
from chaostrace.scoring.answer_files import read_predictions
from chaostrace.scoring.labels import Label, own_faults
from chaostrace.store.ledger import Entrant, Ledger
from chaostrace.traces.values import well_formed


def setting_of_files(settings: Sequence[str]) -> str:
    """A file's maker could have read the whole set, so by default it faces the floor that has read it too."""
    if len(settings) > 1:
        raise ChaostraceError("a file of predictions has one --setting: the most that its detector saw")
    if settings and settings[0] not in SETTINGS:
        raise unknown("setting", settings[0], SETTINGS)
    return settings[0] if settings else "reference"


def store_predictions(
    store: Path, labels: Sequence[Label], detectors: Sequence[Sequence[Path]], setting: str
) -> list[Entrant]:
    """A detector has a file for each repeat, and goes by the first one's name. All are read before any is stored."""
    ids = {label.trace_id for label in labels}
    read = {}
    for files in filter(None, detectors):
        name = well_formed(files[0].name)
        if name in (*DESCRIPTIONS, "prior"):
            raise ChaostraceError(f"{files[0]} would be taken for the detector {name}. Rename it to {name}.jsonl")
        if (entrant := Entrant(name, "", setting)) in read:
            entrant = Entrant(well_formed(str(files[0])), "", setting)
        read[entrant] = [read_predictions(file, ids, own_faults(labels)) for file in files]
        if empty := [file for file, answers in zip(files, read[entrant], strict=True) if not answers]:
            raise ChaostraceError(f"{empty[0]} has no predictions")
    for entrant, passes in read.items():
        Ledger(store).replace_diagnoses(entrant, ids, passes)
    return list(read)
