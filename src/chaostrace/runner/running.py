"""`run`: a plan on one prompt, or on each case of a suite."""

from chaostrace.chaos.plan_file import PlanFile
from chaostrace.errors import ChaostraceError
from chaostrace.runner.experiment import open_testbed
from chaostrace.runner.options import Options
from chaostrace.runner.pair import run_pair
from chaostrace.runner.results import Result
from chaostrace.runner.subjects.base import Subject
from chaostrace.runner.suite.running import run_suite


def run_plan(
    plan: PlanFile, subject: Subject, options: Options, repeat: int = 1, min_pass_rate: float | None = None
) -> Result:
    if repeat < 1:
        raise ChaostraceError(f"repeat must be 1 or more, not {repeat}")
    if min_pass_rate is not None and not options.cases:
        raise ChaostraceError("--min-pass-rate is a share of a suite's cases, so it needs --cases")
    if min_pass_rate is not None and not 0 <= min_pass_rate <= 1:
        raise ChaostraceError(f"--min-pass-rate must be from 0 to 1, such as 0.9, not {min_pass_rate:g}")
    if options.cases and not plan.rules:
        raise ChaostraceError("the plan has no rules, so nothing would be injected. `chaostrace explore` needs none")
    with open_testbed(plan, subject, options) as testbed:
        if options.cases:
            return run_suite(testbed, repeat, min_pass_rate)
        return testbed.finished(run_pair(testbed.experiments[0], repeat).result)
