"""A benchmark's counts and scores, as text, CSV or Markdown."""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from chaostrace.bench.forecast import Forecast
from chaostrace.bench.results import CHANCE_LINES, Results, Summary
from chaostrace.bench.versions import Versions
from chaostrace.cli.latex import comment, tabular
from chaostrace.cli.options import store_flag
from chaostrace.cli.score_tables import (
    BUILDERS,
    Cell,
    Number,
    Table,
    floor_note,
    name_of,
    origin_of,
    survival_table,
    versions_table,
)
from chaostrace.cli.terminal import console, print_json, remark, table
from chaostrace.common.display import counted, markdown_cell, printable
from chaostrace.errors import unknown
from chaostrace.models.names import UNKNOWN_MODEL, made_by
from chaostrace.scoring.attribution import Attributions
from chaostrace.scoring.metrics import Score
from chaostrace.scoring.survival import comparison_lines

_REASONS_SHOWN = 10
_FEW_TASKS = 10


def chosen(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in (*BUILDERS, "all"):
            raise unknown("table", name, [*BUILDERS, "all"])
    return list(BUILDERS if "all" in names else names)


def print_summary(summary: Summary) -> None:
    _say(*_summary_lines(summary))
    if summary.survival:
        _print_text(survival_table(summary), titled=True)


def print_diagnosed(summary: Summary, detectors: Sequence[str], failed: int, store: Path, split: str | None) -> None:
    done = f"Diagnosed {summary.cases} cases from {made_by(summary.model)} with {', '.join(detectors)}"
    done += f". {failed} diagnoses failed, and `score` says why" * bool(failed)
    _say(summary.stopped or f"{done}. Next: chaostrace score{f' --split {split}' * bool(split)}{store_flag(store)}")


def print_forecast(forecast: Forecast, as_json: bool) -> None:
    if as_json:
        print_json(forecast)
        return
    _say(f"For {forecast.cases:,} cases from {made_by(forecast.model)}, this would make:", f"  {forecast.runs:,} runs")
    if forecast.model_calls is None:
        _say("  an unknown number of model calls, since an application has no script to count them by")
    elif forecast.runs:
        cost = "at an unknown price" if forecast.cost_usd is None else f"about ${forecast.cost_usd:,.2f}"
        tokens = f"{forecast.input_tokens:,} tokens in and {forecast.output_tokens:,} out"
        _say(f"  about {forecast.model_calls:,} model calls, {tokens}, {cost}")
        _say("    That is scaled from runs of the scripted model. A real one may take more steps.")
    if forecast.diagnoses:
        _say(f"  {forecast.diagnoses:,} diagnoses, with at most {forecast.detector_model_calls:,} detector model calls")


def print_results(results: Results, wanted: Sequence[str] = (), form: str = "text") -> None:
    usual = ["comparison"] if results.comparisons else ["overall", "recall"]
    if form in ("csv", "latex"):
        usual = usual[:1]
    elif results.comparisons:
        usual.insert(0, "overall")
    tables = [each for name in wanted or usual if (each := BUILDERS[name](results)).rows]
    footnotes = list(_footnotes(results, bool(results.comparisons) or "intervals" in wanted or form == "latex"))
    if form == "csv":
        _print_csv(tables, results.model)
        for line in footnotes:
            remark(line)
    elif form == "latex":
        typeset = (tabular(each, origin_of(results), floor_note(results) * ("Floor" in each.header)) for each in tables)
        print(*typeset, "\n".join(map(comment, footnotes)), sep="\n\n")
    elif form == "markdown":
        blocks = [*map(markdown_cell, _summary_lines(results)), *map(_markdown, tables)]
        print(*blocks, *map(markdown_cell, footnotes), sep="\n\n")
    else:
        _say(*_summary_lines(results))
        for each in tables:
            _print_text(each, titled=bool(wanted) or "First" in each.header)
        _say(*([""] * bool(tables)), *footnotes)


def print_versions(found: Versions, form: str) -> None:
    shown = versions_table(found.paired)
    sides = [
        f"{title}: {each.source} ({', '.join(each.apps)}), from {made_by(each.model)}."
        for title, each in (("Before", found.before), ("Now", found.after))
    ]
    lines = [*comparison_lines(found.paired), *sides]
    models = list(dict.fromkeys((found.before.model, found.after.model)))
    if form == "csv":
        _print_csv([shown], " and ".join(models))
        remark("\n".join(lines))
    elif form == "latex":
        print(*map(comment, lines), tabular(shown, f"From {' and '.join(map(made_by, models))}."), sep="\n")
    elif form == "markdown":
        print(*map(markdown_cell, lines), _markdown(shown), sep="\n\n")
    else:
        _say(*lines)
        _print_text(shown, titled=True)


def print_attribution(scored: Attributions, form: str) -> None:
    rows: list[list[Cell]] = []
    for each in scored.attribution:
        rates = {f"{level}, top-1": rate for level, rate in each.top1.items()}
        rates |= {f"{level}, anywhere": rate for level, rate in each.anywhere.items()}
        for name, rate in (rates | {"flagged": each.flagged, "false alarms": each.false_alarms}).items():
            if rate:
                shares = (Number(share, ".0%") for share in (rate.rate, *rate.interval))
                rows.append([each.detector, name, Number(rate.hits, "d"), Number(rate.cases, "d"), *shares])
    shown = Table("Attribution", ["Detector", "Measure", "Count", "Of", "Rate", "95% from", "to"], rows)
    if form == "csv":
        _print_csv([shown], None)
    elif form == "markdown":
        print(_markdown(shown))
    elif form == "latex":
        print(tabular(shown))
    else:
        _print_text(shown, titled=False)
    for each in scored.attribution:
        if each.missing:
            remark(f"{each.detector}: {counted(each.missing, 'run')} with no answer, counted as wrong")


def _say(*lines: str) -> None:
    for line in lines:
        console().print(printable(line), soft_wrap=True)


def _summary_lines(summary: Summary) -> Iterator[str]:
    if isinstance(summary, Results) and summary.data_set:
        yield f"Data set {summary.data_set.title}"
    origin = "" if summary.seed is None else f", seed {summary.seed}, profile {summary.profile}"
    yield f"{summary.cases} cases from {made_by(summary.model)}{origin}"
    if origin:
        rejected = f"; {counted(summary.rejected_attempts, 'attempt')} made again (`list runs` says why)"
        yield f"{len(summary.skipped)} skipped{rejected * bool(summary.rejected_attempts)}"
    by_reason: dict[str, list[str]] = {}
    for skipped in summary.skipped:
        by_reason.setdefault(skipped.reason, []).append(skipped.fault)
    for reason, faults in list(by_reason.items())[:_REASONS_SHOWN]:
        yield f"  {len(faults)} of {', '.join(dict.fromkeys(faults))}: {reason}"
    if len(by_reason) > _REASONS_SHOWN:
        yield "  and more, which --json lists"
    if summary.verdicts:
        yield "Under a fault: " + ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in summary.verdicts.items())
    if summary.stopped:
        yield summary.stopped


def _footnotes(results: Results, uses_intervals: bool) -> Iterator[str]:
    for score in results.scores:
        if notes := list(_notes(score)):
            yield f"{', '.join(filter(None, (name_of(score), score.setting)))}: {'; '.join(notes)}"
        yield from (f"  {count} x {' '.join(reason.split())}" for reason, count in score.failures.items())
    for first in results.scores[:1]:
        yield f"Controls: {first.controls}, for false alarms. Faulty cases: {first.faulty_cases}, for the other rates."
        yield " ".join(filter(None, ["Joint needs the fault and the component both right.", floor_note(results)]))
        if first.floor and first.floor.detector == "prior" and first.setting is None and not results.data_set:
            yield "Only prior needs no traces. For the other trivial methods, keep the labels in their set's folder."
        if uses_intervals and first.tasks < _FEW_TASKS:
            least_p = 2 / 2**first.tasks
            yield f"Tasks: only {first.tasks}. Intervals may then be too narrow, and p cannot fall below {least_p:.2g}."
        if results.model not in (None, UNKNOWN_MODEL):
            yield "These traces are our own, so the scores are not comparable with the paper's."


def _notes(score: Score) -> Iterator[str]:
    for count, what in (
        (score.missing, "cases have no answer, and count as wrong"),
        (score.failed, "diagnoses failed and count as wrong"),
        (score.shortened, "traces were shortened to fit the context"),
    ):
        if count:
            yield f"{count} {what}"
    if score.type_top1 and score.levels["component"].coverage == 0 and score.detector not in CHANCE_LINES:
        yield "no finding has a true component, which is a bare name such as run_query"
    if score.flaky_rate is not None:
        yield f"{score.flaky_rate:.0%} of faulty cases are flaky over {score.repeats} repeats"
    if usage := score.usage:
        cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        yield f"{usage.calls} calls ({usage.cached_calls} from the cache), {tokens}, {cost}"


def _shown(cell: Cell) -> str:
    return cell if isinstance(cell, str) else "-" if cell.value is None else format(cell.value, cell.form)


def _print_text(each: Table, *, titled: bool) -> None:
    header, left = [printable(name) for name in each.header], each.text_columns
    rows = table(*header[:left], right=tuple(header[left:]))
    for row in each.rows:
        rows.add_row(*(printable(_shown(cell)) for cell in row))
    console().print("", *([each.title] * titled), rows, sep="\n")


def _markdown(each: Table) -> str:
    left = each.text_columns
    rule = ["---"] * left + ["--:"] * (len(each.header) - left)
    header, *rows = ([markdown_cell(_shown(cell)) for cell in row] for row in (each.header, *each.rows))
    return "\n".join([f"### {each.title}", "", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))])


def _print_csv(tables: Sequence[Table], model: str | None) -> None:
    """Every row names the model, since a row is often copied out alone. Tables are parted by an empty line."""
    out = csv.writer(sys.stdout, lineterminator="\n")
    for number, each in enumerate(tables):
        out.writerows([[]] * bool(number))
        out.writerow(map(_spreadsheet_cell, [*each.header, "Model"]))
        out.writerows(map(_spreadsheet_cell, [*row, model or UNKNOWN_MODEL]) for row in each.rows)


def _spreadsheet_cell(cell: Cell) -> str | float | None:
    if isinstance(cell, Number):
        return None if cell.value is None else round(cell.value, 6)
    text = printable(" ".join(cell.split()))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text  # A spreadsheet would run it as a formula.
