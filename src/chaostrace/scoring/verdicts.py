"""The verdict on a run: how the system under test coped with its faults."""

from typing import Literal

Verdict = Literal["tolerated", "degraded", "failed_loudly", "failed_silently", "inconclusive"]


def verdict(*, failed: bool, promise_kept: bool, golden_promise_kept: bool = True) -> Verdict:
    """A broken promise says nothing about a fault when the golden run broke it too."""
    if failed:
        return "failed_loudly"
    if promise_kept:
        return "tolerated"
    return "failed_silently" if golden_promise_kept else "inconclusive"
