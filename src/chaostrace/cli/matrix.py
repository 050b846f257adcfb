"""Prints the result of `explore` in a terminal."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.text import Text

from chaostrace.cli.terminal import console, table
from chaostrace.common.display import printable
from chaostrace.runner.descriptions import describe_trial
from chaostrace.runner.model import WORST_FIRST
from chaostrace.runner.output.exploration_text import (
    against_lines,
    also_line,
    has_cases,
    problem_of,
    search_lines,
    side_lines,
)
from chaostrace.runner.output.result import Exploration, Failure
from chaostrace.runner.output.schema import Cell
from chaostrace.runner.output.text import headline, outputs, wrapped

_WORDS = {
    "failed_silently": ("SILENT", "bold red"),
    "failed_loudly": ("loud", "yellow"),
    "degraded": ("admitted", "cyan"),
    "tolerated": ("ok", "green"),
    "inconclusive": ("?", "dim"),
}
_TARGETS_IN_A_TABLE = 6


def print_exploration(found: Exploration, command: str, flags: Sequence[str]) -> None:
    out = console()

    def say(text: str, indent: int = 0, style: str = "") -> None:
        out.print(printable("\n".join(wrapped(text, indent))), style=style, soft_wrap=True)

    out.print()
    hinted: set[str] = set()
    if found.failures:
        say("What to fix, worst first", style="bold")
    for number, failure in enumerate(found.failures, 1):
        trial = describe_trial(failure.rules, failure.case if has_cases(found) else None)
        marks = ", ".join([failure.verdict, *["known"] * failure.known, *["not fully shrunk"] * (not failure.shrunk)])
        say(f"{number}. {problem_of(failure)}: {trial} ({marks})", style=_WORDS[failure.verdict][1])
        for line in _details(failure, hinted):
            say(line, 3)
    if found.failures:
        replay = f"chaostrace run {shlex.join([found.failures[0].plan, *flags])} -- {command}"
        out.print(printable(f"To replay the first: {replay}"), "", sep="\n", soft_wrap=True)
    for title, lines in side_lines(found):
        say(title, style="bold")
        for line in lines:
            say(line, 2)
        out.print()
    if singles := [cell for cell in found.matrix if len(cell.rules) == 1]:
        _print_matrix(singles)
        say(
            "Each cell is the worst verdict over that target's calls. SILENT: a clean finish, with the promise broken. "
            "blind: a blind spot. loud: an error or the deadline. admitted: degraded, so it said that it had failed. "
            "ok: tolerated. x3: only when it hit three calls in a row. ?: no verdict. Blank: not applicable, or not "
            "reached."
        )
        out.print()
    if against := found.against:
        for line in against_lines(against):
            say(line)
        for word, changes in (("Worse", against.worse), ("Better", against.better)):
            for each in changes:
                say(f"{word}: {describe_trial(each.rules, each.case)}: {each.before or 'not tried'} to {each.after}", 2)
        out.print()
    say(headline(found), style="bold")
    for line in search_lines(found):
        say(line, 2)
    for note in found.notes:
        say(f"Note: {note}")


def _details(failure: Failure, hinted: set[str]) -> Iterable[str]:
    yield from failure.result.reasons
    if failure.verdict != "failed_loudly" and not failure.result.turns:
        yield from (line.strip() for line in list(outputs(failure.result))[1:])
    yield from filter(None, [also_line(failure)])
    for hint in failure.result.hints[: len(failure.rules) + 1]:
        if hint not in hinted:
            hinted.add(hint)
            yield f"Hint: {hint}"
    yield f"Plan: {failure.plan}"


def _print_matrix(cells: Sequence[Cell]) -> None:
    """The cells are sorted worst first, which puts the worst rows and columns first too."""
    worst: dict[str, dict[str, Text]] = defaultdict(dict)
    for cell in sorted(
        cells,
        key=lambda cell: (
            cell.accepted or cell.verdict == "inconclusive",
            WORST_FIRST.index(cell.verdict),
            cell.blind_spot,
            cell.rules[0].get("times", 1),
        ),
    ):
        (rule,), (word, style) = cell.rules, ("blind", "magenta") if cell.blind_spot else _WORDS[cell.verdict]
        repeats = f" x{rule['times']}" if "times" in rule else ""
        worst[rule["fault"]].setdefault(rule["target"], Text(word + repeats, style))
    targets = list(dict.fromkeys(cell.rules[0]["target"] for cell in cells))
    for start in range(0, len(targets), _TARGETS_IN_A_TABLE):
        columns = targets[start : start + _TARGETS_IN_A_TABLE]
        rows = table("Fault", *map(printable, columns))
        for fault, verdicts in worst.items():
            if verdicts.keys() & columns:
                rows.add_row(fault, *(verdicts.get(each, "") for each in columns))
        console().print(rows, "", sep="\n")
