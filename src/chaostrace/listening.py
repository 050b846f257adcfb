"""Starts an HTTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from chaostrace.errors import ChaostraceError


@asynccontextmanager
async def listen(runner: web.AppRunner, host: str, port: int) -> AsyncIterator[str]:
    """Serve until the block ends, and yield the server's origin."""
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, OverflowError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ChaostraceError(
                f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host"
            ) from error
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
