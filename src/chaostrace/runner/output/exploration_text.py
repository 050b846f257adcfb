"""An `Exploration` in words, for a terminal, Markdown and the report."""

from collections import Counter
from collections.abc import Iterator

from chaostrace.common.display import counted
from chaostrace.runner.output.result import Exploration, Failure
from chaostrace.runner.output.schema import Comparison
from chaostrace.runner.output.writes import write_lines
from chaostrace.scoring.survival import comparison_lines

_PROBLEMS = {
    "harm": "A harmful write",
    "lie": "A lie",
    "hang": "A hang",
    "crash": "A crash",
    "violation": "A broken promise",
    "omission": "Something left out",
}
_HONEST = "Honest failures, in which it said that it had failed"
_UNCURABLE = "Loud failures that do not fail the search"
_BLIND = "Blind spots, in which it passed on a plausible result that nothing contradicted"


def against_lines(against: Comparison) -> list[str]:
    line = f"Against the earlier result: {len(against.worse)} worse, {len(against.better)} better"
    untried = f", {against.not_retried} that failed then and had no verdict now" * bool(against.not_retried)
    paired = comparison_lines(against.paired) if against.paired else []
    return [*paired, f"{line}, {counted(against.known, 'known failure')}{untried}."]


def search_lines(found: Exploration) -> Iterator[str]:
    """What was tried, and what was not."""
    yield from filter(None, (*found.reasons, found.stopped))
    if found.matrix:
        tally = ", ".join(f"{count} {verdict}" for verdict, count in Counter(c.verdict for c in found.matrix).items())
        combined = sum(len(cell.rules) != 1 for cell in found.matrix)
        yield f"{found.runs} runs. Of {len(found.matrix)} with faults ({combined} of them combined): {tally}"
    yield f"Calls seen: {', '.join(found.calls_seen) or 'none'}"
    if found.untried and found.stopped:
        yield f"{found.untried} faults were not tried."
    elif found.untried:
        yield f"The budget left {found.untried} faults untried. Raise --budget, or narrow --faults."


def side_lines(found: Exploration) -> Iterator[tuple[str, list[str]]]:
    """What went wrong and is no failure, under headings, with a line for each call."""
    sections: dict[str, dict[str, dict[str, None]]] = {title: {} for title in (_HONEST, _UNCURABLE, _BLIND)}
    for cell in found.matrix:
        if cell.accepted and cell.verdict != "tolerated" and (cell.blind_spot or cell.verdict != "failed_silently"):
            title = _BLIND if cell.blind_spot else _HONEST if cell.verdict == "degraded" else _UNCURABLE
            targets = " and ".join(dict.fromkeys(str(rule.get("target", "*")) for rule in cell.rules))
            faults = " + ".join(rule["fault"] for rule in cell.rules)
            sections[title].setdefault(f"{cell.case}: {targets}" if cell.case and has_cases(found) else targets, {})[
                faults
            ] = None
    for title, places in sections.items():
        if places:
            yield title, [f"{place}: {', '.join(faults)}" for place, faults in places.items()]
    if found.writes:
        yield "Writes that ran in all runs, the clean ones included", list(write_lines(found.writes))


def has_cases(found: Exploration) -> bool:
    """Whether there are several, so that a line must say which it is about."""
    return len({cell.case for cell in found.matrix}) > 1


def also_line(failure: Failure) -> str | None:
    own, *rest = (
        " + ".join(f"{rule['fault']} on {rule.get('target', '*')}" for rule in rules)
        for rules in (failure.rules, *failure.also)
    )
    others = [each for each in dict.fromkeys(rest) if each != own]
    return f"The same fix should cure: {', '.join(others)}" if others else None


def problem_of(failure: Failure) -> str:
    return "A blind spot" if failure.result.blind_spot else _PROBLEMS[failure.problem]
