"""A mistake, as each finder reports it."""

from typing import NamedTuple

from chaostrace.traces.span import Span


class Slip(NamedTuple):
    kind: str
    span: Span
    component: str
    confidence: float
    evidence: str
