import random
import time

import pytest

from chaostrace.traces.span import Span
from chaostrace.traces.store import TraceStore

DAY_NS = 86_400 * 10**9


@pytest.fixture
def store(tmp_path):
    """Five traces of a megabyte each, named for their age in days, and a transcript, which has no real times."""
    store, now_ns, rng = TraceStore(tmp_path / ".chaostrace"), time.time_ns(), random.Random(0)
    ends = {str(days): now_ns - days * DAY_NS for days in (20, 1, 40, 10, 30)}
    store.add(Span(name, "1", None, "run", end, end, input=rng.randbytes(10**6).hex()) for name, end in ends.items())
    store.add([Span("transcript", "1", None, "run", 1, 2)])
    return store


def left(store):
    return {summary.trace_id for summary in store.summaries()}


def test_by_age_with_a_dry_run_first(cli, store):
    before = store.path.read_bytes()
    assert "Would delete 3 traces" in cli("prune", "--older-than", "2w", "--dry-run").out
    assert store.path.read_bytes() == before
    assert cli("prune", "--older-than", "2w", "--json").json["bytes_after"] == store.disk_bytes() < len(before) - 2.5e6
    assert left(store) == {"1", "10", "transcript"}


def test_by_size_the_oldest_go_first(cli, store):
    assert not cli("prune", "--max-size", "4MB", "--json").json["over_size"]
    assert store.disk_bytes() <= 4e6
    assert {"1", "transcript"} <= left(store) <= {"1", "10", "20", "transcript"}
    assert "cannot be brought under 1kB" in cli("prune", "--max-size", "1kB").out


@pytest.mark.parametrize("flags", [(), ("--older-than", "30"), ("--max-size", "-1GB"), ("--older-than", "3 months")])
def test_an_unclear_request_deletes_nothing(cli, store, flags):
    assert cli("prune", *flags).refusal
    assert len(left(store)) == 6
