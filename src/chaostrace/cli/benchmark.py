"""`bench`, and its steps one at a time."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.programs import OwnProgram, generate_from_program
from chaostrace.cli.report import announce
from chaostrace.cli.terminal import print_json, progress_display, remark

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
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Run the applications, or a program of your own, with and without faults, and store the traces and labels.

    A program runs many times. If it writes, that needs consent, as by --writes.
    """
    if own.command:
        return generate_from_program(own, scope, generation, budget, dry_run=dry_run, as_json=as_json)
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
    split: Annotated[Literal["train", "test"] | None, Option(help="Diagnose only this side of the split.")] = None,
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Diagnose the stored cases of the benchmark that was generated last, or of the one that the flags pick."""
    from chaostrace.bench.api import diagnose_cases
    from chaostrace.bench.forecast import forecast_detection
    from chaostrace.cli import tables

    detection = replace(detection, split=split)
    if dry_run:
        tables.print_forecast(forecast_detection(scope, detection), as_json)
        return 0
    with progress_display() as progress:
        done = diagnose_cases(scope, detection, budget, progress)
    if as_json:
        entrants = [each._asdict() | {"variant": each.variant or None} for each in done.entrants]
        print_json(done.summary.model_dump() | {"diagnosed": entrants})
    else:
        tables.print_diagnosed(done.summary, done.detectors, done.failures, scope.store, split)
    return STOPPED if budget.has_stopped else 0
