"""Starts the proxy and the span receiver around a user's program, and makes single runs inside them."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anyio.from_thread import BlockingPortal, start_blocking_portal

from chaostrace.chaos.plan import Plan
from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.redaction.censor import censor_for
from chaostrace.chaos.replay.matching import Matcher
from chaostrace.chaos.replay.tape import Tape
from chaostrace.chaos.run import LiveRun, Record
from chaostrace.chaos.transports.http.proxy import serve_proxy
from chaostrace.chaos.transports.http.toxiproxy import open_toxiproxy
from chaostrace.chaos.transports.remote import ADDRESS_VARIABLE, serve_remote
from chaostrace.chaos.transports.stdio.run_discovery import announced
from chaostrace.errors import ChaostraceError
from chaostrace.faults.tcp import TcpFault
from chaostrace.installation import FULL, installed_version
from chaostrace.runner.promise import Breach, breaches
from chaostrace.runner.subjects.base import Finish, Stage, Subject
from chaostrace.runner.subjects.program import SHELL_SECONDS, shell
from chaostrace.traces.log_events import Signal, apart
from chaostrace.traces.receiver import receive_otlp
from chaostrace.traces.span import Span


@dataclass(frozen=True)
class Observed:
    """Everything that was recorded about one run."""

    plan: Plan
    finish: Finish
    records: Sequence[Record]
    matches: Counter[int]
    own_spans: Sequence[Span]
    """The spans that the program itself exported."""
    tape: Tape | None
    first_answers: Mapping[str, str]
    breaches: Sequence[Breach]


class Harness:
    """The proxy's addresses stay the same from run to run. Between runs, calls pass untouched."""

    def __init__(
        self, plan: PlanFile, plan_path: Path | None, portal: BlockingPortal, exits: ExitStack, offline: bool
    ) -> None:
        self.plan = plan
        self.censor = censor_for(plan)
        self.matcher = Matcher(self.censor.secrets, plan.replay.ignore)
        self._portal, self._exits = portal, exits
        self._idle = LiveRun(Plan(), recording=False)
        self._own_spans: list[Signal] = []
        proxy = exits.enter_context(portal.wrap_async_context_manager(serve_proxy(self.censor.secrets)))
        # When replaying offline, a model's url is never used, so the variables in it need not be set.
        upstreams = {
            name: each.model_copy(update={"url": "http://offline.invalid"}) if offline and each.is_model else each
            for name, each in plan.upstreams.items()
        }
        self._route = exits.enter_context(proxy.attach(self._idle, upstreams))
        stand_ins = {name: proxy.stand_in(self._route, name, each) for name, each in upstreams.items()}
        addresses = {
            name: exits.enter_context(portal.wrap_async_context_manager(each)) for name, each in stand_ins.items()
        }
        self.variables = plan.environment(addresses)
        if self.variables and any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
            direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
            self.variables |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},127.0.0.1" if direct else "127.0.0.1")
        address = exits.enter_context(portal.wrap_async_context_manager(serve_remote(lambda: self._route.run)))
        exits.enter_context(announced(address, plan_path))
        otlp_url = exits.enter_context(portal.wrap_async_context_manager(receive_otlp(self._receive)))
        self._process_variables = {ADDRESS_VARIABLE: address, **_exporting_to(otlp_url)}
        self.prepare_for(plan)

    def prepare_for(self, plan: Plan) -> None:
        """Fail now, and not after the golden run, if the plan needs a server that is not there."""
        if self._route.toxiproxy is None and any(isinstance(rule.effect, TcpFault) for rule in plan.rules):
            self._route.toxiproxy = self._exits.enter_context(open_toxiproxy(self.plan.toxiproxy))

    def observe(
        self, subject: Subject, plan: Plan, deadline_seconds: float, tape: Tape | None, golden: Finish | None
    ) -> Observed:
        with self.fresh_state():
            with self.running(plan, deadline_seconds, tape) as stage:
                finish = subject.execute(stage)
            return self.observed(stage, finish, tape, golden)

    @contextmanager
    def fresh_state(self) -> Iterator[None]:
        """Run the plan's `setup` and `teardown` around a block. `teardown` runs even if `setup` failed halfway."""
        try:
            self._reset("setup", self.plan.setup)
            yield
        except BaseException:
            if self.plan.teardown:
                shell(self.plan.teardown)
            raise
        self._reset("teardown", self.plan.teardown)

    @contextmanager
    def running(self, plan: Plan, deadline_seconds: float, tape: Tape | None) -> Iterator[Stage]:
        run = LiveRun(plan)
        if tape:
            tape.injections = lambda: run.injections
        self._route.run, self._route.tape, self._own_spans = run, tape, []
        try:
            yield Stage(run, self.variables, self._process_variables, deadline_seconds, partial(self._expire, run))
        finally:
            self._route.run, self._route.tape = self._idle, None
            self._portal.call(self._route.hang_up)
            run.end()

    def observed(self, stage: Stage, finish: Finish, tape: Tape | None, golden: Finish | None) -> Observed:
        """Collect the run's outcome.

        Call this before `teardown`, since `expect.command` may inspect the user's state.
        """
        run = stage.run
        records = list(run.records)
        self.censor.notice(records)
        try:
            broken = tuple(breaches(self.plan.expect, finish, records, golden))
        except ChaostraceError as error:
            raise ChaostraceError(self.censor.secrets.redact(str(error))) from None
        return Observed(
            run.plan,
            finish,
            records,
            run.injector.matches,
            apart(list(self._own_spans))[0],
            tape,
            run.first_answers,
            broken,
        )

    def _expire(self, run: LiveRun) -> None:
        run.expire()
        self._portal.call(self._route.hang_up)

    def _reset(self, key: str, command: str | None) -> None:
        if command is not None and (ended := shell(command)).code != 0:
            how = f"did not end in {SHELL_SECONDS} s" if ended.code is None else f"exited with code {ended.code}"
            raise ChaostraceError(self.censor.secrets.redact(f"{key} ({command}) {how}: {ended.said}".rstrip(": ")))

    async def _receive(self, spans: list[Signal]) -> None:
        self._own_spans += spans


@contextmanager
def open_harness(plan: PlanFile, plan_path: Path | None = None, *, offline: bool = False) -> Iterator[Harness]:
    """The servers have a thread of their own, so that a blocking function can be run beside them."""
    with start_blocking_portal() as portal, ExitStack() as exits:
        yield Harness(plan, plan_path, portal, exits, offline)


def _exporting_to(url: str) -> dict[str, str]:
    origin = url.removesuffix("/v1/traces")
    # The full package also receives gRPC, so the program keeps whichever exporter it has installed.
    protocols = () if installed_version(FULL) else ("", "TRACES_", "LOGS_")
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": origin,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{origin}/v1/logs",
        **{f"OTEL_EXPORTER_OTLP_{signal}PROTOCOL": "http/protobuf" for signal in protocols},
        # A program that is killed loses the spans that it holds, and a full queue drops them.
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_BSP_MAX_QUEUE_SIZE": "65536",
        "OTEL_BLRP_SCHEDULE_DELAY": "200",
        "OTEL_BLRP_MAX_QUEUE_SIZE": "65536",
    }
