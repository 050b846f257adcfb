"""The store, benchmark and cases that a command was asked to work on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from chaostrace.apps import app_name
from chaostrace.bench.named_faults import faults_named
from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import Dataset, find_benchmark, load_dataset, stored_faults
from chaostrace.errors import ChaostraceError
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Benchmark


@dataclass(frozen=True)
class Scope:
    """Values as the user gave them. A missing one means the default when generating, and "any" when reading."""

    store: Path
    apps: Sequence[str] = ()
    faults: Sequence[str] = ()
    inputs: int | None = None
    baseline_runs: int | None = None
    seed: int | None = None
    profile: str | None = None
    model: str | None = None

    @property
    def is_whole_store(self) -> bool:
        return self == Scope(self.store)

    def new_benchmark(self) -> Benchmark:
        given = {"seed": self.seed, "profile": self.profile, "model": self.model}
        return Benchmark.model_validate({key: value for key, value in given.items() if value is not None})

    def selection(self, stored_apps: Collection[str] = (), stored_faults: Collection[str] = ()) -> Selection:
        faults = faults_named(self.faults, stored_faults)
        return Selection(
            tuple(dict.fromkeys(app_name(name, stored_apps) for name in self.apps)),
            tuple(faults),
            self.inputs,
            self.baseline_runs,
            faults,
        )

    def stored_selection(self) -> Selection:
        """Also accepts the name of any application or fault in the store, even one that is not installed."""
        return self.selection(
            Ledger(self.store).apps() if self.apps else (), stored_faults(self.store) if self.faults else ()
        )

    def stored_dataset(self) -> Dataset:
        selection = self.stored_selection()
        benchmark = find_benchmark(self.store, seed=self.seed, profile=self.profile, model=self.model)
        dataset = load_dataset(self.store, benchmark, selection)
        if not dataset.labels and not dataset.skipped:
            raise ChaostraceError(
                f"{self.store} has no cases of those applications and faults. Run `chaostrace generate`"
            )
        return dataset
