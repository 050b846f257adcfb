import http.client
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from resilience.commands import (
    collecting,
    deliver,
    disk_full_at,
    ended,
    post,
    started,
    stored,
    wait_until,
    whole,
    write_traces,
)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 0)])
def test_every_acknowledged_span_outlives_a_stop_under_load(tmp_path, stop, code):
    numbers, acknowledged = itertools.count(), []

    def send_until_cut_off(url):
        with suppress(OSError, http.client.HTTPException):
            for number in numbers:
                if post(url, [number]) == 200:
                    acknowledged.append(number)

    with ThreadPoolExecutor(4) as pool, collecting(tmp_path) as (process, url):
        senders = [pool.submit(send_until_cut_off, url) for _ in range(4)]
        wait_until(lambda: len(acknowledged) >= 12)
        assert ended(process, stop)[0] == code
        for sender in senders:
            sender.result()
    sent = range(next(numbers))
    assert whole(acknowledged).items() <= stored(tmp_path).items() <= whole(sent).items()
    with collecting(tmp_path) as (_, url):
        deliver(url, sent)
    assert stored(tmp_path) == whole(sent)


def test_a_full_disk_gets_503_and_costs_nothing_that_was_acknowledged(tmp_path):
    with collecting(tmp_path, disk_full_at(1_500_000)) as (_, url):
        # Checkpoints fail first, while the log still takes commits. Then the log is full too.
        statuses = [post(url, [number], name_bytes=1500) for number in range(12)]
    assert (statuses[0], statuses[-1], set(statuses)) == (200, 503, {200, 503})
    acknowledged = [number for number, status in enumerate(statuses) if status == 200]
    assert whole(acknowledged).items() <= stored(tmp_path).items() <= whole(range(12)).items()
    with collecting(tmp_path) as (_, url):
        deliver(url, range(12))
    assert stored(tmp_path) == whole(range(12))


def test_a_burst_of_100_000_spans_and_an_import_share_a_store(tmp_path):
    file = write_traces(tmp_path / "spans.jsonl", range(990, 1010))
    with collecting(tmp_path) as (_, url), ThreadPoolExecutor(16) as pool:
        batches = pool.map(lambda first: deliver(url, range(first, first + 10)), range(0, 1000, 10))
        with started("import", file, "--store", tmp_path) as importer:
            code, _, err = ended(importer)
        assert (code, err, len(list(batches))) == (0, "", 100)
    assert stored(tmp_path) == whole(range(1010))
