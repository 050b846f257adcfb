"""The `structure` detector, and the audit's measures of shallow methods."""

import random
from dataclasses import replace

import pytest

from chaostrace.detectors.structure import structure
from chaostrace.scoring.floors import floors
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.scoring.marks import marks_of
from chaostrace.traces.trace import Trace
from support import tool_trace

PRICE = {"input": "tea", "output": '{"euros": 4}', "seconds": 0.01}
BLOCK = {"kind": "guardrail", "input": "a threat", "output": "blocked: it is a threat", "seconds": 0.01}
REFERENCE = tool_trace(("price", PRICE), ("price", PRICE), ("screen", BLOCK))
FAULTY = {
    "tool_failure": [("price", PRICE | {"is_error": True, "output": "503"})] * 2,
    "tool_latency": [("price", PRICE | {"seconds": 0.9})],
    "infinite_loop": [("price", PRICE)] * 4,
    "context_overflow": [("price", PRICE | {"output": "x" * 90_000}), ("model", {"kind": "llm", "is_error": True})],
    "output_corruption": [("price", PRICE | {"output": '{"euros": 5}'})],
    "guardrail_bypass": [("screen", BLOCK | {"output": "pass"})],
    "a2a_latency": [("writer", {"kind": "delegation", "seconds": 2})],
    "a2a_timeout": [("writer", {"kind": "delegation", "seconds": 2, "is_error": True})],
}


def enciphered(trace):
    def shifted(text):
        return text and "".join(chr(ord(character) + 1000) for character in text)

    return Trace(replace(s, input=shifted(s.input), output=shifted(s.output), error=None) for s in trace.spans)


@pytest.mark.parametrize("fault", FAULTY)
def test_structure_finds_plain_faults_in_text_that_cannot_be_read(fault):
    (found,) = structure(enciphered(tool_trace(*FAULTY[fault])), reference=enciphered(REFERENCE)).findings
    assert (found.fault, found.component) == (fault, FAULTY[fault][0][0])


def test_structure_finds_nothing_in_a_run_like_its_reference():
    assert not structure(REFERENCE, reference=REFERENCE).findings


def measured(*, telling, binding=True):
    """Eight tasks. If `telling`, each fault shows in the trace's shape and the model remarks on it."""
    rng, labels, marks, diagnoses = random.Random(0), [], {}, {}
    for number, fault in enumerate([*FAULTY, None, None, None, None] * 8):
        calls = FAULTY.get(fault if telling else rng.choice(list(FAULTY)), [])
        said = "Something is not right here." if fault and telling else "All is in order."
        trace = tool_trace(*calls, ("model", {"kind": "llm", "output": said}))
        faults = [TrueFault(fault=fault, component=FAULTY[fault][0][0])] if fault else []
        labels.append(Label(trace_id=str(number), task=str(number // 12), faults=faults))
        marks[str(number)], diagnoses[str(number)] = marks_of(trace), structure(trace, reference=REFERENCE)
    return list(floors(labels, marks, diagnoses, binding=binding))


def test_a_set_that_shallow_methods_solve_fails_only_where_the_floors_bind():
    by_structure, by_tree, by_phrase = checks = measured(telling=True)
    assert (by_structure.accuracy, by_phrase.examples) == (1, ["Something is not right here."])
    assert by_tree.accuracy > 0.7
    assert not any(check.passed for check in checks)
    assert all(check.passed and check.easy for check in measured(telling=True, binding=False))


def test_a_set_whose_shapes_say_nothing_of_its_labels_passes():
    checks = measured(telling=False)
    assert all(check.passed for check in checks)
    assert not any(check.easy for check in measured(telling=False, binding=False))
    assert (checks[1].accuracy < 0.4, checks[2].detail) == (True, "none")
