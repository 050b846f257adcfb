"""The stdio transport: sits between an MCP client on our standard streams and a server that we start."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from chaostrace.chaos.aftermath import Aftermath
from chaostrace.chaos.driver import Crossing, Send, connection_reset, drive
from chaostrace.chaos.protocols.mcp import LIST_CHANGED, Mcp
from chaostrace.chaos.protocols.message import Message, member, objects
from chaostrace.chaos.rounds import Interim, Paused, Progress
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Call, Reply, Stall

_LINE_BYTES = 256 * 1024 * 1024
_GRACE_SECONDS = 2
_CONNECTION_CLOSED = {"code": -32000, "message": "Connection closed"}
"""What the SDKs report for a call whose connection is lost. A pipe cannot be dropped for one call alone."""

Cross = Callable[[Call, str | None], Crossing]
Admit = Callable[[int], Awaitable[None]]
"""Waits until a call of so many bytes may begin."""
OnListed = Callable[[Sequence[str]], object]
"""Is given the names of the server's tools, before the client is."""


class _Pipes:
    def __init__(self, server: asyncio.subprocess.Process, cross: Cross, on_listed: OnListed) -> None:
        self.protocol = Mcp(None)
        self.stalled: set[asyncio.Task[Any] | None] = set()
        self.client_is_done = False
        self._server = server
        self._cross, self._on_listed = cross, on_listed
        self._awaited: dict[str, asyncio.Future[Message]] = {}
        self._listings: set[str] = set()
        self._paused: Paused[None] = Paused()
        self._aftermath = Aftermath()
        self._has_session = False
        self._calls: dict[str, asyncio.Task[None]] = {}

    async def from_client(self, lines: asyncio.Queue[bytes], admit: Admit) -> None:
        assert self._server.stdin is not None
        while line := await lines.get():
            request = Message(line)
            if call := self.protocol.read_call(request, None):
                await admit(len(line))
                self._calls[_key(request)] = asyncio.create_task(self._carry(request, call))
                await asyncio.sleep(0)  # Let the task start before the next line is read, to keep requests in order.
                continue
            self._has_session |= request.json.get("method") == "initialize"
            if self.protocol.describes_upstream(request):
                self._listings.add(_key(request))
            elif request.json.get("method") == "notifications/cancelled" and (
                task := self._calls.get(json.dumps(member(request.json, "params", "requestId")))
            ):
                task.cancel()
            self._server.stdin.write(line)
        self.client_is_done = True
        for task in filter(None, self.stalled):
            task.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        self._server.stdin.close()

    async def from_server(self) -> None:
        assert self._server.stdout is not None
        while line := await self._server.stdout.readline():
            response = Message(line)
            key = "" if "method" in response.json else _key(response)
            if key in self._listings:
                self._listings.remove(key)
                self._on_listed([str(tool.get("name")) for tool in objects(response.json, "result", "tools")])
                line = _as_line(self.protocol.amended(self.protocol.read_description(response, ""), self._aftermath))
            if (waiter := self._awaited.pop(key, None)) and not waiter.done():
                waiter.set_result(response)
                await asyncio.sleep(0)
            else:
                _to_client(line)
        for waiter in self._awaited.values():
            waiter.cancel()
        if calls := list(self._calls.values()):
            await asyncio.wait(calls, timeout=_GRACE_SECONDS)

    async def ask(self, request: Message) -> Message:
        assert self._server.stdin is not None
        waiter = self._awaited[_key(request)] = asyncio.Future[Message]()
        self._server.stdin.write(_as_line(request))
        return await waiter

    async def _carry(self, request: Message, call: Call) -> None:
        progress = self._paused.take(self.protocol.round_of(request))
        if progress is None:
            _, parent_id = self.protocol.trace_context(request) or (None, None)
            call = replace(call, protocol=self.protocol.name)
            progress = Progress(call, request, self._cross(call, parent_id), None)
        progress.request = request
        try:
            reply = await drive(progress.onward(), _Call(self, progress))
            self._aftermath.note(call, reply)
            if reply.change and self._has_session:
                _to_client(_as_line(request.with_json(LIST_CHANGED)))
            _to_client(_as_line(self.protocol.response_for(request, reply, progress.fetched)))
        except Interim as interim:
            self._paused.put(interim.key, progress)
            _to_client(_as_line(interim.response))
        except ConnectionResetError:
            closed = {"jsonrpc": "2.0", "id": request.json.get("id"), "error": _CONNECTION_CLOSED}
            _to_client(_as_line(request.with_json(closed)))
        finally:
            self._calls.pop(_key(request), None)
            self.stalled.discard(asyncio.current_task())


class _Call:
    def __init__(self, pipes: _Pipes, progress: Progress[None]) -> None:
        self._pipes = pipes
        self._request, self._call, self._fetched = progress.request, progress.call, progress.fetched

    async def send(self, step: Send) -> Reply:
        protocol = self._pipes.protocol
        request = self._request if step.call == self._call else protocol.write_call(self._request, step.call)
        response = await self._pipes.ask(request)
        if key := protocol.next_round(self._request, response):
            raise Interim(key, response)
        self._fetched.append((protocol.read_reply(response), response))
        return self._fetched[-1][0]

    async def stall(self, step: Stall) -> NoReturn:
        self._pipes.stalled.add(asyncio.current_task())
        while not self._pipes.client_is_done:
            await asyncio.Event().wait()
        raise asyncio.CancelledError

    def drop(self) -> NoReturn:
        raise connection_reset()


async def bridge(command: Sequence[str], cross: Cross, admit: Admit, on_listed: OnListed) -> int:
    """Serve until the client or the server is done, and return the server's exit code."""
    pipe = asyncio.subprocess.PIPE
    try:
        server = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=_LINE_BYTES)
    except OSError as error:
        raise ChaostraceError(f"cannot start {command[0]}: {error.strerror}") from None
    lines: asyncio.Queue[bytes] = asyncio.Queue()
    threading.Thread(target=_read_client, args=(asyncio.get_running_loop(), lines), daemon=True).start()
    pipes = _Pipes(server, cross, on_listed)
    listening = asyncio.create_task(pipes.from_client(lines, admit))
    try:
        await pipes.from_server()
        return await server.wait()
    finally:
        listening.cancel()
        for stop in (server.terminate, server.kill):
            with suppress(ProcessLookupError, TimeoutError):
                stop()
                await asyncio.wait_for(server.wait(), _GRACE_SECONDS)


def _read_client(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[bytes]) -> None:
    # A thread can read standard input whether it is a file or a pipe. It opens its own reader, since one blocked in
    # sys.stdin would hold up Python's exit.
    with suppress(RuntimeError), os.fdopen(os.dup(sys.stdin.fileno()), "rb") as client:
        for line in client:
            loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")


def _to_client(line: bytes) -> None:
    with suppress(BrokenPipeError):
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def _as_line(message: Message) -> bytes:
    return message.body if message.body.endswith(b"\n") else message.body + b"\n"


def _key(message: Message) -> str:
    return json.dumps(message.json.get("id"))
