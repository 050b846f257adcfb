"""The one loop of the commands that stay up until they are told to stop."""

import asyncio
import gc
import os
import signal
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))

_OBJECTS_PER_COLLECTION = 10_000

Server = AbstractAsyncContextManager["asyncio.Future[int] | None"]
"""It serves while it is entered. One that can end by itself yields its exit code to come."""


def serve_until_stopped(server: Server) -> int:
    """Return the exit code. No signal cuts the server's own shutdown short, since that is where it saves its work."""

    async def serve() -> int:
        loop = asyncio.get_running_loop()
        stopped: asyncio.Future[int] = loop.create_future()

        def stop() -> None:
            _discard_lost_output()
            if not stopped.done():
                stopped.set_result(0)

        for number in STOP_SIGNALS:
            is_under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            if not is_under_nohup:
                with suppress(NotImplementedError):  # Windows has only KeyboardInterrupt.
                    loop.add_signal_handler(number, stop)
        async with server as ending:
            collect_garbage_seldom()
            await asyncio.wait([stopped, ending or stopped], return_when=asyncio.FIRST_COMPLETED)
            return ending.result() if ending and ending.done() else 0

    return asyncio.run(serve())


def collect_garbage_seldom() -> None:
    """The collector would look through all that was imported, and through each call that waits to be stored."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _discard_lost_output() -> None:
    """Once the terminal has been closed, printing to it raises."""
    for descriptor in 1, 2:
        try:
            os.write(descriptor, b"")
        except OSError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), descriptor)
