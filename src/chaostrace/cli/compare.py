"""`compare`: two versions of an agent on the same trials."""

from typing import Annotated

from typer import Argument, Option

from chaostrace.cli import options as o
from chaostrace.cli.terminal import print_json


def compare(
    before: Annotated[str, Argument(metavar="BEFORE", help="The earlier version's store or data set.")],
    after: Annotated[str | None, Argument(metavar="[AFTER]", help="The later version's.")] = None,
    apps: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Only these. With no AFTER: the two versions, as OLD,NEW.")
    ] = None,
    faults: o.Faults = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    form: o.Form = "text",
    as_json: o.Json = False,
) -> None:
    """Compare how two versions of an agent cope with the same faults, with a paired interval."""
    from chaostrace.bench.scope import Scope
    from chaostrace.bench.versions import compare_benchmarks
    from chaostrace.cli.tables import print_versions

    scope = Scope(o.DEFAULT_STORE, o.names(apps), o.names(faults), seed=seed, profile=profile, model=model)
    found = compare_benchmarks(before, after, scope)
    print_json(found) if as_json else print_versions(found, form)
