"""The standing proxy, capturing and with a tool rule armed, beside a bare aiohttp relay and perhaps agentbreak."""

import argparse
import asyncio
import json
import os
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp
import duckdb
from aiohttp import web

ROUNDS = 5
LATENCY_REQUESTS = 300
LOAD_SECONDS = 2
CONNECTIONS = 32
REPLY = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "m",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "42 euros."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 250, "completion_tokens": 4, "total_tokens": 254},
    }
).encode()


def conversation(rounds, characters):
    """A question, and then `rounds` tool calls, each with its result."""
    messages = [{"role": "user", "content": "What does tea cost? " * 24}]
    for number in range(rounds):
        function = {"name": "get_price", "arguments": json.dumps({"item": f"tea {number}"})}
        call = {"id": f"call_{number:024}", "type": "function", "function": function}
        result = f"Tea {number} is sold by the box. " * (characters // 27)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    tools = [{"type": "function", "function": {"name": "get_price", "parameters": {"type": "object"}}}]
    return json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()


REQUESTS = {"1 kB": conversation(1, 150), "200 kB, 40 turns": conversation(20, 10_000)}


async def serve(port, upstream):
    """The model, or with `upstream` a relay that does nothing else."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:

        async def handle(request):
            body = await request.read()
            if upstream is None:
                return web.Response(body=REPLY, content_type="application/json")
            headers = {name: value for name, value in request.headers.items() if name != "Host"}
            async with client.post(upstream + request.path, data=body, headers=headers) as reply:
                return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)

        runner = web.ServerRunner(web.Server(handle, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        await asyncio.Event().wait()


@contextmanager
def started(command, **options):
    """`command(port)` is started on a free loopback port, and stopped afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command(port)], **quiet, **options) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


class Connection:
    """The least that an HTTP client can do, so that it takes little of the CPU that is being measured."""

    answered = 0

    async def open(self, port, path, body):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST {path}/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        self._request = f"{head}Authorization: Bearer {'k' * 40}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        return self

    async def ask(self):
        started = time.perf_counter()
        self._writer.write(self._request)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        body = await self._reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        assert b"42 euros" in body, head + body
        self.answered += 1
        return time.perf_counter() - started

    def close(self):
        self._writer.close()
        return self.answered


async def one_round(port, path, body):
    """The median seconds on one connection, the requests a second on many, and how many were made."""
    connections = [await Connection().open(port, path, body) for _ in range(CONNECTIONS)]
    latency = statistics.median([await connections[0].ask() for _ in range(LATENCY_REQUESTS)])
    started = time.perf_counter()

    async def keep_asking(connection):
        while time.perf_counter() - started < LOAD_SECONDS:
            await connection.ask()

    await asyncio.gather(*map(keep_asking, connections))
    made = sum(connection.close() for connection in connections)
    return latency, (made - LATENCY_REQUESTS) / (time.perf_counter() - started), made


def agentbreak_command(program, folder, model):
    def command(port):
        llm = {"mode": "proxy", "upstream_url": model}
        settings = {"llm": llm, "mcp": {"enabled": False}, "serve": {"host": "127.0.0.1", "port": port}}
        (folder / "application.yaml").write_text(json.dumps(settings))
        (folder / "scenarios.yaml").write_text('{"version": 1, "scenarios": []}')
        return [program, "serve", "--config", "application.yaml", "--scenarios", "scenarios.yaml"]

    return command


def main(agentbreak, body):
    with tempfile.TemporaryDirectory() as scratch:
        folder, this = Path(scratch), [sys.executable, __file__, "--serve"]
        with ExitStack() as servers:
            model_port = servers.enter_context(started(lambda port: [*this, port]))
            model = f"http://127.0.0.1:{model_port}"
            upstreams = {"model": {"protocol": "openai", "url": f"{model}/v1"}}
            plan = {
                "upstreams": upstreams,
                "rules": [{"fault": "output_corruption", "via": "model", "probability": 1e-12}],
            }
            (folder / "plan.yaml").write_text(json.dumps(plan).replace("1e-12", "0.000000000001"))
            ours = [sys.executable, "-m", "chaostrace", "proxy", "plan.yaml", "--port"]
            routes = {
                "No proxy": (model_port, "/v1"),
                "A bare aiohttp relay": (
                    servers.enter_context(started(lambda port: [*this, port, "--to", model])),
                    "/v1",
                ),
                "chaostrace": (servers.enter_context(started(lambda port: [*ours, port], cwd=folder)), "/model"),
            }
            if agentbreak:
                # With a file of certificates in its place, it would read them again on every request.
                bare = {name: value for name, value in os.environ.items() if not name.startswith("SSL_CERT")}
                bare["SSL_CERT_DIR"] = ssl.get_default_verify_paths().openssl_capath
                command = agentbreak_command(Path(agentbreak).resolve(), folder, model)
                routes["agentbreak"] = (servers.enter_context(started(command, cwd=folder, env=bare)), "/v1")
            rounds = {name: [] for name in routes}
            for _ in range(ROUNDS):
                for name, route in routes.items():
                    rounds[name].append(asyncio.run(one_round(*route, body)))
                    time.sleep(3 * (name == "chaostrace"))  # So that its capture does not slow the next one down.
        with duckdb.connect(folder / ".chaostrace/traces.duckdb", read_only=True) as db:
            captured = db.sql("SELECT count(*) FROM spans WHERE kind = 'llm'").fetchall()[0][0]

    medians = {name: [statistics.median(column) for column in zip(*each, strict=True)] for name, each in rounds.items()}
    print("| Through | Added p50, ms | Requests/s |\n|---|--:|--:|")
    for name, (latency, rate, _) in medians.items():
        print(f"| {name} | {(latency - medians['No proxy'][0]) * 1000:.2f} | {rate:,.0f} |")
    print(f"\nchaostrace captured {captured:,} of its {sum(made for *_, made in rounds['chaostrace']):,} calls.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agentbreak", metavar="PROGRAM", help="agentbreak 0.4.4, from an environment of its own")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--to", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        asyncio.run(serve(given.serve, given.to))
    for size, request in REQUESTS.items():
        print(f"\nA request of {size}\n")
        main(given.agentbreak, request)
