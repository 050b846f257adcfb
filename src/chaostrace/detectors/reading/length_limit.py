"""Tells content that telemetry cut short, which is missing evidence, from content that arrived broken."""

import re

from chaostrace.detectors.content import parsed
from chaostrace.traces.trace import Trace

_CUT_MARK = re.compile(r"(\.\.\.|…|[\[(<][^\[(<]*truncated[^\])>]*[\])>])\s*$", re.IGNORECASE)
_MARK_CHARACTERS = 60
_ROUND_LENGTHS = (100, 128)
"""People set a limit to a multiple of one of these."""
_SHORTEST_LIMIT = 32
"""Shorter values, such as ids, share a length for reasons of their own."""
_NEARLY_THE_LONGEST = 0.9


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
        is_round = any(longest % length == 0 for length in _ROUND_LENGTHS)
        shows = (
            (is_round or sharing > 1) if longest >= min(_ROUND_LENGTHS) else longest >= _SHORTEST_LIMIT and sharing > 2
        )
        self._characters = longest if shows else None
        self._longest_result = max((len(span.output or "") for span in trace.of_kind("tool")), default=0)

    def unless_cut(self, content: str | None) -> str | None:
        if content is None:
            return None
        # Some exporters cut only results, and mark the place.
        is_long = len(content) >= _NEARLY_THE_LONGEST * self._longest_result
        marked = content[:1] in ("{", "[") and is_long and ends_as_if_cut(content)
        return None if (marked or len(content) == self._characters) and isinstance(parsed(content), str) else content


def ends_as_if_cut(text: str) -> bool:
    return _CUT_MARK.search(text[-_MARK_CHARACTERS:]) is not None
