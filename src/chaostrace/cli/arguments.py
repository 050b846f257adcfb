"""Turns flags into the library's values, refusing bad ones before any work starts."""

from pathlib import Path

from chaostrace.apps import app_name
from chaostrace.bench.endpoints import checked_url
from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import Dataset, find_benchmark, load_dataset
from chaostrace.cli.options import names
from chaostrace.detectors.language_model import LanguageModel
from chaostrace.errors import ChaostraceError
from chaostrace.model_names import SCRIPTED_MODEL
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Benchmark
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT, fault_name


def selection(
    apps: list[str] | None,
    faults: list[str] | None,
    inputs: int | None,
    baseline_runs: int | None,
    store: Path | None = None,
) -> Selection:
    """With `store`, the applications that it holds can be named too."""
    for flag, values in (("--apps", apps), ("--faults", faults)):
        if values and not names(values):
            raise ChaostraceError(f"{flag} is empty. Name at least one, or leave it out for all")
    stored = Ledger(store).apps() if apps and store and Ledger(store).path.exists() else ()
    return Selection(
        tuple(dict.fromkeys(app_name(name, stored) for name in names(apps))),
        tuple(dict.fromkeys(fault_name(name, (*ALL_FAULTS, NO_FAULT)) for name in names(faults))),
        inputs,
        baseline_runs,
    )


def new_benchmark(seed: int | None, profile: str | None, model: str | None) -> Benchmark:
    given = {"seed": seed, "profile": profile, "model": model}
    return Benchmark.model_validate({key: value for key, value in given.items() if value is not None})


def detector_model(store: Path, name: str | None, base_url: str | None, context: int | None) -> LanguageModel | None:
    if name is None:
        if base_url or context:
            raise ChaostraceError("--detector-base-url and --detector-context need --detector-model")
        return None
    if name.rpartition("/")[2] == SCRIPTED_MODEL:
        raise ChaostraceError("the scripted model cannot diagnose traces. Give a real model as --detector-model")
    return LanguageModel(name, checked_url("--detector-base-url", base_url), store / "llm-cache", context)


def stored_dataset(store: Path, chosen: Selection, seed: int | None, profile: str | None, model: str | None) -> Dataset:
    dataset = load_dataset(store, find_benchmark(store, seed=seed, profile=profile, model=model), chosen)
    if not dataset.labels and not dataset.skipped:
        raise ChaostraceError(f"{store} has no cases of those applications and faults. Run `chaostrace generate`")
    return dataset
