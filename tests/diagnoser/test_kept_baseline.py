"""What is learnt from a large baseline is kept in the store, and is never stale."""

import json
import os
import pickle

import pytest

import chaostrace
from chaostrace.detectors import baseline as baselines
from chaostrace.detectors import shelf
from chaostrace.detectors.evidence.normal import Normal
from chaostrace.diagnoser.judge import Method, open_judge
from chaostrace.traces.files import read_spans
from chaostrace.traces.trace import group_traces


def run(number, result):
    attributes = {"operation.name": "execute_tool", "tool.name": "get_rate", "tool.call.result": result}
    span = {
        "traceId": f"{number:032x}",
        "spanId": f"{number:016x}",
        "name": "execute_tool get_rate",
        "startTimeUnixNano": "1000",
        "endTimeUnixNano": "2000",
        "attributes": [{"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in attributes.items()],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n"


class Folder:
    def __init__(self, path):
        self.clean, self.case, self.store = path / "clean", path / "case.json", path / "store"
        self.clean.mkdir()
        self.case.write_text(run(999, '{"cost": 5}'))
        self.write("a.jsonl", "rate", range(1, 41))
        self.lessons = 0

    def write(self, name, key, numbers):
        (self.clean / name).write_text("".join(run(number, json.dumps({key: 5})) for number in numbers))

    def faults(self):
        (diagnosis,) = chaostrace.diagnose(self.case, baseline=self.clean, store=self.store)
        return [finding.fault for finding in diagnosis.findings]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    made, learn = Folder(tmp_path), Normal.of

    def counted(*arguments):
        made.lessons += 1
        return learn(*arguments)

    monkeypatch.setattr(baselines, "_SPANS_WORTH_KEEPING", 10)
    monkeypatch.setattr(Normal, "of", counted)
    return made


def test_the_same_baseline_is_learnt_once(folder):
    assert folder.faults() == folder.faults() == ["output_corruption"]
    assert folder.lessons == 1


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(folder):
    file = folder.clean / "a.jsonl"
    before, _ = file.stat(), folder.faults()
    folder.write("a.jsonl", "cost", range(1, 41))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert folder.faults() == []


def test_a_file_that_comes_or_goes_is_noticed(folder):
    folder.faults()
    folder.write("b.jsonl", "cost", range(41, 81))
    assert folder.faults() == []
    (folder.clean / "b.jsonl").unlink()
    assert folder.faults() == ["output_corruption"]


def test_other_code_or_a_damaged_file_means_learning_again(folder, monkeypatch):
    folder.faults()
    for file in (folder.store / "learnt").glob("*/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert folder.faults() == ["output_corruption"]
    monkeypatch.setattr(shelf, "_code", lambda: b"another version")
    assert folder.faults() == ["output_corruption"]
    assert folder.lessons == 3


def test_a_store_that_cannot_be_written_costs_only_time(folder):
    folder.store.mkdir()
    (folder.store / "learnt").write_text("in the way")
    assert folder.faults() == ["output_corruption"]


def test_only_what_is_learnt_can_be_loaded():
    with pytest.raises(pickle.UnpicklingError, match="is not something that is learnt"):
        shelf.loads(pickle.dumps(os.getcwd))


def test_progress_is_shown_and_a_spawned_worker_gets_the_same_answers(folder):
    shown = []
    traces = group_traces(read_spans([folder.case, folder.clean]))[:3]
    with open_judge(Method(baseline=[folder.clean], progress=lambda *step: shown.append(step)), folder.store) as judge:
        answers = list(map(judge, traces))
        assert list(map(pickle.loads(pickle.dumps(judge)), traces)) == answers
    assert (shown[0][1], shown[-1][1]) == (0, shown[-1][2])
