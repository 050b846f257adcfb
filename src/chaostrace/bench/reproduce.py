"""Makes a stored case again, from its record and its recorded model replies."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from chaostrace.apps import load_app
from chaostrace.bench.app_harness import Run, open_app_harness
from chaostrace.bench.attempts import VERSIONS
from chaostrace.bench.named_faults import versions_of
from chaostrace.bench.replies import Replies, unpacked
from chaostrace.bench.selection import Endpoints, tasks_for
from chaostrace.bench.wild import untidiness_of
from chaostrace.bench.worker import quieten_the_sdks
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import Plan
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.verdicts import Verdict, verdict
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, Attempt, Benchmark
from chaostrace.traces.store import TraceStore

_COMPARED = ("fault", "agent", "target", "call", "before", "after")


class Reproduction(BaseModel):
    trace_id: str
    app: str
    condition: str
    model: str
    reproduced: bool
    same_injections: bool
    same_verdict: bool
    stored_verdict: Verdict | None
    verdict: Verdict
    stored_injections: list[dict[str, Any]]
    injections: list[dict[str, Any]]
    replayed: int
    """Model replies that came from the record."""
    missed: int
    """Requests that the record has no reply to."""
    notes: list[str]


def reproduce(store: Path, prefix: str) -> Reproduction:
    trace_id = TraceStore(store).resolve(prefix)
    found = Ledger(store).attempt_of(trace_id)
    if found is None:
        raise ChaostraceError(f"trace {trace_id} is not a benchmark run. `chaostrace list cases` shows those")
    benchmark, stored, packed = found
    if benchmark.profile == "program":
        raise ChaostraceError(
            f"{trace_id} is a run of your own program. `chaostrace replay` runs one again from its trace"
        )
    if packed is None:
        why = f"it did not count ({stored.rejection})" if stored.rejection else "it was imported"
        raise ChaostraceError(f"the store has no plan and replies for {trace_id}, since {why}")
    replies = Replies(unpacked(packed), offline=True)
    run = asyncio.run(_again(benchmark, stored, replies))

    now = verdict(
        failed=run.outcome.error is not None,
        promise_kept=run.outcome.broken_promise is None,
        golden_promise_kept=stored.verdict != "inconclusive",
    )
    has_decoy = any(each.rule >= len(stored.faults) for each in stored.injections)
    before, after = _applied(stored.injections), _applied(run.injections)
    return Reproduction(
        trace_id=trace_id,
        app=stored.app,
        condition=" and ".join(fault.fault for fault in stored.faults) or stored.condition,
        model=benchmark.model,
        reproduced=before == after and now == stored.verdict and not replies.misses,
        same_injections=before == after,
        same_verdict=now == stored.verdict,
        stored_verdict=stored.verdict,
        verdict=now,
        stored_injections=before,
        injections=after,
        replayed=len(replies.used),
        missed=len(replies.misses),
        notes=[*_changed_versions(stored), *["One of its rules is a harmless decoy."] * has_decoy],
    )


async def _again(benchmark: Benchmark, stored: Attempt, replies: Replies) -> Run:
    app = load_app(stored.app_source or stored.app)
    task = tasks_for(app.name, benchmark.seed, stored.task_number + 1, baseline=stored.condition == BASELINE)[-1]
    if task.prompt != stored.prompt:
        raise ChaostraceError(f"{app.name} no longer draws this task. It was made by {_named(stored.versions)}")
    assert stored.plan is not None
    assert stored.limits is not None
    assert stored.sample_seed is not None
    quieten_the_sdks()
    async with open_app_harness([app], Endpoints()) as harness:
        await harness.warm_up(app)
        options: dict[str, Any] = {"model": benchmark.model, "limits": stored.limits, "replies": replies}
        options["untidiness"] = untidiness_of(benchmark, app.name, stored.sample_seed)
        return await harness.run(app, task, Plan.model_validate(stored.plan), sample_seed=stored.sample_seed, **options)


def _applied(injections: Sequence[Injection]) -> list[dict[str, Any]]:
    """The injections that changed a call, in an order that does not depend on how parallel agents interleaved."""
    applied = sorted(
        (each for each in injections if each.outcome == "applied"), key=lambda each: (each.rule, each.call)
    )
    return [{key: getattr(each, key) for key in _COMPARED} for each in applied]


def _changed_versions(stored: Attempt) -> Iterator[str]:
    for name, then in stored.versions.items():
        if (now := (VERSIONS | versions_of(name)).get(name)) != then:
            yield f"It was made with {name} {then}, and this is {now}."


def _named(versions: dict[str, str]) -> str:
    return f"chaostrace {versions.get('chaostrace')}"
