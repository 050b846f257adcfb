"""What a command would do, worked out without asking any real model or touching the store."""

import asyncio
from collections import Counter

from pydantic import BaseModel

from chaostrace.apps import explaining_mistakes, load_app
from chaostrace.bench.detect import Detection
from chaostrace.bench.generate import Generation, clean_jobs_for, to_generate
from chaostrace.bench.origins import checked_origins
from chaostrace.bench.replies import Replies
from chaostrace.bench.scope import Scope
from chaostrace.bench.worker import quieten_the_sdks
from chaostrace.chaos.plan import Plan
from chaostrace.models.spending import Budget
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import REFERENCE, Benchmark

_SAMPLE_RUNS = 2


class Forecast(BaseModel):
    model: str
    cases: int
    runs: int = 0
    """The runs that are not stored yet. Each rejected attempt will add one more."""
    model_calls: int | None = 0
    """Estimated from runs of the scripted model. None if an application has no script."""
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost_usd: float | None = 0.0
    diagnoses: int = 0
    detector_model_calls: int = 0
    """An upper bound, since cached replies are not requested again."""


def forecast_generation(scope: Scope, how: Generation, budget: Budget) -> Forecast:
    benchmark, selection = to_generate(scope)
    clean_jobs = clean_jobs_for(benchmark, selection, how.context_tokens)
    checked_origins(scope.store, benchmark, selection.apps, clean_jobs[0].context_tokens)
    done = Ledger(scope.store).finished_jobs(benchmark)
    runs: Counter[str] = Counter()
    cases = 0
    for job in clean_jobs:
        conditions = selection.conditions if job.condition == REFERENCE else ()
        cases += len(conditions)
        runs[job.app] += sum((job.app, job.task.id, each) not in done for each in (job.condition, *conditions))
    known = Forecast(model=benchmark.model, cases=cases, runs=runs.total())
    if any(load_app(app).unscripted_agents for app in +runs):
        return known.model_copy(update=dict.fromkeys(("model_calls", "input_tokens", "output_tokens", "cost_usd")))
    calls, read, written = asyncio.run(_sampled(+runs, benchmark)) if runs.total() else (0, 0, 0)
    cost = budget.cost_usd(benchmark.model, read, written, calls)
    estimated = {"model_calls": calls, "input_tokens": read, "output_tokens": written, "cost_usd": cost}
    return known.model_copy(update=estimated)


def forecast_detection(scope: Scope, how: Detection, generation: Forecast | None = None) -> Forecast:
    """Of the stored cases, or of those that `generation` would make."""
    with how.open() as chosen:
        if (forecast := generation) is None:
            dataset = how.cases_in(scope)
            forecast = Forecast(model=dataset.benchmark.model, cases=len(dataset.labels))
        each = [(forecast.cases * how.repeats * len(contender.settings), contender) for contender in chosen]
    asking = sum(count * contender.most_model_calls for count, contender in each if contender.model)
    return forecast.model_copy(update={"diagnoses": sum(count for count, _ in each), "detector_model_calls": asking})


async def _sampled(runs: Counter[str], benchmark: Benchmark) -> tuple[int, int, int]:
    from chaostrace.bench.app_harness import open_app_harness
    from chaostrace.bench.wild import untidiness_of

    quieten_the_sdks()
    apps = [load_app(name) for name in runs]
    calls = read = written = 0.0
    async with open_app_harness(apps) as harness:
        for app in apps:
            for number, task in zip(range(_SAMPLE_RUNS), app.tasks(benchmark.seed), strict=False):
                replies = Replies()
                untidiness = untidiness_of(benchmark, app.name, number)
                with explaining_mistakes(app.name):
                    await harness.run(app, task, Plan(), sample_seed=number, replies=replies, untidiness=untidiness)
                weight = runs[app.name] / _SAMPLE_RUNS
                calls += weight * len(replies.recorded)
                for tokens_in, tokens_out in replies.tokens():
                    read, written = read + weight * tokens_in, written + weight * tokens_out
    return round(calls), round(read), round(written)
