"""The part of a store that detectors must not see: plans, injections, labels and verdicts. Diagnoses are here too."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.errors import StoreError
from chaostrace.experiments.benchmark import Benchmark
from chaostrace.experiments.jobs import Attempt
from chaostrace.traces.store import BUSY_WAIT_SECONDS

FORMAT_VERSION = 1
_BENCHMARK_ID = "(SELECT id FROM benchmarks WHERE seed = ? AND profile = ? AND model = ?)"


class Entrant(NamedTuple):
    """One row of the score table."""

    detector: str
    variant: str
    setting: str


class Ledger:
    """`DIR/ledger.sqlite`."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "ledger.sqlite"

    def begin(self, benchmark: Benchmark) -> None:
        """Note that `benchmark` is the one most recently generated."""
        with self._open(create=True) as db:
            db.execute(
                "INSERT INTO benchmarks VALUES (NULL, ?, ?, ?, ?) "
                "ON CONFLICT (seed, profile, model) DO UPDATE SET generated_at = excluded.generated_at",
                (*_key(benchmark), time.time()),
            )

    def benchmarks(self) -> list[Benchmark]:
        """Those that have runs, the most recently generated first."""
        with self._open() as db:
            rows = db.execute(
                "SELECT seed, profile, model FROM benchmarks WHERE id IN (SELECT benchmark FROM attempts) "
                "ORDER BY generated_at DESC"
            )
            return [Benchmark(seed=int(seed), profile=profile, model=model) for seed, profile, model in rows]

    def add_attempts(self, benchmark: Benchmark, attempts: Iterable[Attempt]) -> None:
        with self._open() as db:
            db.executemany(
                f"INSERT INTO attempts VALUES ({_BENCHMARK_ID}, ?, ?, ?, ?, ?)",
                ((*_key(benchmark), a.app, a.task, a.condition, a.attempt, a.model_dump_json()) for a in attempts),
            )

    def attempts(self, benchmark: Benchmark) -> Iterator[Attempt]:
        """Each job's attempts come together, in order."""
        with self._open() as db:
            query = (
                f"SELECT record FROM attempts WHERE benchmark = {_BENCHMARK_ID} ORDER BY app, task, condition, attempt"
            )
            for (record,) in db.execute(query, _key(benchmark)):
                yield Attempt.model_validate_json(record)

    def put_diagnoses(self, diagnoses: Iterable[tuple[Entrant, Diagnosis]]) -> None:
        with self._open() as db:
            db.executemany(
                "INSERT OR REPLACE INTO diagnoses VALUES (?, ?, ?, ?, ?)",
                ((*entrant, diagnosis.trace_id, diagnosis.model_dump_json()) for entrant, diagnosis in diagnoses),
            )

    def diagnoses(self, trace_ids: set[str]) -> dict[Entrant, dict[str, Diagnosis]]:
        found: dict[Entrant, dict[str, Diagnosis]] = defaultdict(dict)
        with self._open() as db:
            for *entrant, trace_id, record in db.execute("SELECT * FROM diagnoses"):
                if trace_id in trace_ids:
                    found[Entrant(*entrant)][trace_id] = Diagnosis.model_validate_json(record)
        return dict(found)

    def add_experiment(self, command: str, subject: str, record: str) -> None:
        with self._open(create=True) as db:
            db.execute("INSERT INTO experiments VALUES (NULL, ?, ?, ?, ?)", (command, subject, time.time(), record))

    @contextmanager
    def _open(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        if not create and not self.path.exists():
            raise StoreError(f"there are no cases in {self.path.parent}. Run `chaostrace generate`, or set --store")
        try:
            with closing(sqlite3.connect(self.path, timeout=BUSY_WAIT_SECONDS)) as db, db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT_VERSION:
                    raise StoreError(
                        f"{self.path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                        "Upgrade chaostrace"
                    )
                if version == 0:
                    db.executescript(resources.files(__package__).joinpath("ledger.sql").read_text("utf-8"))
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self.path}: {error}") from error


def _key(benchmark: Benchmark) -> tuple[str, str, str]:
    return str(benchmark.seed), benchmark.profile, benchmark.model
