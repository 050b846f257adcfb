"""Assemble and write one domain's baseline, cases, references and labels."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from typing import TextIO

from .agent import Agent
from .domain import Domain
from .faults.planning import operators_for, plan_fault
from .otlp import export

DONOR_RUNS = 40
BASELINE_RUNS = 30
CLEAN_CASES = 40
TASKS_TRIED_PER_CASE = 500
VISIBLE_WITHOUT_CONTENT = ("no_fault", "tool_latency", "a2a_latency")


class CaseMaker:
    """Draws runs from one database. A faulty case is a clean run, replayed with one fault."""

    def __init__(self, domain: Domain, rng: Random):
        self.domain = domain
        self.rng = rng
        self.database = domain.make_database(rng)
        self.donors = [
            call
            for _ in range(DONOR_RUNS)
            for call in self.clean_run().calls
            if call.kind == "tool" and not call.refusal
        ]
        self.times_faulted = defaultdict(Counter)

    def clean_run(self) -> Agent:
        return self.domain.run(self.database, self._new_seed(), self._new_seed())

    def case(self, kind: str, operator: str | None) -> tuple[Agent, Agent]:
        """A run with this fault, and a clean run of the same task."""
        for _ in range(TASKS_TRIED_PER_CASE):
            task_seed, run_seed = self._new_seed(), self._new_seed()
            reference = self.domain.run(self.database, task_seed, self._new_seed())
            clean = self.domain.run(self.database, task_seed, run_seed)
            if kind == "no_fault":
                return clean, reference
            fault = plan_fault(kind, operator, clean, reference, self.donors, self.times_faulted[kind], self.rng)
            if fault is None:
                continue
            faulty = self.domain.run(self.database, task_seed, run_seed, fault)
            assert faulty.faulted_span, "the replay never reached the faulted call"
            if kind == "context_overflow" and not faulty.tracer.root.error:
                continue
            self.times_faulted[kind][fault.component] += 1
            return faulty, reference
        raise SystemExit(f"{self.domain.name}: no call suits {kind}/{operator}; try another seed")

    def _new_seed(self) -> int:
        return self.rng.getrandbits(60)


def write_dataset(domain: Domain, seed: int, folder: Path) -> None:
    """Write the domain's four files, replacing any that are there."""
    rng = Random(f"{seed}/{domain.name}")
    maker = CaseMaker(domain, rng)
    folder.mkdir(parents=True, exist_ok=True)
    with _create(folder / "baseline.jsonl") as baseline:
        baseline.writelines(export(maker.clean_run()) for _ in range(BASELINE_RUNS))
    wanted = [("no_fault", None)] * CLEAN_CASES
    wanted += [(kind, operator) for kind in domain.faults for operator in operators_for(kind)]
    rng.shuffle(wanted)
    with (
        _create(folder / "cases.jsonl") as cases,
        _create(folder / "references.jsonl") as references,
        _create(folder / "labels.jsonl") as labels,
    ):
        for kind, operator in wanted:
            content_off = kind in VISIBLE_WITHOUT_CONTENT and rng.random() < 0.05
            run, reference = maker.case(kind, operator)
            cases.write(export(run, capture_content=not content_off))
            references.write(export(reference))
            label = {
                "trace_id": run.tracer.trace_id,
                "reference_id": reference.tracer.trace_id,
                "fault": kind,
                "component": run.fault.component if run.fault else None,
                "span_id": run.faulted_span.id if run.faulted_span else None,
                "operator": operator,
            }
            labels.write(json.dumps(label) + "\n")


def _create(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="\n")
