"""Builds the score tables, independently of the output format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from chaostrace.bench.results import CHANCE_LINES, Results, Summary
from chaostrace.common.display import counted
from chaostrace.models.names import made_by
from chaostrace.scoring.intervals import Interval
from chaostrace.scoring.judging import LEVELS
from chaostrace.scoring.metrics import Score, in_order
from chaostrace.scoring.survival import VERDICTS, Paired, Shift, VersionComparison

RATE_TITLES = {
    "type_top1": "Type top-1",
    "type_top3": "Type top-3",
    "location_top1": "Location",
    "joint_top1": "Joint",
    "false_alarm_rate": "False alarms",
    "precision_at_full_recall": "Precision at full recall",
}
_SHORT_SETTINGS = {"baseline": "base", "reference": "ref"}


@dataclass(frozen=True)
class Number:
    value: float | None
    form: str = ".0%"
    """The format for text and Markdown. CSV gets the raw value."""
    interval: Interval | None = None
    """LaTeX prints it with the value."""


Cell = str | Number


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def text_columns(self) -> int:
        return sum(isinstance(cell, str) for cell in self.rows[0]) if self.rows else 0


def origin_of(results: Results) -> str:
    edition = f" Data set {results.data_set.title}." if results.data_set else ""
    return f"{counted(results.cases, 'case')} from {made_by(results.model)}.{edition}"


def name_of(score: Score) -> str:
    return f"{score.detector} ({score.variant})" if score.variant else score.detector


def floor_note(results: Results) -> str:
    """Which method each floor is."""
    settings: dict[str, dict[str | None, None]] = {}
    for score in results.scores:
        if score.floor:
            settings.setdefault(score.floor.detector, {})[score.setting] = None
    named = (f"{name} ({', '.join(map(str, its))})" if len(settings) > 1 else name for name, its in settings.items())
    return f"Floor is the joint score of the best trivial method: {', '.join(named)}." if settings else ""


def _who(score: Score) -> list[Cell]:
    return [name_of(score), score.setting or ""]


def _real(results: Results) -> list[Score]:
    return [score for score in results.scores if score.detector not in CHANCE_LINES or score.setting is None]


def _column(detector: str, setting: str | None) -> str:
    return f"{detector}\n{_SHORT_SETTINGS.get(setting or '', setting or '')}".strip()


def _overall(results: Results) -> Table:
    titles = dict(list(RATE_TITLES.items())[:-1])
    if any(score.no_answer_rate for score in results.scores):
        titles["no_answer_rate"] = "No answer"
    rows: list[list[Cell]] = [
        [
            *_who(score),
            *(Number(getattr(score, key), interval=score.intervals.get(key)) for key in titles),
            Number(score.floor.joint_top1, interval=score.floor.interval) if score.floor else Number(None),
        ]
        for score in results.scores
    ]
    return Table("Scores", ["Detector", "Setting", *titles.values(), "Floor"], rows)


def _intervals(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [*_who(score), title, Number(getattr(score, key)), *map(Number, score.intervals[key] or (None, None))]
        for score in _real(results)
        for key, title in RATE_TITLES.items()
    ]
    return Table("95% intervals, bootstrapped over tasks", ["Detector", "Setting", "Rate", "Value", "From", "To"], rows)


def _recall(results: Results) -> Table:
    scores = _real(results)
    rows: list[list[Cell]] = [
        [fault, *(Number(each.per_fault.get(fault)) for each in scores)]
        for fault in in_order(fault for each in scores for fault in each.per_fault)
    ]
    return Table("Recall", ["Recall", *(_column(each.detector, each.setting) for each in scores)], rows)


def _levels(results: Results) -> Table:
    measures = [(level, measure) for level in LEVELS for measure in ("coverage", "precision")]
    rows: list[list[Cell]] = [
        [*_who(score), *(Number(getattr(score.levels[level], measure)) for level, measure in measures)]
        for score in _real(results)
    ]
    header = ["Detector", "Setting", *(f"{level.capitalize()}\n{measure}" for level, measure in measures)]
    return Table("Localisation", header, rows)


def _confusion(results: Results) -> Table:
    """A row for each cell that is not zero. A full matrix is too wide to print."""
    rows: list[list[Cell]] = [
        [*_who(score), true, answer, Number(answers[answer], "d")]
        for score in _real(results)
        for true, answers in score.confusion.items()
        for answer in in_order(answers)
    ]
    return Table("Confusion", ["Detector", "Setting", "True", "Answer", "Cases"], rows)


def _misses(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [*_who(score), miss.trace_id, miss.true, miss.answer] for score in _real(results) for miss in score.misses
    ]
    return Table("Wrong answers", ["Detector", "Setting", "Trace", "True", "Answer"], rows)


def _shares(key: str, title: str) -> Callable[[Results], Table]:
    def table(results: Results) -> Table:
        scores = _real(results)
        groups = getattr(scores[0], key) if scores else {}
        rows: list[list[Cell]] = [
            [*_who(score), *(Number(getattr(score, key)[name].joint_top1) for name in groups)] for score in scores
        ]
        header = ["Detector", "Setting", *(f"{name}\n({share.cases} cases)" for name, share in groups.items())]
        return Table(title, header, rows if groups else [])

    return table


def _gain(results: Results) -> Table:
    gains = results.reference_gains
    rows: list[list[Cell]] = [
        [fault, *(Number(each.per_fault.get(fault), "+z.0%") for each in gains)]
        for fault in in_order(fault for each in gains for fault in each.per_fault)
    ]
    header = ["Fault", *(f"{gain.detector}\nover {gain.over}" for gain in gains)]
    return Table("The gain in recall from the reference", header, rows)


def _cost(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [
            *_who(score),
            Number(score.per_diagnosis.seconds, ".3f"),
            Number(score.per_diagnosis.input_tokens, ",.0f"),
            Number(score.per_diagnosis.output_tokens, ",.0f"),
            Number(score.per_diagnosis.cost_usd, ".5f"),
            Number(score.repeats, "d"),
            Number(score.flaky_rate),
        ]
        for score in _real(results)
    ]
    header = ["Detector", "Setting", "Seconds", "Tokens in", "Tokens out", "Dollars", "Repeats", "Flaky"]
    return Table("For each diagnosis", header, rows)


def _comparison(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [
            each.first,
            each.second,
            each.setting or "",
            RATE_TITLES[key],
            *(Number(value, "+z.0%") for value in (found.difference, *(found.interval or (None, None)))),
            Number(found.p_value, ".3g"),
        ]
        for each in results.comparisons
        for key, found in each.rates.items()
    ]
    header = ["First", "Second", "Setting", "Rate", "Difference", "From", "To", "p"]
    return Table("First minus second, with 95% intervals", header, rows)


def survival_table(summary: Summary) -> Table:
    rows: list[list[Cell]] = [
        [
            each.fault,
            *(Number(count, "d") for count in (each.attempts, each.kept, *each.verdicts.values())),
            *map(Number, (each.tolerated, *each.interval)),
        ]
        for each in summary.survival
    ]
    verdicts = (verdict.capitalize().replace("_", "\n") for verdict in VERDICTS)
    header = ["Fault", "Attempts", "Kept", *verdicts, "Share\ntolerated", "From", "To"]
    return Table("Verdicts of all attempts in which the fault was applied, with 95% intervals", header, rows)


def versions_table(found: VersionComparison) -> Table:
    def cells(shift: Shift) -> list[Cell]:
        gaps = (Number(each, "+z.0%") for each in (shift.difference, *shift.interval))
        return [Number(shift.before), Number(shift.after), *gaps]

    def row(name: str, each: Paired) -> list[Cell]:
        silent = each.failed_silently
        return [name, Number(each.pairs, "d"), *cells(each.tolerated), Number(silent.before), Number(silent.after)]

    rows = [row(name, each) for name, each in ({"all faults": found.overall} | found.by_fault).items() if each]
    tolerated = ["Tolerated\nbefore", "Tolerated\nnow", "Change", "From", "To"]
    return Table(
        "Paired trials, with 95% intervals", ["Fault", "Pairs", *tolerated, "Silent\nbefore", "Silent\nnow"], rows
    )


BUILDERS: dict[str, Callable[[Results], Table]] = {
    "overall": _overall,
    "recall": _recall,
    "intervals": _intervals,
    "levels": _levels,
    "confusion": _confusion,
    "misses": _misses,
    "severity": _shares("by_severity", "Joint accuracy by severity"),
    "verdict": _shares("by_verdict", "Joint accuracy by the application's verdict"),
    "gain": _gain,
    "cost": _cost,
    "comparison": _comparison,
    "survival": survival_table,
}
