"""A user's own detector. It runs in processes of its own, so that a crash or a hang costs only that one case."""

import asyncio
import hashlib
import inspect
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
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


class OutsideDetector:
    """Each setting has its own process, so a detector cannot carry a reference or baseline into another setting."""

    def __init__(self, source: str, timeout_seconds: float) -> None:
        self._source, self._timeout_seconds = source, timeout_seconds
        self._workers: dict[tuple[bool, bool], Worker[_Loaded]] = {}
        self._baseline_ids: dict[tuple[bool, bool], list[str]] = {}
        """Of the baseline that each worker has, since sending it with every case would be slow."""

    def load(self, setting: tuple[bool, bool] = (False, False)) -> str:
        """Start the setting's worker. Returns a fingerprint, which changes when the detector's source file does."""
        self._workers[setting], self._baseline_ids[setting] = Worker(partial(_loading, self._source)), []
        try:
            return self._workers[setting].call(_Loaded.fingerprint, seconds=_LOAD_SECONDS)
        except WorkerLost as error:
            raise ChaostraceError(f"cannot load {self._source}: {error}") from None

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace], reference: Trace | None) -> Diagnosis:
        setting, ids = (bool(baseline), reference is not None), [each.trace_id for each in baseline]
        if setting not in self._workers:
            self.load(setting)
        other_baseline = None if ids == self._baseline_ids[setting] else tuple(baseline)
        self._baseline_ids[setting] = ids
        try:
            worker = self._workers[setting]
            return worker.call(_Loaded.diagnose, trace, other_baseline, reference, seconds=self._timeout_seconds)
        except WorkerLost as error:
            self._workers.pop(setting).close()
            return Diagnosis(trace_id=trace.trace_id, failure=str(error))

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()


# The rest of this module runs in the detector's processes.


@dataclass
class _Loaded:
    source: str
    detector: Any
    baseline: Sequence[Trace] = ()

    def fingerprint(self) -> str:
        with suppress(OSError, KeyError, TypeError):
            file: Any = sys.modules[self.source.partition(":")[0]].__file__
            return hashlib.sha256(Path(file).read_bytes()).hexdigest()
        return ""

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
            raise ChaostraceError(f"it is {type(answer).__name__}, and not a Diagnosis or a list of findings")
        return diagnosis_from(trace.trace_id, {**answer, "seconds": seconds})
    except ChaostraceError as error:
        return Diagnosis(trace_id=trace.trace_id, failure=f"its answer could not be read: {error}")


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return _plain(value.model_dump())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, str):
        return well_formed(value)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
