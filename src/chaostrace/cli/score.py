"""`score`: detectors on a published set, the diagnoses in a store, or files of predictions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.benchmark import STOPPED
from chaostrace.cli.terminal import print_json, progress_display, remark
from chaostrace.common.files import check_writable, write_whole
from chaostrace.errors import ChaostraceError

if TYPE_CHECKING:
    from chaostrace.bench.detect import Detection
    from chaostrace.bench.scope import Scope
    from chaostrace.models.spending import Budget

_FOR_RUNNING = (
    "repeats",
    "detector_timeout",
    "detector_model",
    "detector_concurrency",
    "view",
    "max_cost",
    "price",
    "resume",
)


def score(
    context: Context,
    data_set: Annotated[
        str | None,
        Option("--set", metavar="SET", help="Run the detectors on a shipped set, or on a set's folder or archive."),
    ] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Score a file of predictions against these.")] = None,
    predictions: Annotated[
        list[Path] | None, Option(metavar="FILE", help="One JSON line for each case. Several files are repeats.")
    ] = None,
    against: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another detector's predictions, to compare with.")
    ] = None,
    compare: Annotated[str | None, Option(metavar="A,B", help="Two detectors to compare, case by case.")] = None,
    split: Annotated[Literal["train", "test"] | None, Option(help="Score only this side of the split.")] = None,
    shown: Annotated[
        list[str] | None,
        Option("--table", metavar="NAMES", help=f"{', '.join(o.TABLES)}, or all. Default: overall and recall."),
    ] = None,
    form: o.Form = "text",
    figure: Annotated[Path | None, Option(metavar="FILE", help="Also draw the scores, as SVG.")] = None,
    scope: "Scope" = arguments.scope,
    detection: "Detection" = arguments.detection,
    dry_run: o.DryRun = False,
    budget: "Budget" = arguments.budget,
    as_json: o.Json = False,
) -> int:
    """Score detectors on a data set, the stored diagnoses of the last benchmark, or a file of predictions.

    With --set, nothing is kept unless --store is given. Predictions with neither --set nor --labels go in the store.
    """
    from chaostrace.bench import scoring
    from chaostrace.bench.datasets.archives import find_set
    from chaostrace.bench.results import score_cases
    from chaostrace.cli import score_figure, tables
    from chaostrace.scoring.attribution import gives_only_places, score_attribution

    wanted = tables.chosen(o.names(shown))
    entries = scoring.Entries(predictions or (), against or (), o.names([compare or ""]), split)
    if (labels or against) and not predictions:
        raise ChaostraceError("scoring a file needs --predictions. --labels and --against go beside it")
    if data_set is None:
        idle = [name for name in (*_FOR_RUNNING, "dry_run") if _is_given(context, name)]
        if idle or (detection.settings and not predictions):
            flag = idle[0].replace("_", "-") if idle else "setting"
            raise ChaostraceError(f"--{flag} is for running detectors. Give it to `detect`, or add --set")
    if labels and (data_set or compare is not None or detection.detectors or not scope.is_whole_store):
        raise ChaostraceError("--labels reads no store, so only --against and --split can narrow or compare it")
    if figure:
        if figure.suffix.lower() != ".svg":
            raise ChaostraceError(f"a figure is drawn as SVG, so give --figure a name that ends in .svg, not {figure}")
        check_writable(figure)
    if labels and "survival" in o.names(shown):
        raise ChaostraceError("labels have no record of the attempts. For --table survival, give --set or a store")
    if labels and gives_only_places(labels):
        if shown or figure:
            raise ChaostraceError("labels that give only a place have one table. Leave out --table and --figure")
        scored = score_attribution(labels, [*entries.predictions, *entries.against], split)
        print_json(scored) if as_json else tables.print_attribution(scored, form)
        return 0
    if data_set is not None and dry_run:
        tables.print_forecast(scoring.forecast_set(find_set(data_set), scope, detection, split), as_json)
        return 0
    with progress_display() as progress:
        if wanted == ["survival"] and not (predictions or figure or detection.detectors or compare):
            results = scoring.verdicts_alone(None if data_set is None else find_set(data_set), scope, split)
        elif labels:
            results = scoring.score_against_labels(labels, entries, detection.settings, progress)
        elif data_set is not None:
            keep = _is_given(context, "store")
            results = scoring.score_set(find_set(data_set), scope, detection, entries, budget, progress, keep=keep)
        elif predictions:
            results = scoring.score_in_store(scope, detection, entries, progress)
            remark(f"The predictions are now in the store. To see them: chaostrace report{o.store_flag(scope.store)}")
        else:
            results = score_cases(scope, detection.detectors, entries.compare, split, progress)
    print_json(results) if as_json else tables.print_results(results, wanted, form)
    if figure and results.scores:
        write_whole(figure, score_figure.figure(results))
        remark(f"Figure: {figure}")
    return STOPPED if budget.has_stopped else 0


def _is_given(context: Context, parameter: str) -> bool:
    source = context.get_parameter_source(parameter)
    return source is not None and source.name == "COMMANDLINE"
