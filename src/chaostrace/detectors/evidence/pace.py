"""Learns what accounts for the time that calls take: a wait that they report themselves, or how much they carry."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from statistics import median, median_low
from typing import Any

from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.reading.fields import results_of
from chaostrace.detectors.reading.pauses import is_duration, own_seconds, stated_seconds
from chaostrace.traces.conventions import token_usage

NOISE_SECONDS = 0.05
"""The noise on a very quick call adds to its time, and does not scale with it."""

_FEWEST_CALLS, _FEWEST_TO_SHOW_A_SLOW_RUN = 8, 4
_EXPLAINS = 0.3
"""A figure counts if it accounts for this share of the spread in its calls' times."""
_GENEROUS = 0.75
"""The quantile that is fitted. It errs towards explaining too much."""


@dataclass(frozen=True)
class Pace:
    rates: Mapping[Hashable, float] = field(default_factory=dict)
    """The seconds that one unit of a figure stands for. Its name and its unit need not be known."""
    usual: Mapping[str, float] = field(default_factory=dict)
    """By component, the median of the time that is left."""
    reads_units: bool = False
    """With no baseline to learn from, a figure whose name gives a unit of time is taken at its word."""

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Pace":
        """Takes the figure that explains most, and then looks at what is left, until none explains enough."""
        left: dict[TracedCall, float] = {}
        figures: dict[Hashable, dict[TracedCall, float]] = defaultdict(dict)
        for run in runs:
            for call, (seconds, own_figures) in _timed(run).items():
                left[call] = seconds
                for name, figure in own_figures.items():
                    figures[name][call] = figure
        rates = {}
        # Only a figure that explains something by itself is tried again.
        while fits := {name: fit for name, each in figures.items() if (fit := _fit(each, left))[0] > 0}:
            best = max(fits, key=lambda name: fits[name][0])
            if fits[best][0] < _EXPLAINS:
                break
            rates[best] = fits.pop(best)[1]
            left |= {call: max(left[call] - rates[best] * figure, 0) for call, figure in figures[best].items()}
            figures = {name: figures[name] for name in fits}
        by_name = groupby(sorted(left, key=lambda call: call.name), lambda call: call.name)
        return cls(rates, {name: median(left[call] for call in calls) for name, calls in by_name})

    def unexplained(self, run: Run) -> dict[TracedCall, float]:
        """A run that is slow throughout is on a slower machine, and no one call is to blame for that."""
        left = {call: self._left(*timed) for call, timed in _timed(run).items()}
        usual = {call: self.usual[call.name] for call in left if call.name in self.usual}
        ratios = [(left[call] + NOISE_SECONDS) / (seconds + NOISE_SECONDS) for call, seconds in usual.items()]
        slowdown = max(median_low(ratios), 1) if len(ratios) >= _FEWEST_TO_SHOW_A_SLOW_RUN else 1
        return {call: seconds / slowdown for call, seconds in left.items()}

    def _left(self, seconds: float, figures: Mapping[Hashable, float]) -> float:
        stated = sum(stated_seconds(str(name), n, seconds) for name, n in figures.items()) if self.reads_units else 0
        return max(seconds - max(sum(self.rates.get(name, 0) * n for name, n in figures.items()), stated), 0)


def _fit(figures: Mapping[TracedCall, float], seconds: Mapping[TracedCall, float]) -> tuple[float, float]:
    """The share of the spread that a line accounts for, and its slope. A few delays among the calls move neither."""
    if len(figures) < _FEWEST_CALLS or len(set(figures.values())) < _FEWEST_CALLS / 2:
        return 0, 0
    times = [seconds[call] for call in figures]
    slopes = sorted((seconds[call] / figure, figure) for call, figure in figures.items())
    enough, weights = _GENEROUS * sum(figures.values()), accumulate(figure for _, figure in slopes)
    rate = next(slope for (slope, _), weight in zip(slopes, weights, strict=True) if weight >= enough)
    before, after = _spread(times), _spread([seconds[call] - rate * figure for call, figure in figures.items()])
    return (1 - after / before if before > NOISE_SECONDS else 0), rate


def _spread(values: Sequence[float]) -> float:
    middle = median(values)
    return sum(abs(value - middle) for value in values)


@once_per_run
def _timed(run: Run) -> dict[TracedCall, tuple[float, dict[Hashable, float]]]:
    """Each call that ended well, with its own time and every figure that might account for that."""
    timed, results = {}, results_of(run)
    for call, seconds in own_seconds(run).items():
        if not call.span.is_error:
            fields = results[call].values.items() if call in results else ()
            stated = {key: value for key, value in call.span.attributes.items() if not is_duration(value, call.span)}
            stated |= {path: values[0] for path, values in fields if len(values) == 1}
            figures: dict[Hashable, Any] = {(call.kind, name): value for name, value in stated.items()}
            figures["read by", call.name] = len(call.span.input or "")
            figures["written by", call.name] = token_usage(call.span)[1] or len(call.span.output or "")
            timed[call] = seconds, {name: n for name, n in figures.items() if type(n) in (int, float) and 0 < n < 1e15}
    return timed
