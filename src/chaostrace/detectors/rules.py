"""The `rules` detector: plain thresholds on sizes, repeats, errors, durations and result keys."""

import json
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_LARGE_CHARACTERS = 20_000
_LEAST_LARGE_CHARACTERS = 5_000
_TIMES_LARGEST = 5
_REPEATS = 3
_TIMES_SLOWEST = 3
_TIMES_MEDIAN = 10
_NOTICEABLE_SECONDS = 0.15

_Normal = Mapping[tuple[str, str | None], Sequence[Span]]
"""Calls from clean runs, by kind and component."""


def rules(trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None) -> Diagnosis:
    """The first rule that fires gives the finding. The reference counts as one more clean run."""
    normal: dict[tuple[str, str | None], list[Span]] = defaultdict(list)
    for clean in [*baseline, *([reference] if reference else [])]:
        for span in clean.of_kind("tool", "delegation"):
            normal[span.kind, span.component].append(span)
    findings: dict[str, Finding] = {}
    for rule in (_oversized, _repeated, _timed_out, _slow, _failed, _other_keys):
        for fault, span, evidence in rule(trace, normal):
            finding = Finding(fault=fault, component=span.component or "", span_id=span.span_id, evidence=evidence)
            findings.setdefault(fault, finding)
    return Diagnosis.ranking(trace.trace_id, list(findings.values()))


_Hits = Iterator[tuple[str, Span, str]]


def _oversized(trace: Trace, normal: _Normal) -> _Hits:
    for span in trace.of_kind("tool"):
        largest = max((len(clean.output or "") for clean in normal.get(("tool", span.component), ())), default=0)
        if (size := len(span.output or "")) > (
            max(_LEAST_LARGE_CHARACTERS, _TIMES_LARGEST * largest) if largest else _LARGE_CHARACTERS
        ):
            yield "context_overflow", span, f"the result has {size} characters"


def _repeated(trace: Trace, normal: _Normal) -> _Hits:
    calls = [span for span in trace.of_kind("tool") if span.input is not None]
    counts = Counter((span.parent_id, span.component, span.input) for span in calls)
    for span in calls:
        # Repeats of a call that only ever failed are retries.
        if not span.is_error and (count := counts[span.parent_id, span.component, span.input]) >= _REPEATS:
            yield "infinite_loop", span, f"the same call was made {count} times"


def _timed_out(trace: Trace, normal: _Normal) -> _Hits:
    for span in sorted(trace.of_kind("delegation"), key=lambda span: span.end_ns):
        said = f"{span.attributes.get('error.type')} {span.error}"
        if span.is_error and re.search(r"time.?out|timed out|deadline", said, re.IGNORECASE):
            yield "a2a_timeout", span, f"the delegation timed out after {span.seconds:.2f} s"


def _slow(trace: Trace, normal: _Normal) -> _Hits:
    for fault, spans in (("tool_latency", trace.of_kind("tool")), ("a2a_latency", trace.of_kind("delegation"))):
        median = statistics.median_low([span.seconds for span in spans] or [0])
        # In order of ending, so that a slow callee comes before the callers that waited for it.
        for span in sorted(spans, key=lambda span: span.end_ns):
            known = [clean.seconds for clean in normal.get((span.kind, span.component), ())]
            limit = max(_TIMES_SLOWEST * max(known) if known else _TIMES_MEDIAN * median, _NOTICEABLE_SECONDS)
            if span.seconds > limit:
                yield fault, span, f"the call took {span.seconds:.2f} s; the limit is {limit:.2f} s"


def _failed(trace: Trace, normal: _Normal) -> _Hits:
    for span in trace.of_kind("tool"):
        if span.is_error:
            known = {_wording(clean) for clean in normal.get(("tool", span.component), ()) if clean.is_error}
            if _wording(span) not in known and not re.search(r"not found|no such", _wording(span)):
                yield "tool_failure", span, f"the call failed: {(span.error or span.output or '')[:200]}"


def _other_keys(trace: Trace, normal: _Normal) -> _Hits:
    keys_of = {
        component: {_keys(clean) for clean in spans if not clean.is_error and clean.output is not None}
        for (kind, component), spans in normal.items()
        if kind == "tool"
    }
    for span in trace.of_kind("tool"):
        known = keys_of.get(span.component)
        if not known or span.is_error or span.output is None or span.output.startswith("Error"):
            continue
        keys = _keys(span)
        if keys not in known and not any(keys and usual and usual <= keys for usual in known):
            owner = next((tool for tool, others in keys_of.items() if keys and keys in others), None)
            if owner:
                yield "tool_misroute", span, f"the result has the keys of {owner}"
            else:
                yield "output_corruption", span, "the result lacks the keys of clean calls"


def _wording(span: Span) -> str:
    """An error without its quoted values and numbers."""
    return re.sub(r"'[^']*'|\"[^\"]*\"|\d+", "", span.error or span.output or "").lower()


def _keys(span: Span) -> frozenset[str] | None:
    try:
        result = json.loads(span.output or "")
    except (ValueError, RecursionError):
        return None
    return frozenset(result) if isinstance(result, dict) else None
