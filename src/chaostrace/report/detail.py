"""All that the page shows of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.traces.trace import Trace


@dataclass(frozen=True)
class Detail:
    trace: Trace
    reference: Trace | None
    title: str
    facts: Sequence[tuple[str, str]]
    diagnoses: Mapping[str, Diagnosis]
    """Keyed by the detector's title."""
    truth: Sequence[Mapping[str, Any]] | None = None
    """Each injected fault. None if there is no label."""
    outputs: tuple[str | None, str | None] | None = None
    """The golden and the faulted answer, if the traces do not hold them."""
    command: str = ""
    invented: str | None = None
    """A value in the answer that none of the run's inputs held."""
    cost: Sequence[Sequence[str]] = ()
    """A table, with its heading first."""
    remarks: Sequence[str] = ()
    rightness: Mapping[str, bool] = field(default_factory=dict)
    """For a benchmark's case, whether each diagnosis is right."""
    is_replay: bool = False
    """If so, `reference` is the incident."""
    causes: Sequence[str | None] = ()
    """The incident's spans that are proved to have caused it."""
    write_spans: Sequence[str | None] = ()
    """For each row of the table of writes, the span of its last call."""
    mentioned_spans: Mapping[str, str] = field(default_factory=dict)
    """Those of the tools that its reasons name."""
