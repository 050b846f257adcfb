"""The real command in a subprocess, and spans to feed it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from chaostrace.traces.store import TraceStore

PATIENCE_SECONDS = 180
"""Only so that a hang ends. Nothing is expected to come near it."""
SPANS_IN_A_TRACE = 100

_PROGRAM = """
import resource, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs inherit it as ignored.
from chaostrace.cli import main
{prelude}
sys.exit(main())
"""
SMALL_TRANSACTIONS = "from chaostrace.traces import importing; importing._TRANSACTION_BYTES = 100_000"


def disk_full_at(size):
    """A prelude after which no file grows past `size` bytes."""
    return f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


@contextmanager
def started(*arguments, prelude=""):
    """The command leads a process group, which must be empty once it has ended."""
    command = [sys.executable, "-B", "-c", _PROGRAM.format(prelude=prelude), *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def ended(process, stop=None):
    """The exit code, the output and the errors."""
    if stop:
        process.send_signal(stop)
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    assert "Traceback" not in err, err
    return process.returncode, out, err


@contextmanager
def collecting(store, prelude=""):
    with started("collect", "--port", 0, "--store", store, prelude=prelude) as process:
        line = process.stderr.readline()
        assert line.startswith("Receiving at "), line
        url = line.split()[2]
        yield process, url
        if process.poll() is None:
            assert ended(process, signal.SIGINT)[0] == 0
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", urlsplit(url).port))


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.005)


def trace_id(number):
    return f"{number + 1:032x}"


def whole(numbers):
    return {trace_id(number): SPANS_IN_A_TRACE for number in numbers}


def stored(store):
    return {summary.trace_id: summary.spans for summary in TraceStore(store, wait_seconds=PATIENCE_SECONDS).summaries()}


def write_traces(path, numbers, name_bytes=8):
    """Names are random, so that the store cannot compress them away."""
    with path.open("w") as file:
        for number in numbers:
            spans = [
                {"traceId": trace_id(number), "spanId": f"{index + 1:016x}", "name": os.urandom(name_bytes).hex()}
                for index in range(SPANS_IN_A_TRACE)
            ]
            print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), file=file)
    return path


def post(url, numbers, name_bytes=8):
    """Send these traces as one protobuf request, and return the status."""
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in numbers:
        for index in range(SPANS_IN_A_TRACE):
            name = os.urandom(name_bytes).hex()
            spans.add(trace_id=bytes.fromhex(trace_id(number)), span_id=(index + 1).to_bytes(8), name=name)
    message = urllib.request.Request(url, request.SerializeToString(), {"Content-Type": "application/x-protobuf"})
    try:
        with urllib.request.urlopen(message, timeout=PATIENCE_SECONDS) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def deliver(url, numbers):
    """As an exporter does, send again while the store is busy."""
    wait_until(lambda: post(url, numbers) == 200)
