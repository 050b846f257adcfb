"""Reads a data set's folder into a store, so that `detect` and `score` work on it."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from chaostrace.apps.spec import task_id
from chaostrace.bench.datasets.archives import located, unpacked
from chaostrace.bench.datasets.card import CARD, INDEX, LABELS, Card, read_card
from chaostrace.bench.datasets.digests import README, check_files
from chaostrace.bench.datasets.rejected import ATTEMPTS, Rejected, read_rejected
from chaostrace.bench.datasets.tables import ANSWERS, RUNS, read_tables
from chaostrace.bench.selection import split_of
from chaostrace.common.display import counted
from chaostrace.detectors.content import readable
from chaostrace.errors import ChaostraceError
from chaostrace.models.names import UNKNOWN_MODEL
from chaostrace.scoring.answer_files import folded_id, read_labels
from chaostrace.scoring.labels import Label
from chaostrace.store.generating import sole_generator
from chaostrace.store.ledger import Ledger
from chaostrace.store.parquet_export import SPANS
from chaostrace.store.records import BASELINE, REFERENCE, Attempt, Benchmark
from chaostrace.taxonomy import NO_FAULT
from chaostrace.traces.files import OnSkip, read_parts
from chaostrace.traces.importing import ImportResult, import_files
from chaostrace.traces.redacting import Redactor
from chaostrace.traces.staging import staged
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import TraceTooLargeError

_THEIR_CASES = "*/*/case_*.json"


@dataclass(frozen=True)
class Source:
    """Where one trace came from."""

    path: str
    """Relative to the data set's folder."""
    prompt: str
    case_uid: str | None = None


@dataclass(frozen=True)
class Imported:
    files: ImportResult
    benchmark: Benchmark
    sources: dict[str, Source]


@dataclass(frozen=True)
class _Read:
    """A set that is ready to be stored."""

    folder: Path
    card: Card | None
    benchmark: Benchmark
    files: Sequence[Path]
    sources: dict[str, Source]
    attempts: Sequence[Attempt]
    cases: int
    remarks: Sequence[str]
    is_read_by_name: bool


def is_data_set(path: Path) -> bool:
    """Whether `path` is a labelled data set. One without its labels counts as a plain folder of traces."""
    has_files = (path / LABELS).is_file() and ((path / CARD).is_file() or any(path.glob(_THEIR_CASES)))
    return has_files or _has_tables(path)


def _has_tables(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (SPANS, RUNS, ANSWERS))


def require_data_set(folder: Path) -> None:
    if (folder / CARD).is_file() and not is_data_set(folder):
        lacking = ANSWERS if (folder / SPANS).is_file() else LABELS
        raise ChaostraceError(f"{folder} has no {lacking}, so only whoever holds its labels can score or audit it")
    if not is_data_set(folder):
        raise ChaostraceError(
            f"{folder} is not a data set: it needs {LABELS}, and {CARD} or APP/LABEL/case_NN.json; or Parquet tables"
        )


def import_all(store: Path, paths: Sequence[Path], on_skip: OnSkip | None = None) -> ImportResult:
    """Import all the plain trace files in one transaction, and then each data set in its own.

    A path may be an archive, or a shipped set's name. Every set is checked against its card before anything is stored.
    """

    def explaining(path: Path, reason: str) -> None:
        is_blind = path.name == CARD and (path.parent / INDEX).is_file()
        lacking = LABELS if is_blind else ANSWERS if path.name == RUNS else None
        if on_skip:
            on_skip(path, f"the set has no {lacking}, so it is read as plain traces" if lacking else reason)

    with ExitStack() as exits:
        paths = [exits.enter_context(unpacked(located(path))) for path in paths]
        sets = [_read_set(path) for path in paths if is_data_set(path)]
        plain = [path for path in paths if not is_data_set(path)]
        for path in plain:
            if (path / INDEX).is_file() or (path / RUNS).is_file():
                checked_card(path)
        results = [import_files(TraceStore(store), plain, explaining)] if plain else []
        results += [_store_set(store, each, on_skip).files for each in sets]
    return ImportResult(*map(sum, zip(*map(astuple, results), strict=True)))


def import_data_set(store: Path, folder: Path, on_skip: OnSkip | None = None, *, checked: bool = True) -> Imported:
    """The whole set is read before anything is stored. Unless it is `checked`, its digests are ignored."""
    return _store_set(store, _read_set(folder, checked=checked), on_skip)


def index_data_set(scratch: Path, folder: Path, on_skip: OnSkip | None = None) -> tuple[Card | None, dict[str, Path]]:
    """Put a set's labels in a throwaway store, and give each trace's file.

    Only a checked set in our own layout is known to name each file by its trace. Any other is imported, and gives none.
    """
    found = _read_set(folder, by_name=True)
    if found.is_read_by_name:
        Ledger(scratch).begin(found.benchmark)
        Ledger(scratch).add_attempts(found.benchmark, found.attempts)
        return found.card, {trace_id: folder / source.path for trace_id, source in found.sources.items()}
    _store_set(scratch, found, on_skip)
    return found.card, {}


def checked_card(folder: Path) -> Card | None:
    """The folder's card, once its files are seen to match. The answers may be held back, but only as a whole."""
    if card := read_card(folder):
        own = [folder / name for name in (LABELS, INDEX, ATTEMPTS, SPANS, RUNS, ANSWERS)]
        files = [] if card.format == "parquet" else trace_files(folder)
        check_files(folder, card.digests, [*own, *files], may_lack=(LABELS, ANSWERS, README))
    return card


def trace_files(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.rglob("*.json*")) if each.parent != folder and not _is_hidden(folder, each)]


def _read_set(folder: Path, *, checked: bool = True, by_name: bool = False) -> _Read:
    card = checked_card(folder) if checked else read_card(folder, checked=False)
    by_name = by_name and card is not None and card.format == "otlp" and bool(card.digests)
    if _has_tables(folder):
        # Earlier releases wrote tables with no card.
        files, answers = [folder / SPANS], ANSWERS
        labels, baselines = read_tables(folder)
        sources, too_large = _sources(folder, files, theirs=False)
        model = next((label.model for label in labels if label.model), UNKNOWN_MODEL)
    else:
        files = trace_files(folder)
        labels, answers, model = read_labels(folder / LABELS), LABELS, UNKNOWN_MODEL
        if by_name:
            # A prompt would only tell a baseline's runs apart, which their ids do as well.
            sources = {file.stem: Source(file.relative_to(folder).as_posix(), file.stem) for file in files}
            too_large = []
        else:
            sources, too_large = _sources(folder, files, theirs=card is None or card.format == "agentchaosbench")
        labels, baselines = labels if card else _placed(labels, sources), _baselines_among(sources)
    baselines = card.baseline if card else baselines
    needed = [each for label in labels for each in (label.trace_id, label.reference_id) if each]
    if lost := [each for each in (*needed, *(i for ids in baselines.values() for i in ids)) if each not in sources]:
        raise ChaostraceError(f"{folder} lacks {len(set(lost))} of its traces, such as {lost[0]}")
    remarks = []
    # Labels may be held back on purpose, as for a test split.
    if card and (unlabelled := card.counts.get("cases", 0) - len(labels)) > 0:
        remarks.append(f"{counted(unlabelled, 'case')} with no line in {answers}, stored only as plain traces")
    if too_large:
        labels, baselines = _without(too_large, labels, baselines)
        remarks.append(f"stored only as a plain trace, since {TraceTooLargeError(*too_large)}")
    benchmark = Benchmark(seed=card.seed, profile=card.profile, model=card.model) if card else Benchmark(model=model)
    attempts = _after_rejected(list(_attempts(labels, card, baselines, sources)), read_rejected(folder))
    return _Read(folder, card, benchmark, files, sources, attempts, len(labels), remarks, by_name)


def _store_set(store: Path, found: _Read, on_skip: OnSkip | None) -> Imported:
    benchmark = found.benchmark
    with sole_generator(store):
        ledger = Ledger(store)
        stored = {_job(each): each for each in ledger.attempts(benchmark)}
        by_trace = {each.trace_id: each for each in stored.values() if each.trace_id}
        for job, attempt in {_job(each): each for each in found.attempts}.items():
            there = stored.get(job, attempt)
            if attempt.trace_id and by_trace.get(attempt.trace_id, attempt).faults != attempt.faults:
                raise ChaostraceError(f"{store} has these runs with other labels. Give another --store")
            is_kept_elsewhere = attempt.trace_id in by_trace and job in stored
            if _kept_id(there) != _kept_id(attempt) and not is_kept_elsewhere:
                raise ChaostraceError(f"{store} has other runs of this seed, profile and model. Give another --store")
        result = import_files(TraceStore(store), found.files)
        ledger.begin(benchmark)
        ledger.add_attempts(benchmark, [each for each in found.attempts if _job(each) not in stored])
    if on_skip:
        for remark in found.remarks:
            on_skip(found.folder, remark)
    return Imported(replace(result, cases=found.cases), benchmark, found.sources)


def _job(attempt: Attempt | Rejected) -> tuple[str, str, str]:
    return attempt.app, attempt.task, attempt.condition


def _kept_id(attempt: Attempt) -> str | None:
    return None if attempt.rejection else attempt.trace_id


def _after_rejected(attempts: Sequence[Attempt], rejected: Sequence[Rejected]) -> list[Attempt]:
    """Each job's attempts in the order of their making. A set with no record of them has only its card's skips."""
    if not rejected:
        return list(attempts)
    kept = {_job(each): each for each in attempts if each.rejection is None}
    numbers: Counter[tuple[str, str, str]] = Counter()
    earlier = (each.as_attempt(kept[_job(each)].faults if _job(each) in kept else ()) for each in rejected)
    numbered = []
    for each in (*earlier, *kept.values()):
        numbered.append(each.model_copy(update={"attempt": numbers[_job(each)]}))
        numbers[_job(each)] += 1
    return numbered


def _is_hidden(folder: Path, path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)


def _sources(folder: Path, files: Sequence[Path], *, theirs: bool) -> tuple[dict[str, Source], list[str]]:
    """By trace id; and the ids of the traces that are too large to read."""
    sources, too_large, redactor = {}, [], Redactor()
    for file in files:
        with staged(read_parts([file])) as spans:
            prompts = {trace.trace_id: readable(trace.roots[0].input or "") for trace in spans.traces()}
            prompts |= dict.fromkeys(unread := spans.too_large(), "")
        too_large += unread
        for trace_id, prompt in prompts.items():
            source = Source(file.relative_to(folder).as_posix(), prompt)
            if theirs and file.suffix == ".json" and isinstance(document := json.loads(file.read_bytes()), dict):
                uid = folded_id(str(document.get("case_uid", "")))
                source = replace(source, prompt=redactor.text(str(document.get("question", prompt))), case_uid=uid)
            sources[trace_id] = source
    return sources, too_large


def _without(
    trace_ids: Sequence[str], labels: Sequence[Label], baselines: dict[str, list[str]]
) -> tuple[list[Label], dict[str, list[str]]]:
    """A run that no detector could read would keep the whole set from being scored."""
    kept = [
        label.model_copy(update={"reference_id": None}) if label.reference_id in trace_ids else label
        for label in labels
        if label.trace_id not in trace_ids
    ]
    return kept, {app: [each for each in ids if each not in trace_ids] for app, ids in baselines.items()}


def _placed(labels: Sequence[Label], sources: dict[str, Source]) -> list[Label]:
    """Read labels in AgentChaosBench's layout.

    A case's path gives its application and task, and that task's control serves as its reference.
    """
    by_uid = {source.case_uid: trace_id for trace_id, source in sources.items()}
    placed = []
    for label in labels:
        trace_id = by_uid.get(label.trace_id, label.trace_id)
        path = Path(sources[trace_id].path if trace_id in sources else "lost/lost/lost")
        placed.append(label.model_copy(update={"trace_id": trace_id, "app": path.parts[0], "task": path.stem}))
    controls = {(label.app, label.task): label.trace_id for label in placed if not label.faults}
    return [
        label.model_copy(update={"reference_id": label.reference_id or controls.get((label.app, label.task))})
        for label in placed
    ]


def _baselines_among(sources: dict[str, Source]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for trace_id, source in sources.items():
        match source.path.split("/"):
            case ["baseline", app, _]:
                found[app].append(trace_id)
    return found


def _attempts(
    labels: Sequence[Label], card: Card | None, baselines: dict[str, list[str]], sources: dict[str, Source]
) -> Iterator[Attempt]:
    numbers: dict[str, dict[str, int]] = defaultdict(
        dict, {app: dict(each) for app, each in (card.tasks if card else {}).items()}
    )
    versions = {name: " and ".join(releases) for name, releases in (card.versions if card else {}).items()}
    skips = {(each.app, each.task, each.fault) for each in (card.skipped if card else ())}
    taken: Counter[tuple[str, str, str]] = Counter()

    def attempt(app: str, task: str, condition: str, trace_id: str | None, **more: object) -> Attempt:
        # A third party's set may have two cases of one fault for one task.
        taken[app, task, condition] += 1
        while trace_id and (app, task, _numbered(condition, taken[app, task, condition])) in skips:
            taken[app, task, condition] += 1
        again = taken[app, task, condition]
        number = more.pop("number") if "number" in more else numbers[app].setdefault(task, len(numbers[app]))
        fields = {"app": app, "task": task, "task_number": number, "trace_id": trace_id, "versions": versions}
        named = {"condition": _numbered(condition, again) if trace_id else condition}
        return Attempt.model_validate(fields | named | {"prompt": sources[trace_id].prompt if trace_id else ""} | more)

    for label in sorted(labels, key=lambda label: (_natural(label.task), label.trace_id)):
        if label.split and label.task not in (known := numbers[label.app]):
            # A task's number decides its split, so with no card one is chosen that keeps it.
            free = (each for each in itertools.count() if each not in known.values())
            known[label.task] = next(each for each in free if split_of("default", label.app, each) == label.split)
        condition = label.faults[0].fault if label.faults else NO_FAULT
        yield attempt(label.app, label.task, condition, label.trace_id, faults=label.faults, verdict=label.verdict)
        if label.reference_id and not taken[label.app, label.task, REFERENCE]:
            yield attempt(label.app, label.task, REFERENCE, label.reference_id)
    for skipped in card.skipped if card else ():
        yield attempt(skipped.app, skipped.task, skipped.fault, None, rejection=skipped.reason)
    for app, ids in baselines.items():
        for number, trace_id in enumerate(ids):
            case = card.baseline_tasks.get(trace_id) if card else None
            task = trace_id if case else task_id(sources[trace_id].prompt)
            yield attempt(app, task, BASELINE, trace_id, number=numbers[app].get(case or "", number), case=case)


def _numbered(condition: str, number: int) -> str:
    return condition if number == 1 else f"{condition} {number}"


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), text)
