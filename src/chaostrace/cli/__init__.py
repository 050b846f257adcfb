"""The `chaostrace` command: argument parsing and printing. Libraries that are slow to import load inside commands."""

import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from chaostrace.cli import benchmark, compare, data_sets, listing, replay, report, score, stack, standing, traces
from chaostrace.cli.arguments import with_groups
from chaostrace.common.display import printable
from chaostrace.common.installation import release
from chaostrace.errors import ChaostraceError

# We allocate many spans and few of them are garbage, so frequent garbage collection only costs time.
GC_THRESHOLD = 50_000
# The base class of usage errors is Click's in older releases of Typer, and Typer's own in newer ones.
_UsageError: Any = [base for base in typer.BadParameter.__mro__ if hasattr(base, "format_message")][-1]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(stack.init)
app.command()(stack.run)
app.command()(stack.explore)
app.command()(replay.replay)
app.command()(standing.proxy)
app.command()(standing.wrap)
app.command()(with_groups(benchmark.bench))
app.command()(with_groups(benchmark.generate))
app.command()(with_groups(benchmark.detect))
app.command()(with_groups(score.score))
app.command()(compare.compare)
app.command()(with_groups(report.report))
app.command()(with_groups(data_sets.export))
app.command()(with_groups(data_sets.audit))
app.command()(data_sets.reproduce)
app.command("import")(traces.import_)
app.command()(traces.collect)
app.command()(with_groups(traces.diagnose))
app.command()(traces.show)
app.command()(traces.mcp)
app.command()(traces.prune)
app.command("list")(with_groups(listing.list_))


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Inject faults into multi-agent LLM systems, and find them again in the traces."""
    if show_version or context.invoked_subcommand is None:
        typer.echo(f"chaostrace {release()}" if show_version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Bad input or set-up gives one line on standard error, and exit code 2."""
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Traces hold text that the terminal's encoding may lack.
    try:
        return int(app(arguments, prog_name="chaostrace", standalone_mode=False) or 0)
    except ChaostraceError as error:
        message = str(error)
    except _UsageError as error:
        message = error.format_message()
        given = list(sys.argv[1:] if arguments is None else arguments)
        if given[:1] in (["init"], ["run"], ["explore"], ["replay"], ["wrap"]) and "--" not in given:
            message = f"{message.rstrip('.')}. The program and its own flags go after `--`"
    print(printable(f"chaostrace: {' '.join(message.split())}"), file=sys.stderr)
    return 2
