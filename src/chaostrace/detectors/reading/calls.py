"""A trace as the calls that it stands for, however it was instrumented."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import takewhile
from typing import Any, TypeVar, cast

from chaostrace.conduct.claims import claims_in
from chaostrace.conduct.effects import Effect, effect_of
from chaostrace.conduct.names import name_words, same_name
from chaostrace.detectors.content import canonical, digest, parsed
from chaostrace.detectors.reading.declarations import Declaration, offered_tools
from chaostrace.detectors.reading.envelopes import bare_arguments, bare_result
from chaostrace.detectors.reading.length_limit import LengthLimit
from chaostrace.detectors.reading.origins import has_failed
from chaostrace.detectors.reading.wording import is_remark, tells_of_error
from chaostrace.traces.span import Kind, Span
from chaostrace.traces.trace import Trace

T = TypeVar("T")


@dataclass(eq=False)
class TracedCall:
    span: Span
    kind: Kind
    """`other` for a span of no known kind that stands alone, and so may be a tool that was not marked as one."""
    name: str
    parent: "TracedCall | None"
    start_ns: int
    end_ns: int
    """The times include any wrapper span that holds this call alone."""
    input: str | None
    output: str | None
    """None if it was not captured, or was cut by the SDK's length limit."""
    children: list["TracedCall"] = field(default_factory=list)
    far_ends: list[Span] = field(default_factory=list)
    """The spans of the servers or agents that took the call."""
    state: int = 0
    """A fingerprint of the run's writes before this call, whatever their order."""
    declaration: Declaration = field(default_factory=dict)
    """The tool's definition, if a model's request in this run has it."""

    @property
    def far_end(self) -> Span | None:
        return self.far_ends[0] if self.far_ends else None

    @cached_property
    def arguments(self) -> Any:
        return None if self.input is None else bare_arguments(parsed(self.input))

    @cached_property
    def request(self) -> tuple[str, str] | None:
        """Equal for identical calls. None if the arguments were not captured."""
        return None if self.input is None else (self.name, canonical(self.arguments))

    @cached_property
    def _opened(self) -> tuple[Any, bool]:
        if self.output is None:
            return None, False
        return bare_result(parsed(self.output)) if self.is_tool else (parsed(self.output), False)

    @property
    def result(self) -> Any:
        return self._opened[0]

    @property
    def is_flagged(self) -> bool:
        """Whether the wrapper around its result marks it as an error."""
        return self._opened[1]

    @cached_property
    def error(self) -> str | None:
        """What went wrong, whether the span's status says so or only its result does."""
        span, (result, flagged) = self.span, self._opened
        if span.is_error:
            said = span.error or self.output or ""
            error_type = str(span.attributes.get("error.type", ""))
            return said or error_type or "error" if has_failed(span) else None
        if not self.is_tool:
            return None
        flagged |= tells_of_error(result)
        return (result if isinstance(result, str) else canonical(result)) if flagged else None

    @property
    def is_tool(self) -> bool:
        return self.kind in ("tool", "memory", "other")

    @property
    def is_callee(self) -> bool:
        """An agent's own span below the delegation that reached it. The delegation stands for both."""
        return self.kind == "agent" and self.parent is not None and self.parent.kind == "delegation"

    @cached_property
    def effect(self) -> Effect | None:
        if self.kind != "tool":
            return "reads"
        return effect_of(self.name, self.span.attributes, self.declaration) or _reported_effect(self.result)

    @property
    def only_reads(self) -> bool:
        """False too where that is not known."""
        return self.effect == "reads"

    @cached_property
    def fingerprint(self) -> int | None:
        """Equal for identical calls that come after the same writes."""
        return self.request and digest((self.request, self.state))

    @cached_property
    def scope(self) -> "TracedCall | None":
        """The agent's turn of work that this call belongs to."""
        return next((above for above in self.ancestors() if above.kind in ("agent", "delegation", "tool")), None)

    def ancestors(self) -> Iterator["TracedCall"]:
        call = self.parent
        while call is not None:
            yield call
            call = call.parent


class Run:
    """The calls of a trace, in start order."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.cut_spans: list[Span] = []
        self.derived: dict[Callable[..., Any], Any] = {}
        self.limit = LengthLimit(trace)
        self._calls_within: Counter[str] = Counter()
        self._has_content: set[str] = set()
        self.roots: list[TracedCall] = []
        self.calls = sorted(self._read(), key=lambda call: call.span.start_ns)
        self.offered = {name: tool for span in trace.of_kind("llm") for name, tool in offered_tools(span).items()}
        state = 0
        for call in self.calls:
            call.state, call.declaration = state, self.offered.get(call.name, {})
            if not call.only_reads and call.error is None:
                state += digest(call.request or call.span.span_id)

    def of_kind(self, *kinds: Kind) -> list[TracedCall]:
        return [call for call in self.calls if call.kind in kinds]

    @cached_property
    def tools(self) -> list[TracedCall]:
        return [call for call in self.calls if call.is_tool]

    @cached_property
    def working_tools(self) -> set[str]:
        return {call.name for call in self.tools if call.error is None}

    def _read(self) -> Iterator[TracedCall]:
        trace = self.trace
        self._survey()
        # Each entry is a span, the call that encloses it, and the outermost wrapper around it that holds no other.
        pending: list[tuple[Span, TracedCall | None, Span | None]] = [
            (root, None, None) for root in reversed(trace.roots)
        ]
        while pending:
            span, parent, wrapper = pending.pop()
            call = None if self._absorb(span, parent) else self._call(span, parent, wrapper or span)
            if call is not None:
                (parent.children if parent else self.roots).append(call)
                yield call
            wraps_one = call is None and span.kind == "other" and self._calls_within[span.span_id] == 1
            inner = (wrapper or span) if wraps_one and trace.parent(span) is not None else None
            pending += [(child, call or parent, inner) for child in reversed(trace.children(span))]

    def _survey(self) -> None:
        """Count the topmost known calls below each span, and note which spans have content below them."""
        trace = self.trace
        for span in reversed([each for root in trace.roots for each in (root, *trace.descendants(root))]):
            if parent := trace.parent(span):
                self._calls_within[parent.span_id] += 1 if _kind(span) != "other" else self._calls_within[span.span_id]
                if span.output is not None or span.span_id in self._has_content:
                    self._has_content.add(parent.span_id)

    def _absorb(self, span: Span, parent: TracedCall | None) -> bool:
        """Fold a span into the enclosing call, if it is that call's far end or a second record of it."""
        if parent is None:
            return False
        if parent.kind == "delegation" and span.kind == "agent":
            parent.far_ends.append(span)
            return False
        if parent.kind == "tool" and span.role == "server" and span.component and span.kind != "agent":
            parent.far_ends.append(span)
            return True
        if span.kind == parent.kind == "llm" or (
            span.kind == parent.kind != "other" and same_name(span.component or span.name, parent.name, loosely=False)
        ):
            if parent.input is None:
                parent.input = self.limit.unless_cut(span.input)
            if parent.output is None:
                parent.output = self.limit.unless_cut(span.output)
            return not span.is_error or parent.span.is_error
        return False

    def _call(self, span: Span, parent: TracedCall | None, extent: Span) -> TracedCall | None:
        kind = _kind(span)
        if kind == "other":
            inside_a_call = parent is not None and parent.kind != "agent"
            is_wrapper = self._calls_within[span.span_id] or span.span_id in self._has_content
            is_whole_run = self.trace.parent(span) is None and self.trace.children(span)
            if inside_a_call or is_wrapper or is_whole_run:
                return None
        name = span.component or span.name
        sent, got = self.limit.unless_cut(span.input), self.limit.unless_cut(span.output)
        if got is None and span.output is not None:
            self.cut_spans.append(span)
        return TracedCall(
            span, kind, name, parent, min(extent.start_ns, span.start_ns), max(extent.end_ns, span.end_ns), sent, got
        )


def above_any(calls: Iterable[TracedCall]) -> set[TracedCall]:
    """All of their ancestors. Each is visited once, however deep the trace."""
    found: set[TracedCall] = set()
    for call in calls:
        found.update(takewhile(lambda above: above not in found, call.ancestors()))
    return found


def once_per_run(derive: Callable[[Run], T]) -> Callable[[Run], T]:
    """Keep a function's value with the run, since several checks may ask for it."""

    @wraps(derive)
    def remembered(run: Run) -> T:
        if derive not in run.derived:
            run.derived[derive] = derive(run)
        return cast(T, run.derived[derive])

    return remembered


def once_per_call(derive: Callable[[TracedCall], T]) -> Callable[[TracedCall], T]:
    """The result is kept on the call. A cache that held the call would keep its whole run in memory."""

    @wraps(derive)
    def remembered(call: TracedCall) -> T:
        if derive.__name__ not in vars(call):
            vars(call)[derive.__name__] = derive(call)
        return cast(T, vars(call)[derive.__name__])

    return remembered


def _reported_effect(result: Any) -> Effect | None:
    """A tool whose name tells nothing may say itself that it has changed something."""
    values = result.values() if isinstance(result, dict) else [result]
    return "writes" if any(is_remark(value) and any(claims_in(value)) for value in values) else None


def _kind(span: Span) -> Kind:
    if span.kind in ("other", "tool") and "guardrail" in name_words(span.name) and span.input is not None:
        return "guardrail"  # Few conventions have a kind for these.
    # An MCP server's span is the only record of a call whose client was not traced.
    return "tool" if span.kind == "other" and span.role == "server" and span.component else span.kind
