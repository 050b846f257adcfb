"""Tables as LaTeX. Each is a plain `tabular`, which needs no package."""

from collections.abc import Iterator, Sequence

from chaostrace.cli.score_tables import Cell, Number, Table
from chaostrace.common.display import latex_text


def tabular(table: Table, *notes: str) -> str:
    """The notes stand under the table, since a table is copied out without the comments around it."""
    left, width = table.text_columns, len(table.header)
    has_intervals = any(not isinstance(cell, str) and cell.interval for row in table.rows for cell in row)
    notes = (*filter(None, notes), *["In brackets: 95% intervals."] * has_intervals)
    return "\n".join(
        [
            comment(table.title),
            rf"\begin{{tabular}}{{{'l' * left}{'r' * (width - left)}}}",
            r"\hline",
            _row([_heading(name, "l" if place < left else "r") for place, name in enumerate(table.header)]),
            r"\hline",
            *(line for row in table.rows for line in _lines(row)),
            r"\hline",
            *(_row([rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {latex_text(note)}}}"]) for note in notes),
            r"\end{tabular}",
        ]
    )


def comment(text: str) -> str:
    return f"% {latex_text(text)}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(name: str, side: str) -> str:
    lines = list(map(latex_text, name.split("\n")))
    return lines[0] if len(lines) == 1 else rf"\shortstack[{side}]{{" + r" \\ ".join(lines) + "}"


def _lines(row: Sequence[Cell]) -> Iterator[str]:
    """Intervals go under their values. Beside them, the table would be wider than a page."""
    yield _row([latex_text(cell) if isinstance(cell, str) else _number(cell.value, cell.form) for cell in row])
    intervals = [_interval(cell) if isinstance(cell, Number) else "" for cell in row]
    if any(intervals):
        yield _row(intervals)


def _interval(cell: Number) -> str:
    ends = ", ".join(_number(end, cell.form).removesuffix(r"\%") for end in cell.interval or ())
    return ends and rf"{{\scriptsize[{ends}]}}"


def _number(value: float | None, form: str) -> str:
    return "--" if value is None else latex_text(format(value, form)).replace("-", "$-$")
