"""Whatever is exported, in any format, comes back whole."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import duckdb
import pytest

from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces import staging, store
from chaostrace.traces.span import Kind, Role, Span
from chaostrace.traces.store import TraceStore
from support import OUTSIDE_DATA, without_digests

FORMATS = ["otlp", "agentchaosbench", "parquet"]
VALUES = ["", "text", "é\n\0☕", "{}", 0, -1, 2**63, 1.0, 0.1, True, None, [], {}, [1, "a", None], {"a": {"b": [{}]}}]
KEYS = ["plain", "a.b", "error.type", "gen_ai.tool.name", "input.value", "openinference.span.kind", "status", ""]
FAULTS = [
    {"fault": "tool_latency", "component": "b", "span_id": "1" * 16, "agent": "x", "call": 2, "severity": "low"},
    {"fault": "hang", "component": "a", "operator": "stall"},
]
BENCHMARK = Benchmark(seed=7, profile="hard", model="local")


def odd_spans(number, count=12):
    """Their fields need not agree with their attributes, as those of some readers and of --no-content do not."""
    rng = random.Random(number)

    def held():
        return {key: rng.choice(VALUES) for key in rng.sample(KEYS, rng.randrange(4))}

    for index in range(1, count + 1):
        texts = {name: rng.choice([None, "", "a", "null"]) for name in ("agent", "component", "error", "output")}
        start_ns = rng.choice([0, 5, 1_700_000_000_123_456_789])
        yield Span(
            f"{number:032x}",
            f"{index:016x}",
            rng.choice([None, f"{rng.randrange(1, count + 3):016x}"]),
            rng.choice(["", "step", "execute_tool a"]),
            start_ns,
            start_ns + rng.choice([0, 7]),
            kind=rng.choice(get_args(Kind)),
            is_error=rng.random() < 0.3,
            input=f"prompt {number}",
            role=rng.choice(get_args(Role)),
            attributes=held(),
            events=tuple({"name": "e", "time_ns": 3, "attributes": held()} for _ in range(rng.randrange(2))),
            resource=held(),
            scope=rng.choice(["", "lib"]),
            **texts,
        )


@pytest.fixture
def _benchmark(cli):
    """Six tasks, of both splits. Each has a control, a case with two faults, a skipped case and a reference."""
    attempts, numbers = [], iter(range(1, 99))

    def add(task, condition, **more):
        fields = {"app": "shop", "task": f"t{task}", "task_number": task, "prompt": "p", "condition": condition}
        attempts.append(Attempt(**fields | {"trace_id": f"{next(numbers):032x}"} | more))

    for task in 9, 4, 3, 2, 1, 0:
        add(task, "reference")
        add(task, "no_fault", verdict="tolerated")
        add(task, "tool_latency", faults=FAULTS, verdict="failed_silently")
        add(task, "tool_failure", trace_id=None, rejection="never fired")
    add(20, "baseline")
    ids = [int(each.trace_id, 16) for each in attempts if each.trace_id]
    TraceStore(Path("old")).add(span for number in ids for span in odd_spans(number))
    Ledger(Path("old")).begin(BENCHMARK)
    Ledger(Path("old")).add_attempts(BENCHMARK, attempts)


def spans_in(folder):
    return {trace.trace_id: trace.spans for trace in TraceStore(Path(folder)).traces()}


def cases_in(cli, folder):
    return sorted(cli("list", "cases", "--store", folder, "--json").json_lines, key=lambda case: case["trace_id"])


@pytest.mark.usefixtures("_benchmark")
@pytest.mark.parametrize("layout", FORMATS)
def test_a_benchmark_comes_back_with_its_spans_labels_and_card(cli, layout):
    cli("export", "--format", layout, "--out", "set", "--store", "old")
    assert cli("import", "set", "--store", "new", "--json").json["cases"] == 12
    assert spans_in("new") == spans_in("old")
    assert cases_in(cli, "new") == cases_in(cli, "old")
    cli("export", "--format", layout, "--out", "again", "--store", "new")
    cli("export", "--format", layout, "--out", "twin", "--store", "old")
    first, again, twin = (json.loads(Path(each, "card.json").read_text()) for each in ("set", "again", "twin"))
    assert first == twin
    # Only our own layout comes back byte for byte.
    unlike = {} if layout == "otlp" else dict.fromkeys(("digest", "digests", "citation"))
    assert first | unlike == again | unlike


@pytest.mark.usefixtures("_benchmark")
def test_tables_with_no_card_as_earlier_releases_wrote_keep_their_labels_and_splits(cli):
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    Path("set/card.json").unlink()
    cli("import", "set", "--store", "new")
    assert cases_in(cli, "new") == cases_in(cli, "old")
    assert {case["split"] for case in cases_in(cli, "new")} == {"train", "test"}


@pytest.mark.usefixtures("_benchmark")
def test_answers_that_are_held_back_or_wrong_never_become_controls(cli):
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    without_digests("set")
    shutil.move("set/labels.parquet", "all.parquet")
    assert "has no labels.parquet" in cli("import", "set", "--store", "blind").err
    duckdb.execute("COPY (FROM 'all.parquet' WHERE fault = 'no_fault') TO 'set/labels.parquet'")
    assert "6 cases with no line in labels.parquet" in cli("import", "set", "--store", "some").err
    assert len(cases_in(cli, "some")) == 6
    for change, cause in (
        ("'hung' AS fault", "hung"),
        ("NULL AS fault", "column fault"),
        ("1 AS severity", "severity"),
    ):
        duckdb.execute(f"COPY (SELECT * REPLACE ({change}) FROM 'all.parquet') TO 'set/labels.parquet'")
        assert cause in cli("import", "set", "--store", "none").refusal
    assert not Path("none").exists()


@pytest.fixture
def _limit_of_20(monkeypatch):
    for module in staging, store:
        monkeypatch.setattr(module, "MAX_SPANS", 20)
    monkeypatch.setattr(staging, "_PIECE_BYTES", 1000)


def rows(folder):
    with duckdb.connect(f"{folder}/traces.duckdb", read_only=True) as db:
        return db.sql("SELECT * EXCLUDE (stored_ns, agent) FROM span_records ORDER BY trace_id, span_id").fetchall()


@pytest.mark.usefixtures("_limit_of_20")
def test_a_trace_that_grew_past_the_limit_comes_back_with_the_others(cli):
    TraceStore(Path("old")).add([*odd_spans(1), *odd_spans(2, count=50), *odd_spans(3)])
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    assert cli("import", "set", "--store", "new", "--json").json["traces"] == 3
    assert rows("new") == rows("old")


@pytest.mark.usefixtures("_benchmark")
def test_the_traces_beside_a_benchmark_are_exported_apart_from_it(cli):
    TraceStore(Path("old")).add(odd_spans(999))
    cli("export", "--unlabelled", "--out", "others", "--store", "old")
    assert cli("import", "others", "--store", "new", "--json").json["traces"] == 1
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    cli("import", "set", "--store", "new")
    assert rows("new") == rows("old")
    assert "leave out" in cli("export", "--unlabelled", "--seed", 1, "--out", "no", "--store", "old").refusal


@pytest.mark.usefixtures("_benchmark", "_limit_of_20")
def test_a_case_past_the_limit_costs_a_set_only_its_own_label(cli):
    TraceStore(Path("old")).add(odd_spans(2, count=50))
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    assert "stored only as a plain trace" in cli("import", "set", "--store", "new").err
    assert (rows("new"), len(cases_in(cli, "new"))) == (rows("old"), 11)


@pytest.mark.usefixtures("_benchmark")
@pytest.mark.parametrize("layout", FORMATS)
def test_a_credential_that_an_earlier_release_stored_is_not_exported(cli, layout):
    span = replace(next(odd_spans(2)), span_id="f" * 16, output="use sk-proj-Leak0123456789abcdef")
    TraceStore(Path("old")).add([span])
    cli("export", "--format", layout, "--out", "set", "--store", "old")
    written = [path.read_text() for path in Path("set").rglob("*.json")]
    written += duckdb.sql("FROM 'set/spans.parquet'").fetchall() if layout == "parquet" else []
    assert ("Leak" in str(written), str(written).count("use [redacted]") > 0) == (False, True)


def test_a_credential_in_a_sets_question_reaches_no_ledger(cli):
    case = {"id": "1", "name": "run", "start_time": "2025-01-01T00:00:00Z"}
    document = {"schema": "agentic_fault_case/v1", "case_uid": "c", "question": "Use sk-proj-Leak0123456789abcdef"}
    Path("set/shop/no_fault").mkdir(parents=True)
    Path("set/shop/no_fault/case_01.json").write_text(json.dumps(document | {"trace": {"spans": [case]}}))
    Path("set/labels.jsonl").write_text('{"case_uid": "c", "fault_type": "no_fault"}')
    cli("import", "set")
    assert {run["prompt"] for run in cli("list", "runs", "--json").json_lines} == {"Use [redacted]"}


@pytest.mark.skipif(not OUTSIDE_DATA.is_dir(), reason="needs the shared traces")
def test_public_traces_come_back_from_parquet(cli):
    cli("import", OUTSIDE_DATA / "traces", OUTSIDE_DATA / "span-lists", "--store", "old")
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    cli("import", "set", "--store", "new")
    assert spans_in("new") == spans_in("old")


def test_an_export_never_leaves_out_spans_that_wait(cli, monkeypatch):
    TraceStore(Path("old")).add(odd_spans(1))
    TraceStore(Path("old")).inbox.put(odd_spans(2))
    with monkeypatch.context() as while_another_reads:
        while_another_reads.setattr(TraceStore, "catch_up", lambda self: False)
        assert (
            "12 spans would be left out"
            in cli("export", "--format", "parquet", "--out", "set", "--store", "old").refusal
        )
    written = cli("export", "--format", "parquet", "--out", "set", "--store", "old", "--json").json
    assert written["rows"] == {"spans.parquet": 24}


def test_a_column_that_a_user_added_changes_nothing_else(cli):
    TraceStore(Path("old")).add(odd_spans(1))
    cli("export", "--format", "parquet", "--out", "set", "--store", "old")
    duckdb.execute("COPY (SELECT *, 'eu' AS region FROM 'set/spans.parquet') TO 'more.parquet'")
    cli("import", "more.parquet", "--store", "new")
    ((old,), (new,)) = spans_in("old").values(), spans_in("new").values()
    assert list(new) == [replace(span, attributes={**span.attributes, "region": "eu"}) for span in old]
