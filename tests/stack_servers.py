"""A stack that shares nothing with the sample applications: a scripted model, an MCP shop and an A2A writer."""

import asyncio
import json
import socket
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from mcp.server.mcpserver import MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

CONTEXT_CHARACTERS = 100_000


@contextmanager
def served(make_app, **options):
    """Serve `make_app(origin)` on loopback in a thread, and yield the origin."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f"{'https' if options else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(make_app(origin), log_config=None, timeout_graceful_shutdown=1, **options)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()


@dataclass
class Model:
    """Speaks all three APIs. Offered tools, it asks for the first; handed a result, it repeats it in a sentence."""

    url: str = ""
    requests: list = field(default_factory=list)
    pause_seconds: float = 0
    """Before each event of a stream."""

    def app(self, origin):
        self.url = f"{origin}/v1"
        writers = {"chat/completions": _chat, "responses": _responses, "messages": _messages}

        async def answer(request):
            body = await request.json()
            self.requests.append(body)
            if len(json.dumps(body)) > CONTEXT_CHARACTERS:
                message = "This model's maximum context length is 25000 tokens."
                return JSONResponse({"error": {"message": message, "code": "context_length_exceeded"}}, 400)
            whole, events = writers[request.path_params["api"]](body, *_decide(body))
            if not body.get("stream"):
                await asyncio.sleep(self.pause_seconds)
                return JSONResponse(whole)
            return StreamingResponse(self._stream(events), media_type="text/event-stream")

        return Starlette(routes=[Route("/v1/{api:path}", answer, methods=["POST"])])

    async def _stream(self, events):
        for event in events:
            await asyncio.sleep(self.pause_seconds)
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            yield f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


def _decide(body):
    """The reply's words, or else a tool call as its id, name and arguments."""
    items = body.get("messages") or body["input"]
    last = {"content": items} if isinstance(items, str) else items[-1]
    said = last.get("output", last.get("content"))
    is_result = last.get("role") == "tool" or "output" in last
    if isinstance(said, list):
        is_result, said = said[0]["type"] == "tool_result", said[0].get("content", said[0].get("text"))
    if body.get("tools") and not is_result:
        tool = body["tools"][0]
        return [], (f"call_{uuid.uuid4().hex[:24]}", tool.get("function", tool)["name"], '{"item": "tea"}')
    text = f"The tool says {said} and that is all." if is_result else f"You said {said} in {len(items)} messages."
    return [f"{word} " for word in text.split(" ")[:-1]] + text.split(" ")[-1:], None


def _chat(body, words, call):
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": len(words) + 5, "total_tokens": 0}
    calls = call and [{"id": call[0], "type": "function", "function": {"name": call[1], "arguments": call[2]}}]
    ending = "tool_calls" if call else "stop"
    message = {"role": "assistant", "content": "".join(words) or None, "tool_calls": calls}
    deltas = [{"role": "assistant"}, *({"content": word} for word in words)]
    deltas += [{"tool_calls": [calls[0] | {"index": 0}]}] if call else []
    chunk = head | {"object": "chat.completion.chunk"}
    return (
        head
        | {"object": "chat.completion", "usage": usage}
        | {"choices": [{"index": 0, "message": message, "finish_reason": ending}]},
        [
            *(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}], "usage": usage},
            "[DONE]",
        ],
    )


def _responses(body, words, call):
    part = {"type": "output_text", "text": "".join(words), "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    if call:
        item = {"id": "fc_1", "type": "function_call", "call_id": call[0], "name": call[1], "arguments": call[2]}
    usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": len(words) + 5, "total_tokens": 0}
    whole = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "status": "completed"}
    whole |= {"output": [item], "usage": usage, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | ({} if call else {"content": []})},
        *([] if call else [{"type": "response.content_part.added", **place, "part": part | {"text": ""}}]),
        *({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []} for word in words),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _messages(body, words, call):
    block, empty = {"type": "text", "text": "".join(words)}, {"text": ""}
    deltas = [{"type": "text_delta", "text": word} for word in words]
    if call:
        block, empty = {"type": "tool_use", "id": call[0], "name": call[1], "input": json.loads(call[2])}, {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in (call[2][:5], call[2][5:])]
    usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": len(words) + 5}
    ending = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    return whole | {"content": [block]} | ending, [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}},
        {"type": "message_stop"},
    ]


@dataclass
class Shop:
    url: str = ""
    charges: list = field(default_factory=list)

    def server(self):
        server = MCPServer("shop", log_level=None)

        @server.tool()
        def get_price(item: str) -> str:
            return json.dumps({"item": item, "euros": 42})

        @server.tool()
        def charge_card(euros: int) -> str:
            self.charges.append(euros)
            return f"charged {euros} euros"

        return server

    def app(self, origin):
        self.url = f"{origin}/mcp"
        return self.server().streamable_http_app()


@dataclass
class Writer(AgentExecutor):
    """Speaks A2A 1.0 and 0.3. Its card offers `version` alone, which is how a client is made to use it."""

    version: str = "1.0"
    name: str = "writer"
    url: str = ""
    messages: list = field(default_factory=list)
    work_seconds: float = 0

    def app(self, origin):
        self.url = origin
        card = AgentCard(
            name=self.name,
            description="Writes",
            version="1",
            supported_interfaces=[
                AgentInterface(url=f"{origin}/rpc", protocol_binding="JSONRPC", protocol_version=self.version)
            ],
            capabilities=AgentCapabilities(streaming=True),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)]
        return Starlette(routes=routes)

    async def execute(self, context, event_queue):
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        self.messages.append(context.get_user_input())
        await asyncio.sleep(self.work_seconds)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.add_artifact([new_text_part(f"The {self.name} wrote about {context.get_user_input()}.")])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


if __name__ == "__main__":
    Shop().server().run()
