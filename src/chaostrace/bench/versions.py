"""Compares two versions of an agent, from the benchmarks that were made of each."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from chaostrace.bench.datasets.archives import find_set
from chaostrace.bench.datasets.evaluation import open_set
from chaostrace.bench.scope import Scope
from chaostrace.bench.stored_cases import Dataset
from chaostrace.errors import ChaostraceError
from chaostrace.scoring.survival import Tried, VersionComparison, compare_versions
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Benchmark


class Version(Benchmark):
    source: str
    apps: list[str]


class Versions(BaseModel):
    before: Version
    after: Version
    paired: VersionComparison


def compare_benchmarks(before: str, after: str | None, scope: Scope) -> Versions:
    """Each is a store or a data set. With no `after`, the versions are the scope's two applications in `before`."""
    if after is None and len(scope.apps) != 2:
        raise ChaostraceError("give two stores or sets, or one with the two versions' names as --apps OLD,NEW")
    apps = [scope.apps] * 2 if after else [[app] for app in scope.apps]
    sources = [before, after or before]
    datasets = [_dataset(source, replace(scope, apps=own)) for source, own in zip(sources, apps, strict=True)]
    versions = [
        Version(**dataset.benchmark.model_dump(), source=source, apps=sorted({run.app for run in dataset.tried}))
        for source, dataset in zip(sources, datasets, strict=True)
    ]
    # A program that is alone on each side is the same one, whatever each version was named.
    is_one_program = all(len(each.apps) == 1 for each in versions)
    paired = compare_versions(*(_by_task(each) if is_one_program else each.tried for each in datasets))
    if paired.overall is None:
        raise ChaostraceError(
            f"{' and '.join(dict.fromkeys(sources))}: the versions share no trial that has a verdict. "
            "Generate both with the same cases, faults, profile and seed"
        )
    return Versions(before=versions[0], after=versions[1], paired=paired)


def _dataset(source: str, scope: Scope) -> Dataset:
    if Ledger(Path(source)).path.is_file():
        return replace(scope, store=Path(source)).stored_dataset()
    with open_set(find_set(source), scope, keep=False) as opened:
        return opened.dataset


def _by_task(dataset: Dataset) -> list[Tried]:
    return [replace(run, app="") for run in dataset.tried]
