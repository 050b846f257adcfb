"""`score --labels --predictions`, with figures worked out on paper."""

import csv
import io
import json
from pathlib import Path

import pytest

from chaostrace.scoring.answer_files import diagnosis_from


def fault(name, component, **more):
    return {"fault": name, "component": component, **more}


SLOW, FAILED = fault("tool_latency", "search"), fault("tool_failure", "save")
LABELS = [
    {"trace_id": "a1", "task": "1", "faults": [SLOW | {"agent": "x", "span_id": "01", "severity": "low"}]},
    {
        "trace_id": "b2",
        "task": "1",
        "faults": [SLOW | {"agent": "x", "span_id": "02", "severity": "high"}, FAILED | {"agent": "y"}],
    },
    {
        "trace_id": "c3",
        "task": "2",
        "faults": [FAILED | {"agent": "y", "severity": "high"}],
        "verdict": "failed_silently",
    },
    {"trace_id": "d4", "task": "2", "faults": [FAILED | {"agent": "y"}], "split": "test"},
    {"trace_id": "e5", "task": "2", "faults": [], "split": "test"},
]
PREDICTIONS = [
    {"trace_id": "a1", "findings": [SLOW | {"agent": "x", "span_id": "01"}, fault("hang", "café")], "seconds": 3},
    {"trace_id": "b2", "findings": [SLOW | {"agent": "x", "span_id": "09", "confidence": "high"}], "usage": "?"},
    {"trace_id": "c3", "fault": "tool_latency", "component": "save", "agent": "x", "seconds": 1},
    {"trace_id": "e5", "findings": []},
]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.fixture
def scored(cli):
    def score(*flags, labels=None, predictions=None):
        for name, content, default in (("l", labels, LABELS), ("p", predictions, PREDICTIONS)):
            content = lines(default) if content is None else content
            Path(f"{name}.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("score", "--labels", "l.jsonl", "--predictions", "p.jsonl", *flags)

    return score


def test_every_measure_on_a_small_set(scored):
    results = scored("--json").json
    (score,) = results["scores"]
    assert (results["cases"], score["missing"], score["false_alarm_rate"]) == (5, 1, 0)
    assert (score["type_top1"], score["location_top1"], score["joint_top1"]) == (2 / 4, 3 / 4, 2 / 4)
    assert score["precision_at_full_recall"] == (1 / 2) / 4
    assert score["levels"] == {
        "agent": {"coverage": (1 + 1 / 2) / 4, "precision": 2 / 3},
        "component": {"coverage": (1 + 1 / 2 + 1) / 4, "precision": (1 / 2 + 1 + 1) / 3},
        "span": {"coverage": 1 / 2, "precision": 1 / 2},
    }
    assert score["confusion"] == {
        "tool_failure": {"tool_latency": 1, "no_fault": 1, "no_answer": 1},
        "tool_latency": {"tool_latency": 2},
        "no_fault": {"no_fault": 1},
    }
    assert score["by_severity"] == {"low": {"cases": 1, "joint_top1": 1}, "high": {"cases": 2, "joint_top1": 0.5}}
    assert score["by_verdict"] == {"failed_silently": {"cases": 1, "joint_top1": 0}}
    assert (score["intervals"]["joint_top1"], score["intervals"]["false_alarm_rate"]) == ([0, 1], None)
    assert score["per_diagnosis"]["seconds"] == 2
    assert not Path(".chaostrace").exists()


def test_repeats_a_split_and_a_comparison(scored):
    Path("perfect.jsonl").write_text(
        lines({"trace_id": each["trace_id"], "findings": each["faults"]} for each in LABELS)
    )
    (twice,) = scored("--predictions", "perfect.jsonl", "--json").json["scores"]
    assert (twice["joint_top1"], twice["flaky_rate"], twice["faulty_cases"]) == (3 / 4, 2 / 4, 4)
    assert scored("--split", "test", "--json").json["cases"] == 2
    joint = scored("--against", "perfect.jsonl", "--json").json["comparisons"][0]["rates"]["joint_top1"]
    assert joint.pop("interval") == pytest.approx([-1, 0.39], abs=0.01)
    assert joint == {"difference": -0.5, "p_value": 1, "first_higher": 0, "second_higher": 2}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n\r\n  "),
        lambda text: text.replace("tool_latency", "Tool Latency").replace('"a1"', '"A1"').rstrip(),
    ],
)
def test_files_as_people_save_them_give_the_same_scores(scored, save):
    assert (
        scored("--json", labels=save(lines(LABELS)), predictions=save(lines(PREDICTIONS))).json == scored("--json").json
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"trace_id": "zz", "findings": []}', "no label has the trace_id 'zz'"),
        ('{"trace_id": "a1", "findings": []}', "is on line 1 too"),
        ('{"trace_id": "d4", "findings": [{"fault": "gremlins", "component": "x"}]}', "unknown fault 'gremlins'"),
        ('{"trace_id": "d4", "alternatives": [{"fault": "hang"}]}', "hang needs a `component`"),
        ('{"trace_id": "d4", "findings": "none"}', "must be a list of objects"),
        ('{"trace_id": "d4", "finding": []}', "Did you mean that by `finding`?"),
        ('{"trace_id": "d4", "prediction": "Tool_Failure"}', "Did you mean that by `prediction`?"),
        ('{"trace_id": "d4", "faults": []}', "Did you mean that by `faults`?"),
        ('{"findings": []}', "with a `trace_id`"),
        ('{"trace_id": "d4",', "invalid JSON"),
        pytest.param("[" * 100_000, "invalid JSON", id="deep"),
        pytest.param(" " * 9 + "x" * 1_000_000, "over the limit", id="long"),
    ],
)
def test_a_bad_prediction_is_an_error_that_names_its_line(scored, line, cause):
    refusal = scored(predictions=f"{lines(PREDICTIONS)}\n{line}\n").refusal
    assert "p.jsonl, line 6: " in refusal
    assert cause in refusal


def test_bad_labels_are_refused(scored):
    assert "line 1: a label needs `faults`" in scored(labels=lines(PREDICTIONS)).refusal
    assert "is not UTF-8" in scored(labels=lines(LABELS).encode("utf-16")).refusal
    assert "has no labels" in scored(labels="").refusal


def test_tables_come_as_csv_and_markdown_and_a_name_stays_text(cli, scored):
    scored()
    Path("p.jsonl").rename("=cmd|<b>.jsonl")
    files = ("score", "--labels", "l.jsonl", "--predictions", "=cmd|<b>.jsonl")
    (row,) = csv.DictReader(io.StringIO(cli(*files, "--format", "csv").out))
    assert (row["Detector"], row["Location"]) == ("'=cmd|<b>", "0.75")
    markdown = cli(*files, "--format", "markdown", "--table", "all").out
    assert r"| =cmd\|\<b\> |  | 50% | 50% | 75% | 50% | 0% |" in markdown
    assert markdown.count("###") == 9
    assert "Localisation" in cli(*files, "--table", "all").out


def test_a_number_that_json_cannot_hold_is_ignored():
    finding = {"fault": "hang", "component": "search", "confidence": float("inf")}
    diagnosis = diagnosis_from("a1", {"findings": [finding], "seconds": float("nan"), "shortened": True})
    assert (diagnosis.seconds, diagnosis.findings[0].confidence, diagnosis.shortened) == (None, None, True)
