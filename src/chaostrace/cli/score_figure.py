"""The scores as a figure: a row for each detector, with its joint accuracy and its false alarms."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from chaostrace.bench.results import Results
from chaostrace.cli.score_tables import floor_note, name_of, origin_of
from chaostrace.common.display import printable
from chaostrace.scoring.metrics import Score

_PANELS = {"joint_top1": "Fault and component right", "false_alarm_rate": "False alarms"}
# Blue and orange stay apart for every kind of colour blindness, and the shapes do in print.
_COLOURS = {"joint_top1": "#0b62a4", "false_alarm_rate": "#b85400"}
_INK, _MUTED, _GRID = "#1a1a1a", "#595959", "#dddddd"
_MARGIN, _TOP, _ROW, _AXIS, _VALUE, _GAP, _NOTE = 12, 34, 22, 240, 46, 26, 16
_CHARACTER = 7.2
"""A generous width, since the reader's font is not known."""
_TICKS = (0, 0.25, 0.5, 0.75, 1)


def figure(results: Results) -> str:
    scores = results.scores
    names = list(map(_name, scores))
    left = _MARGIN + _CHARACTER * max(map(len, names)) + _MARGIN
    bottom = _TOP + _ROW * len(scores)
    key = "Lines are 95% intervals." + " A black bar is the floor." * any(each.floor for each in scores)
    notes = [origin_of(results), key, *filter(None, [floor_note(results)])]
    panels = len(_PANELS) * (_AXIS + _VALUE + _GAP) - _GAP
    width = round(max(left + panels, _MARGIN + 0.85 * _CHARACTER * max(map(len, notes))) + _MARGIN)
    height = bottom + 26 + _NOTE * len(notes) + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{_INK}">',
        f"<title>{_escaped(f'Scores. {notes[0]}')}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *(_text(left - _MARGIN, _middle(row) + 4, name, 'text-anchor="end"') for row, name in enumerate(names)),
    ]
    for number, rate in enumerate(_PANELS):
        parts += _panel(scores, rate, left + number * (_AXIS + _VALUE + _GAP), bottom)
    small = f'font-size="11" fill="{_MUTED}"'
    parts += (_text(_MARGIN, bottom + 40 + _NOTE * line, note, small) for line, note in enumerate(notes))
    return "\n".join([*parts, "</svg>", ""])


def _name(score: Score) -> str:
    unanswered = f"{score.no_answer_rate:.0%} with no answer" if score.no_answer_rate else None
    return ", ".join(filter(None, (name_of(score), score.setting, unanswered)))


def _panel(scores: Sequence[Score], rate: str, left: float, bottom: float) -> Iterator[str]:
    def x(share: float) -> float:
        return round(left + _AXIS * share, 1)

    yield _text(left, _TOP - 12, _PANELS[rate], 'font-weight="bold"')
    for tick in _TICKS:
        yield f'<path d="M{x(tick)} {_TOP}V{bottom}" stroke="{_GRID}"/>'
        yield _text(x(tick), bottom + 15, f"{tick:.0%}", f'text-anchor="middle" font-size="11" fill="{_MUTED}"')
    for row, score in enumerate(scores):
        y, value, colour = _middle(row), getattr(score, rate), _COLOURS[rate]
        yield _text(x(1) + _VALUE, y + 4, "-" if value is None else f"{value:.0%}", 'text-anchor="end"')
        if interval := score.intervals[rate]:
            yield f'<path d="M{x(interval[0])} {y}H{x(interval[1])}" stroke="{colour}" stroke-width="2"/>'
        if score.floor and rate == "joint_top1":
            yield f'<path d="M{x(score.floor.joint_top1)} {y - 8}v16" stroke="{_INK}" stroke-width="2"/>'
        if value is not None:
            yield f'<circle cx="{x(value)}" cy="{y}" r="4" fill="{colour}"/>'


def _middle(row: int) -> float:
    return _TOP + _ROW * (row + 0.5)


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    """XML has no way to write these characters."""
    return escape(re.sub("[\ud800-\udfff\ufffe\uffff]", "?", printable(text)))
