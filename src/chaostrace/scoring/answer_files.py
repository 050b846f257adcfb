"""Label and prediction files: JSON lines, made by any program."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from chaostrace.common.display import composed
from chaostrace.common.validation import within
from chaostrace.detectors.diagnosis import Diagnosis, Finding, Usage
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.labels import Label
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT, fault_name, spelt_as_ours
from chaostrace.traces.formats.agentchaosbench import bare_name

MAX_LINE_CHARACTERS = 1_000_000
_ID_KEYS = ("trace_id", "case_uid", "id")
_NAMES = (*ALL_FAULTS, NO_FAULT)
_A_FAULT = re.compile(rf"\b(?:{'|'.join(ALL_FAULTS)})\b", re.IGNORECASE)


def read_labels(path: Path) -> list[Label]:
    labels: dict[str, Label] = {}
    for trace_id, line, record in records(path):
        with within(f"{path}, line {line}"):
            given = {key: value for key, value in record.items() if key in Label.model_fields and value is not None}
            labels[trace_id] = Label.model_validate(given | {"trace_id": trace_id, "faults": _true_faults(record)})
    if not labels:
        raise ChaostraceError(f"{path} has no labels")
    return list(labels.values())


def read_predictions(path: Path, known_ids: Collection[str], own_faults: Collection[str] = ()) -> dict[str, Diagnosis]:
    diagnoses = {}
    for trace_id, line, record in records(path):
        with within(f"{path}, line {line}"):
            if trace_id not in known_ids:
                raise ChaostraceError(f"no label has the trace_id {trace_id!r}")
            diagnoses[trace_id] = diagnosis_from(trace_id, record)
            check_names(diagnoses[trace_id], own_faults)
    return diagnoses


def check_names(diagnosis: Diagnosis, own_faults: Collection[str]) -> None:
    """A misspelt fault would otherwise be scored as a wrong answer."""
    for finding in (*diagnosis.findings, *diagnosis.alternatives):
        fault_name(finding.fault, (*_NAMES, *own_faults))


def diagnosis_from(trace_id: str, record: Mapping[str, Any]) -> Diagnosis:
    """Only `fault` and `component` are required. The fault may be a user's own, so `check_names` checks its name.

    An optional key with a value of another type is taken to be another tool's field, and is ignored.
    """
    if record.keys().isdisjoint(("findings", "fault")):
        # Such a line would be scored as "healthy", so look for a misnamed key first.
        for key in record.keys() - Diagnosis.model_fields.keys():
            if key in ("finding", "faults") or _A_FAULT.search(str(record[key])):
                raise ChaostraceError(f"there is no `findings`. Did you mean that by `{key}`?")
    findings = [record] if "findings" not in record and "fault" in record else record.get("findings")
    optional: dict[str, Any] = _of_type(record, failure=str, shortened=bool, seconds=int | float)
    with suppress(ValidationError):
        optional["usage"] = Usage.model_validate(record.get("usage"))
    with suppress(ValidationError):
        optional["notes"] = Diagnosis(trace_id=trace_id, notes=record.get("notes", ())).notes
    with suppress(ValidationError):
        optional["mistakes"] = Diagnosis(trace_id=trace_id, mistakes=record.get("mistakes", ())).mistakes
    return Diagnosis(
        trace_id=trace_id,
        findings=tuple(each for each in _findings(findings, "findings") if each.fault != NO_FAULT),
        alternatives=tuple(_findings(record.get("alternatives"), "alternatives")),
        **optional,
    )


def _findings(given: Any, key: str) -> Iterator[Finding]:
    for each in objects(given, key):
        fault, component = _fault_and_component(each)
        texts = _of_type(each, family=str, span_id=str, agent=str, evidence=str, source=str)
        if "span_id" in texts:
            texts["span_id"] = texts["span_id"].strip().lower()
        yield Finding(fault=fault, component=component, **texts, **_of_type(each, confidence=int | float))


def _true_faults(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Read a label's faults from a `faults` list, a single `fault`, or AgentChaosBench's `fault_type`."""
    if "faults" in record:
        given = objects(record["faults"], "faults")
    elif "fault" in record:
        given = [record]
    elif "fault_type" in record:
        location = record["location"] if isinstance(record.get("location"), dict) else {}
        name = location.get("name")
        given = [{"fault": record["fault_type"], "component": bare_name(name) if isinstance(name, str) else None}]
    else:
        raise ChaostraceError("a label needs `faults`: a list, which is empty for a control")
    faults = [{**each, **dict(zip(("fault", "component"), _fault_and_component(each), strict=True))} for each in given]
    for fault in faults:
        if not fault.get("source"):
            fault_name(fault["fault"], _NAMES)
    return [fault for fault in faults if fault["fault"] != NO_FAULT]


def _fault_and_component(given: Mapping[str, Any]) -> tuple[str, str]:
    if not isinstance(given.get("fault"), str):
        raise ChaostraceError("`fault` is missing, or is not a string")
    fault = spelt_as_ours(given["fault"])
    if fault != NO_FAULT and not isinstance(given.get("component"), str):
        raise ChaostraceError(f"{fault} needs a `component`, as a string")
    return fault, str(given.get("component") or "").strip()


def objects(given: Any, key: str) -> list[Mapping[str, Any]]:
    if given is not None and not (isinstance(given, list | tuple) and all(isinstance(each, Mapping) for each in given)):
        raise ChaostraceError(f"`{key}` must be a list of objects, each with a `fault` and a `component`")
    return list(given or ())


def _of_type(record: Mapping[str, Any], **types: Any) -> dict[str, Any]:
    given = {key: record[key] for key, kind in types.items() if isinstance(record.get(key), kind) and record[key] != ""}
    return {key: value for key, value in given.items() if not isinstance(value, float) or math.isfinite(value)}


def records(path: Path) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Each line's trace id, number and object."""
    first_lines: dict[str, int] = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if line.strip():
                    with within(f"{path}, line {number}"):
                        trace_id, record = _record(line)
                        if first_lines.setdefault(trace_id, number) != number:
                            raise ChaostraceError(f"the trace_id {trace_id!r} is on line {first_lines[trace_id]} too")
                    yield trace_id, number, record
    except UnicodeDecodeError:
        raise ChaostraceError(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    except OSError as error:
        raise ChaostraceError(f"cannot read {path}: {error.strerror}") from None


def _record(line: str) -> tuple[str, dict[str, Any]]:
    if len(line) > MAX_LINE_CHARACTERS:
        raise ChaostraceError(f"it is over the limit of {MAX_LINE_CHARACTERS:,} characters")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ChaostraceError(f"invalid JSON ({getattr(error, 'msg', error)}). Write one object on each line") from None
    trace_id = next((record[key] for key in _ID_KEYS if key in record), None) if isinstance(record, dict) else None
    if type(trace_id) is int and "trace_id" not in record:
        trace_id = str(trace_id)
    if not isinstance(trace_id, str):
        raise ChaostraceError("each line must be one object with a `trace_id`, as a string")
    return folded_id(trace_id), record


def folded_id(text: str) -> str:
    """Two files may spell one id with other spaces, capitals or encodings of an accent."""
    return composed(text.strip().lower())
