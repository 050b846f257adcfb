"""`generate -- COMMAND`: a benchmark of a user's own program."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from chaostrace.cli import stack_options as s
from chaostrace.cli.stack import cleaning_up_on_termination
from chaostrace.cli.terminal import print_json, progress_display, remark
from chaostrace.common.display import counted
from chaostrace.errors import ChaostraceError

if TYPE_CHECKING:
    from chaostrace.bench.generate import Generation
    from chaostrace.bench.scope import Scope
    from chaostrace.models.spending import Budget

INCOMPLETE = 3


@dataclass(frozen=True)
class OwnProgram:
    """Its fields are flags of `generate`."""

    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND...]", help="A program of your own, in place of the applications."),
    ] = None
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="The program's plan. Default: models by their usual variables.")
    ] = None
    cases: s.Cases = None
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="What the set calls the program. Default: as its script.")
    ] = None
    spans: Annotated[
        Literal["own", "proxy"] | None,
        Option(help="Whose record a case is. Default: the program's own spans, if it exports any of its calls."),
    ] = None
    controls: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="For each of a program's cases. Default: 1.")
    ] = None
    writes: s.Writes = None
    deadline: s.Deadline = None
    no_content: s.NoContent = False
    resume: s.Resume = False

    def check_unused(self) -> None:
        if given := [name for name, value in vars(self).items() if value]:
            raise ChaostraceError(f"--{given[0].replace('_', '-')} is for a program of your own, which goes after `--`")


def generate_from_program(
    own: OwnProgram, scope: "Scope", how: "Generation", budget: "Budget", *, dry_run: bool, as_json: bool
) -> int:
    from chaostrace.bench.named_faults import faults_named
    from chaostrace.bench.results import summarise
    from chaostrace.bench.selection import Selection
    from chaostrace.bench.stored_cases import load_dataset
    from chaostrace.cli import tables
    from chaostrace.runner.cases import load_cases
    from chaostrace.runner.options import Options
    from chaostrace.runner.sandbox.sandbox import Hosting
    from chaostrace.runner.strategies.labelling.generating import Labelling, generate_from

    ours = {"apps": scope.apps, "profile": scope.profile, "model": scope.model} | vars(replace(how, workers=None))
    if unfit := [name for name, value in ours.items() if value]:
        raise ChaostraceError(
            f"--{unfit[0].replace('_', '-')} is for the applications, so it cannot go with a command. "
            "A program chooses its own model, and the plan says where that is"
        )
    plan = s.plan_of(own.plan, seed=scope.seed, deadline=own.deadline, no_content=own.no_content, writes=own.writes)
    program = s.program_of(plan, own.command or [], None, own.cases)
    cases = load_cases(own.cases, plan)[: scope.inputs] if own.cases else ()
    faults = list(faults_named(scope.faults).values())
    labelling = Labelling(
        scope.store, own.name, faults, own.controls or 1, scope.baseline_runs or 0, own.spans, resume=own.resume
    )
    if dry_run:
        most = len(labelling.conditions(plan)) * max(len(cases), 1)
        said = f"At most {counted(most, 'case')}. Their runs and model calls are not known yet: --max-cost bounds them."
        print_json({"cases": most, "model_calls": None}) if as_json else print(said)
        return 0
    limit = None if budget.limit_usd is None else replace(budget, resume_flag="--resume")
    options = Options(own.plan, budget=limit, hosting=Hosting(how.workers or 1), cases=cases)
    with cleaning_up_on_termination(), progress_display() as progress:
        benchmark, app = generate_from(plan, program, options, replace(labelling, note=remark), progress)
    dataset = load_dataset(scope.store, benchmark, Selection(apps=(app,)))
    summary = summarise(dataset, limit.stop_notice if limit else None)
    print_json(summary) if as_json else tables.print_summary(summary)
    has_no_fault = any(labelling.conditions(plan).values()) and not any(label.faults for label in dataset.labels)
    if has_no_fault and not summary.stopped:
        remark("No fault landed, so there is nothing to diagnose. `chaostrace list runs` says why.")
    return INCOMPLETE if summary.stopped or has_no_fault else 0
