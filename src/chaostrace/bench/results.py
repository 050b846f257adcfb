"""A benchmark's counts and scores, as `--json` prints them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from chaostrace.bench.datasets.card import Edition
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset, Skipped
from chaostrace.bench.trivial import TRIVIAL, is_listed, trivial_answers
from chaostrace.common.progress import Progress, no_progress
from chaostrace.detectors.diagnosis import SETTINGS
from chaostrace.errors import ChaostraceError, unknown
from chaostrace.scoring.answer_files import read_labels, read_predictions
from chaostrace.scoring.comparison import Comparison, Gain, differences, reference_gains
from chaostrace.scoring.labels import Label, own_faults, scored_in
from chaostrace.scoring.metrics import Answers, Floor, Score, floor_among, score
from chaostrace.scoring.prior import commonest_answers
from chaostrace.scoring.survival import Survival, survival
from chaostrace.store.ledger import Entrant, Ledger

CHANCE_LINES = ("random", "prior")


class Summary(BaseModel):
    model: str | None
    """The model that drove the applications, if it is known."""
    seed: int | None = None
    profile: str | None = None
    cases: int
    skipped: list[Skipped] = []
    rejected_attempts: int = 0
    verdicts: dict[str, int]
    """How many faulty cases got each verdict."""
    survival: list[Survival] = []
    """Each fault's verdicts, over all the attempts in which it was applied."""
    stopped: str | None = None
    """Why the command did not finish its work."""


class Results(Summary):
    data_set: Edition | None = None
    """The published set that was scored, if it was checked against its digests."""
    scores: list[Score] = []
    reference_gains: list[Gain] = []
    comparisons: list[Comparison] = []


def summarise(dataset: Dataset, stopped: str | None = None) -> Summary:
    return Summary(
        **dataset.benchmark.model_dump(),
        cases=len(dataset.labels),
        skipped=list(dataset.skipped),
        rejected_attempts=dataset.rejected_attempts,
        verdicts=_verdicts(dataset.labels),
        survival=survival(dataset.tried),
        stopped=stopped,
    )


def score_dataset(
    store: Path,
    dataset: Dataset,
    only: Sequence[Entrant] | None = None,
    compare: Sequence[str] = (),
    progress: Progress = no_progress,
) -> Results:
    """Score the stored diagnoses of `only`, or of every detector that has diagnosed any of these cases."""
    labels = dataset.labels
    stored = Ledger(store).diagnoses({label.trace_id for label in labels})
    if labels and not stored and only is None:
        raise ChaostraceError(f"the cases in {store} have no diagnoses yet. Run `chaostrace detect`")
    answers = {entrant: passes for entrant, passes in stored.items() if only is None and is_listed(entrant)}
    answers |= {entrant: stored.get(entrant, [{}]) for entrant in only or ()}
    settings = {entrant.setting for entrant in answers if entrant.detector not in CHANCE_LINES}
    floors = floors_of(store, dataset, settings, stored, progress)
    if labels:
        answers[Entrant("prior", "", "single")] = [commonest_answers(labels)]
    order = sorted(
        answers, key=lambda e: (e.detector in CHANCE_LINES, e.detector, SETTINGS.index(e.setting), e.variant)
    )
    scores = [
        score(labels, *answers[e], detector=e.detector, setting=e.setting, variant=e.variant or None) for e in order
    ]
    for each in scores:
        each.floor = None if each.detector in CHANCE_LINES else floors[str(each.setting)]
    compared = list(_compared(labels, {entrant: answers[entrant] for entrant in order}, compare)) if compare else []
    return Results(
        **dict(summarise(dataset)), scores=scores, reference_gains=list(reference_gains(scores)), comparisons=compared
    )


def floors_of(
    store: Path,
    dataset: Dataset,
    settings: Collection[str],
    stored: Mapping[Entrant, Sequence[Answers]],
    progress: Progress,
) -> dict[str, Floor | None]:
    """By setting. There is none if a trivial method could not run, since the best of the others would flatter."""
    answers = trivial_answers(store, dataset, settings, stored, progress) if dataset.labels else {}
    prior = {"prior": commonest_answers(dataset.labels)}
    return {
        setting: floor_among(
            scored_in(setting, dataset.labels), {name: answers[name, setting] for name in TRIVIAL} | prior
        )
        if all((name, setting) in answers for name in TRIVIAL)
        else None
        for setting in settings
    }


def score_cases(
    scope: Scope, detectors: Sequence[str], compare: Sequence[str], split: str | None, progress: Progress = no_progress
) -> Results:
    dataset, only = scope.stored_dataset().only(split), None
    if detectors:
        stored = list(filter(is_listed, Ledger(scope.store).diagnoses({label.trace_id for label in dataset.labels})))
        _check_stored(detectors, stored)
        only = [entrant for entrant in stored if entrant.detector in detectors]
    return score_dataset(scope.store, dataset, only, compare, progress)


def count_failures(store: Path, dataset: Dataset, entrants: Sequence[Entrant]) -> int:
    stored = Ledger(store).diagnoses({label.trace_id for label in dataset.labels})
    passes = (answers for entrant in entrants for answers in stored.get(entrant, ()))
    return sum(diagnosis.failure is not None for answers in passes for diagnosis in answers.values())


def _check_stored(detectors: Sequence[str], entrants: Iterable[Entrant]) -> None:
    known = dict.fromkeys(entrant.detector for entrant in entrants)
    for name in detectors:
        if name not in known:
            error = unknown("stored detector", name, known)
            raise ChaostraceError(f"{error}. `chaostrace detect --detector NAME` stores another's diagnoses")


def score_files(
    labels_path: Path,
    predictions: Sequence[Path],
    against: Sequence[Path],
    split: str | None,
    setting: str | None = None,
) -> Results:
    """Several files of predictions are repeats of one detector."""
    labels = read_labels(labels_path)
    ids, own = {label.trace_id for label in labels}, own_faults(labels)
    ours, theirs = ([read_predictions(path, ids, own) for path in paths] for paths in (predictions, against))
    labels = [label for label in scored_in(setting, labels) if split in (None, label.split)]
    if not labels:
        raise ChaostraceError(f"no label in {labels_path} has the split {split!r}")
    name = predictions[0].stem
    models = " and ".join(sorted({label.model for label in labels if label.model}))
    results = Results(model=models or None, cases=len(labels), verdicts=_verdicts(labels))
    results.scores = [score(labels, *ours, detector=name, setting=None)]
    if theirs:
        results.scores.append(score(labels, *theirs, detector=against[0].stem, setting=None))
        rates = differences(labels, ours, theirs)
        results.comparisons = [Comparison(first=name, second=against[0].stem, setting=None, rates=rates)]
    for each in results.scores:
        each.floor = floor_among(labels, {"prior": commonest_answers(labels)})
    return results


def _compared(
    labels: Sequence[Label], answers: Mapping[Entrant, Sequence[Answers]], names: Sequence[str]
) -> Iterator[Comparison]:
    if len(names) != 2:
        raise ChaostraceError("--compare takes two detectors, such as evidence,rules")
    _check_stored(names, answers)
    firsts, seconds = ([entrant for entrant in answers if entrant.detector == name] for name in names)
    pairs = [(first, second) for first in firsts for second in seconds if first.setting == second.setting]
    if not pairs:
        raise ChaostraceError(f"{names[0]} and {names[1]} have no setting in common")
    for first, second in pairs:
        rates = differences(scored_in(first.setting, labels), answers[first], answers[second])
        yield Comparison(first=first.title, second=second.title, setting=first.setting, rates=rates)


def _verdicts(labels: Sequence[Label]) -> dict[str, int]:
    return dict(Counter(str(label.verdict) for label in labels if label.faults and label.verdict).most_common())
