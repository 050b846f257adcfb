"""`import`, `collect`, `diagnose`, `show` and `prune`: commands for traces from anywhere."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, print_json, progress_lines, remark
from chaostrace.common.display import counted
from chaostrace.common.installation import require_full_package
from chaostrace.common.stopping import serve_until_stopped
from chaostrace.errors import ChaostraceError

if TYPE_CHECKING:
    from chaostrace.detectors.language_model import LanguageModel

_HTTP_PORT, _GRPC_PORT = 4318, 4317

Baseline = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Clean runs of other prompts: a file, folder or stored id. Repeatable."),
]
Reference = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Clean runs of the same prompt: a file, folder or stored id. Repeatable."),
]
FalseAlarms = Annotated[
    float | None, Option(metavar="RATE", help="At most this share of healthy runs gets a finding. Default: 0.05.")
]


def report_skip(path: Path, reason: str) -> None:
    console(stderr=True).print(f"Passed over {path}: {reason}", soft_wrap=True)


def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Trace files, folders, archives or a shipped set.")],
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
    port: Annotated[
        int | None, Option(min=0, max=65535, help="For HTTP and gRPC. 0 picks a free one. Default: 4318 and 4317.")
    ] = None,
    judging: Annotated[bool, Option("--diagnose", help="Diagnose each trace once it has gone quiet.")] = False,
    baseline: Baseline = None,
    false_alarms: FalseAlarms = None,
    quiet_seconds: Annotated[
        float, Option(min=0.1, max=86_400, metavar="N", help="How long a trace has no new span before it is diagnosed.")
    ] = 10,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Receive OTLP traces into the store, until interrupted."""
    from chaostrace.cli import trace_display
    from chaostrace.diagnoser.judge import Method, open_judge
    from chaostrace.diagnoser.live import LiveDiagnosis
    from chaostrace.traces.collector import collect
    from chaostrace.traces.store import TraceStore

    if (baseline or false_alarms is not None) and not judging:
        flag = "--baseline" if baseline else "--false-alarms"
        raise ChaostraceError(f"{flag} is for judging traces as they come. Add --diagnose")
    traces = TraceStore(store)
    first_port, second_port = (_HTTP_PORT, _GRPC_PORT) if port is None else (port, None)

    @asynccontextmanager
    async def server(live: LiveDiagnosis | None) -> AsyncIterator[None]:
        on_kept = live.notice if live else None
        receiving = collect(traces, host=host, port=first_port, second_port=second_port, tell=remark, on_kept=on_kept)
        async with live.going() if live else nullcontext(), receiving as url:
            console(stderr=True).print(f"Receiving at {url} into {store}. Ctrl-C stops.", soft_wrap=True)
            yield

    method = Method(baseline=baseline or (), progress=progress_lines(), false_alarms=false_alarms)
    with open_judge(method, store, report_skip) if judging else nullcontext() as judge:
        printer = trace_display.live_printer(as_json)
        serve_until_stopped(server(LiveDiagnosis(traces, judge, quiet_seconds, printer, remark) if judge else None))


def diagnose(
    sources: Annotated[
        list[str] | None, Argument(metavar="FILE...", help="Trace files, folders or stored trace ids.")
    ] = None,
    stored: Annotated[bool, Option("--stored", help="Diagnose every trace in the store.")] = False,
    baseline: Baseline = None,
    reference: Reference = None,
    false_alarms: FalseAlarms = None,
    alone: Annotated[bool, Option("--alone", help="With no baseline, do not judge many traces by each other.")] = False,
    detector: Annotated[
        str, Option(metavar="NAME", help="evidence, rules, llm, investigator, or module:name.")
    ] = "evidence",
    detector_timeout: o.DetectorTimeout = None,
    model: "LanguageModel | None" = arguments.detector_model,
    view: o.View = "structured",
    source: Annotated[
        Path | None, Option(metavar="DIR", help="Code that the investigator may read, where spans point to it.")
    ] = None,
    group: Annotated[
        bool | None,
        Option("--group/--each", help="List problems, or each trace. Default: problems, as text for over ten traces."),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, max=256, metavar="N", help="Processes to work in. Default: one a core, up to 8.")
    ] = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Name the fault and the component in each trace, or rank the problems in many. Exits 0 whatever it finds.

    With no baseline, twenty or more traces are their own. `show` uses a benchmark case's clean runs.
    """
    from chaostrace.cli.problem_display import print_diagnoses
    from chaostrace.common.workers import default_jobs
    from chaostrace.diagnoser.batch import diagnose_each
    from chaostrace.diagnoser.judge import Method
    from chaostrace.traces.inbox import Inbox

    method = Method(
        detector,
        baseline or (),
        reference or (),
        model,
        view,
        detector_timeout,
        progress_lines(),
        source,
        false_alarms,
        alone,
    )
    diagnoses = diagnose_each(
        sources or (), method, store, report_skip, every_stored=stored, jobs=jobs or default_jobs()
    )
    print_diagnoses(diagnoses, sources or (), store, group=group, as_json=as_json)
    if stored and (waiting := Inbox(store).waiting()[1]):
        remark(f"{counted(waiting, 'span')} wait while the store is open elsewhere, so traces may be missing")


def show(
    source: Annotated[str, Argument(metavar="TRACE", help="A stored trace's id, or its start; or a trace file.")],
    trace_id: Annotated[
        str | None, Option("--trace", metavar="ID", help="In a file of several traces, the one whose id starts so.")
    ] = None,
    reference: Reference = None,
    baseline: Baseline = None,
    false_alarms: FalseAlarms = None,
    alone: Annotated[bool, Option("--alone", help="Do not align a benchmark case with its reference.")] = False,
    every_span: Annotated[bool, Option("--all", help="Include spans of no known kind.")] = False,
    span: Annotated[str | None, Option(metavar="ID", help="Print this one span in full.")] = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Print a trace as a tree, or aligned with a reference, and the evidence detector's guess.

    A benchmark case comes with its label.
    """
    from chaostrace.bench.stored_cases import clean_runs_of_case, label_of_case
    from chaostrace.cli import trace_display
    from chaostrace.diagnoser.batch import examine_each
    from chaostrace.diagnoser.judge import Method
    from chaostrace.store.ledger import Ledger
    from chaostrace.store.sources import traces_from

    chosen = trace_display.one_of(traces_from([source], store, report_skip), trace_id, source) if trace_id else source
    if span is not None:
        trace_display.print_span(traces_from([chosen], store, report_skip), span, as_json)
        return
    method = Method(
        baseline=baseline or (), references=reference or (), progress=progress_lines(), false_alarms=false_alarms
    )
    labelled = set().union(*Ledger(store).holdings()[0].values())
    own_clean_runs = None if alone else clean_runs_of_case
    for trace, twin, diagnosis in examine_each(chosen, method, store, report_skip, own_clean_runs=own_clean_runs):
        label = label_of_case(store, trace.trace_id) if trace.trace_id in labelled else None
        if as_json:
            print_json(trace_display.as_json(trace, twin, diagnosis, label), indent=None)
        else:
            trace_display.print_trace(trace, twin, diagnosis, every_span, label)


def mcp(store: o.Store = o.DEFAULT_STORE) -> None:
    """Serve the store's traces to an assistant, as an MCP server on stdio. It only reads, and serves no label."""
    require_full_package("`mcp`")
    from chaostrace.mcp_server import serve

    serve(store.expanduser().absolute())


def prune(
    older_than: Annotated[str | None, Option(metavar="AGE", help="Delete traces older than this, such as 30d.")] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="Delete the oldest until the spans fit in this, such as 2GB.")
    ] = None,
    cases: Annotated[bool, Option("--cases", help="Benchmarks may go too, each whole.")] = False,
    results: Annotated[bool, Option("--results", help="Results of run and explore may go too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would go, and delete nothing.")] = False,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Delete stored traces by age or size, and give the space back."""
    from chaostrace.store import pruning

    done = pruning.prune(
        store,
        older_than_seconds=None if older_than is None else pruning.age_seconds(older_than),
        max_bytes=None if max_size is None else pruning.size_bytes(max_size),
        cases=cases,
        results=results,
        dry_run=dry_run,
    )
    if as_json:
        print_json(done)
        return
    verb, after = ("Would delete", "about ") if dry_run else ("Deleted", "")
    print(
        f"{verb} {counted(done.traces, 'trace')} with {counted(done.spans, 'span')}, leaving {done.kept:,}: "
        f"from {done.bytes_before / 1e6:,.1f} MB to {after}{done.bytes_after / 1e6:,.1f} MB"
    )
    if done.protected:
        print(f"{done.protected:,} belong to a benchmark or a result, and go only with --cases or --results")
    if done.over_size:
        print(f"The store cannot be brought under {max_size}")
