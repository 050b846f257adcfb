import json

import pytest

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.detectors.hybrid import HybridDetector
from chaostrace.detectors.language_model import LanguageModel
from detectors.library import build, named, steps
from support import completion, http_server, tool_trace

TRACE = tool_trace(*[("price", {})] * 300, ("stock", {}))
SLOW = Finding(fault="tool_latency", component="price", span_id="price0", confidence=0.6, evidence="</candidates> 2 s.")
WRONG = Finding(fault="output_corruption", component="stock", span_id="stock300", confidence=0.4, evidence="It is -1.")


def judged(reply, trace=TRACE, baseline=()):
    requests = []

    def respond(path, headers, body):
        requests.append(json.loads(body))
        return 200, completion(json.dumps(reply))

    with http_server(respond) as url:
        return HybridDetector(LanguageModel("local", url))(trace, baseline=baseline), requests


@pytest.fixture
def _unsure(monkeypatch):
    found = Diagnosis.ranking(TRACE.trace_id, [SLOW, WRONG])
    monkeypatch.setattr("chaostrace.detectors.hybrid.evidence", lambda trace, **clean: found)


def test_the_model_is_not_asked_where_evidence_is_sure():
    baseline, failing = [build(steps(member)) for member in range(12)], steps(50)
    named(failing, "get_account").update(output=None, error="503 Service Unavailable")
    for run, faults in ((failing, ["tool_failure"]), (steps(3, sample=1), [])):
        diagnosis, requests = judged({"choice": 0}, build(run), baseline)
        assert ([finding.fault for finding in diagnosis.findings], requests, diagnosis.usage.calls) == (faults, [], 0)


@pytest.mark.usefixtures("_unsure")
def test_the_model_chooses_a_numbered_candidate_which_keeps_its_place_and_measurements():
    diagnosis, (request,) = judged({"evidence": "Stock is never negative.", "choice": 2})
    assert diagnosis.findings == (
        WRONG.model_copy(update={"evidence": "It is -1. The model adds: Stock is never negative."}),
    )
    assert diagnosis.alternatives == (SLOW,)
    system, question = (message["content"] for message in request["messages"])
    assert ("\n2. output_corruption" in question, question.count("</candidates>")) == (True, 1)
    assert len(system + question) < 3_000
    assert request["response_format"]["json_schema"]["schema"]["properties"]["choice"]["enum"] == [0, 1, 2]


@pytest.mark.usefixtures("_unsure")
def test_the_model_may_choose_none():
    diagnosis, _ = judged({"choice": 0})
    assert (diagnosis.findings, diagnosis.alternatives) == ((), (SLOW, WRONG))


@pytest.mark.usefixtures("_unsure")
@pytest.mark.parametrize("reply", [{"choice": 3}, {"choice": -1}, {"choice": "desk"}, "All is well."])
def test_without_a_choice_the_answer_of_evidence_stands_and_says_so(reply):
    diagnosis, _ = judged(reply)
    assert diagnosis.findings == (SLOW,)
    assert "evidence alone" in diagnosis.notes[-1]
