"""Confidence intervals and significance tests for measured rates."""

import itertools
import math
import random
import statistics
from collections.abc import Sequence

Interval = tuple[float, float]

RESAMPLES = 2_000
_Z_95 = 1.959964


def wilson_interval(successes: float, trials: int) -> Interval:
    """The 95% Wilson score interval, which stays accurate near 0 and 1 and with few trials."""
    middle = (successes + _Z_95**2 / 2) / (trials + _Z_95**2)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
    return (middle - half if successes else 0.0), (middle + half if successes < trials else 1.0)


def bootstrap_interval(groups: Sequence[Sequence[float]]) -> Interval | None:
    """The 95% percentile interval of the mean of all values, resampling whole groups. None with fewer than two."""
    if len(groups) < 2:
        return None
    rng = random.Random(0)
    # Each group is packed as a complex number (total, count), so that one fast sum gives both for a resample.
    totals = sorted((complex(sum(group), len(group)) for group in groups), key=lambda each: (each.real, each.imag))
    sums = (sum(rng.choices(totals, k=len(totals))) for _ in range(RESAMPLES))
    means = sorted(each.real / each.imag for each in sums)
    tail = RESAMPLES // 40
    return means[tail], means[-1 - tail]


def rate_interval(groups: Sequence[Sequence[float]], repeats: int = 1) -> Interval | None:
    """The bootstrap's, but never narrower than Wilson's: groups that all score alike do not make a rate certain."""
    if (resampled := bootstrap_interval(groups)) is None:
        return None
    values = [value for group in groups for value in group]
    cases = max(round(len(values) / repeats), len(groups))
    return _spanning(resampled, wilson_interval(statistics.fmean(values) * cases, cases))


def paired_interval(groups: Sequence[Sequence[float]]) -> Interval:
    """The 95% interval of the mean of paired differences, each from -1 to 1.

    It spans Bonett and Price's interval for paired proportions, with a continuity correction, and the bootstrap's.
    The first holds where few pairs differ, and the second where the pairs of a group differ together.
    """
    gaps = [gap for group in groups for gap in group]
    size = len(gaps) + 2
    gained, lost = ((sum(max(sign * gap, 0) for gap in gaps) + 1) / size for sign in (1, -1))
    half = _Z_95 * math.sqrt((gained + lost - (gained - lost) ** 2) / size) + 1 / (2 * len(gaps))
    adjusted = (max(gained - lost - half, -1.0), min(gained - lost + half, 1.0))
    return _spanning(adjusted, bootstrap_interval(groups) or adjusted)


def _spanning(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """The two-sided p-value of a paired permutation test, which flips the sign of each difference at random."""
    sizes = sorted(abs(difference) for difference in differences if difference)
    observed = abs(sum(differences)) - 1e-9
    if 2 ** len(sizes) <= RESAMPLES:
        sums = [sum(signed) for signed in itertools.product(*((size, -size) for size in sizes))]
        return sum(abs(total) >= observed for total in sums) / len(sums)
    rng = random.Random(0)
    sums = [sum(size if rng.random() < 0.5 else -size for size in sizes) for _ in range(RESAMPLES)]
    return (1 + sum(abs(total) >= observed for total in sums)) / (1 + RESAMPLES)


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """The probability of at least so many successes."""
    if chance <= 0 or chance >= 1:
        return float(successes <= 0 or chance >= 1)

    def log_probability(count: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        return ways + count * math.log(chance) + (trials - count) * math.log1p(-chance)

    return sum(math.exp(log_probability(count)) for count in range(max(successes, 0), trials + 1))
