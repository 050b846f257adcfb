"""Helpers shared by the tests."""

import asyncio
from contextlib import asynccontextmanager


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
