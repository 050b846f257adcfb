"""Exports from real systems."""

import json
from collections import Counter

import duckdb
import pytest

from chaostrace.traces.files import read_spans
from chaostrace.traces.importing import import_files
from chaostrace.traces.store import TraceStore
from chaostrace.traces.trace import group_traces
from support import OUTSIDE_DATA

MANIFEST = json.loads((OUTSIDE_DATA / "traces" / "manifest.json").read_text("utf-8")) if OUTSIDE_DATA.is_dir() else []
# The manifest goes by Langfuse's type, which is SPAN for the one tool call that BeeAI's own attributes record.
UNCOUNTED_TOOLS = {"langfuse-ui/beeai-2025-08-01.json": 1}

pytestmark = pytest.mark.skipif(not OUTSIDE_DATA.is_dir(), reason="the shared data is absent")


@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["file"])
def test_counts_match_the_manifest(entry):
    traces = group_traces(read_spans([OUTSIDE_DATA / "traces" / entry["file"]]))
    spans = [span for trace in traces for span in trace.spans]
    kinds = Counter(span.kind for span in spans)
    assert (len(traces), len(spans)) == (entry["traces"], entry["spans"])
    assert sum(span.is_error for span in spans) == entry["error_spans"]
    assert kinds["llm"] == entry["llm_spans"]
    assert kinds["tool"] == entry["tool_spans"] + UNCOUNTED_TOOLS.get(entry["file"], 0)
    assert all(span.component for span in spans if span.kind in ("llm", "tool"))


def test_the_whole_folder_imports(tmp_path):
    store = TraceStore(tmp_path)
    result = import_files(store, [OUTSIDE_DATA / "traces"])
    summaries = store.summaries()
    assert result.files == len(MANIFEST)
    assert result.traces == len(summaries) == sum(entry["traces"] for entry in MANIFEST)
    assert result.new_spans == sum(entry["spans"] for entry in MANIFEST)
    assert sum(summary.errors for summary in summaries) == sum(entry["error_spans"] for entry in MANIFEST)


def test_every_retail_label_points_to_an_imported_span(tmp_path):
    store = TraceStore(tmp_path)
    result = import_files(store, [OUTSIDE_DATA / "retail"])
    labels = [json.loads(line) for line in (OUTSIDE_DATA / "retail" / "labels.jsonl").read_text("utf-8").splitlines()]
    with duckdb.connect(store.path, read_only=True) as db:
        tools = set(db.execute("SELECT trace_id, span_id FROM spans WHERE kind = 'tool'").fetchall())
    labelled = {(label["trace_id"], label["span_id"]) for label in labels if label["span_id"]}
    assert (result.files, result.traces, len(labelled)) == (2, 36 + 252, 6 * 36)
    assert labelled <= tools
