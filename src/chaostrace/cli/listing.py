"""`list`: the catalogues, and what a store holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument

from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, print_json, table
from chaostrace.display import printable

if TYPE_CHECKING:
    from chaostrace.store.records import Attempt

T = TypeVar("T")


def list_(
    what: Annotated[
        Literal["apps", "faults", "detectors", "cases", "runs", "traces"] | None,
        Argument(help="cases: labels. runs: attempts, with plans and injections. traces: all that are stored."),
    ] = None,
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """List the applications, faults and detectors, or a store's cases, runs or traces."""
    if what == "traces":
        _print_traces(store, as_json)
        return
    if what != "cases" and what != "runs":
        _print_catalogues([what] if what else list(_CATALOGUES), as_json)
        return

    from chaostrace.bench.stored_cases import selected_attempts
    from chaostrace.cli import arguments
    from chaostrace.model_names import made_by

    selection = arguments.selection(apps, faults, inputs, None, store)
    dataset = arguments.stored_dataset(store, selection, seed, profile, model)
    if not as_json:
        console().print(f"From {made_by(dataset.benchmark.model)}, seed {dataset.benchmark.seed}")
    if what == "cases":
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
    else:
        runs = selected_attempts(store, dataset.benchmark, selection)
        _print_records(
            (_listed(run) | {"model": dataset.benchmark.model} for run in runs),
            as_json,
            ("Trace", "App", "Task", "Condition", "Verdict", "Why it does not count"),
            lambda run: [run[key] for key in ("trace_id", "app", "task", "condition", "verdict", "rejection")],
        )


def _listed(run: "Attempt") -> dict[str, Any]:
    listed = run.model_dump(exclude={"app_source", "task_number", "sample_seed", "limits"})
    return listed | {"injections": [each | {"rule": each["rule"] + 1} for each in listed["injections"]]}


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


def _apps() -> list[dict[str, Any]]:
    from chaostrace.apps import APP_NAMES, ENTRY_POINTS, load_app
    from chaostrace.plugins import registered

    return [
        {
            "name": app.name,
            "shape": app.shape,
            "agents": [agent.name for agent in app.agents],
            "tools": [tool.__name__ for tool in app.tools],
            "guardrails": [guardrail.name for guardrail in app.guardrails],
            "description": app.description,
        }
        for app in map(load_app, [*APP_NAMES, *registered(ENTRY_POINTS)])
    ]


def _faults() -> list[dict[str, Any]]:
    from chaostrace.faults import FAULTS
    from chaostrace.taxonomy import ALL_FAULTS, BENCHMARK_FAULTS

    return [
        asdict(fault)
        | {"in_benchmark": name in BENCHMARK_FAULTS, "operators": list(FAULTS[name].operators)}
        | {"params": {key: field.default for key, field in FAULTS[name].model_fields.items() if key != "operator"}}
        for name, fault in ALL_FAULTS.items()
        if name in FAULTS
    ]


def _detectors() -> list[dict[str, Any]]:
    from chaostrace.detectors.catalogue import DESCRIPTIONS
    from chaostrace.plugins import registered
    from chaostrace.scoring.outside_detectors import ENTRY_POINTS

    installed = {name: f"Installed, from {source}" for name, source in registered(ENTRY_POINTS).items()}
    return [{"name": name, "description": description} for name, description in (DESCRIPTIONS | installed).items()]


_CATALOGUES = {"apps": _apps, "faults": _faults, "detectors": _detectors}


def _print_catalogues(names: Sequence[str], as_json: bool) -> None:
    catalogues = {name: _CATALOGUES[name]() for name in names}
    if as_json:
        print_json(catalogues)
        return
    for name, entries in catalogues.items():
        rows = table(name.capitalize(), "Description")
        for entry in entries:
            rows.add_row(entry["name"], entry["description"])
        console().print(rows, "", sep="\n")
