import json

import duckdb
import pytest

from chaostrace.traces import importing
from chaostrace.traces.files import TraceFileError
from chaostrace.traces.importing import ImportResult, import_files
from chaostrace.traces.store import TraceStore
from traces.samples import jaeger, otlp, otlp_spans


@pytest.fixture
def store(tmp_path):
    return TraceStore(tmp_path / "store")


@pytest.fixture
def folder(tmp_path):
    """Three traces, with the tool spans in one file and their parents in another."""
    folder = tmp_path / "exports"
    folder.mkdir()
    for name, index in ("a.jsonl", 1), ("b.jsonl", 0):
        (folder / name).write_text("\n".join(json.dumps(otlp([otlp_spans(digit * 32)[index]])) for digit in "1231"))
    return folder


def test_importing_twice_adds_nothing(store, folder):
    (folder / "README").write_text("Exports")
    skipped = []
    assert import_files(store, [folder], lambda path, reason: skipped.append(path.name)) == ImportResult(2, 3, 6, 6)
    assert import_files(store, [folder]) == ImportResult(2, 3, 6, 0)
    assert skipped == ["README"]


def test_agents_come_from_parents_in_other_files_whatever_the_transaction_size(store, folder, monkeypatch):
    monkeypatch.setattr(importing, "_TRANSACTION_BYTES", 1)
    assert import_files(store, [folder]) == ImportResult(2, 3, 6, 6)
    with duckdb.connect(store.path, read_only=True) as db:
        rows = db.execute("SELECT agent, component, output FROM spans WHERE kind = 'tool'").fetchall()
    assert rows == [("planner", "weather", "no route")] * 3


def test_a_malformed_file_leaves_the_store_as_it_was(store, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_TRANSACTION_BYTES", 1)
    (tmp_path / "good.json").write_text(json.dumps(jaeger()))
    import_files(store, [tmp_path / "good.json"])
    before = store.summaries()
    with (folder / "b.jsonl").open("a") as file:
        file.write('\n{"resourceSpans": [')
    with pytest.raises(TraceFileError, match=r"b\.jsonl: line 5"):
        import_files(store, [folder])
    assert store.summaries() == before
