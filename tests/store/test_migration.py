import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from chaostrace.errors import StoreError
from chaostrace.store import migration
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Benchmark

RELEASED = Path(__file__).parents[1] / "released"


def released(version, folder):
    shutil.unpack_archive(RELEASED / f"version_{version}.tar.xz", folder, filter="data")
    return Ledger(folder / "store")


@pytest.fixture
def ledger(tmp_path):
    return released(1, tmp_path)


def on_disk(ledger):
    with closing(sqlite3.connect(ledger.path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def read(ledger):
    return list(ledger.attempts(Benchmark())), ledger.experiments()


def key_paths(value, path=""):
    if isinstance(value, list):
        return {each for item in value for each in key_paths(item, path)} | {path}
    if not isinstance(value, dict) or path.endswith(("rules", "calls")):
        return {path}
    return {each for key, item in value.items() for each in key_paths(item, f"{path}.{key}")} | {path}


def test_an_injection_of_the_first_release_gains_what_it_did_not_record(ledger):
    injections = [each for attempt in ledger.attempts(Benchmark()) for each in attempt.injections]
    assert [(each.operator, each.executed, each.via) for each in injections] == [("crash", True, "wire")] * 2
    assert on_disk(ledger)[0] == 2


def test_results_of_both_releases_come_out_with_the_same_keys(tmp_path):
    first, second = (
        set().union(*(key_paths(json.loads(each.record)) for each in released(n, tmp_path / str(n)).experiments()))
        for n in (1, 2)
    )
    # The first release had no suites.
    assert {path for path in second - first if not path.startswith(".cases.")} == set()


@pytest.mark.parametrize("version", [1, 2])
def test_a_current_result_passes_unchanged(tmp_path, version):
    results = [json.loads(each.record) for each in released(version, tmp_path).experiments()]
    assert [migration.upgraded_result(result) for result in results] == results


KILLED_MIDWAY = """
import os, pathlib, signal, sys
from chaostrace.store import ledger, migration
migration.upgraded_result = lambda result: os.kill(os.getpid(), signal.SIGKILL)
ledger.Ledger(pathlib.Path(sys.argv[1])).benchmarks()
"""


def test_a_kill_midway_leaves_the_old_ledger_as_it_was(ledger, tmp_path):
    before = on_disk(ledger)
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, ledger.path.parent]).returncode == -signal.SIGKILL
    assert on_disk(ledger) == before
    assert read(ledger) == read(released(1, tmp_path / "other"))


def test_several_commands_may_open_an_old_ledger_at_once(ledger, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, [ledger] * 8)) == [read(released(1, tmp_path / "other"))] * 8


def test_a_read_only_ledger_is_read_in_the_current_format_and_refuses_writes(ledger, tmp_path, monkeypatch):
    expected, before, connect = read(released(1, tmp_path / "other")), ledger.path.read_bytes(), sqlite3.connect

    def read_only(path, **options):
        """As SQLite opens a file that may not be written. Permissions alone would not stop root."""
        return connect(f"{path}?mode=ro" if path == ledger.path.as_uri() else path, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert read(ledger) == expected
    with pytest.raises(StoreError, match="readonly"):
        ledger.begin(Benchmark(seed=1))
    assert ledger.path.read_bytes() == before


def test_a_newer_ledger_is_refused_and_left_alone(ledger):
    with closing(sqlite3.connect(ledger.path)) as db:
        db.execute(f"PRAGMA user_version = {migration.FORMAT_VERSION + 1}")
    before = ledger.path.read_bytes()
    with pytest.raises(StoreError, match="Upgrade chaostrace"):
        ledger.benchmarks()
    assert ledger.path.read_bytes() == before


def test_a_missing_ledger_reads_as_empty_and_is_not_made_by_it(tmp_path):
    assert read(Ledger(tmp_path)) == ([], [])
    with pytest.raises(StoreError):
        Ledger(tmp_path).expect(["a"])
    assert list(tmp_path.iterdir()) == []
