"""`export`, `audit` and `reproduce`: commands for those who publish or check a data set."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from chaostrace.cli import arguments
from chaostrace.cli import options as o
from chaostrace.cli.terminal import console, print_json, progress_display, table
from chaostrace.common.display import printable
from chaostrace.common.installation import require_full_package
from chaostrace.models.names import made_by

if TYPE_CHECKING:
    from chaostrace.bench.scope import Scope

_FEW_CASES = 30


def export(
    out: Annotated[Path, Option(metavar="PATH", help="A folder that is new or empty, or a new archive NAME.tar.xz.")],
    layout: Annotated[Literal["otlp", "agentchaosbench", "parquet"], Option("--format", help="The layout.")] = "otlp",
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Write the traces that are in no benchmark instead, as parquet.")
    ] = False,
    name: Annotated[str | None, Option(metavar="TEXT", help="The set's name, for its card.")] = None,
    version: Annotated[str | None, Option(metavar="TEXT", help="The set's version. Default: 1.")] = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it holds, and what it can show.")] = None,
    licence: Annotated[
        str | None,
        Option("--licence", "--license", metavar="SPDX", help="Default: MIT for our applications, and none for yours."),
    ] = None,
    authors: Annotated[
        list[str] | None, Option("--author", metavar="NAME", help="For the citation. Repeatable.")
    ] = None,
    scope: "Scope" = arguments.scope,
    as_json: o.Json = False,
) -> None:
    """Write the stored benchmark as a blind data set, with its labels apart and a data card.

    As parquet, it writes tables for data frames, and a store with no benchmark gives all its spans.
    """
    from chaostrace.bench.datasets.archives import is_archive
    from chaostrace.bench.datasets.card import NO_LICENCE
    from chaostrace.bench.datasets.export import About, export, export_tables

    about = About(name, version, description, licence, tuple(authors or ()))
    if layout == "parquet" or unlabelled:
        written = export_tables(scope, out, about, unlabelled=unlabelled)
        lines = (f"Wrote {rows:,} rows to {out / name}" for name, rows in written.rows.items())
        print_json(written) if as_json else print(printable("\n".join(lines)))
        return
    with progress_display() as progress:
        card = export(scope, layout, out, about, progress)
    if as_json:
        print_json(card)
    else:
        print(printable(f"Wrote {card.counts['cases']} cases from {made_by(card.model)} to {out}"))
        if is_archive(out):
            print(printable(f"To read its card: chaostrace list sets {shlex.quote(str(out))}"))
        else:
            print(printable(f"{out / 'README.md'} is the data card. The answers are in {out / 'labels.jsonl'}"))
        if card.licence == NO_LICENCE:
            print("Its card states no licence. To publish the set, export it with --licence and --author.")


def audit(
    data_set: Annotated[
        str | None, Argument(metavar="SET", help="A folder, an archive or a shipped set. Default: the stored one.")
    ] = None,
    scope: "Scope" = arguments.scope,
    as_json: o.Json = False,
) -> int:
    """Try to get a data set's labels without diagnosing anything. Exits 1 if that works."""
    from chaostrace.bench.datasets.archives import located
    from chaostrace.bench.datasets.auditing import audit_set, audit_stored

    with progress_display() as progress:
        if data_set:
            found = audit_set(located(Path(data_set)), progress)
        else:
            found = audit_stored(scope.store, scope.stored_dataset(), progress)
    if as_json:
        print_json(found)
    else:
        rows = table("Check", "Result", "Guessed", "Chance", "How")
        for check in found.checks:
            rates = ("" if rate is None else f"{rate:.0%}" for rate in (check.accuracy, check.chance))
            result = "easy" if check.easy else "ok" if check.passed else "LEAK"
            rows.add_row(check.name, result, *rates, printable(check.detail))
        outcome = "No leak was found" if found.passed else "The labels leak"
        console().print(rows, f"\n{outcome} in {found.cases} cases from {made_by(found.model)}.", sep="\n")
        if found.passed and found.cases < _FEW_CASES:
            console().print("So few cases can hide one.")
        if any(check.easy for check in found.checks):
            console().print("The set is easy: much of it can be solved without understanding a trace.")
    return 0 if found.passed else 1


def reproduce(
    case: Annotated[str, Argument(metavar="CASE", help="A stored case's trace id, or its start.")],
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Run a stored case again from its record, with no model. Exits 1 if the injections or verdict differ."""
    require_full_package("`reproduce`")
    from chaostrace.bench.reproduce import reproduce
    from chaostrace.detectors.content import brief

    again = reproduce(store, case)
    if as_json:
        print_json(again)
        return int(not again.reproduced)
    outcome = "Reproduced" if again.reproduced else "Not reproduced"
    lines = [
        f"{outcome}: {again.condition} in {again.app} ({again.trace_id})",
        f"  Replayed {again.replayed} replies of {made_by(again.model)}; {again.missed} requests had none",
        f"  Verdict: {again.verdict}, " + ("as before" if again.same_verdict else f"and it was {again.stored_verdict}"),
        f"  Injections: {len(again.injections)}, " + ("as before" if again.same_injections else "and they differ"),
    ]
    for mark, ours, others in (
        ("-", again.stored_injections, again.injections),
        ("+", again.injections, again.stored_injections),
    ):
        lines += [
            f"  {mark} {each['fault']} on {each['target']}, call {each['call']}: {brief(each['after'], 160)}"
            for each in ours
            if each not in others
        ]
    print(printable("\n".join([*lines, *(f"Note: {note}" for note in again.notes)])))
    return int(not again.reproduced)
