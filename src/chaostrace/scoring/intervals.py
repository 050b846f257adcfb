"""How far a measured rate can be trusted."""

import math

_Z_95 = 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval, which stays honest at 0 and 1 and with few trials."""
    middle = (successes + _Z_95**2 / 2) / (trials + _Z_95**2)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
    return (middle - half if successes else 0.0), (middle + half if successes < trials else 1.0)
