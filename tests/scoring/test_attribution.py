import json

import pytest


@pytest.fixture
def scored(cli, tmp_path):
    def run(labels, predictions, *flags):
        for name, lines in ("labels", labels), ("mine", predictions):
            (tmp_path / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
        return cli("score", "--labels", "labels", "--predictions", "mine", *flags)

    return run


def counts(rates):
    return {level: (rate["hits"], rate["cases"]) for level, rate in rates.items()}


def test_each_level_is_scored_on_the_labels_that_give_it(scored):
    labels = [
        {"id": 1, "step": 3, "agent": "Coder"},
        {"id": 2, "step": 3},
        {"trace_id": "c", "span_id": "AB"},
        {"id": "unanswered", "agent": "coder"},
        {"id": "fine", "step": None},
        {"id": "fine in a data frame", "step": float("nan")},
    ]
    predictions = [
        {"id": "1", "step": 3.0, "agent": "coder"},
        {"id": 2, "findings": [{"step": 5}], "mistakes": [{"kind": "extra_action", "step": 3}]},
        {"trace_id": "c", "findings": [], "mistakes": [{"span_id": "ab"}]},
        {"id": "fine", "findings": [], "failure": "timed out"},
        {"id": "fine in a data frame", "findings": []},
    ]
    mine, prior = scored(labels, predictions, "--json").json["attribution"]
    assert counts(mine["top1"]) == {"step": (1, 2), "span": (1, 1), "agent": (1, 2)}
    assert counts(mine["anywhere"])["step"] == (2, 2)
    assert (mine["flagged"]["hits"], mine["false_alarms"]["rate"], mine["missing"]) == (3, 0.5, 2)
    assert counts(prior["top1"]) == {"step": (2, 2), "span": (0, 1), "agent": (2, 2)}
    assert 'mine,"step, top-1",1,2,0.5' in scored(labels, predictions, "--format", "csv").out


def test_what_diagnose_prints_for_a_transcript_is_scored_by_its_id_and_step(cli, scored, tmp_path):
    failure = {"type": "tool_result", "tool_use_id": "c", "content": "503 Service Unavailable", "is_error": True}
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "weather", "input": {}}]},
        {"role": "user", "content": [failure]},
    ]
    (tmp_path / "chat.json").write_text(json.dumps({"id": "run-7", "messages": messages}))
    found = scored([{"id": "run-7", "step": 3}], cli("diagnose", "chat.json", "--json").json_lines, "--json").json
    assert counts(found["attribution"][0]["top1"]) == {"step": (1, 1)}


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        ({"id": "b", "step": 1}, "--labels has no such id"),
        ({"id": "a", "stp": 1}, "it needs"),
        ({"id": "a", "step": [1]}, "one name"),
        ({"id": "a", "step": "n/a"}, "a whole number"),
    ],
)
def test_bad_predictions(scored, prediction, cause):
    assert cause in scored([{"id": "a", "step": 1}], [prediction]).refusal
