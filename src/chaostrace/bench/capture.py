"""Carries each run's spans from the OpenTelemetry SDK, through the OTLP exporter, to our receiver.

The SDK's batching processor drops spans from a burst and still reports success. So a run's spans are held until it
ends and sent together, and the number that arrive must equal the number that started.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace import Span as SdkSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from chaostrace.apps.untidy.clock import Clock
from chaostrace.errors import ChaostraceError
from chaostrace.traces.log_events import Signal, apart
from chaostrace.traces.receiver import receive_otlp
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

T = TypeVar("T")

_STRAGGLER_SECONDS = 10
_SPANS_PER_REQUEST = 64


class SpansLost(ChaostraceError):
    """Fewer spans arrived than a run produced."""


@dataclass
class _Recording:
    clock: Clock | None
    trace_id: int | None = None
    started: int = 0
    ended: list[ReadableSpan] = field(default_factory=list)


_recording: ContextVar[_Recording | None] = ContextVar("recording", default=None)


class _Recorder(SpanProcessor):
    """Collects the spans of each trace that began inside `Capture.record`, from anywhere in the process."""

    def __init__(self) -> None:
        self.recordings: dict[int | None, _Recording] = {}

    def on_start(self, span: SdkSpan, parent_context: Context | None = None) -> None:
        trace_id = span.get_span_context().trace_id
        if (new := _recording.get()) and new.trace_id is None:
            new.trace_id = trace_id
            self.recordings[trace_id] = new
        if recording := self.recordings.get(trace_id):
            recording.started += 1
            if recording.clock:
                recording.clock.opened(
                    span.get_span_context().span_id, span.parent.span_id if span.parent else None, span.name
                )

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and (recording := self.recordings.get(span.context.trace_id)):
            recording.ended.append(_by_the_clock(span, recording.clock) if recording.clock else span)


def _by_the_clock(span: ReadableSpan, clock: Clock) -> ReadableSpan:
    assert span.context is not None
    start_ns, end_ns = clock.closed(span.context.span_id)
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        span.attributes,
        [Event(event.name, event.attributes, end_ns) for event in span.events],
        span.links,
        span.kind,
        status=span.status,
        start_time=start_ns,
        end_time=end_ns,
        instrumentation_scope=span.instrumentation_scope,
    )


@cache
def _recorder() -> _Recorder:
    """The MCP SDK traces only to the global provider, so if the program has set one, our processor is added to it."""
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        # Every setting is explicit, so that OTEL_* variables meant for other programs cannot sample, truncate or tag
        # these traces.
        unlimited = SpanLimits(max_span_attributes=SpanLimits.UNSET, max_span_attribute_length=SpanLimits.UNSET)
        provider = TracerProvider(ALWAYS_ON, Resource({"service.name": "agents"}), span_limits=unlimited)
        trace.set_tracer_provider(provider)
    recorder = _Recorder()
    provider.add_span_processor(recorder)
    return recorder


class Capture:
    def __init__(self) -> None:
        self._recorder = _recorder()
        self._received: dict[str, list[Span]] = {}
        self.exporters: dict[str, OTLPSpanExporter] = {}
        """Keyed by the destination's name in error messages."""

    async def record(self, work: Awaitable[T], clock: Clock | None = None) -> tuple[T, Trace]:
        """Await `work`, which starts one trace, and return that trace as the receiver got it.

        With a `clock`, the spans have its times, and not the real ones.
        """
        recording = _Recording(clock)
        token = _recording.set(recording)
        try:
            result = await work
            give_up = asyncio.get_running_loop().time() + _STRAGGLER_SECONDS
            while len(recording.ended) < recording.started and asyncio.get_running_loop().time() < give_up:
                await asyncio.sleep(0.01)
        finally:
            _recording.reset(token)
            self._recorder.recordings.pop(recording.trace_id, None)
        if recording.trace_id is None:
            raise ChaostraceError("the run produced no spans. Unset OTEL_SDK_DISABLED")
        await asyncio.to_thread(self._export, recording.ended)
        spans = self._received.pop(trace.format_trace_id(recording.trace_id), [])
        if (arrived := len({span.span_id for span in spans})) != recording.started:
            raise SpansLost(f"{arrived} of a run's {recording.started} spans arrived. Run the command again to resume")
        return result, Trace(spans)

    async def receive(self, signals: list[Signal]) -> None:
        for span in apart(signals)[0]:
            self._received.setdefault(span.trace_id, []).append(span)

    def _export(self, spans: Sequence[ReadableSpan]) -> None:
        for destination, exporter in self.exporters.items():
            for start in range(0, len(spans), _SPANS_PER_REQUEST):
                if exporter.export(spans[start : start + _SPANS_PER_REQUEST]) != SpanExportResult.SUCCESS:
                    raise SpansLost(
                        f"{destination} did not accept spans. Check it, and run the command again to resume"
                    )


@asynccontextmanager
async def capture_spans(otlp_endpoint: str | None = None) -> AsyncIterator[Capture]:
    """`otlp_endpoint` is a second destination: a base URL, or one that ends in its traces path."""
    capture = Capture()
    with requests.Session() as loopback:
        loopback.trust_env = False
        async with receive_otlp(capture.receive) as url:
            capture.exporters["the local receiver"] = OTLPSpanExporter(url, timeout=60, session=loopback)
            if otlp_endpoint:
                address = urlsplit(otlp_endpoint)
                if not address.path.rstrip("/").endswith("/traces"):
                    address = address._replace(path=f"{address.path.rstrip('/')}/v1/traces")
                capture.exporters[f"--otlp-endpoint on {address.hostname}"] = OTLPSpanExporter(address.geturl())
            try:
                yield capture
            finally:
                for exporter in capture.exporters.values():
                    exporter.shutdown()  # type: ignore[no-untyped-call]
