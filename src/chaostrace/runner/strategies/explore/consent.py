"""A search runs a program many times, so it does not repeat the program's writes unasked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from chaostrace.chaos.plan import Plan, Rule
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.runner.campaign import Campaign, CaseRuns, open_campaign
from chaostrace.runner.judge.deeds import deeds_of
from chaostrace.runner.model import Run
from chaostrace.runner.options import Options
from chaostrace.runner.sandbox.subject import Subject


@contextmanager
def open_search(
    plan: PlanFile, rules: Sequence[Rule], subject: Subject, options: Options, work: str = ""
) -> Iterator[Campaign]:
    """A campaign that will try rules such as these, in place of the plan's own."""
    # Consent to repeat the program's own writes is none to add others, so a search's misroutes always spare them.
    sparing = plan.model_copy(update={"rules": (), "writes": None if plan.writes == "real" else plan.writes})
    with open_campaign(sparing, subject, options, work) as campaign:
        campaign.may_repeat_writes |= bool(plan.writes)
        campaign.sandbox.prepare_for(Plan(rules=tuple(rules)))
        yield campaign


def unasked_writes(runs: CaseRuns, run: Run) -> str | None:
    """Why the search stops and how to go on, if one of the case's runs wrote with no consent."""
    if runs.has_consent or not (deeds := deeds_of(run)):
        return None
    name = runs.campaign.censor.name
    tools = ", ".join(dict.fromkeys(name(deed.tool) for deed in deeds))
    unknown = list(dict.fromkeys(name(deed.tool) for deed in deeds if deed.kind is None))
    began = "the first clean run" if run is runs.golden else "The search was stopped, since one of its runs"
    told = (
        f"{began} called {tools}, which may write, and a search would do that many times. If that is safe, add "
        "--writes real, or give the plan `writes: real`, `setup`, `teardown` or an `invariant`. With --writes replay, "
        "they are made once, and then answered from that run"
    )
    reads = ", ".join(f"{each}: read" for each in unknown)
    return told + f". If a tool only reads, say so in the plan, as in tools: {{{reads}}}" * bool(unknown)
