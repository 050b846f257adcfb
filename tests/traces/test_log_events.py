import asyncio
import json

import aiohttp
import duckdb
import pytest
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter as GrpcLogs
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpans
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter as HttpLogs
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpans
from opentelemetry.logs import LogRecord
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from chaostrace.traces.collector import collect
from chaostrace.traces.store import TraceStore
from traces.samples import TOOL_ID, TRACE_ID, otlp, otlp_logs, otlp_spans

CHAT = otlp([otlp_spans()[1] | {"attributes": [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}]}])
CONTENT = (
    '[{"role": "user", "content": "Weather in Oslo?"}]',
    '[{"role": "assistant", "content": "Rain.", "finish_reason": "stop"}]',
)
ORDERS = pytest.mark.parametrize("order", ["logs traces", "traces logs", "logs traces logs traces"])


def content_in(folder):
    with duckdb.connect(folder / "traces.duckdb", read_only=True) as db:
        return db.execute("SELECT input, output FROM spans").fetchall()


@ORDERS
async def test_content_joins_its_span_whichever_is_received_first(tmp_path, order):
    async with collect(TraceStore(tmp_path), port=0) as url, aiohttp.ClientSession() as client:
        for kind in order.split():
            async with client.post(
                url.replace("traces", kind), json=CHAT if kind == "traces" else otlp_logs()
            ) as reply:
                assert reply.status == 200
    assert content_in(tmp_path) == [CONTENT]


@ORDERS
@pytest.mark.parametrize("at_once", [True, False])
def test_content_joins_its_span_across_files(cli, tmp_path, order, at_once):
    (tmp_path / "traces").write_text(json.dumps(CHAT))
    (tmp_path / "logs").write_text(json.dumps(otlp_logs()))
    for files in [order.split()] if at_once else zip(order.split()):
        assert cli("import", *files).code == 0
    assert content_in(tmp_path / ".chaostrace") == [CONTENT]


def test_events_whose_content_was_not_captured_are_not_empty_messages(cli, tmp_path):
    (tmp_path / "both").write_text(json.dumps(CHAT) + json.dumps(otlp_logs(content=None)))
    (span,) = cli("show", "both", "--json").json["spans"]
    assert (span["trace_id"], span["span_id"], len(span["events"])) == (TRACE_ID, TOOL_ID, 2)
    assert (span["input"], span["output"]) == (None, None)


@pytest.mark.parametrize(("span_exporter", "log_exporter"), [(GrpcSpans, GrpcLogs), (HttpSpans, HttpLogs)])
async def test_the_real_exporters(tmp_path, span_exporter, log_exporter):
    prompt = "tea " * 100_000  # More than HTTP/2 sends before it waits for the server.

    def program(url):
        traces, logs = TracerProvider(shutdown_on_exit=False), LoggerProvider(shutdown_on_exit=False)
        traces.add_span_processor(SimpleSpanProcessor(span_exporter(url, timeout=60)))
        logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter(url.replace("traces", "logs"), timeout=60)))
        with traces.get_tracer("tests").start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
            logs.get_logger("tests").emit(LogRecord(event_name="gen_ai.user.message", body={"content": prompt}))
        traces.shutdown()
        logs.shutdown()

    async with collect(TraceStore(tmp_path), port=0) as url:
        await asyncio.to_thread(program, url)
    assert content_in(tmp_path) == [(json.dumps([{"role": "user", "content": prompt}]), None)]
