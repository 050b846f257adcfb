"""The scale that findings and mistakes are ranked on. Its steps are not probabilities."""

CERTAIN = 0.95
"""The trace says so outright."""
STRONG = 0.85
"""No healthy explanation is known."""
LIKELY = 0.75
"""A healthy explanation exists, and is rare."""
PLAUSIBLE = 0.6
"""Enough to assert as the only cause, and not as a second one."""
ASSERT_FROM = 0.5
WEAK = 0.3
"""It can back up other evidence, and cannot stand alone."""
FAINT = 0.1
"""Worth listing as a runner-up."""

# How many clean observations get a regularity half way to being established.
ONE = 0.5
"""For what a program fixes, such as the form of a reply. One observation nearly settles it."""
FEW = 2.0
"""For what usually holds, and could hold twice by chance."""
MANY = 6.0
"""For what often holds by chance, such as the order of a short list."""


def earned(support: float, doubt: float) -> float:
    """From 0 to 1: how far `support` observations establish a regularity. `doubt` of them get it half way."""
    return support / (support + doubt)
