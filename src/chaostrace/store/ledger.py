"""The part of a store that detectors must not see: plans, injections, labels and verdicts. Diagnoses are here too."""

import json
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from chaostrace.common.files import store_file
from chaostrace.common.installation import release
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.errors import StoreError
from chaostrace.store.migration import up_to_date
from chaostrace.store.records import Attempt, Benchmark
from chaostrace.traces.store import BUSY_WAIT_SECONDS

_ENTRANT = "detector = ? AND variant = ? AND setting = ?"
_BENCHMARK_ID = "(SELECT id FROM benchmarks WHERE seed = ? AND profile = ? AND model = ?)"


class Entrant(NamedTuple):
    """A detector in one variant and setting: one row of the score table."""

    detector: str
    variant: str
    setting: str

    @property
    def title(self) -> str:
        return f"{self.detector} ({self.variant})" if self.variant else self.detector


class Answer(NamedTuple):
    entrant: Entrant
    repeat: int
    pass_id: str
    diagnosis: Diagnosis


class StoredExperiment(NamedTuple):
    id: int
    command: str
    subject: str
    plan: str | None
    ended_at: float
    record: str


class Ledger:
    """The SQLite database `ledger.sqlite` in a store's folder."""

    def __init__(self, directory: Path, *, read_only: bool = False) -> None:
        """With `read_only`, a ledger of an earlier format is upgraded only in memory."""
        self.path = directory / "ledger.sqlite"
        self._read_only = read_only

    def begin(self, benchmark: Benchmark) -> None:
        """Note that `benchmark` is the one most recently generated."""
        with self._open(create=True) as db:
            db.execute(
                "INSERT INTO benchmarks VALUES (NULL, ?, ?, ?, ?) "
                "ON CONFLICT (seed, profile, model) DO UPDATE SET generated_at = excluded.generated_at",
                (*_key(benchmark), time.time()),
            )

    def put_origins(self, benchmark: Benchmark, origins: Mapping[str, Mapping[str, str]]) -> None:
        with self._open() as db:
            rows = ((*_key(benchmark), app, json.dumps(parts)) for app, parts in origins.items())
            db.executemany(f"INSERT OR REPLACE INTO origins VALUES ({_BENCHMARK_ID}, ?, ?)", rows)

    def origins(self, benchmark: Benchmark) -> dict[str, dict[str, str]]:
        """What each application that has runs was made from. It is empty where that is unknown, as after `import`."""
        query = (
            "SELECT DISTINCT app, coalesce(parts, '{}') FROM attempts LEFT JOIN origins USING (benchmark, app) "
            f"WHERE benchmark = {_BENCHMARK_ID}"
        )
        with self._open() as db:
            return {app: json.loads(parts) for app, parts in db.execute(query, _key(benchmark))}

    def benchmarks(self) -> list[Benchmark]:
        """The benchmarks that have runs, the most recently generated first."""
        with self._open() as db:
            rows = db.execute(
                "SELECT seed, profile, model FROM benchmarks WHERE id IN (SELECT benchmark FROM attempts) "
                "ORDER BY generated_at DESC"
            )
            return [Benchmark(seed=int(seed), profile=profile, model=model) for seed, profile, model in rows]

    def expect(self, trace_ids: Iterable[str]) -> None:
        """Note which traces are about to be stored. `add_attempts` clears the note once they have labels."""
        with self._open() as db:
            db.execute("DELETE FROM arriving")
            db.executemany("INSERT OR IGNORE INTO arriving VALUES (?)", zip(trace_ids))

    def arriving(self) -> list[str]:
        with self._open() as db:
            return [trace_id for (trace_id,) in db.execute("SELECT trace_id FROM arriving")]

    def add_attempts(
        self, benchmark: Benchmark, attempts: Sequence[Attempt], replies: Mapping[str, bytes] | None = None
    ) -> None:
        with self._open() as db:
            db.executemany(
                f"INSERT INTO attempts VALUES ({_BENCHMARK_ID}, ?, ?, ?, ?, ?)",
                ((*_key(benchmark), a.app, a.task, a.condition, a.attempt, a.model_dump_json()) for a in attempts),
            )
            db.executemany("INSERT INTO replies VALUES (?, ?)", (replies or {}).items())
            db.executemany("DELETE FROM arriving WHERE trace_id = ?", ([each.trace_id] for each in attempts))

    def finished_jobs(self, benchmark: Benchmark) -> set[tuple[str, str, str]]:
        """The application, task and condition of each finished job."""
        with self._open() as db:
            query = f"SELECT DISTINCT app, task, condition FROM attempts WHERE benchmark = {_BENCHMARK_ID}"
            return set(db.execute(query, _key(benchmark)))

    def conditions(self, benchmark: Benchmark) -> set[str]:
        with self._open() as db:
            query = f"SELECT DISTINCT condition FROM attempts WHERE benchmark = {_BENCHMARK_ID}"
            return {condition for (condition,) in db.execute(query, _key(benchmark))}

    def apps(self) -> list[str]:
        with self._open() as db:
            return [app for (app,) in db.execute("SELECT DISTINCT app FROM attempts ORDER BY app")]

    def attempt_of(self, trace_id: str) -> tuple[Benchmark, Attempt, bytes | None] | None:
        """The attempt that made a trace, with its benchmark and its model's replies."""
        query = (
            "SELECT seed, profile, model, record, (SELECT takes FROM replies WHERE trace_id = ?1) "
            "FROM attempts JOIN benchmarks ON benchmark = id WHERE json_extract(record, '$.trace_id') = ?1"
        )
        with self._open() as db:
            for seed, profile, model, record, takes in db.execute(query, [trace_id]):
                benchmark = Benchmark(seed=int(seed), profile=profile, model=model)
                return benchmark, Attempt.model_validate_json(record), takes
        return None

    def attempts(self, benchmark: Benchmark) -> Iterator[Attempt]:
        """A benchmark's attempts, grouped by job and in the order that they were made."""
        with self._open() as db:
            query = (
                f"SELECT record FROM attempts WHERE benchmark = {_BENCHMARK_ID} ORDER BY app, task, condition, attempt"
            )
            for (record,) in db.execute(query, _key(benchmark)):
                yield Attempt.model_validate_json(record)

    def drop_pass(self, entrant: Entrant, trace_ids: Iterable[str]) -> None:
        """Forget the entrant's unfinished pass, and its diagnoses of these cases."""
        with self._open() as db:
            db.execute(f"DELETE FROM unfinished_passes WHERE {_ENTRANT}", entrant)
            cases = ((*entrant, trace_id) for trace_id in trace_ids)
            db.executemany(f"DELETE FROM diagnoses WHERE {_ENTRANT} AND trace_id = ?", cases)

    def begin_pass(self, entrant: Entrant) -> str:
        """The id of the entrant's unfinished pass over the cases, or a new id if another release began it."""
        fingerprint = release()
        with self._open() as db:
            db.execute(f"DELETE FROM unfinished_passes WHERE {_ENTRANT} AND fingerprint != ?", (*entrant, fingerprint))
            new = (*entrant, fingerprint, secrets.token_hex(8))
            db.execute("INSERT OR IGNORE INTO unfinished_passes VALUES (?, ?, ?, ?, ?)", new)
            return str(db.execute(f"SELECT pass FROM unfinished_passes WHERE {_ENTRANT}", entrant).fetchone()[0])

    def made_in(self, entrant: Entrant, pass_id: str | None) -> list[tuple[str, int]]:
        """The trace id and repeat number of each diagnosis in that pass, or in any pass if `pass_id` is None."""
        with self._open() as db:
            query = f"SELECT trace_id, repeat FROM diagnoses WHERE {_ENTRANT} AND pass = coalesce(?, pass)"
            return db.execute(query, (*entrant, pass_id)).fetchall()

    def end_passes(self, entrants: Iterable[Entrant]) -> None:
        with self._open() as db:
            db.executemany(f"DELETE FROM unfinished_passes WHERE {_ENTRANT}", entrants)

    def put_diagnoses(self, answers: Sequence[Answer], repeats: int) -> None:
        """Store diagnoses in place of a case's earlier ones, and delete its repeats beyond `repeats`."""
        with self._open() as db:
            for entrant, repeat, pass_id, diagnosis in answers:
                case = (*entrant, diagnosis.trace_id)
                db.execute(f"DELETE FROM diagnoses WHERE {_ENTRANT} AND trace_id = ? AND repeat >= ?", (*case, repeats))
                row = (*case, repeat, pass_id, diagnosis.model_dump_json())
                db.execute("INSERT OR REPLACE INTO diagnoses VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def replace_diagnoses(
        self, entrant: Entrant, trace_ids: Iterable[str], repeats: Sequence[Mapping[str, Diagnosis]]
    ) -> None:
        """Make `repeats` all that the entrant has said of these cases. One that they leave out then has no answer."""
        with self._open() as db:
            cases = ((*entrant, trace_id) for trace_id in trace_ids)
            db.executemany(f"DELETE FROM diagnoses WHERE {_ENTRANT} AND trace_id = ?", cases)
            for repeat, answers in enumerate(repeats):
                rows = ((*entrant, case, repeat, "", each.model_dump_json()) for case, each in answers.items())
                db.executemany("INSERT INTO diagnoses VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def diagnoses(self, trace_ids: Container[str]) -> dict[Entrant, list[dict[str, Diagnosis]]]:
        """For each entrant, a list with one item for each repeat: its diagnoses by trace id."""
        found: dict[Entrant, dict[int, dict[str, Diagnosis]]] = defaultdict(lambda: defaultdict(dict))
        with self._open() as db:
            for *entrant, trace_id, repeat, _, record in db.execute("SELECT * FROM diagnoses"):
                if trace_id in trace_ids:
                    found[Entrant(*entrant)][repeat][trace_id] = Diagnosis.model_validate_json(record)
        return {entrant: [repeats[n] for n in range(max(repeats) + 1)] for entrant, repeats in found.items()}

    def add_experiment(self, command: str, subject: str, plan: str | None, record: str) -> int:
        with self._open(create=True) as db:
            row = (command, subject, plan, time.time(), record)
            return db.execute("INSERT INTO experiments VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def experiments(self, only: int | None = None) -> list[StoredExperiment]:
        """The stored results of `run` and `explore`, the latest first."""
        with self._open() as db:
            rows = db.execute("SELECT * FROM experiments WHERE id = coalesce(?, id) ORDER BY id DESC", [only])
            return [StoredExperiment(*row) for row in rows]

    def holdings(self) -> tuple[dict[int, set[str]], dict[int, set[str]]]:
        """The traces of each benchmark, and those that each experiment's record names, by their numbers."""
        queries = (
            "SELECT benchmark, json_extract(record, '$.trace_id') FROM attempts",
            "SELECT experiments.id, value FROM experiments, json_tree(record) WHERE key LIKE '%trace_id'",
        )
        found: tuple[dict[int, set[str]], dict[int, set[str]]] = ({}, {})
        with self._open() as db:
            for query, holders in zip(queries, found, strict=True):
                for number, trace_id in db.execute(query):
                    holders.setdefault(number, set()).update([trace_id] if trace_id else ())
        return found

    def forget(self, benchmarks: Iterable[int], experiments: Iterable[int]) -> None:
        """By the numbers of `holdings`."""
        own_traces = "(SELECT json_extract(record, '$.trace_id') FROM attempts WHERE benchmark = ?)"
        with self._open() as db:
            for number in benchmarks:
                db.execute(f"DELETE FROM replies WHERE trace_id IN {own_traces}", [number])
                db.execute(f"DELETE FROM diagnoses WHERE trace_id IN {own_traces}", [number])
                db.execute("DELETE FROM attempts WHERE benchmark = ?", [number])
                db.execute("DELETE FROM origins WHERE benchmark = ?", [number])
            db.executemany("DELETE FROM experiments WHERE id = ?", zip(experiments))
            db.commit()
            db.execute("VACUUM")

    @contextmanager
    def _open(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Open the ledger for one transaction. One that does not exist reads as empty, and takes no write."""
        if create:
            store_file(self.path.parent, self.path.name)
        try:
            is_there = create or self.path.exists()
            address = self.path.absolute().as_uri() + "?mode=ro" * self._read_only if is_there else ":memory:"
            with (
                closing(sqlite3.connect(address, timeout=BUSY_WAIT_SECONDS, uri=True)) as stored,
                closing(up_to_date(stored, self.path)) as db,
                db,
            ):
                if not is_there:
                    db.execute("PRAGMA query_only = ON")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self.path}: {error}") from error


def _key(benchmark: Benchmark) -> tuple[str, str, str]:
    return str(benchmark.seed), benchmark.profile, benchmark.model
