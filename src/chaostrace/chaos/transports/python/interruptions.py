"""The `Stall` and `Drop` steps for a decorated function, where there is no real connection."""

import asyncio
import threading
from typing import NoReturn

from chaostrace.chaos.driver import connection_reset
from chaostrace.chaos.run import DeadlinePassed
from chaostrace.faults.base import Stall


class AsyncLocal:
    async def stall(self, step: Stall) -> NoReturn:
        await asyncio.sleep(float("inf") if step.timeout_seconds is None else step.timeout_seconds)
        raise TimeoutError("timed out")

    def drop(self) -> NoReturn:
        raise connection_reset()


class BlockingLocal:
    over: threading.Event

    def stall(self, step: Stall) -> NoReturn:
        if self.over.wait(step.timeout_seconds):
            raise DeadlinePassed
        raise TimeoutError("timed out")

    def drop(self) -> NoReturn:
        raise connection_reset()
