"""Tells content that telemetry cut short, which is missing evidence, from content that arrived broken."""

import re

from chaostrace.detectors.content import parsed
from chaostrace.traces.trace import Trace

_CUT_MARK = re.compile(r"(\.\.\.|…|[\[(<][^\[(<]*truncated[^\])>]*[\])>])\s*$", re.IGNORECASE)


class LengthLimit:
    """A limit cuts every long value to one length. So it shows as a longest length that is round, or is shared."""

    def __init__(self, trace: Trace) -> None:
        # A model's messages may have been gathered from many attributes, each of which was within the limit.
        results = {span.output for span in trace.spans if span.output and span.kind != "llm"}
        values = results | {
            value for span in trace.spans for value in span.attributes.values() if isinstance(value, str)
        }
        longest = max(map(len, values), default=0)
        sharing = sum(len(value) == longest for value in values)
        is_round = longest % 100 == 0 or longest % 128 == 0
        shows = (longest >= 100 and (is_round or sharing > 1)) or (longest >= 32 and sharing > 2)
        self._characters = longest if shows else None
        self._longest_result = max((len(span.output or "") for span in trace.of_kind("tool")), default=0)

    def unless_cut(self, content: str | None) -> str | None:
        if content is None:
            return None
        # Some exporters cut only results, and mark the place.
        marked = (
            content[:1] in ("{", "[") and len(content) >= 0.9 * self._longest_result and _CUT_MARK.search(content[-60:])
        )
        return None if (marked or len(content) == self._characters) and isinstance(parsed(content), str) else content
