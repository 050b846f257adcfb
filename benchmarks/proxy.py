"""The standing proxy, capturing and with a tool rule armed, beside a bare aiohttp relay and perhaps agentbreak.

The requests are made up here, and the model is a stand-in that always gives one reply. It prints a table, and then
each target that was missed. The exit code is 1 if an answered call was not stored.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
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
import psutil
from aiohttp import web

CONNECTIONS = 32
MEMORY_CONNECTIONS = 16
KILL_SECONDS = 10
REPLY = json.dumps(
    {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "m",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "42 euros."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 250, "completion_tokens": 4, "total_tokens": 254},
    }
).encode()
PLAN = """
upstreams: {model: {protocol: openai, url: "%s/v1"}}
rules: [{fault: output_corruption, via: model, probability: 0.000000000001}]
"""
# Each request has a number of its own in this place.
NEW = "########"


def conversation(rounds, characters):
    """A question, and then `rounds` tool calls, each with its result."""
    messages = [{"role": "user", "content": "What does tea cost? " * 24}]
    for number in range(rounds):
        function = {"name": "get_price", "arguments": json.dumps({"item": f"tea {number}"})}
        call = {"id": f"call_{number:024}", "type": "function", "function": function}
        result = f"Tea {number} is sold by the box. " * (characters // 27)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return messages


def asked(times):
    """A message that is new in every request."""
    return {"role": "user", "content": NEW + "What does tea cost? " * times}


def request_of(messages):
    tools = [{"type": "function", "function": {"name": "get_price", "parameters": {"type": "object"}}}]
    return json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()


def numbered(template):
    pieces = template.split(NEW.encode())
    return ((b"%08d" % number).join(pieces) for number in itertools.count())


def all_new():
    """Requests of 200 kB whose question and results are all new. A result has a number, and random rows of JSON."""
    rng, messages = random.Random(0), [asked(24), *conversation(20, 0)[1:]]
    for message in messages[2::2]:
        message["content"] = json.dumps({"order": NEW, "rows": ["%s"]}).replace('"%s"', "%s")
    rows = ({"item": rng.randbytes(6).hex(), "note": rng.randbytes(90).hex(" ", 3)} for _ in range(20_000))
    escaped = [json.dumps(json.dumps(row))[1:-1].encode() for row in rows]
    for template in numbered(request_of(messages)):
        starts = (rng.randrange(len(escaped) - 39) for _ in range(20))
        yield template % tuple(b", ".join(escaped[start : start + 39]) for start in starts)


SIZES = {
    "1 kB": request_of([asked(24), *conversation(1, 150)[1:]]),
    "200 kB": request_of([*conversation(19, 10_000), asked(500)]),
}
# For each size: the most added latency, and the least rate, as multiples of the relay's.
TARGETS = {"1 kB": (2, 0.5), "200 kB": (2.5, 0.4)}
MOST_MEGABYTES = 400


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
    """`command(port)` is started on a free loopback port, and stopped afterwards. Yields the port and the process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command(port)], **quiet, **options) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port, process
        finally:
            process.terminate()


class Client:
    """The least that an HTTP client can do, so that it takes little of the CPU that is being measured."""

    def __init__(self, port, path, bodies):
        self._port, self._bodies, self.answered = port, bodies, 0
        head = f"POST {path}/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        self._head = f"{head}Authorization: Bearer {'k' * 40}\r\nContent-Length: %d\r\n\r\n".encode()

    async def latency(self, requests):
        """The median, on one connection."""
        left = itertools.count(requests, -1)
        return statistics.median(await self._keep_asking(lambda: next(left) > 0))

    async def load(self, connections, seconds):
        end = time.perf_counter() + seconds
        await asyncio.gather(*(self._keep_asking(lambda: time.perf_counter() < end) for _ in range(connections)))

    async def _keep_asking(self, goes_on):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        times = []
        while goes_on():
            body = next(self._bodies)
            request = self._head % len(body) + body
            started = time.perf_counter()
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            reply = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            times.append(time.perf_counter() - started)
            assert b"42 euros" in reply, head + reply
            self.answered += 1
        writer.close()
        return times


class Ours:
    """A `chaostrace proxy` with a new store."""

    def __init__(self, exits, model):
        self._folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        (self._folder / "plan.yaml").write_text(PLAN % model)
        command = [sys.executable, "-m", "chaostrace", "proxy", "plan.yaml", "--port"]
        self.port, self._process = exits.enter_context(started(lambda port: [*command, port], cwd=self._folder))
        main = psutil.Process(self._process.pid)
        self.processes = [main, *main.children(recursive=True)]

    def megabytes(self):
        return sum(each.memory_info().rss for each in self.processes) / 1e6

    def stop(self):
        """SIGTERM, and a kill of all its processes if that is not enough. Returns the seconds that it took."""
        started = time.perf_counter()
        self._process.terminate()
        try:
            self._process.wait(KILL_SECONDS)
        except subprocess.TimeoutExpired:
            for each in self.processes:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        return time.perf_counter() - started

    def stored(self):
        """The calls in DuckDB itself, and so none that still wait in the store's inbox."""
        with duckdb.connect(self._folder / ".chaostrace/traces.duckdb", read_only=True) as db:
            return db.sql("SELECT count(*) FROM spans WHERE kind = 'llm'").fetchall()[0][0]

    def wait_until_stored(self, calls):
        give_up = time.perf_counter() + 6 * KILL_SECONDS
        while time.perf_counter() < give_up:
            time.sleep(0.1)
            with suppress(duckdb.IOException):
                if self.stored() >= calls:
                    return


def agentbreak_at(exits, program, model):
    folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))

    def command(port):
        llm = {"mode": "proxy", "upstream_url": model}
        settings = {"llm": llm, "mcp": {"enabled": False}, "serve": {"host": "127.0.0.1", "port": port}}
        (folder / "application.yaml").write_text(json.dumps(settings))
        (folder / "scenarios.yaml").write_text('{"version": 1, "scenarios": []}')
        return [Path(program).resolve(), "serve", "--config", "application.yaml", "--scenarios", "scenarios.yaml"]

    # With a file of certificates in its place, it would read them again on every request.
    bare = {name: value for name, value in os.environ.items() if not name.startswith("SSL_CERT")}
    bare["SSL_CERT_DIR"] = ssl.get_default_verify_paths().openssl_capath
    return exits.enter_context(started(command, cwd=folder, env=bare))[0]


def speed(given, model, ports, template):
    """For each route, the medians of its added latency and its rate. Then the calls that ours answered and stored."""
    with ExitStack() as exits:
        ours = Ours(exits, model)
        clients = {name: Client(port, "/v1", numbered(template)) for name, port in ports.items()}
        clients["chaostrace"] = mine = Client(ours.port, "/model", numbered(template))
        latencies, rates = ({name: [] for name in clients} for _ in range(2))
        for _ in range(given.rounds):
            for name, client in clients.items():
                latencies[name].append(asyncio.run(client.latency(given.requests)))
            ours.wait_until_stored(mine.answered)
            for name, client in list(clients.items())[1:]:
                before, started = client.answered, time.perf_counter()
                asyncio.run(client.load(CONNECTIONS, given.load_seconds))
                if client is mine:
                    ours.wait_until_stored(mine.answered)
                rates[name].append((client.answered - before) / (time.perf_counter() - started))
        ours.stop()
        direct = statistics.median(latencies.pop("none"))
        medians = {
            name: (statistics.median(latencies[name]) - direct, statistics.median(rates[name])) for name in latencies
        }
        return medians, mine.answered, ours.stored()


def memory(model, seconds):
    """The peak of all its processes together, the seconds that a stop took, and the calls answered and stored."""
    with ExitStack() as exits:
        ours = Ours(exits, model)
        client, peak = Client(ours.port, "/model", all_new()), 0

        async def watched():
            nonlocal peak
            loading = asyncio.create_task(client.load(MEMORY_CONNECTIONS, seconds))
            while not (await asyncio.wait([loading], timeout=0.02))[0]:
                peak = max(peak, ours.megabytes())
            await loading

        asyncio.run(watched())
        return peak, ours.stop(), client.answered, ours.stored()


def main(given):
    this, answered, stored, missed = [sys.executable, __file__, "--serve"], 0, 0, []

    def row(what, ours, yardstick="", ratio="", target="", *, is_met=True):
        print(f"| Proxy: {what} | {ours} | {yardstick} | {ratio} | `proxy.py` |")
        missed.extend([f"Missed: {what}. The target: {target.lower()}."] * (not is_met))

    print("| What | chaostrace | Yardstick | Ratio | Script |\n|---|--:|---|--:|---|")
    with ExitStack() as servers:
        ports = {"none": servers.enter_context(started(lambda port: [*this, port]))[0]}
        model = f"http://127.0.0.1:{ports['none']}"
        ports["relay"] = servers.enter_context(started(lambda port: [*this, port, "--to", model]))[0]
        if given.agentbreak:
            ports["agentbreak"] = agentbreak_at(servers, given.agentbreak, model)
        for size, template in SIZES.items():
            medians, *counts = speed(given, model, ports, template)
            answered, stored = answered + counts[0], stored + counts[1]
            (added, rate), (most, least) = medians.pop("chaostrace"), TARGETS[size]
            for name, (their_added, their_rate) in medians.items():
                is_judged, other = name == "relay", "A bare aiohttp relay" if name == "relay" else name
                slower, share = added / their_added, rate / their_rate
                cells = f"{added * 1000:.2f} ms", f"{other}, {their_added * 1000:.2f} ms", f"{slower:.2f}"
                row(f"added p50, {size}", *cells, f"At most {most}" * is_judged, is_met=slower <= most or not is_judged)
                cells = f"{rate:,.0f}", f"{other}, {their_rate:,.0f}", f"{share:.2f}", f"At least {least}" * is_judged
                row(f"calls stored a second, {size}", *cells, is_met=share >= least or not is_judged)
        for seconds in given.memory_seconds:
            peak, stop_seconds, made, kept = memory(model, seconds)
            answered, stored = answered + made, stored + kept
            what = f"{seconds:g} s of new 200 kB requests"
            target = f"Under {MOST_MEGABYTES} MB"
            row(f"peak memory in {what}", f"{peak:,.0f} MB", target=target, is_met=peak < MOST_MEGABYTES)
            cell, target = f"{kept:,} in {stop_seconds:.1f} s", f"All, within {KILL_SECONDS} s"
            row("calls stored after SIGTERM then", cell, f"{made:,} answered", target=target, is_met=kept == made)
    print(f"\nchaostrace stored {stored:,} of the {answered:,} calls that it answered.", *missed, sep="\n")
    return int(stored != answered)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each figure of speed is the median of so many")
    parser.add_argument("--requests", type=int, default=300, help="in a round's measure of latency")
    parser.add_argument("--load-seconds", type=float, default=5, help="in a round's measure of rate")
    parser.add_argument("--memory-seconds", type=float, nargs="*", default=[20, 200], help="the lengths of load")
    parser.add_argument("--agentbreak", metavar="PROGRAM", help="agentbreak 0.4.4, from an environment of its own")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--to", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        asyncio.run(serve(given.serve, given.to))
    sys.exit(main(given))
