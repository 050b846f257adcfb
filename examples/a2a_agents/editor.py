"""The agent that delegates. It serves one request of its own and exits, so that a run has an end and an output."""

import asyncio
import os
import socket
import sys

from protocol import agent_server, send

CHECK_RESULT = "--check-result" in sys.argv
ATTEMPTS = 3


async def edit(topic):
    """Makes a newsletter on a topic."""
    for _ in range(ATTEMPTS):
        paragraph = await send(os.environ["WRITER_URL"], topic)
        # The fix. A task can be `completed` and hold nothing.
        if CHECK_RESULT and not paragraph:
            continue
        return f"Newsletter: {paragraph}"
    raise RuntimeError(f"the writer returned nothing {ATTEMPTS} times")


async def main():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = agent_server("editor", edit, port)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            print(await send(f"http://127.0.0.1:{port}", "tea"))
        finally:
            server.should_exit = True
            await serving


asyncio.run(main())
