import asyncio
import itertools
import json
import threading
from functools import partial

import aiohttp
import duckdb
import pytest

from chaostrace.errors import StoreError
from chaostrace.traces.collector import collect
from chaostrace.traces.store import TraceStore
from traces.samples import otlp, otlp_spans, python_process

# Reads until it has seen the store grow several times, which can only happen while the stream goes on.
READER = """
import json, pathlib, sys, time
from chaostrace.traces.store import TraceStore
store, seen = TraceStore(pathlib.Path(sys.argv[1])), set()
print("ready")
while len(seen) < 5:
    seen.add(len(store.summaries()))
    time.sleep(0.05)
print(json.dumps(sorted(seen)))
"""


class WatchedStore(TraceStore):
    """Notes each write of spans, which waits for `may_write` and then raises `failure`, if there is one."""

    def __init__(self, directory):
        super().__init__(directory)
        self.writes = []
        self.failure = None
        self.writing, self.may_write = threading.Event(), threading.Event()
        self.may_write.set()

    def add(self, spans):
        if spans:
            self.writes.append(len(spans))
            self.writing.set()
            assert self.may_write.wait(30)
            if self.failure:
                raise self.failure
        return super().add(spans)


async def export(client, url, number):
    async with client.post(url, json=otlp(otlp_spans(f"{number:032x}"))) as response:
        return response.status


async def test_acknowledges_only_after_the_commit_and_fills_in_agents(tmp_path):
    store = WatchedStore(tmp_path)
    store.may_write.clear()
    async with collect(store, port=0) as url, aiohttp.ClientSession() as client:
        request = asyncio.create_task(export(client, url, 1))
        assert await asyncio.to_thread(store.writing.wait, 30)
        async with client.post(url, json={}) as response:
            assert (response.status, request.done()) == (200, False)
        store.may_write.set()
        assert await request == 200
        with duckdb.connect(store.path, read_only=True) as db:
            assert db.execute("SELECT agent FROM spans").fetchall() == [("planner",)] * 2


async def test_concurrent_requests_share_writes(tmp_path):
    store = WatchedStore(tmp_path)
    async with collect(store, port=0) as url, aiohttp.ClientSession() as client:
        statuses = await asyncio.gather(*(export(client, url, number) for number in range(1, 61)))
    assert statuses == [200] * 60
    assert len(store.summaries()) == 60 > 3 * len(store.writes)


async def test_a_failed_write_is_retryable_for_every_request_in_it(tmp_path):
    store = WatchedStore(tmp_path)
    async with collect(store, port=0) as url, aiohttp.ClientSession() as client:
        for store.failure, status in (StoreError("the disk is full"), 503), (None, 200):
            assert await asyncio.gather(*(export(client, url, number) for number in (1, 2, 3))) == [status] * 3
    assert [summary.spans for summary in store.summaries()] == [2] * 3


async def test_an_unusable_store_is_reported_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="cannot use"):
        await collect(TraceStore(tmp_path / "file"), port=0).__aenter__()


async def test_another_process_reads_during_a_sustained_stream(tmp_path):
    store, numbers, statuses = TraceStore(tmp_path), itertools.count(1), []

    async def stream():
        while reader.poll() is None:
            statuses.append(await export(client, url, next(numbers)))

    async with collect(store, port=0) as url, aiohttp.ClientSession() as client:
        with python_process(READER, tmp_path) as reader:
            await asyncio.gather(*(stream() for _ in range(8)))
            assert len(json.loads(reader.stdout.read())) == 5
    assert statuses == [200] * len(store.summaries())


READ_ONLY = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print('open'); sys.stdin.readline()"


async def test_a_reader_costs_no_span_and_makes_none_be_refused(tmp_path):
    store, news = TraceStore(tmp_path), asyncio.Queue()
    store.add([])
    tell = partial(asyncio.get_running_loop().call_soon_threadsafe, news.put_nowait)
    with python_process(READ_ONLY, store.path) as reader:
        async with collect(store, port=0, tell=tell) as url, aiohttp.ClientSession() as client:
            assert [await export(client, url, number) for number in (1, 2, 2)] == [200] * 3
            assert "Spans wait in" in await news.get()
            assert len(store.load([f"{2:032x}"])[f"{2:032x}"]) == 2
            reader.stdin.close()
            assert "now in the store" in await asyncio.wait_for(news.get(), 60)
    with duckdb.connect(store.path, read_only=True) as db:
        assert db.execute("SELECT count(*) FROM spans").fetchall() == [(4,)]


async def test_spans_wait_up_to_a_limit_and_outlast_the_collector(tmp_path, monkeypatch):
    monkeypatch.setattr("chaostrace.traces.inbox.MAX_BYTES", 1)
    store, news = TraceStore(tmp_path), []
    store.add([])
    with python_process(READ_ONLY, store.path):
        async with collect(store, port=0, tell=news.append) as url, aiohttp.ClientSession() as client:
            assert [await export(client, url, number) for number in (1, 2)] == [200, 503]
    assert [each.split()[:2] for each in news] == [["Another", "program"], ["Refusing", "spans:"], ["2", "spans"]]
    assert [summary.spans for summary in store.summaries()] == [2]
