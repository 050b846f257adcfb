"""`bench`, and its steps one at a time."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.programs import OwnProgram, generate_from_program
from chaostrace.cli.report import announce
from chaostrace.cli.terminal import print_json, progress_display, remark
from chaostrace.errors import ChaostraceError

if TYPE_CHECKING:
    from chaostrace.bench.detect import Detection
    from chaostrace.bench.generate import Generation
    from chaostrace.bench.scope import Scope
    from chaostrace.models.spending import Budget

STOPPED = 3


def bench(
    scope: "Scope" = arguments.scope,
    generation: "Generation" = arguments.generation,
    detection: "Detection" = arguments.detection,
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Generate the benchmark's cases, diagnose them, print the scores and write the report.

    What the store already holds is kept, so repeating an interrupted command resumes it.
    """
    from chaostrace.bench.api import run_benchmark
    from chaostrace.bench.forecast import forecast_detection, forecast_generation
    from chaostrace.cli import tables
    from chaostrace.report.store_report import report_benchmark

    if dry_run:
        tables.print_forecast(
            forecast_detection(scope, detection, forecast_generation(scope, generation, budget)), as_json
        )
        return 0
    with progress_display() as progress:
        dataset, results = run_benchmark(scope, generation, detection, budget, progress)
    if not as_json:
        tables.print_results(results)
    path = announce(lambda: report_benchmark(scope.store, dataset, results), as_json) if results.scores else None
    if as_json:
        print_json(results.model_dump() | {"report": path})
    if detection.model is None and not budget.has_stopped:
        remark("The llm detector is off. Switch it on with --detector-model, such as openai/gpt-5-mini.")
    return STOPPED if budget.has_stopped else 0


def generate(
    scope: "Scope" = arguments.scope,
    generation: "Generation" = arguments.generation,
    own: OwnProgram = arguments.group(OwnProgram),  # noqa: B008
    controls: Annotated[int, Option(min=1, max=100, metavar="N", help="For each of a program's cases.")] = 1,
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Run the applications, or a program of your own, with and without faults, and store the traces and labels.

    A program runs many times. If it writes, that needs consent, as by --writes.
    """
    if own.command:
        return generate_from_program(own, scope, generation, budget, controls, dry_run=dry_run, as_json=as_json)
    own.check_unused()
    from chaostrace.bench.forecast import forecast_generation
    from chaostrace.bench.generate import generate
    from chaostrace.bench.results import summarise
    from chaostrace.cli import tables

    if dry_run:
        tables.print_forecast(forecast_generation(scope, generation, budget), as_json)
        return 0
    with progress_display() as progress:
        summary = summarise(generate(scope, generation, budget, progress), budget.stop_notice)
    print_json(summary) if as_json else tables.print_summary(summary)
    return STOPPED if budget.has_stopped else 0


def detect(
    scope: "Scope" = arguments.scope,
    detection: "Detection" = arguments.detection,
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Diagnose the stored cases of the benchmark that was generated last, or of the one that the flags pick."""
    from chaostrace.bench.api import diagnose_cases
    from chaostrace.bench.forecast import forecast_detection
    from chaostrace.cli import tables

    if dry_run:
        tables.print_forecast(forecast_detection(scope, detection), as_json)
        return 0
    with progress_display() as progress:
        done = diagnose_cases(scope, detection, budget, progress)
    if as_json:
        entrants = [each._asdict() | {"variant": each.variant or None} for each in done.entrants]
        print_json(done.summary.model_dump() | {"diagnosed": entrants})
    else:
        tables.print_diagnosed(done.summary, done.detectors, done.failures, scope.store)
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
    scope: "Scope" = arguments.scope,
    as_json: o.Json = False,
) -> None:
    """Score the stored diagnoses of the benchmark that was generated last, or a file of predictions."""
    from chaostrace.bench.results import score_cases, score_files
    from chaostrace.cli import tables
    from chaostrace.scoring.attribution import gives_only_places, score_attribution

    wanted = tables.chosen(o.names(shown))
    if labels or predictions or against:
        if not (labels and predictions):
            raise ChaostraceError("scoring a file needs both --labels and --predictions")
        if compare is not None or detectors or not scope.is_whole_store:
            raise ChaostraceError("--labels reads no store, so only --against and --split can narrow or compare it")
        if gives_only_places(labels):
            if shown:
                raise ChaostraceError("labels that give only a place have one table. Leave out --table")
            scored = score_attribution(labels, [*predictions, *(against or ())], split)
            print_json(scored) if as_json else tables.print_attribution(scored, form)
            return
        results = score_files(labels, predictions, against or (), split)
    else:
        results = score_cases(scope, o.names(detectors), o.names([compare or ""]), split)
    print_json(results) if as_json else tables.print_results(results, wanted, form)
