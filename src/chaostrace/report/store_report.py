"""The report of a whole store."""

from pathlib import Path

from chaostrace.bench.stored_cases import Dataset
from chaostrace.errors import StoreError
from chaostrace.progress import Progress, no_progress
from chaostrace.report.benchmark_part import BenchmarkPart
from chaostrace.report.stack_part import stack_parts
from chaostrace.report.traces_part import TracesPart
from chaostrace.report.writing import Written, write_report
from chaostrace.store.sources import CleanRuns


def report_store(
    out: Path, store: Path, dataset: Dataset | None, clean: CleanRuns, progress: Progress = no_progress
) -> Written:
    """`clean` serves the traces that have no label."""
    stack = stack_parts(store)
    traces = TracesPart.of(store, {each for part in stack for each in part.trace_ids()}, clean, progress)
    benchmark = BenchmarkPart.of(store, dataset) if dataset and dataset.labels else None
    if not (benchmark or stack or traces.listed):
        raise StoreError(f"{store} has nothing to report. Run `chaostrace bench`, `run` or `import`, or set --store")
    return write_report(out, store, benchmark=benchmark, stack=stack, traces=traces, progress=progress)
