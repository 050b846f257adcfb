"""A result as Markdown, for a pull request."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chaostrace.common.display import markdown_cell
from chaostrace.common.files import write_whole
from chaostrace.runner.descriptions import describe_trial
from chaostrace.runner.output.exploration_text import against_lines, problem_of, side_lines
from chaostrace.runner.output.result import Exploration, Result
from chaostrace.runner.output.text import (
    case_tally,
    case_verdict,
    cause_lines,
    headline,
    injection_manner,
    pass_rate_line,
    replay_lines,
    writes_title,
)
from chaostrace.runner.output.writes import write_lines

_MOST_ROWS = 50
_CELL_CHARACTERS = 240
"""With these limits a summary fits in a GitHub comment."""


def write_markdown(path: Path, report: Result | Exploration) -> None:
    state = "passed" if report.accepted else "inconclusive" if report.verdict == "inconclusive" else "failed"
    blocks = [f"## Chaos test: {state}", _text(headline(report)), _list(report.reasons)]
    blocks += _of_result(report) if isinstance(report, Result) else _of_exploration(report)
    write_whole(path, "\n\n".join(filter(None, [*blocks, _list(report.notes)])) + "\n")


def _of_result(result: Result) -> Iterator[str]:
    yield _text(pass_rate_line(result, result.min_pass_rate) or "")
    yield _section("Replay", (*replay_lines(result), *cause_lines(result)))
    yield _section(writes_title(result), write_lines(() if result.cases else result.writes))
    yield _section("Writes that ran in all runs", write_lines(result.all_writes))
    if result.cases:
        yield _text(case_tally(result.cases))
        cases = sorted(result.cases, key=lambda case: (case.accepted, case.verdict == "inconclusive"))
        yield _table("", ("Case", "Verdict", "Why"), [(c.name, case_verdict(c), "; ".join(c.reasons)) for c in cases])
        return
    yield _table("Turns", ("Turn", "Verdict", "Answer"), [(str(t.turn), t.verdict, t.answer) for t in result.turns])
    injected = [(each.fault, each.target, injection_manner(each), each.after) for each in result.injections]
    yield _table("Injected", ("Fault", "Target", "How", "After"), injected)
    found = [(each.fault, each.component, each.evidence) for each in result.findings]
    yield _table("Diagnosis", ("Fault", "Component", "Evidence"), found)


def _of_exploration(found: Exploration) -> Iterator[str]:
    yield _text(f"{found.runs} runs, {len(found.matrix)} of them with faults. {found.stopped or ''}")
    if against := found.against:
        yield from map(_text, against_lines(against))
        for title, changes in (("Worse", against.worse), ("Better", against.better)):
            moves = [(describe_trial(c.rules, c.case), c.before or "not tried", c.after) for c in changes]
            yield _table(title, ("Fault", "Before", "Now"), moves)
    for title, is_known in (("New failures" if against else "Failures", False), ("Known failures", True)):
        failures = (each for each in found.failures if each.known == is_known)
        rows = [
            (describe_trial(each.rules, each.case), problem_of(each), each.verdict, "; ".join(each.result.reasons))
            for each in failures
        ]
        yield _table(title, ("Fault", "Problem", "Verdict", "Why"), rows)
    yield from (_section(title, lines) for title, lines in side_lines(found))


def _section(title: str, lines: Iterable[str]) -> str:
    return f"### {title}\n\n{listed}" if (listed := _list(lines)) else ""


def _table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    lines = [heading, ["---"] * len(heading), *([_text(cell) for cell in row] for row in rows[:_MOST_ROWS])]
    more = f"\n\nAnd {len(rows) - _MOST_ROWS} more." * (len(rows) > _MOST_ROWS)
    return f"### {title}\n\n" * bool(title) + "\n".join(f"| {' | '.join(line)} |" for line in lines) + more


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item, 2 * _CELL_CHARACTERS)}" for item in list(items)[:_MOST_ROWS])


def _text(text: str, most: int = _CELL_CHARACTERS) -> str:
    line = " ".join(text.split())
    return markdown_cell(line if len(line) <= most else f"{line[:most]}...")
