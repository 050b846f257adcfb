"""Scores detectors on a published set, straight from its files."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from chaostrace.bench.datasets.archives import SHIPPED, unpacked
from chaostrace.bench.datasets.card import Edition
from chaostrace.bench.datasets.reading import import_data_set, index_data_set, require_data_set
from chaostrace.bench.detect import Detection, detect
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset
from chaostrace.bench.trivial import with_trivial
from chaostrace.common.pool import FORKED, Pool, WorkerLost
from chaostrace.common.progress import Progress, no_progress
from chaostrace.common.workers import default_jobs
from chaostrace.detectors.catalogue import DESCRIPTIONS, Contender
from chaostrace.detectors.evidence import evidence
from chaostrace.errors import ChaostraceError
from chaostrace.models.spending import Budget
from chaostrace.scoring.labels import Label
from chaostrace.store.ledger import Entrant
from chaostrace.store.sources import each_trace
from chaostrace.traces.files import OnSkip, read_spans
from chaostrace.traces.log_events import apart
from chaostrace.traces.redacting import Redactor
from chaostrace.traces.trace import Trace


@dataclass(frozen=True)
class OpenSet:
    store: Path
    """Where its diagnoses go."""
    dataset: Dataset
    labels: Sequence[Label]
    """All of them, whichever the scope picks."""
    edition: Edition | None
    is_kept: bool
    apps: Sequence[str]
    """The largest first, so that the cores finish together."""


@dataclass(frozen=True)
class _Files:
    by_trace: Mapping[str, Path]
    is_ours: bool
    """Our own sets were redacted as they were exported, and doing it again takes twice as long as reading them."""

    def __call__(self, trace_ids: Sequence[str]) -> Iterator[Trace]:
        redactor = Redactor()
        for trace_id in trace_ids:
            spans = [span for span in apart(read_spans([self.by_trace[trace_id]]))[0] if span.trace_id == trace_id]
            if not spans:
                raise ChaostraceError(f"{self.by_trace[trace_id]} does not hold the trace that it is named for")
            yield Trace(spans if self.is_ours else redactor.signals(spans))


@contextmanager
def open_set(path: Path, scope: Scope, *, keep: bool, on_skip: OnSkip | None = None) -> Iterator[OpenSet]:
    """With `keep`, the set is imported into the scope's store too. The labels are always the set's own."""
    with unpacked(path) as folder, tempfile.TemporaryDirectory(prefix="chaostrace-") as temporary:
        require_data_set(folder)
        scratch = Path(temporary)
        card, files = index_data_set(scratch, folder, on_skip)
        whole = Scope(scratch).stored_dataset()
        try:
            dataset = replace(scope, store=scratch).stored_dataset()
        except ChaostraceError as error:
            told = str(error).replace(temporary, str(path)).removesuffix(". Run `chaostrace generate`")
            raise ChaostraceError(told) from None
        if keep and not _holds(scope.store, whole):
            import_data_set(scope.store, folder)
        dataset = replace(
            dataset, read=_Files(files, path.parent == SHIPPED) if files else partial(each_trace, scratch)
        )
        sizes: Counter[str] = Counter()
        for label in dataset.labels:
            sizes[label.app] += files[label.trace_id].stat().st_size if files else 1
        apps = [app for app, _ in sizes.most_common()]
        yield OpenSet(
            scope.store if keep else scratch, dataset, whole.labels, card.edition if card else None, keep, apps
        )


def _holds(store: Path, whole: Dataset) -> bool:
    try:
        stored = Scope(store, **whole.benchmark.model_dump()).stored_dataset()
    except ChaostraceError:
        return False
    return set(whole.labels) <= set(stored.labels) and set(whole.trace_ids) <= set(stored.trace_ids)


def diagnose_set(
    opened: OpenSet, how: Detection, budget: Budget, progress: Progress, floor_settings: Sequence[str] = ()
) -> list[Entrant]:
    """Run the named detectors, and the trivial methods in their settings and in `floor_settings`.

    Our own offline detectors share the applications out among the cores. Others may cost money, or need a GPU.
    """
    with how.open() if how.detectors else nullcontext(list[Contender]()) as named:
        chosen = with_trivial(named, floor_settings)
        if how.model:
            budget.require_price(how.model.name)
        if not opened.is_kept:
            chosen = list(map(_without_mistakes, chosen))
        apps = opened.apps
        jobs = min(default_jobs(), len(apps))
        if jobs < 2 or any(each.model or each.name not in DESCRIPTIONS for each in chosen):
            return detect(opened.store, opened.dataset, chosen, how, budget, progress)
        work = _Work(opened.store, opened.dataset, chosen, how, budget)
        with closing(Pool(jobs, partial(nullcontext, work), FORKED)) as pool:
            futures = [pool.submit(_Work.diagnose, app) for app in apps]
            progress("Applications", 0, len(apps))
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    entrants = future.result()
                    progress("Applications", done, len(apps))
            except WorkerLost:
                raise ChaostraceError("a worker process was killed, perhaps for want of memory") from None
        return entrants


def _without_mistakes(contender: Contender) -> Contender:
    """Looking for the agent's own mistakes takes most of the time, and no score reads them."""
    is_evidence = contender.detector is evidence
    return replace(contender, detector=partial(evidence, with_mistakes=False)) if is_evidence else contender


@dataclass(frozen=True)
class _Work:
    store: Path
    dataset: Dataset
    chosen: Sequence[Contender]
    how: Detection
    budget: Budget

    def diagnose(self, app: str) -> list[Entrant]:
        part = replace(self.dataset, labels=[label for label in self.dataset.labels if label.app == app])
        return detect(self.store, part, self.chosen, self.how, self.budget, no_progress)
