"""The features of a trace that could leak its label."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from chaostrace.common.display import composed
from chaostrace.detectors.content import readable
from chaostrace.scoring.classifier import Features, counts_and_sizes
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT, UPSTREAM_NAMES
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

# Fault names that are also plain English or a provider's own terms, so that real errors contain them.
_ORDINARY = (
    "connection_reset",
    "hang",
    "latency",
    "token_limit",
    "content_filter",
    "unknown_tool",
    "stream_error",
    "auth_expired",
    "session_expired",
    "task_failed",
)
_NAMES = [name for name in (*ALL_FAULTS, *UPSTREAM_NAMES, NO_FAULT) if name not in _ORDINARY]
_TELLTALES = "|".join(
    [*(name.replace("_", "[_ .-]?") for name in _NAMES), "inject(?:ed|or)", "chaos", "fault[_ .-]?type"]
)
_IN_SPANS = rf"(?<![a-z])(?:{_TELLTALES}|connection_reset)"
IN_PATHS = re.compile(rf"(?<![a-z])(?:{_TELLTALES}|(?:{'|'.join(_ORDINARY)}|control)(?![a-z]))")
_BULK = re.compile(r"[A-Za-z0-9+/]{200,}")
"""Long runs of Base64 are ignored, since they could contain any word by chance."""
_SENTENCE = re.compile(r"\b[A-Z][\w',;-]*(?: [\w',;-]+){2,40}[.!?]")
_ERROR_KEYS = re.compile(r"error\.|exception\.|.*status_code$")


@dataclass(frozen=True)
class Marks:
    """What the audit needs of a trace, so that traces need not stay in memory."""

    words: frozenset[str]
    keys: frozenset[str]
    keys_of_other_errors: frozenset[str]
    """Those that only failed spans have, and none that was hit: a framework's own record of an error."""
    prompt: str
    root_id: str
    start_ns: int
    spans: int
    components: Mapping[str, frozenset[str]]
    tags: Mapping[str, str]
    """The attributes that have one value throughout the trace."""
    names: frozenset[str]
    """The names of the trace's spans and events."""
    names_where_hit: frozenset[str]
    counts_and_sizes: Features
    phrases: frozenset[str]
    """The sentences in the model's replies."""


def marks_of(trace: Trace, hit_span_ids: Collection[str | None] = (), own_faults: Iterable[str] = ()) -> Marks:
    values = defaultdict(set)
    for span in trace.spans:
        for key, value in (*span.attributes.items(), *span.resource.items(), ("scope", span.scope)):
            values[key].add(str(value)[:100])
    components = defaultdict(set)
    for span in trace.spans:
        components[str(span.kind)].add(composed(span.component or span.name))
    keys = {key for span in trace.spans for key in (*span.attributes, *span.resource)}
    others = [span for span in trace.spans if not span.is_error or span.span_id in hit_span_ids]
    root = trace.roots[0]
    return Marks(
        telltales(trace, own_faults),
        frozenset(key for key in keys if not _ERROR_KEYS.match(key)),
        frozenset(keys).difference(*((*span.attributes, *span.resource) for span in others)),
        root.input or "",
        root.span_id,
        trace.spans[0].start_ns,
        len(trace),
        {kind: frozenset(names) for kind, names in components.items()},
        {
            key: min(each)
            for key, each in values.items()
            if len(each) == 1 and key in keys and not _ERROR_KEYS.match(key)
        },
        _names(trace.spans),
        _names(span for span in trace.spans if span.span_id in hit_span_ids),
        counts_and_sizes(trace),
        frozenset(phrase for span in trace.of_kind("llm") for phrase in _SENTENCE.findall(readable(span.output or ""))),
    )


def telltales(trace: Trace, own_faults: Iterable[str] = ()) -> frozenset[str]:
    """The words in it that name a fault or its injection."""
    pattern = re.compile("|".join([_IN_SPANS, *(rf"(?<![a-z]){_spellings(name)}(?![a-z])" for name in own_faults)]))
    return frozenset(word for span in trace.spans for word in pattern.findall(_text_of(span)))


def _spellings(name: str) -> str:
    return "[_ .-]?".join(map(re.escape, name.split("_")))


def _names(spans: Iterable[Span]) -> frozenset[str]:
    return frozenset(name for span in spans for name in (span.name, *(e["name"] for e in span.events))) - {"exception"}


def _text_of(span: Span) -> str:
    attributes = json.dumps([span.attributes, span.events, span.resource])
    content = (text for text in (span.input, span.output) if text and text not in span.attributes.values())
    return _BULK.sub(" ", " ".join([span.name, span.scope, span.error or "", attributes, *content])).lower()
