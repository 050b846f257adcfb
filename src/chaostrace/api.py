"""Golden and faulted runs, from Python."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from chaostrace.chaos.plan_file import PlanFile, load_plan, plan_from
from chaostrace.errors import ChaostraceError
from chaostrace.runner.experiment import Options, run_pair
from chaostrace.runner.results import Result
from chaostrace.runner.subjects.function import Awaiter, Function
from chaostrace.runner.subjects.program import Program

PathLike = str | os.PathLike[str]
PlanLike = PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A plan's file, a mapping with its keys, one rule, or a list of rules."""
SubjectLike = Callable[[], Any] | Sequence[PathLike]


def run(
    subject: SubjectLike,
    plan: PlanLike,
    *,
    repeat: int = 1,
    record: PathLike | None = None,
    replay: PathLike | None = None,
    live: bool = False,
    store: PathLike | None = None,
) -> Result:
    """Run `subject` once with no fault, and then under the plan.

    `subject` is a function of no arguments, sync or async, or a command as a list. A function's output is what it
    returns. The other arguments are the flags of `chaostrace run`, but nothing is stored unless `store` is given.
    """
    # All runs share one event loop, since an async client is tied to the loop that it first ran on.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def awaiter(work: Coroutine[Any, Any, Any]) -> Any:
        if _is_in_event_loop():
            work.close()
            raise _Misuse
        return runner.run(work)

    try:
        return _run(plan, subject, awaiter, repeat, record, replay, live, store)
    except _Misuse:
        raise ChaostraceError("inside an event loop, an async function needs `await run_async(...)`") from None
    finally:
        runner.close()


async def run_async(
    subject: SubjectLike,
    plan: PlanLike,
    *,
    repeat: int = 1,
    record: PathLike | None = None,
    replay: PathLike | None = None,
    live: bool = False,
    store: PathLike | None = None,
) -> Result:
    """As `run`. An async function runs on the caller's event loop, and a sync one in a thread."""
    loop = asyncio.get_running_loop()
    abandoned = False
    under_way: list[Any] = []

    def awaiter(work: Coroutine[Any, Any, Any]) -> Any:
        if abandoned:
            work.close()
            raise _Misuse
        under_way[:] = [asyncio.run_coroutine_threadsafe(work, loop)]
        return under_way[0].result()

    # Use a thread of our own. The function may need the loop's default pool, which concurrent runs would fill.
    pool = ThreadPoolExecutor(1)
    try:
        return await loop.run_in_executor(
            pool, copy_context().run, _run, plan, subject, awaiter, repeat, record, replay, live, store
        )
    finally:
        abandoned = True
        for future in under_way:
            future.cancel()
        pool.shutdown(wait=False)


class _Misuse(BaseException):
    """A mistake in how we were called, which ends the experiment.

    An ordinary exception would be taken for a failure of the function under test.
    """


def as_plan(plan: PlanLike) -> tuple[PlanFile, Path | None]:
    if isinstance(plan, str | os.PathLike):
        return load_plan(Path(plan)), Path(plan)
    if isinstance(plan, Mapping):
        return plan_from({"rules": [plan]} if "fault" in plan else plan), None
    return plan_from({"rules": plan}), None


def _run(
    plan: PlanLike,
    subject: SubjectLike,
    awaiter: Awaiter,
    repeat: int,
    record: PathLike | None,
    replay: PathLike | None,
    live: bool,
    store: PathLike | None,
) -> Result:
    if not callable(subject) and (not isinstance(subject, list | tuple) or not subject):
        raise ChaostraceError(
            f"the subject must be a function of no arguments, or a command as a list, not a {type(subject).__name__}. "
            "To pass arguments, use `lambda: agent(question)`"
        )
    if repeat < 1:
        raise ChaostraceError(f"repeat must be 1 or more, not {repeat}")
    loaded, path = as_plan(plan)
    kept, recorded, replayed = (None if each is None else Path(each) for each in (store, record, replay))
    what = Function(subject, awaiter) if callable(subject) else Program([os.fspath(word) for word in subject])
    return run_pair(loaded, what, Options(path, kept, recorded, replayed, live), repeat)


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
