"""Runs detectors over a benchmark's cases, showing each only what its setting allows."""

import itertools
import time
from collections import deque
from collections.abc import Container, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

from chaostrace.bench.scope import Scope
from chaostrace.bench.selection import DEFAULT_BASELINE_RUNS
from chaostrace.bench.stored_cases import Dataset, stored_faults
from chaostrace.common.display import counted
from chaostrace.common.progress import Progress
from chaostrace.detectors.catalogue import Contender
from chaostrace.detectors.diagnosis import Diagnosis, Finding, Setting, Usage
from chaostrace.detectors.language_model import LanguageModel
from chaostrace.detectors.views import View
from chaostrace.errors import ChaostraceError
from chaostrace.models.spending import Budget
from chaostrace.scoring.answer_files import check_names
from chaostrace.scoring.contenders import open_contenders
from chaostrace.store.ledger import Answer, Entrant, Ledger
from chaostrace.store.sources import each_trace
from chaostrace.taxonomy import ALL_FAULTS
from chaostrace.traces.trace import Trace

_COMMIT_SECONDS = 0.5
_MODEL_REQUESTS = 4


@dataclass(frozen=True)
class Detection:
    """Which detectors diagnose the cases, and how. No names means the built-in ones."""

    detectors: Sequence[str] = ()
    model: LanguageModel | None = None
    settings: Sequence[str] = ()
    view: View = "structured"
    repeats: int = 1
    timeout_seconds: float | None = None
    concurrency: int | None = None
    """By default, four requests to a model at a time, and one case for a user's own detector."""
    split: str | None = None
    resume: bool = False

    def open(self) -> AbstractContextManager[list[Contender]]:
        return open_contenders(self.detectors, self.model, self.view, self.settings, self.timeout_seconds)

    def cases_in(self, scope: Scope) -> Dataset:
        dataset = scope.stored_dataset().only(self.split)
        if self.split and not dataset.labels:
            raise ChaostraceError(f"none of those cases is in the {self.split} split")
        return dataset

    def at_a_time(self, contender: Contender) -> int:
        return self.concurrency or (_MODEL_REQUESTS if contender.model else 1)


@dataclass(frozen=True)
class Case:
    trace: Trace
    baseline: Sequence[Trace]
    reference: Trace | None

    def diagnose(self, contender: Contender, setting: Setting, repeat: int) -> Diagnosis:
        started = time.perf_counter()
        diagnosis = contender.for_repeat(repeat)(
            self.trace,
            baseline=() if setting == "single" else self.baseline,
            reference=self.reference if setting == "reference" else None,
        )
        seconds = time.perf_counter() - started if diagnosis.seconds is None else diagnosis.seconds
        findings = tuple(_with_agent(finding, self.trace) for finding in diagnosis.findings)
        return diagnosis.model_copy(update={"findings": findings, "seconds": seconds})


def _with_agent(finding: Finding, trace: Trace) -> Finding:
    """Fill in a finding's agent: the caller of the span that it cites, or else the only caller of its component."""
    if finding.agent is not None:
        return finding
    cited = trace.get(finding.span_id or "")
    named = (
        span for span in trace.spans if span.component == finding.component and span.kind not in ("agent", "other")
    )
    agents = {cited.agent} if cited else {span.agent for span in named}
    return finding.model_copy(update={"agent": agents.pop()}) if len(agents) == 1 else finding


def _with_known_names(diagnosis: Diagnosis, own_faults: Sequence[str]) -> Diagnosis:
    try:
        check_names(diagnosis, own_faults)
    except ChaostraceError as error:
        failure = f"its answer could not be read: {error}".partition(" Choose")[0]
        return Diagnosis(trace_id=diagnosis.trace_id, failure=failure, usage=diagnosis.usage)
    return diagnosis


def detect(
    store: Path,
    dataset: Dataset,
    chosen: Sequence[Contender],
    how: Detection,
    budget: Budget,
    progress: Progress,
    *,
    only_missing: bool = False,
) -> list[Entrant]:
    """Diagnose every case again, or go on with an interrupted pass. A user's own detector does that only if asked."""
    ledger, repeats = Ledger(store), how.repeats
    entrants = {entrant_of(c, setting, dataset): (c, setting) for c in chosen for setting in c.settings}
    for entrant, (contender, _) in entrants.items():
        if contender.is_outside and not (how.resume or only_missing):  # No score may mix two versions of it.
            ledger.drop_pass(entrant, (label.trace_id for label in dataset.labels))
            budget.resume_flag = "--resume"
    passes = {entrant: ledger.begin_pass(entrant) for entrant in entrants}
    made = {
        (entrant, *key)
        for entrant in entrants
        for key in ledger.made_in(entrant, None if only_missing else passes[entrant])
    }
    wanted = {
        label.trace_id: todo
        for label in dataset.labels
        if (todo := [(e, n) for e in entrants for n in range(repeats) if (e, label.trace_id, n) not in made])
    }
    total = len(dataset.labels) * len(entrants) * repeats
    done = total - sum(map(len, wanted.values()))
    own_faults = [name for name in stored_faults(store) if name not in ALL_FAULTS]
    finished: list[Answer] = []
    asked: deque[tuple[Entrant, int, Future[Diagnosis]]] = deque()
    committed_at = time.monotonic()

    def keep(entrant: Entrant, repeat: int, diagnosis: Diagnosis) -> None:
        nonlocal done, committed_at
        diagnosis = _with_known_names(diagnosis, own_faults)
        finished.append(Answer(entrant, repeat, passes[entrant], diagnosis))
        _charge(budget, entrants[entrant][0], diagnosis.usage)
        if time.monotonic() - committed_at >= _COMMIT_SECONDS:
            ledger.put_diagnoses(finished, repeats)
            finished.clear()
            committed_at = time.monotonic()
        done += 1
        progress("Diagnoses", done, total)

    def collect(leaving: int) -> None:
        while len(asked) > leaving:
            entrant, repeat, future = asked.popleft()
            keep(entrant, repeat, future.result())

    pool = ThreadPoolExecutor(max(map(how.at_a_time, chosen)))
    try:
        for case, (entrant, repeat) in (
            (c, w) for c in each_case(store, dataset, wanted) for w in wanted[c.trace.trace_id]
        ):
            contender, setting = entrants[entrant]
            if not (contender.model or contender.is_outside):
                keep(entrant, repeat, case.diagnose(contender, setting, repeat))
                continue
            collect(leaving=how.at_a_time(contender) - 1)
            if not budget.allows_more():
                break
            asked.append((entrant, repeat, pool.submit(case.diagnose, contender, setting, repeat)))
        collect(leaving=0)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        ledger.put_diagnoses(finished, repeats)
    if not budget.has_stopped:
        ledger.end_passes(entrants)
    return list(entrants)


def _charge(budget: Budget, contender: Contender, usage: Usage | None) -> None:
    if usage is None or 0 < usage.calls <= usage.cached_calls:
        return
    if contender.model:
        budget.charge(contender.model.name, usage.input_tokens, usage.output_tokens, usage.calls)
    else:
        budget.charge_reported(contender.name, usage.input_tokens, usage.output_tokens, usage.cost_usd)


def entrant_of(contender: Contender, setting: Setting, dataset: Dataset) -> Entrant:
    """A baseline of an unusual size gets its own row in the scores, so that it is not taken for the usual one."""
    runs = max(map(len, dataset.baselines.values()), default=0)
    is_usual = runs == DEFAULT_BASELINE_RUNS or dataset.benchmark.profile == "program"
    unusual = setting != "single" and contender.learns_from_baseline and not is_usual
    variant = filter(None, [contender.variant, counted(runs, "baseline run") if unusual else ""])
    return Entrant(contender.name, ", ".join(variant), setting)


def each_case(store: Path, dataset: Dataset, wanted: Container[str]) -> Iterator[Case]:
    """A task's cases are sorted by trace id. In the order of their labels, a detector could guess by counting."""
    labels = (label for label in dataset.labels if label.trace_id in wanted)
    read = dataset.read or partial(each_trace, store)
    for app, of_app in itertools.groupby(labels, key=lambda label: label.app):
        tasks = [
            (dataset.baseline_of(app, task), reference_id, sorted(label.trace_id for label in of_task))
            for (task, reference_id), of_task in itertools.groupby(of_app, key=attrgetter("task", "reference_id"))
        ]
        clean = {trace.trace_id: trace for trace in read(list({i: 0 for ids, *_ in tasks for i in ids}))}
        traces = read([each for _, reference_id, ids in tasks for each in (reference_id, *ids) if each])
        baseline: tuple[Trace, ...] = ()
        for clean_ids, reference_id, ids in tasks:
            # Detectors keep what they have learnt for as long as they are given the same baseline.
            if clean_ids != [trace.trace_id for trace in baseline]:
                baseline = tuple(clean[each] for each in clean_ids)
            reference = next(traces) if reference_id else None
            for trace in itertools.islice(traces, len(ids)):
                # A control that was its own reference would always look healthy.
                yield Case(trace, baseline, None if trace.trace_id == reference_id else reference)
