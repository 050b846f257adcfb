"""Advice that goes with a verdict. Its sentences are in hints.toml."""

import difflib
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib import resources

from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.protocols.registry import PROTOCOLS
from chaostrace.conduct.writes import distinct
from chaostrace.probe.values import unread_types
from chaostrace.runner.judge.account import account_of
from chaostrace.runner.model import Outcome, Run


@cache
def _advice() -> dict[str, str]:
    return tomllib.loads(resources.files(__package__).joinpath("hints.toml").read_text("utf-8"))


def hints_for(plan: PlanFile, run: Run, outcome: Outcome, name: Callable[[str], str]) -> Iterator[str]:
    general = _advice()
    if outcome.verdict == "inconclusive":
        # After an error of ours, hints about the program would mislead.
        yield from unreached(plan, run, name) if outcome.idle and not outcome.doubts else ()
    elif outcome.verdict == "degraded":
        if "degraded" not in plan.accepted:
            yield general["degraded"]
    elif outcome.verdict != "tolerated":
        faults = (run.trial.plan.rules[index].effect for index in sorted(run.fired))
        yield from dict.fromkeys(fault.fix_hint or general[outcome.verdict] for fault in faults)
        yield from filter(None, map(general.get, dict.fromkeys(breach.clause[0] for breach in outcome.breaches)))


def unreached(plan: PlanFile, run: Run, shown: Callable[[str], str], others: Sequence[Run] = ()) -> Iterator[str]:
    """Hints on why the plan's calls may not have been seen, the likeliest cause first. `others` are of other cases."""
    general, rules = _advice(), run.trial.plan.rules
    calls = [record.call for record in run.records]
    hit = {record.call.upstream for record in run.records if record.armed}
    refusing = {name: answer for name, answer in run.first_answers.items() if answer and name not in hit}
    for name, answer in refusing.items():
        advice = PROTOCOLS[plan.upstreams[name].protocol].url_advice
        wording = general["unreachable" if answer.startswith("502") else "refusing"]
        status, _, request = answer.partition(" to ")
        yield wording.format(name=name, answer=f"{status} to {shown(request)}", advice=advice).strip()

    idle = [rule for index, rule in enumerate(rules) if not run.matches.get(index)]
    for rule in idle:
        seen = sorted({call.target for call in calls if call.boundary in rule.effect.boundaries})
        in_process = [call for call in calls if call.via == "model" and rule.subject(replace(call, via="decorator"))]
        if in_process and rule.via != "wire":
            wording = "not_via_model" if rule.effect.is_truthful_via_model(in_process[0]) else "needs_decorator"
            yield general[wording].format(
                name=shown(in_process[0].target), fault=rule.fault, kind=in_process[0].boundary
            )
        elif nearest := difflib.get_close_matches(rule.target, set(seen) - {rule.target}, n=1):
            yield f"Did you mean the target {shown(nearest[0])}?"
        elif not seen and (hint := general.get(f"no_{rule.effect.boundaries[0]}")):
            yield hint

    if idle and not (calls or plan.upstreams):
        yield general["no_upstreams"]

    if run.finish.failure and not run.finish.timed_out and not (calls or run.first_answers):
        yield general["failed_first"]

    wanted = {boundary for rule in idle for boundary in rule.effect.boundaries}
    reached = {record.call.upstream for each in (run, *others) for record in each.records}
    reached.update(*(each.first_answers for each in (run, *others)))
    unused = {
        name: upstream
        for name, upstream in plan.upstreams.items()
        if name not in reached and (upstream.boundary in wanted or not (rules or refusing))
    }
    for name, upstream in unused.items():
        if not upstream.is_implied:
            wiring = general["unread" if upstream.variables else "no_variable"]
            yield wiring.format(name=name, variables=" or ".join(upstream.variables))
    # The user named none of these, so they count as one. A program whose other calls were seen may need no model.
    is_missed = not any(call.boundary == "llm" for call in calls) if "llm" in wanted else not (reached or calls)
    if is_missed and any(each.is_implied for each in unused.values()):
        yield general["no_model"]


def notes_for(run: Run, outcome: Outcome, golden: Run | None, name: Callable[[str], str]) -> Iterator[str]:
    if any(each.via == "model" and each.outcome == "applied" for each in run.injections):
        yield _advice()["via_model"]
    if outcome.is_blind and outcome.verdict == "failed_silently":
        yield _advice()["blind_spot"]
    if outcome.verdict == "tolerated" and golden and run.trial.case.expect.is_default:
        if golden.finish.output.strip() in ("", "null"):
            yield "The golden run has no output to compare with, so only errors, assertions and writes were judged."
        elif unread := unread_types(golden.finish.value):
            yield f"The result's {', '.join(unread)} objects cannot be read, so they were not compared."
    writes = [each.write for each in account_of(run).done]
    keyed = Counter((write.tool, write.key) for write in writes if write.key and write.made)
    ignoring = dict.fromkeys(tool for (tool, _), count in keyed.items() if count > 1)
    yield from (_advice()["key_ignored"].format(name=name(tool)) for tool in ignoring)
    if outcome.verdict == "tolerated":
        counted = set(distinct(writes))
        repeated = dict.fromkeys(each.tool for each in writes if each not in counted and each.tool not in ignoring)
        yield from (_advice()["harmless_repeat"].format(name=name(tool)) for tool in repeated)
