"""The traces that may be served. The store is opened for one read at a time, and nothing is written to it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from chaostrace.common.batching import within_budget
from chaostrace.detectors.baseline import Baseline
from chaostrace.detectors.views.abridging import named
from chaostrace.errors import ChaostraceError
from chaostrace.mcp_server.blinding import CleanIds, blinding_of
from chaostrace.report.problems import moment
from chaostrace.store.sources import CleanRuns
from chaostrace.traces.store import TraceStore, TraceSummary
from chaostrace.traces.trace import MAX_SPANS, Trace

_LOADED_BYTES = 4 * 2**20
_MOST_BASELINE_RUNS = 200
_KEPT_BASELINES = 8
_FILES = ("traces.duckdb", "traces.duckdb.wal", "ledger.sqlite", "ledger.sqlite-wal")


@dataclass(frozen=True)
class Entry:
    summary: TraceSummary
    started: datetime | None
    bytes: int
    clean: CleanIds | None
    """None for a trace from outside."""
    is_experiment: bool

    @property
    def trace_id(self) -> str:
        return self.summary.trace_id


class Library:
    def __init__(self, store: Path) -> None:
        self._folder, self._store = store, TraceStore(store, catches_up=False)
        self._state: object = None
        self._baselines: dict[tuple[str, ...], Baseline] = {}
        self.entries: dict[str, Entry] = {}
        """The newest first, and then the undated ones by id."""

    def refresh(self) -> None:
        files = (self._folder / name for name in _FILES)
        state = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]
        if state == self._state:
            return
        summaries, extents = self._store.summaries(), {each.trace_id: each for each in self._store.extents()}
        blinding = blinding_of(self._folder, {trace_id: each.stored_ns for trace_id, each in extents.items()})
        entries = []
        for summary in summaries:
            if (trace_id := summary.trace_id) in extents and trace_id not in blinding.hidden:
                clean = blinding.undated.get(trace_id)
                started = None if clean else moment(summary.start_ns)
                entries.append(
                    Entry(summary, started, extents[trace_id].bytes, clean, trace_id in blinding.of_experiments)
                )
        entries.sort(key=lambda each: (-each.summary.start_ns if each.started else 0, each.trace_id))
        self.entries, self._state = {each.trace_id: each for each in entries}, state

    def entry(self, prefix: str) -> Entry:
        digits = prefix.strip().lower()
        matches = [entry for trace_id, entry in self.entries.items() if digits and trace_id.startswith(digits)]
        if len(matches) != 1:
            how_many = "several traces have" if matches else "no trace has"
            raise ChaostraceError(f"{how_many} an id that starts with {named(prefix)}. list_traces gives the ids")
        return matches[0]

    def trace(self, entry: Entry) -> Trace:
        if trace := self._store.load([entry.trace_id]).get(entry.trace_id):
            return trace
        raise ChaostraceError(f"trace {entry.trace_id} has just been removed")

    def traces(self, entries: Sequence[Entry], deadline: float) -> Iterator[tuple[Entry, Trace]]:
        """Of those that are not too large, at least one, and then as many as there is time for."""
        sized = ((entry, entry.bytes) for entry in entries if entry.summary.spans <= MAX_SPANS)
        for some in within_budget(sized, _LOADED_BYTES):
            loaded = self._store.load([entry.trace_id for entry in some])
            for entry in (entry for entry in some if entry.trace_id in loaded):
                yield entry, loaded[entry.trace_id]
                if time.monotonic() > deadline:
                    return

    def clean_runs(self, entry: Entry) -> CleanRuns:
        clean = entry.clean or CleanIds()
        if clean.baseline and clean.baseline not in self._baselines:
            if len(self._baselines) >= _KEPT_BASELINES:
                self._baselines.pop(next(iter(self._baselines)))
            runs = self._loaded(clean.baseline[:_MOST_BASELINE_RUNS])
            self._baselines[clean.baseline] = Baseline(partial(tuple, runs))
        references = self._loaded([clean.reference]) if clean.reference else []
        return CleanRuns(self._baselines.get(clean.baseline, ()), references)

    def _loaded(self, trace_ids: Sequence[str]) -> list[Trace]:
        loaded = self._store.load(trace_ids)
        return [loaded[trace_id] for trace_id in trace_ids if trace_id in loaded]
