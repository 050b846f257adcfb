"""Audits a stored benchmark, or a data set's folder or archive."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from chaostrace.bench.datasets.archives import unpacked
from chaostrace.bench.datasets.reading import import_data_set, require_data_set
from chaostrace.bench.detect import each_case
from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import Dataset, load_dataset
from chaostrace.common.progress import Progress, no_progress
from chaostrace.detectors.structure import structure
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.audit import audit
from chaostrace.scoring.checks import Audit
from chaostrace.scoring.floors import floors
from chaostrace.scoring.labels import own_faults
from chaostrace.scoring.marks import marks_of
from chaostrace.store.sources import each_trace


def audit_stored(
    store: Path, dataset: Dataset, progress: Progress = no_progress, names: Mapping[str, Sequence[str]] | None = None
) -> Audit:
    if not dataset.labels:
        raise ChaostraceError(f"{store} has no cases to audit")
    trace_ids, marks, own = dataset.trace_ids, {}, own_faults(dataset.labels)
    hit = {label.trace_id: [fault.span_id for fault in label.faults] for label in dataset.labels}
    for done, trace in enumerate(each_trace(store, trace_ids), 1):
        marks[trace.trace_id] = marks_of(trace, hit.get(trace.trace_id, ()), own)
        progress("Traces", done, len(trace_ids))
    by_structure = {
        case.trace.trace_id: structure(case.trace, baseline=case.baseline, reference=case.reference)
        for case in each_case(store, dataset, hit)
    }
    measured = floors(dataset.labels, marks, by_structure, binding=dataset.benchmark.profile == "wild")
    return audit(dataset.labels, marks, names or {}, measured)


def audit_set(path: Path, progress: Progress = no_progress) -> Audit:
    """What is there is audited, whether or not it matches its card."""
    with unpacked(path) as folder, tempfile.TemporaryDirectory() as scratch:
        require_data_set(folder)
        store = Path(scratch)
        imported = import_data_set(store, folder, checked=False)
        names = {trace_id: [each.path, each.case_uid or ""] for trace_id, each in imported.sources.items()}
        return audit_stored(store, load_dataset(store, imported.benchmark, Selection()), progress, names)
