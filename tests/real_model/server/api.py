"""The HTTP routes, and the queue in front of the model."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from chat import complete
from engine import AbandonedError, Engine
from protocol import ApiError, ChatRequest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


def create_app(engine: Engine, name: str) -> Starlette:
    """Serve `engine` as the model `name`, one request at a time in order of arrival."""
    queue = ThreadPoolExecutor(max_workers=1)

    async def models(_: Request) -> Response:
        model = {"id": name, "object": "model", "created": 0, "owned_by": "HuggingFaceTB"}
        return JSONResponse({"object": "list", "data": [model]})

    async def completions(http: Request) -> Response:
        request = _parse(await http.body(), name)
        # Otherwise a client that times out and retries would wait behind its own dead requests.
        abandoned = threading.Event()
        watcher = asyncio.create_task(_watch_for_disconnect(http, abandoned))
        try:
            return JSONResponse(await asyncio.wrap_future(queue.submit(complete, engine, request, abandoned)))
        except AbandonedError:
            return Response(status_code=499)
        finally:
            abandoned.set()
            watcher.cancel()

    return Starlette(
        routes=[Route("/v1/models", models), Route("/v1/chat/completions", completions, methods=["POST"])],
        exception_handlers={ApiError: _refuse},
    )


def _parse(body: bytes, name: str) -> ChatRequest:
    try:
        request = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        param = ".".join(map(str, first["loc"])) or None
        raise ApiError(f"{param or 'The body'} is {first['input']!r:.80}. {first['msg']}.", param=param) from error
    if request.model != name:
        message = f"The model {request.model!r} is not served here. Ask for {name!r}."
        raise ApiError(message, param="model", code="model_not_found", status=404)
    return request


async def _watch_for_disconnect(http: Request, abandoned: threading.Event) -> None:
    await http.receive()  # After the body, the only message left is the disconnect.
    abandoned.set()


async def _refuse(_: Request, error: ApiError) -> Response:
    return JSONResponse(error.body, error.status)
