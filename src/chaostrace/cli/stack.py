"""`run`, `explore`, `proxy` and `wrap`: commands for a user's own stack."""

import asyncio
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chaostrace.cli import options as o
from chaostrace.cli.report import announce
from chaostrace.cli.terminal import interrupted, print_json, remark
from chaostrace.errors import ChaostraceError

if TYPE_CHECKING:
    from chaostrace.chaos.injector import Injection
    from chaostrace.chaos.plan_file import PlanFile
    from chaostrace.runner.results import Exploration, Result
    from chaostrace.runner.subjects.program import Program

PlanPath = Annotated[Path, Argument(metavar="PLAN", help="A plan, in YAML.")]
Command = Annotated[list[str], Argument(metavar="-- COMMAND...", help="The program to run, after `--`.")]
Seed = Annotated[int | None, Option(metavar="S", help="In place of the plan's seed.")]
Deadline = Annotated[
    float | None,
    Option(
        metavar="SECONDS", help="Stop a run after this long. Default: 15 s, plus 3 times the golden run and any delays."
    ),
]
Stdin = Annotated[Path | None, Option(metavar="FILE", help="Standard input for every run. Default: none.")]
Record = Annotated[Path | None, Option(metavar="FILE", help="Save the model's replies as a cassette.")]
Replay = Annotated[Path | None, Option(metavar="FILE", help="Answer from this cassette, and never reach the model.")]
Live = Annotated[bool, Option("--live", help="Ask the model in every run. Default: replay the golden run's replies.")]
NoContent = Annotated[
    bool, Option("--no-content", help="Keep prompts, arguments and results out of spans and reports.")
]
NoCapture = Annotated[bool, Option("--no-capture", help="Store no spans.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")]


def run(
    plan_path: PlanPath,
    command: Command,
    repeat: Annotated[int, Option(min=1, max=10_000, metavar="N", help="Faulted runs, each with the next seed.")] = 1,
    seed: Seed = None,
    deadline: Deadline = None,
    stdin: Stdin = None,
    record: Record = None,
    replay: Replay = None,
    live: Live = False,
    no_content: NoContent = False,
    junit: Junit = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Run a program once with no fault and once under the plan, and give a verdict and a diagnosis.

    Exits 0 if the plan accepts the verdict, 1 if it does not, and 3 if the run is inconclusive.
    """
    from chaostrace.runner.experiment import Options, run_pair

    plan = _plan(plan_path, seed, deadline, no_content)
    program = _program(plan, command, stdin, junit)
    flags = _written(deadline=deadline, stdin=stdin, replay=replay, live=live, no_content=no_content)
    with _cleaning_up_on_termination():
        result = run_pair(plan, program, Options(plan_path, store, record, replay, live, remark, flags=flags), repeat)
    if not as_json:
        print(f"\n{result}")
        if result.golden and result.faulted and result.injections:
            pair = f"{result.faulted.trace_id[:12]} --reference {result.golden.trace_id[:12]}"
            print(f"\nSide by side: chaostrace show {pair}{o.store_flag(store)}")
    return _concluded(result, plan_path, junit, store, as_json)


def explore(
    plan_path: PlanPath,
    command: Command,
    budget: Annotated[int, Option(min=3, metavar="N", help="The most runs to make, shrinking included.")] = 100,
    faults: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Faults, separated by commas. Default: all but the TCP ones.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where shrunk plans go. Default: plans/ in the store.")
    ] = None,
    dry_run: o.DryRun = False,
    max_cost: o.MaxCost = None,
    price: o.Price = None,
    seed: Seed = None,
    deadline: Deadline = None,
    stdin: Stdin = None,
    record: Record = None,
    replay: Replay = None,
    live: Live = False,
    no_content: NoContent = False,
    junit: Junit = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> int:
    """Try each fault at each call that a program makes, and shrink every failure to a plan that replays it.

    The program runs many times, and some faults repeat or redirect real calls. Use test accounts and test data.
    """
    from chaostrace.chaos.redaction.censor import censor_for
    from chaostrace.cli.matrix import print_exploration
    from chaostrace.runner.experiment import Options
    from chaostrace.runner.explore.search import Search, explore
    from chaostrace.spending import budget_from

    plan = _plan(plan_path, seed, deadline, no_content)
    program = _program(plan, command, stdin, junit)
    search = Search(out or store / "plans", budget, list(dict.fromkeys(o.names(faults))))
    spending = budget_from(max_cost, price)
    if dry_run:
        # How many calls a run makes can be learnt only by running the program, with all its side effects.
        words = f"At most {budget} runs. Their model calls are not known until the golden run: --max-cost bounds them."
        print_json({"runs": budget, "model_calls": None}) if as_json else print(words)
        return 0
    flags = _written(stdin=stdin, replay=replay, live=live)
    options = Options(plan_path, store, record, replay, live, remark, None if max_cost is None else spending, flags)
    with _cleaning_up_on_termination():
        found = explore(plan, program, options, search)
    if not as_json:
        print_exploration(found, censor_for(plan).secrets.redact(program.name))
    return _concluded(found, plan_path, junit, store, as_json)


def proxy(
    plan_path: PlanPath,
    host: o.Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="P", help="0 picks a free one.")] = 8642,
    no_content: NoContent = False,
    no_capture: NoCapture = False,
    store: o.Store = o.DEFAULT_STORE,
    as_json: Annotated[
        bool, Option("--json", help="Print the addresses, and each injection, as lines of JSON.")
    ] = False,
) -> None:
    """Serve each upstream at /NAME under the plan's rules, and store the calls as spans, until interrupted."""
    from chaostrace.runner.standing import standing_proxy

    plan = _plan(plan_path, None, None, no_content)

    def listener(event: "Injection | str") -> None:
        print_json(event, indent=None) if as_json and not isinstance(event, str) else _remark_on(event)

    async def serve() -> None:
        stopped = interrupted()
        async with standing_proxy(plan, None if no_capture else store, listener, host=host, port=port) as origin:
            addresses = {name: f"{origin}/{name}" for name in plan.upstreams}
            if as_json:
                print_json({"upstreams": addresses}, indent=None)
            for name, address in addresses.items():
                remark(f"{name}: {''.join(f'{variable}=' for variable in plan.upstreams[name].variables[:1])}{address}")
            remark(f"{'Capturing nothing' if no_capture else f'Capturing into {store}'}. Ctrl-C stops.")
            await stopped.wait()

    asyncio.run(serve())


def wrap(
    plan_path: PlanPath,
    command: Annotated[list[str], Argument(metavar="-- SERVER...", help="The server's own command, after `--`.")],
    no_content: NoContent = False,
    no_capture: NoCapture = False,
    store: o.Store = o.DEFAULT_STORE,
) -> int:
    """Stand in for an MCP stdio server. It joins the `run` or `explore` above it, or else applies the plan."""
    from chaostrace.runner.standing import wrap

    plan = _plan(plan_path, None, None, no_content)

    async def serve() -> int:
        stopped = asyncio.create_task(interrupted().wait())
        serving = asyncio.create_task(wrap(plan, plan_path, command, None if no_capture else store, _remark_on))
        stopped.add_done_callback(lambda _: serving.cancel())
        with suppress(asyncio.CancelledError):
            return await serving
        return 0

    return asyncio.run(serve())


def _written(**flags: object) -> list[str]:
    given = ((name.replace("_", "-"), value) for name, value in flags.items() if value)
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given]


def _remark_on(event: "Injection | str") -> None:
    if isinstance(event, str):
        remark(f"chaostrace: {event}")
    else:
        effect = "no effect" if event.outcome == "no_effect" else " ".join(str(event.after).split())[:160]
        remark(f"{event.fault} on {event.target}, call {event.call} (rule {event.rule}): {effect}")


def _plan(path: Path, seed: int | None, deadline: float | None, no_content: bool) -> "PlanFile":
    from chaostrace.chaos.plan_file import load_plan

    if deadline is not None and not 0 < deadline <= 86_400:
        raise ChaostraceError(f"--deadline must be above 0 and at most 86400, not {deadline:g}")
    given = {"seed": seed, "deadline_seconds": deadline, "capture_content": False if no_content else None}
    return load_plan(path).model_copy(update={key: value for key, value in given.items() if value is not None})


def _program(plan: "PlanFile", command: list[str], stdin: Path | None, junit: Path | None) -> "Program":
    from chaostrace.files import check_writable
    from chaostrace.runner.subjects.program import Program

    if plan.setup is None and shutil.which(command[0]) is None:  # `setup` may be what builds it.
        raise ChaostraceError(f"cannot start {command[0]}: there is no such program, or it is not executable")
    if junit:
        check_writable(junit)
    try:
        return Program(command, stdin.read_bytes() if stdin else b"")
    except OSError as error:
        raise ChaostraceError(f"cannot read {stdin}: {error.strerror}") from None


def _concluded(report: "Result | Exploration", plan_path: Path, junit: Path | None, store: Path, as_json: bool) -> int:
    from chaostrace.report.stack_part import stack_parts
    from chaostrace.report.writing import Written, write_report

    def write() -> Written:
        parts = stack_parts(store, report.stored_as)
        return write_report(
            store / "reports" / f"{parts[0].stored.command}-{report.stored_as}.html", store, stack=parts
        )

    path = announce(write, as_json) if report.stored_as else None
    if as_json:
        print_json(report.model_dump() | {"report": path})
    if junit:
        from chaostrace.runner.output.junit import write_junit

        write_junit(junit, plan_path.stem, report)
    return 0 if report.accepted else 3 if report.verdict == "inconclusive" else 1


@contextmanager
def _cleaning_up_on_termination() -> Iterator[None]:
    """The program is in a session of its own, so a signal to us does not reach it."""

    def leave(number: int, _: Any) -> None:
        sys.exit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.signal(number, leave) for number in numbers if signal.getsignal(number) == signal.SIG_DFL}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
