"""Helpers shared by the tests."""

import asyncio
import itertools
import json
import os
import socket
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

OUTSIDE_DATA = Path(os.environ.get("CHAOSTRACE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
"""Other people's files, which are not shipped. The tests that read them are skipped without them."""


@asynccontextmanager
async def held_open(manager):
    """Enter and leave `manager` in one task, which the MCP SDK needs and a yield fixture does not give."""
    entered, finished = asyncio.Future(), asyncio.Event()

    async def hold():
        async with manager as value:
            entered.set_result(value)
            await finished.wait()

    holder = asyncio.create_task(hold())
    await asyncio.wait([entered, holder], return_when=asyncio.FIRST_COMPLETED)
    if holder.done():
        holder.result()
    try:
        yield entered.result()
    finally:
        finished.set()
        await holder


def span(name, start, end, *, parent=None, kind="other", trace_id="a" * 32, **fields):
    """A span whose id is its name, with times in seconds."""
    fields.setdefault("component", None if kind == "other" else name.rstrip("0123456789"))
    return Span(trace_id, name, parent, name, round(start * 1e9), round(end * 1e9), kind, **fields)


def tool_trace(*calls, trace_id="a" * 32):
    """One agent that makes `calls` in turn. Each is a tool's name, and a dict of span fields and `seconds`."""
    spans, now = [], 0.0
    for number, (tool, fields) in enumerate(calls):
        fields = {"input": json.dumps({"n": number}), "output": '{"ok": true}', "kind": "tool"} | fields
        seconds = fields.pop("seconds", 0.02)
        spans.append(span(f"{tool}{number}", now, now + seconds, parent="agent", trace_id=trace_id, **fields))
        now += seconds
    return Trace([span("agent", 0, now, kind="agent", agent="agent", trace_id=trace_id), *spans])


@contextmanager
def http_server(respond):
    """A loopback server in a thread. `respond(path, headers, body)` gives a status, JSON and optionally headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply, *extra = respond(self.path, self.headers, body)
            data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **dict(*extra),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def refusing_url():
    """A loopback port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


# A port that the system chose could be given to another test before it is used. So these lie below the system's range,
# and each worker has its own.
_FIRST_PORT = 20_000 + 500 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 500))


def free_ports(count):
    return list(itertools.islice(filter(_is_free, _PORTS), count))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def completion(text):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def without_digests(folder):
    """Makes an exported set one that may be edited."""
    card = Path(folder, "card.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"digests": {}}))
