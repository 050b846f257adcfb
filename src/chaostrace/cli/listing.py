"""`list`: the catalogues, and what a store holds."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, print_json, table
from chaostrace.common.display import printable
from chaostrace.common.installation import require_full_package
from chaostrace.errors import ChaostraceError
from chaostrace.models.names import made_by

if TYPE_CHECKING:
    from chaostrace.bench.scope import Scope
    from chaostrace.store.records import Benchmark

T = TypeVar("T")


def list_(
    what: Annotated[
        Literal["apps", "faults", "detectors", "sets", "cases", "runs", "traces"] | None,
        Argument(help="cases: labels. runs: attempts, with plans and injections. traces: all that are stored."),
    ] = None,
    data_set: Annotated[
        str | None, Argument(metavar="[SET]", help="After `sets`: the set whose card to print.")
    ] = None,
    scope: "Scope" = arguments.scope,
    as_json: o.Json = False,
) -> None:
    """List the applications, faults, detectors or shipped data sets, or a store's cases, runs or traces."""
    if data_set is not None and what != "sets":
        raise ChaostraceError(f"`list {what}` takes no name, and was given {data_set!r}")
    if what == "sets":
        _print_sets(as_json) if data_set is None else _print_card(data_set, as_json)
    elif what == "traces":
        _print_traces(scope.store, as_json)
    elif what in ("cases", "runs"):
        _print_cases(scope, as_json) if what == "cases" else _print_runs(scope, as_json)
    else:
        _print_catalogues(what, as_json)


def _print_sets(as_json: bool) -> None:
    from chaostrace.bench.datasets.archives import card_of, shipped_sets

    require_full_package("listing the shipped sets")
    cards = {name: card_of(archive) for name, archive in shipped_sets().items()}
    if as_json:
        told = {"version", "digest", "description", "licence", "model", "profile", "counts", "citation"}
        print_json({"sets": [{"name": name} | card.model_dump(include=told) for name, card in cards.items()]})
        return
    rows = table("Set", "Version", "Cases", "From", "Description")
    for name, card in cards.items():
        opening = card.description.partition("\n\n")[0]
        rows.add_row(name, card.version, str(card.counts["cases"]), made_by(card.model), opening)
    hint = "Read a card with `chaostrace list sets NAME`, and score a detector with `chaostrace score --set NAME`."
    console().print(rows, "", hint, sep="\n")


def _print_card(name: str, as_json: bool) -> None:
    from chaostrace.bench.datasets.archives import card_of, find_set
    from chaostrace.bench.datasets.card import card_text

    card = card_of(find_set(name))
    print_json(card) if as_json else print(printable(card_text(card)), end="")


def _print_cases(scope: "Scope", as_json: bool) -> None:
    dataset = scope.stored_dataset()
    _print_origin(dataset.benchmark, as_json)
    _print_records(
        dataset.labels,
        as_json,
        ("Trace", "App", "Task", "Fault", "Component", "Verdict"),
        lambda case: (
            case.trace_id,
            case.app,
            case.task,
            ", ".join(fault.fault for fault in case.faults) or "no_fault",
            ", ".join(fault.component for fault in case.faults),
            case.verdict,
        ),
    )


def _print_runs(scope: "Scope", as_json: bool) -> None:
    from chaostrace.bench.listing import listed_runs

    benchmark, runs = listed_runs(scope)
    _print_origin(benchmark, as_json)
    _print_records(
        runs,
        as_json,
        ("Trace", "App", "Task", "Condition", "Verdict", "Why it does not count"),
        lambda run: [run[key] for key in ("trace_id", "app", "task", "condition", "verdict", "rejection")],
    )


def _print_origin(benchmark: "Benchmark", as_json: bool) -> None:
    if not as_json:
        console().print(f"From {made_by(benchmark.model)}, seed {benchmark.seed}")


def _print_traces(store: Path, as_json: bool) -> None:
    from chaostrace.traces.store import TraceStore

    _print_records(
        TraceStore(store).summaries(),
        as_json,
        ("Trace", "Started (UTC)", "Root", "Spans", "Errors", "Seconds"),
        lambda trace: (
            trace.trace_id,
            f"{datetime.fromtimestamp(trace.start_ns / 1e9, UTC):%Y-%m-%d %H:%M:%S}",
            trace.root_name,
            str(trace.spans),
            str(trace.errors),
            f"{trace.seconds:.2f}",
        ),
    )


def _print_records(
    records: Iterable[T], as_json: bool, headers: Sequence[str], cells: Callable[[T], Sequence[str | None]]
) -> None:
    if as_json:
        for record in records:
            print_json(record, indent=None)
        return
    rows = table(*headers)
    for record in records:
        rows.add_row(*(printable(cell or "") for cell in cells(record)))
    console().print(rows)


def _print_catalogues(name: str | None, as_json: bool) -> None:
    from chaostrace.cli.catalogues import catalogues

    if as_json:
        print_json(catalogues(name))
        return
    for title, entries in catalogues(name).items():
        rows = table(title.capitalize(), "Description")
        for entry in entries:
            rows.add_row(entry["name"], entry["description"])
        console().print(rows, "", sep="\n")
