"""`bench`, and its steps one at a time."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from chaostrace.cli import options as o
from chaostrace.cli.report import REPORT, announce
from chaostrace.cli.terminal import print_json, progress_display, remark
from chaostrace.errors import ChaostraceError

STOPPED = 3


def bench(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    context_tokens: o.ContextTokens = None,
    otlp_endpoint: o.OtlpEndpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    detectors: o.Detectors = None,
    settings: o.Settings = None,
    repeats: o.Repeats = 1,
    detector_timeout: o.DetectorTimeout = None,
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    detector_concurrency: o.DetectorConcurrency = 4,
    view: o.View = "structured",
    dry_run: o.DryRun = False,
    max_cost: o.MaxCost = None,
    price: o.Price = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Generate the benchmark's cases, diagnose them, print the scores and write the report.

    What the store already holds is kept, so repeating an interrupted command resumes it.
    """
    from chaostrace.bench.detect import detect
    from chaostrace.bench.endpoints import endpoints_for
    from chaostrace.bench.forecast import forecast_generation, with_detection
    from chaostrace.bench.generate import generate
    from chaostrace.bench.results import Results, score_dataset, summarise
    from chaostrace.cli import arguments, tables
    from chaostrace.report.benchmark_part import BenchmarkPart
    from chaostrace.report.writing import Written, write_report
    from chaostrace.scoring.contenders import open_contenders
    from chaostrace.spending import budget_from

    selection = arguments.selection(apps, faults, inputs, baseline_runs)
    benchmark, budget = arguments.new_benchmark(seed, profile, model), budget_from(max_cost, price)
    judge = arguments.detector_model(store, detector_model, detector_base_url, detector_context)
    with open_contenders(o.names(detectors), judge, view, o.names(settings), detector_timeout) as chosen:
        if dry_run:
            forecast = forecast_generation(store, benchmark, selection, context_tokens, budget)
            tables.print_forecast(with_detection(forecast, chosen, repeats), as_json)
            return 0
        endpoints = endpoints_for(benchmark, base_url, otlp_endpoint)
        if judge:
            budget.require_price(judge.name)
            judge.check()
        with progress_display() as progress:
            how = {"context_tokens": context_tokens, "workers": workers}
            dataset = generate(
                store, benchmark, selection, endpoints, **how, scheduler=scheduler, budget=budget, progress=progress
            )
            entrants = []
            if not budget.has_stopped:
                entrants = detect(
                    store,
                    dataset,
                    chosen,
                    repeats=repeats,
                    concurrency=detector_concurrency,
                    budget=budget,
                    progress=progress,
                )
    if budget.has_stopped:
        results = Results(**dict(summarise(dataset, budget.stop_notice)))
    else:
        results = score_dataset(store, dataset, entrants)
    if not as_json:
        tables.print_results(results)

    def write() -> Written:
        return write_report(store / REPORT, store, benchmark=BenchmarkPart.of(store, dataset, results))

    path = announce(write, as_json) if results.scores else None
    if as_json:
        print_json(results.model_dump() | {"report": path})
    if judge is None and not budget.has_stopped:
        remark("The llm detector is off. Switch it on with --detector-model, such as openai/gpt-5-mini.")
    return STOPPED if budget.has_stopped else 0


def generate(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    context_tokens: o.ContextTokens = None,
    otlp_endpoint: o.OtlpEndpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    dry_run: o.DryRun = False,
    max_cost: o.MaxCost = None,
    price: o.Price = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Run the applications with and without faults, and store the traces and labels."""
    from chaostrace.bench.endpoints import endpoints_for
    from chaostrace.bench.forecast import forecast_generation
    from chaostrace.bench.generate import generate
    from chaostrace.bench.results import summarise
    from chaostrace.cli import arguments, tables
    from chaostrace.spending import budget_from

    selection = arguments.selection(apps, faults, inputs, baseline_runs)
    benchmark, budget = arguments.new_benchmark(seed, profile, model), budget_from(max_cost, price)
    if dry_run:
        tables.print_forecast(forecast_generation(store, benchmark, selection, context_tokens, budget), as_json)
        return 0
    endpoints = endpoints_for(benchmark, base_url, otlp_endpoint)
    with progress_display() as progress:
        how = {"context_tokens": context_tokens, "workers": workers}
        dataset = generate(
            store, benchmark, selection, endpoints, **how, scheduler=scheduler, budget=budget, progress=progress
        )
    summary = summarise(dataset, budget.stop_notice)
    print_json(summary) if as_json else tables.print_summary(summary)
    return STOPPED if budget.has_stopped else 0


def detect(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    detectors: o.Detectors = None,
    settings: o.Settings = None,
    repeats: o.Repeats = 1,
    detector_timeout: o.DetectorTimeout = None,
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    detector_concurrency: o.DetectorConcurrency = 4,
    view: o.View = "structured",
    dry_run: o.DryRun = False,
    max_cost: o.MaxCost = None,
    price: o.Price = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Diagnose the stored cases of the benchmark that was generated last, or of the one that the flags pick."""
    from chaostrace.bench.detect import detect
    from chaostrace.bench.forecast import Forecast, with_detection
    from chaostrace.bench.results import count_failures, summarise
    from chaostrace.cli import arguments, tables
    from chaostrace.scoring.contenders import open_contenders
    from chaostrace.spending import budget_from

    budget = budget_from(max_cost, price)
    judge = arguments.detector_model(store, detector_model, detector_base_url, detector_context)
    with open_contenders(o.names(detectors), judge, view, o.names(settings), detector_timeout) as chosen:
        selection = arguments.selection(apps, faults, inputs, baseline_runs, store)
        dataset = arguments.stored_dataset(store, selection, seed, profile, model)
        if dry_run:
            stored = Forecast(model=dataset.benchmark.model, cases=len(dataset.labels))
            tables.print_forecast(with_detection(stored, chosen, repeats), as_json)
            return 0
        if judge:
            budget.require_price(judge.name)
        with progress_display() as progress:
            entrants = detect(
                store,
                dataset,
                chosen,
                repeats=repeats,
                concurrency=detector_concurrency,
                budget=budget,
                progress=progress,
            )
    summary = summarise(dataset, budget.stop_notice)
    if as_json:
        print_json(
            summary.model_dump()
            | {"diagnosed": [each._asdict() | {"variant": each.variant or None} for each in entrants]}
        )
    else:
        tables.print_diagnosed(summary, [each.name for each in chosen], count_failures(store, dataset, entrants), store)
    return STOPPED if budget.has_stopped else 0


def score(
    labels: Annotated[Path | None, Option(metavar="FILE", help="Score a file of predictions against these.")] = None,
    predictions: Annotated[
        list[Path] | None, Option(metavar="FILE", help="One JSON line for each case. Several files are repeats.")
    ] = None,
    against: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another detector's predictions, to compare with.")
    ] = None,
    compare: Annotated[str | None, Option(metavar="A,B", help="Two stored detectors to compare, case by case.")] = None,
    detectors: Annotated[
        list[str] | None, Option("--detector", metavar="NAMES", help="Only these stored ones.")
    ] = None,
    split: Annotated[Literal["train", "test"] | None, Option(help="Score only this side of the split.")] = None,
    shown: Annotated[
        list[str] | None,
        Option("--table", metavar="NAMES", help=f"{', '.join(o.TABLES)}, or all. Default: overall and recall."),
    ] = None,
    form: Annotated[Literal["text", "csv", "markdown"], Option("--format", help="How tables are printed.")] = "text",
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Score the stored diagnoses of the benchmark that was generated last, or a file of predictions."""
    from chaostrace.bench.results import score_dataset, score_files, stored_entrants
    from chaostrace.cli import arguments, tables

    wanted = tables.chosen(o.names(shown))
    if labels or predictions or against:
        if not (labels and predictions):
            raise ChaostraceError("scoring a file needs both --labels and --predictions")
        if any(
            each is not None for each in (compare, detectors, apps, faults, inputs, baseline_runs, seed, profile, model)
        ):
            raise ChaostraceError("--labels reads no store, so only --against and --split can narrow or compare it")
        results = score_files(labels, predictions, against or (), split)
    else:
        selection = arguments.selection(apps, faults, inputs, baseline_runs, store)
        dataset = arguments.stored_dataset(store, selection, seed, profile, model).only(split)
        only = stored_entrants(store, dataset, o.names(detectors)) if detectors else None
        results = score_dataset(store, dataset, only, o.names([compare or ""]))
    print_json(results) if as_json else tables.print_results(results, wanted, form)
