"""The clock of an untidy run."""

import asyncio
import math

import pytest

from chaostrace.apps.untidy.clock import Clock

ROOT = 1


@pytest.fixture
def clock():
    clock = Clock(0)
    clock.opened(ROOT, None, "root")
    return clock


async def call(clock, span_id, seconds, turns=1):
    clock.opened(span_id, ROOT, f"call {span_id}")
    for _ in range(turns):
        await asyncio.sleep(0)
    clock.wait(span_id, seconds)
    return clock.closed(span_id)


@pytest.mark.parametrize("turns", [(1, 9), (9, 1)])
async def test_branches_run_side_by_side_whichever_really_ends_first(clock, turns):
    async def two_steps():
        await call(clock, 2, 10, turns[0])
        return await call(clock, 3, 10)

    (second_start, _), (start, _) = await asyncio.gather(two_steps(), call(clock, 4, 15, turns[1]))
    assert (second_start - start) / 1e9 == pytest.approx(10, abs=0.1)
    await call(clock, 5, 100)
    assert clock.seconds_into(ROOT) == pytest.approx(120, abs=0.1)


@pytest.mark.parametrize("seconds", [50, math.inf])
def test_a_wait_ends_at_the_first_deadline_above_it(clock, seconds):
    expired = []
    clock.set_deadline(ROOT, 30, lambda: expired.append("outer"))
    clock.opened(2, ROOT, "call")
    clock.set_deadline(2, 40, lambda: expired.append("inner"))
    assert clock.wait(2, 20)
    assert not clock.wait(2, seconds)
    assert (expired, clock.seconds_into(ROOT)) == (["outer"], pytest.approx(30))


def test_work_that_outlives_its_caller_adds_nothing_to_it(clock):
    clock.opened(2, ROOT, "delegation")
    clock.opened(3, 2, "callee")
    clock.closed(2)
    clock.wait(3, 100)
    assert clock.seconds_into(ROOT) < 1
