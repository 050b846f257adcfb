"""Answers a request from a recording, in whichever protocol it came, so that its upstream is never reached."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from chaostrace.chaos.protocols.base import Protocol
from chaostrace.chaos.protocols.message import Message, member
from chaostrace.chaos.replay.recording import Recorded, Recording
from chaostrace.chaos.replay.world import GUESSED, PATIENCE_SECONDS, World

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_MCP_VERSIONS = ["2026-07-28", "2025-11-25"]
_UNKNOWN_METHOD = {"code": -32601, "message": "Method not found"}


async def stand_in(world: World, protocols: Sequence[Protocol], url: str, request: Message) -> Message | None:
    """None if the request is to go to the upstream, which is at `url`."""
    for protocol in protocols:
        if call := protocol.read_call(request, None):
            recorded = world.answer(call)
            return await _written(protocol, request, recorded) if recorded else None
    protocol = protocols[0]
    if not (world.terms.serves_model if protocol.boundary == "llm" else world.terms.stands_in):
        return None
    described = world.recording.descriptions.get(str(protocol.upstream))
    if protocol.name == "mcp":
        return _as_mcp_server(request, described or {"tools": _tools_of(world, str(protocol.upstream))})
    if protocol.name == "a2a" and protocol.describes_upstream(request):
        card = described or _card(str(protocol.upstream), url)
        return Message(b"").with_json(_answer(request, card) if request.json else card)
    return Message(b"", status=404).with_json({"error": {"message": "the record has no reply to this request"}})


async def _written(protocol: Protocol, request: Message, recorded: Recorded) -> Message:
    reply = recorded.reply
    if recorded.timeout_seconds is not None:
        await asyncio.sleep(recorded.timeout_seconds + PATIENCE_SECONDS)
        reply = replace(reply, is_error=True, status=504)
    if protocol.name == "http" and recorded.headers:
        body = recorded.result.encode(errors="surrogateescape")
        response = Message(body, status=recorded.status or 200)
        response.headers.update(recorded.headers)
        return response
    is_failed_task = protocol.name == "a2a" and reply.is_error and not reply.status
    return protocol.write_reply(request, replace(reply, cause="failed_task") if is_failed_task else reply, None)


def _as_mcp_server(request: Message, listing: Any) -> Message:
    method = request.json.get("method")
    if "id" not in request.json or method is None:
        return Message(b"", status=202 if request.method == "POST" else 405)
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "recording", "version": "1"}}
    results = {
        "initialize": about | {"protocolVersion": member(request.json, "params", "protocolVersion")},
        "server/discover": about | {"supportedVersions": _MCP_VERSIONS},
        "tools/list": listing,
        "ping": {},
    }
    if method not in results:
        return Message(b"").with_json({"jsonrpc": "2.0", "id": request.json["id"], "error": _UNKNOWN_METHOD})
    fresh = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return Message(b"").with_json(_answer(request, fresh | results[method]))


def _tools_of(world: World, upstream: str) -> list[dict[str, Any]]:
    """A trace seldom says which server had a tool. The first to be asked lists all that the program has no code for."""
    schemas = schemas_of(world.recording)
    homes = {each.name: each.upstream for each in world.recording.calls}
    is_first = world.first_to_list.setdefault("mcp", upstream) == upstream
    return [
        {"name": name, "inputSchema": {"type": "object"} | {k: v for k, v in schema.items() if k != "description"}}
        | {"description": f"{schema.get('description') or ''}{GUESSED}"}
        for name, schema in schemas.items()
        if homes.get(name) == upstream or (is_first and not homes.get(name) and not world.is_in_program(name))
    ]


def schemas_of(recording: Recording) -> dict[str, dict[str, Any]]:
    """Of each tool that was offered or called. Where the trace has no definition, its arguments give one."""
    seen: dict[str, dict[str, Any]] = {}
    for call in (*recording.calls, *(recording.reference.calls if recording.reference else ())):
        if call.boundary == "tool" and " /" not in call.name:
            given = call.arguments if isinstance(call.arguments, dict) else {}
            types = {name: {"type": kind} for name, value in given.items() if (kind := _JSON_TYPES.get(type(value)))}
            seen.setdefault(call.name, {"properties": {}})["properties"] |= types
    return seen | {name: dict(schema) for name, schema in recording.tools.items() if schema or name not in seen}


def _card(name: str, url: str) -> dict[str, Any]:
    """For clients of A2A 1.0 and of 0.3."""
    interface = {"url": f"{url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    modes = {"defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]}
    about = {"name": name, "description": name, "version": "1", "capabilities": {"streaming": True}, "skills": []}
    return about | modes | {"supportedInterfaces": [interface], "url": f"{url}/", "preferredTransport": "JSONRPC"}


def _answer(request: Message, result: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request.json.get("id"), "result": result}
