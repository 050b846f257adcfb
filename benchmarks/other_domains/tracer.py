"""Record nested spans against a simulated clock."""

from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

from .values import FIRST_DAY, hex_id

INTERNAL, SERVER, CLIENT = 1, 2, 3
EARLIEST_START_S = datetime(FIRST_DAY.year, FIRST_DAY.month, FIRST_DAY.day, tzinfo=UTC).timestamp()
START_SPREAD_S = 3 * 86400


class Error(NamedTuple):
    type: str
    message: str

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"


class RunStopped(Exception):
    """The run ends before its scenario does, with or without an error on the root span."""

    def __init__(self, error: Error | None = None):
        super().__init__(error)
        self.error = error


@dataclass
class Span:
    id: str
    parent_id: str | None
    name: str
    attributes: dict
    kind: int
    service: str
    start_s: float
    end_s: float | None = None
    error: Error | None = None


class Tracer:
    """The spans and the clock of one run."""

    def __init__(self, noise: Random, service: str, latency_sigma: float):
        self.noise = noise
        self.service = service
        self.latency_sigma = latency_sigma
        self.trace_id = hex_id(noise, 32)
        self.now_s = EARLIEST_START_S + noise.uniform(0, START_SPREAD_S)
        self.pace = noise.uniform(0.85, 1.2)
        self.spans: list[Span] = []
        self.open_spans: list[Span] = []

    @property
    def root(self) -> Span:
        return self.spans[0]

    def open(self, name: str, attributes: dict, kind: int = INTERNAL) -> Span:
        """Start a child of the innermost open span."""
        self.wait(self.noise.lognormvariate(-6.5, 0.6))
        parent_id = self.open_spans[-1].id if self.open_spans else None
        span = Span(hex_id(self.noise, 16), parent_id, name, attributes, kind, self.service, self.now_s)
        self.spans.append(span)
        self.open_spans.append(span)
        return span

    def close(self) -> None:
        """End the innermost open span."""
        self.wait(self.noise.lognormvariate(-7.5, 0.5))
        self.open_spans.pop().end_s = self.now_s

    def jitter(self, typical_s: float) -> float:
        """Draw a duration around the typical one, with a capped tail so that it stays short of a latency fault."""
        return typical_s * self.pace * min(3, self.noise.lognormvariate(0, self.latency_sigma))

    def wait(self, duration_s: float) -> None:
        self.now_s += duration_s

    def wait_about(self, typical_s: float) -> None:
        self.wait(self.jitter(typical_s))

    def timestamp(self) -> str:
        return datetime.fromtimestamp(self.now_s, UTC).isoformat(timespec="seconds")
