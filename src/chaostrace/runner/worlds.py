"""Which recording, if any, answers the tools of each run of a case."""

from collections.abc import Mapping
from dataclasses import replace

from chaostrace.chaos.plan_file import PlanFile
from chaostrace.chaos.replay.matching import Matcher
from chaostrace.chaos.replay.recording import Recording
from chaostrace.chaos.replay.world import Terms, World
from chaostrace.errors import ChaostraceError
from chaostrace.runner.judge.deeds import deeds_of, wrappers_in
from chaostrace.runner.model import Case, Run
from chaostrace.runner.recordings.runs import tools_of

_WAY_OUT = "Name its function under `functions` in the plan, or put its server behind an upstream or `chaostrace wrap`"


class Worlds:
    def __init__(
        self, plan: PlanFile, case: Case, matcher: Matcher, cassette: Mapping[str, Recording], *, is_live: bool
    ) -> None:
        self._plan, self._matcher, self._is_live = plan, matcher, is_live
        # A check of the program's state would find nothing wrong with a state that no tool had touched.
        self._cassette = cassette if plan.replay.tools and not (case.expect.invariant or case.expect.command) else {}
        protocols = {each.protocol for each in plan.upstreams.values()}
        self._terms = Terms(kinds=plan.tools, protocols=protocols, may_write=plan.writes == "real")
        self._first: Recording | None = None

    def for_run(self, label: str, golden_label: str, incident: Recording | None) -> World | None:
        if incident:
            return World(incident, replace(self._terms, serves_model=not self._is_live, guards=True), self._matcher)
        if golden := self._cassette.get(golden_label):
            own = self._cassette.get(label)
            recording = replace(own, reference=golden, descriptions=golden.descriptions) if own else golden
            return World(golden if own is golden else recording, self._terms, self._matcher)
        if self._first:
            terms = replace(self._terms, stands_in=False, guards=True, spares_only_writes=True)
            return World(self._first, terms, self._matcher)
        return None

    def learn(self, golden: Run) -> None:
        if self._plan.writes == "replay" and not golden.from_record:
            wrappers = set(wrappers_in(golden))
            unseen = (each.tool for each in deeds_of(golden) if each.record.call.via == "model")
            if names := [name for name in dict.fromkeys(unseen) if name not in wrappers]:
                raise cannot_keep(dict.fromkeys(names, "it may write, and is seen only in the model's traffic"))
            self._first = tools_of(golden)


def cannot_keep(causes: Mapping[str, str]) -> ChaostraceError:
    listed = "; ".join(f"{name}, since {cause}" for name, cause in causes.items())
    return ChaostraceError(f"stopped, as this tool cannot be kept from really running: {listed}. {_WAY_OUT}")
