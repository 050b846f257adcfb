"""BeeAI's OpenInference instrumentor, which writes a span for each event of an agent or tool, not for each call."""

from chaostrace.traces.conventions.reading import Convention, Reading
from chaostrace.traces.span import Span


def _read(span: Span) -> Reading:
    target = str(span.attributes.get("target"))  # For example `tool.search.wikipedia.success`.
    emitter, _, event = target.rpartition(".")
    if not span.name.startswith(f"{target}-") or not emitter.startswith(("agent.", "tool.")):
        return Reading()
    if emitter.startswith("tool.") and event in ("success", "error"):
        return Reading("tool", emitter.removeprefix("tool."))
    return Reading("other")


CONVENTION = Convention(frozenset({"target"}), _read, lambda span: (None, None))
