"""`import`, `collect`, `diagnose` and `show`: commands for traces from anywhere."""

import asyncio
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, interrupted, print_json

Baseline = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Clean runs of other prompts: a file, folder or stored id. Repeatable."),
]
Reference = Annotated[str | None, Option(metavar="FILE", help="One clean run of the same prompt: a file or stored id.")]


def report_skip(path: Path, reason: str) -> None:
    console(stderr=True).print(f"Passed over {path}: {reason}", soft_wrap=True)


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Trace files or folders, in any known format.")],
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Read trace files, or a data set with its labels, into the store. Importing twice adds nothing."""
    from chaostrace.bench.datasets.reading import import_all

    result = import_all(store, files, report_skip)
    if as_json:
        print_json(result)
        return
    print(f"Read {result.traces} traces from {result.files} files: {result.spans} spans, {result.new_spans} new")
    if result.cases:
        print(f"{result.cases} of them are labelled cases. Next: chaostrace detect{o.store_flag(store)}")


def collect(
    host: o.Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 4318,
    store: o.Store = o.DEFAULT_STORE,
) -> None:
    """Receive OTLP/HTTP traces into the store, until interrupted."""
    from chaostrace.traces.collector import collect
    from chaostrace.traces.store import TraceStore

    async def serve() -> None:
        stopped = interrupted()
        async with collect(TraceStore(store), host=host, port=port) as url:
            console(stderr=True).print(f"Receiving at {url} into {store}. Ctrl-C stops.", soft_wrap=True)
            await stopped.wait()

    asyncio.run(serve())


def diagnose(
    sources: Annotated[
        list[str] | None, Argument(metavar="FILE...", help="Trace files, folders or stored trace ids.")
    ] = None,
    stored: Annotated[bool, Option("--stored", help="Diagnose every trace in the store.")] = False,
    baseline: Baseline = None,
    reference: Reference = None,
    detector: Annotated[
        str, Option(metavar="NAME", help="evidence, rules, llm, hybrid, random, or module:name.")
    ] = "evidence",
    detector_timeout: o.DetectorTimeout = None,
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    view: o.View = "structured",
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Name the fault and the component in each trace. Exits 0 whatever it finds.

    It uses only the clean runs that are given. `show` uses a benchmark case's own.
    """
    from chaostrace.cli import arguments, trace_display
    from chaostrace.diagnoser.batch import diagnose_each
    from chaostrace.diagnoser.judge import Method

    model = arguments.detector_model(store, detector_model, detector_base_url, detector_context)
    method = Method(detector, baseline or (), reference, model, view, detector_timeout)
    diagnoses = diagnose_each(sources or (), method, store, report_skip, every_stored=stored)
    if as_json:
        for _, diagnosis in diagnoses:
            print_json(diagnosis, indent=None)
    else:
        trace_display.print_diagnoses(diagnoses)


def show(
    source: Annotated[str, Argument(metavar="TRACE", help="A stored trace's id, or its start; or a trace file.")],
    reference: Reference = None,
    baseline: Baseline = None,
    alone: Annotated[bool, Option("--alone", help="Do not align a benchmark case with its reference.")] = False,
    every_span: Annotated[bool, Option("--all", help="Include spans of no known kind.")] = False,
    span: Annotated[str | None, Option(metavar="ID", help="Print this one span in full.")] = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Print a trace as a tree, or aligned with a reference, and what the evidence detector finds in it."""
    from chaostrace.bench.stored_cases import clean_runs_of_case
    from chaostrace.cli import trace_display
    from chaostrace.diagnoser.batch import examine_each
    from chaostrace.diagnoser.judge import Method
    from chaostrace.store.sources import traces_from

    if span is not None:
        trace_display.print_span(traces_from([source], store, report_skip), span, as_json)
        return
    method = Method(baseline=baseline or (), reference=reference)
    own_clean_runs = None if alone else clean_runs_of_case
    for trace, twin, diagnosis in examine_each(source, method, store, report_skip, own_clean_runs=own_clean_runs):
        if as_json:
            print_json(trace_display.as_json(trace, twin, diagnosis), indent=None)
        else:
            trace_display.print_trace(trace, twin, diagnosis, every_span)
