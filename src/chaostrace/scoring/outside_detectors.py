"""A user's own detector. It runs in processes of its own, so that a crash or a hang costs only that one case."""

import asyncio
import inspect
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel

from chaostrace.common.plugins import load_object, where_raised
from chaostrace.common.pool import Worker, WorkerLost
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.answer_files import diagnosis_from
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import well_formed

ENTRY_POINTS = "chaostrace.detectors"
DEFAULT_TIMEOUT_SECONDS = 60.0
_LOAD_SECONDS = 300


@dataclass
class _Process:
    worker: "Worker[_Loaded]"
    baseline_ids: Sequence[str] = ()
    """Of the baseline that it has, since sending that with every case would be slow."""


class OutsideDetector:
    """A process serves one setting, so a detector cannot carry a reference or baseline into another.

    It takes one case at a time, and another starts when a thread finds none idle.
    """

    def __init__(self, source: str, timeout_seconds: float) -> None:
        self._source, self._timeout_seconds = source, timeout_seconds
        self._workers: list[Worker[_Loaded]] = []
        self._idle: dict[tuple[bool, bool], list[_Process]] = defaultdict(list)
        self._lock, self._is_closed = threading.Lock(), False

    def load(self) -> None:
        """Start the first process."""
        self._idle[False, False].append(self._started())

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace], reference: Trace | None) -> Diagnosis:
        ids = [each.trace_id for each in baseline]
        with self._lock:
            idle = self._idle[bool(baseline), reference is not None]
            process = idle.pop() if idle else None
        process = process or self._started()
        other_baseline = None if ids == process.baseline_ids else tuple(baseline)
        process.baseline_ids = ids
        try:
            arguments = (trace, other_baseline, reference)
            diagnosis = process.worker.call(_Loaded.diagnose, *arguments, seconds=self._timeout_seconds)
        except WorkerLost as error:
            with self._lock:
                if not self._is_closed:
                    self._workers.remove(process.worker)
                    process.worker.close()
            return Diagnosis(trace_id=trace.trace_id, failure=str(error))
        idle.append(process)
        return diagnosis

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._workers:
                self._workers.pop().close()

    def _started(self) -> _Process:
        with self._lock:
            if self._is_closed:
                raise ChaostraceError(f"{self._source} was stopped")
            self._workers.append(worker := Worker(partial(_loading, self._source)))
        try:
            worker.call(_Loaded.check, seconds=_LOAD_SECONDS)
        except WorkerLost as error:
            raise ChaostraceError(f"cannot load {self._source}: {error}") from None
        return _Process(worker)


# The rest of this module runs in the detector's processes.


@dataclass
class _Loaded:
    source: str
    detector: Any
    baseline: Sequence[Trace] = ()

    def check(self) -> None:
        """It returns once the detector has been loaded."""

    def diagnose(self, trace: Trace, other_baseline: Sequence[Trace] | None, reference: Trace | None) -> Diagnosis:
        self.baseline = self.baseline if other_baseline is None else other_baseline
        return _answer(self.detector, trace, self.baseline, reference)


@contextmanager
def _loading(source: str) -> Iterator[_Loaded]:
    os.dup2(2, 1)  # What a detector prints must not end up among the command's JSON.
    sys.stdout = sys.stderr
    detector = load_object(source)
    try:
        inspect.signature(detector).bind(None, baseline=(), reference=None)
    except (TypeError, ValueError) as error:
        raise ChaostraceError(f"{source} must be a function of (trace, *, baseline, reference): {error}") from None
    yield _Loaded(source, detector)


def _answer(detector: Any, trace: Trace, baseline: Sequence[Trace], reference: Trace | None) -> Diagnosis:
    started = time.perf_counter()
    try:
        answer = detector(trace, baseline=baseline, reference=reference)
        if inspect.iscoroutine(answer):
            answer = asyncio.run(answer)
    except (Exception, SystemExit) as error:
        return Diagnosis(trace_id=trace.trace_id, failure=well_formed(f"it {where_raised(error)}"))
    seconds = time.perf_counter() - started
    answer = _plain({"findings": answer} if isinstance(answer, list | tuple) else answer)
    try:
        if not isinstance(answer, Mapping):
            kind = type(answer).__name__
            raise ChaostraceError(
                f"it is {kind}, and not a Diagnosis or a list of findings. For a healthy run, give []"
            )
        return diagnosis_from(trace.trace_id, {**answer, "seconds": seconds})
    except ChaostraceError as error:
        spent = {"usage": answer.get("usage")} if isinstance(answer, Mapping) else {}
        return diagnosis_from(
            trace.trace_id, {"findings": [], "failure": f"its answer could not be read: {error}"} | spent
        )


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return _plain(value.model_dump())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, str):
        return well_formed(value)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
