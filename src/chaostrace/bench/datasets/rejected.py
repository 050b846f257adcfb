"""The attempts that were not kept as cases. A set carries them without their traces, for the table of verdicts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from chaostrace.bench.survival import applied_faults, place_of
from chaostrace.common.validation import within
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.labels import TrueFault
from chaostrace.scoring.verdicts import Verdict
from chaostrace.store.records import Attempt
from chaostrace.traces.redacting import Redactor

ATTEMPTS = "attempts.jsonl"
_NO_SPAN = {"span_id": None}


class Rejected(BaseModel):
    app: str
    task: str
    task_number: int
    condition: str
    attempt: int
    draw: int
    rejection: str
    verdict: Verdict | None
    faults: tuple[TrueFault, ...] | None
    """Those that were applied. None if they hit what the kept case's did, since that would give its label away."""

    def as_attempt(self, kept: Sequence[TrueFault]) -> Attempt:
        faults = [each.model_copy(update=_NO_SPAN) for each in kept] if self.faults is None else self.faults
        return Attempt.model_validate(dict(self) | {"prompt": "", "faults": faults})


def rejected_among(runs: Sequence[Attempt]) -> Iterator[Rejected]:
    kept, redactor = {(a.app, a.task, a.condition): a.faults for a in runs if a.rejection is None}, Redactor()
    for run in runs:
        if run.rejection is not None:
            faults = [each.model_copy(update=_NO_SPAN) for each in applied_faults(run)]
            is_same = bool(faults) and place_of(faults) == place_of(kept.get((run.app, run.task, run.condition), ()))
            told = {"rejection": redactor.text(run.rejection), "faults": None if is_same else faults}
            yield Rejected.model_validate(dict(run) | told)


def read_rejected(folder: Path) -> list[Rejected]:
    path = folder / ATTEMPTS
    try:
        lines = path.read_text("utf-8-sig").split("\n") if path.is_file() else []
    except (OSError, UnicodeDecodeError) as error:
        raise ChaostraceError(f"cannot read {path}: {error}") from None
    found = []
    for number, line in enumerate(lines, 1):
        with within(f"{path}, line {number}"):
            found += [Rejected.model_validate_json(line)] if line.strip() else []
    return found
