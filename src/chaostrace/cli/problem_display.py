"""What `diagnose` prints: a diagnosis for each of a few traces, or the problems in many."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, print_json, remark
from chaostrace.cli.trace_display import heading, print_diagnosis, print_indented, print_notes
from chaostrace.common.display import counted, printable
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.report.problems import Problem, Problems
from chaostrace.traces.files import read_parts, signals_in
from chaostrace.traces.trace import Trace

FEW_TRACES = 10
_MOST_PROBLEMS = 20
_STYLES = {"harm": "bold red", "failure": "bold yellow", "delay": "bold", "slip": "bold"}


def print_diagnoses(
    diagnoses: Iterable[tuple[Trace, Diagnosis]],
    sources: Sequence[str],
    store: Path,
    *,
    group: bool | None,
    as_json: bool,
) -> None:
    """With no choice in `group`, text is grouped once there are more than a few traces, and JSON never is."""
    problems, held = Problems(), list[tuple[str, Diagnosis]]()
    try:
        for trace, diagnosis in diagnoses:
            if as_json and not group:
                print_json(diagnosis, indent=None)
                continue
            problems.add(diagnosis, trace.spans[0].start_ns)
            if group is False:
                print_diagnosis(heading(trace), diagnosis)
            elif group is None and problems.total <= FEW_TRACES:
                held.append((heading(trace), diagnosis))
    finally:  # One trace that is too large, or Ctrl-C, must not cost what was found.
        if as_json:
            _print_lines(problems)
        elif problems.total and (group or (group is None and problems.total > FEW_TRACES)):
            _print_problems(problems, sources, store)
        else:
            for each in held:
                print_diagnosis(*each)
            if problems.total > 1:
                console().print(f"\n{_tally(problems)}")
            print_notes(problems.notes, problems.total)


def _print_lines(problems: Problems) -> None:
    for problem in problems.ranked():
        print_json(problems.as_json(problem), indent=None)
    if problems.undiagnosed:
        remark(_undiagnosed(problems))


def _print_problems(problems: Problems, sources: Sequence[str], store: Path) -> None:
    out, ranked = console(), problems.ranked()
    shown = ranked[:_MOST_PROBLEMS]
    out.print(_tally(problems))
    out.print(f"{counted(len(ranked), 'problem')}, worst first:" if ranked else "No problem found")
    places = _places({each.example for each in shown}, sources, store)
    for number, problem in enumerate(shown, 1):
        author = ", the agent's mistake" * problem.is_mistake
        out.print(
            printable(f"\n{number}. {problem.title} ({problem.severity}{author})"), style=_STYLES[problem.severity]
        )
        print_indented(f"{counted(len(problem.traces), 'trace')}, {problems.share(problem)}{_when(problem)}", 3)
        print_indented(problem.claim.evidence, 3)
        out.print(printable(f"   chaostrace show {places[problem.example]}"), soft_wrap=True)
    if ranked[_MOST_PROBLEMS:]:
        out.print(f"\nand {len(ranked) - _MOST_PROBLEMS} more, which --group --json lists")
    if shown:
        replay = f"chaostrace replay {places[shown[0].example]} -- COMMAND"
        out.print(printable(f"\nTo run your agent on an example again: {replay}"), soft_wrap=True)
        out.print("--each prints every trace's diagnosis")
    if problems.undiagnosed:
        out.print(printable(_undiagnosed(problems)))
    # A note on one trace names its spans, and belongs with its diagnosis.
    print_notes({note: n for note, n in problems.notes.items() if n > 1 or "span " not in note}, problems.total)


def _tally(problems: Problems) -> str:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in problems.outcomes.most_common())
    return f"{counted(problems.total, 'trace')}: {outcomes}"


def _undiagnosed(problems: Problems) -> str:
    trace_id, reason = next(iter(problems.undiagnosed.items()))
    return f"Not diagnosed: {counted(len(problems.undiagnosed), 'trace')}. The first is {trace_id}: {reason}"


def _when(problem: Problem) -> str:
    if not (problem.began and problem.last_seen):
        return ""
    began, last = (f"{each:%Y-%m-%d %H:%M}" for each in (problem.began, problem.last_seen))
    return f", began {began} UTC" + f", last seen {last}" * (last != began)


def _places(trace_ids: Collection[str], sources: Sequence[str], store: Path) -> dict[str, str]:
    """The arguments with which `show` finds each trace."""
    paths = [path for path in map(Path, sources) if path.exists()]
    holders: defaultdict[str, list[tuple[Path, Path]]] = defaultdict(list)
    if len(sources) == len(paths) == 1 and not paths[0].is_dir():
        holders.update((each, [(paths[0], paths[0])]) for each in trace_ids)
    elif trace_ids:
        for trace_id, source, file in _held_in(paths):
            if trace_id in trace_ids and (source, file) not in holders[trace_id]:
                holders[trace_id].append((source, file))
    places = {}
    for trace_id in trace_ids:
        if not (found := holders[trace_id]):
            places[trace_id] = trace_id + o.store_flag(store)
        else:
            source, file = found[0]
            places[trace_id] = f"{shlex.quote(str(file if len(found) == 1 else source))} --trace {trace_id}"
    return places


def _held_in(paths: Sequence[Path]) -> Iterator[tuple[str, Path, Path]]:
    """Reads the files again. A pipe has nothing left to give."""
    for source in paths:
        if source.is_dir() or source.is_file():
            for part in read_parts([source]):
                yield from ((signal.trace_id, source, part[0]) for signal in signals_in(part))
