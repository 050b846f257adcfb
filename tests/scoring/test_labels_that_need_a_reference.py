"""A case that only the reference gives away."""

import pytest

from chaostrace.detectors.diagnosis import Diagnosis, Finding
from chaostrace.scoring.comparison import reference_gains
from chaostrace.scoring.labels import Label, TrueFault
from chaostrace.scoring.metrics import score

LABELS = [
    Label(trace_id="a", faults=[TrueFault(fault="output_corruption", component="x", needs_reference=True)]),
    Label(trace_id="b", faults=[TrueFault(fault="tool_failure", component="x")]),
]
ANSWERS = {
    "a": Diagnosis(trace_id="a"),
    "b": Diagnosis(trace_id="b", findings=[Finding(fault="tool_failure", component="x")]),
}


@pytest.mark.parametrize(("setting", "cases", "joint"), [("single", 1, 1), ("reference", 2, 0.5), (None, 2, 0.5)])
def test_it_is_left_out_of_single_alone(setting, cases, joint):
    scored = score(LABELS, ANSWERS, detector="d", setting=setting)
    assert (scored.faulty_cases, scored.joint_top1, scored.missing) == (cases, joint, 0)


def test_a_fault_that_single_has_no_case_of_has_no_gain():
    (gain,) = reference_gains([score(LABELS, ANSWERS, detector="d", setting=each) for each in ("single", "reference")])
    assert gain.per_fault == {"tool_failure": 0}
