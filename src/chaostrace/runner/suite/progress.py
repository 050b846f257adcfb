"""Keeps each finished case of a suite, so that the same command can go on after an interruption."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from chaostrace.chaos.replay.cassette import load_cassette, save_cassette
from chaostrace.errors import ChaostraceError
from chaostrace.files import write_whole
from chaostrace.runner.experiment import Experiment, Testbed
from chaostrace.runner.pair import Paired
from chaostrace.seeding import stable_hash
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

KEPT_SECONDS = 24 * 3600
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".sh", ".toml", ".lock")
_PROMPTS = (".yaml", ".yml", ".md", ".jinja", ".j2", ".prompt", ".env")
_NOT_THE_USERS = ("node_modules", "site-packages", "__pycache__")


@dataclass(frozen=True)
class _Kept:
    paired: Paired
    traces: list[list[Span]]


_KEPT = TypeAdapter(_Kept)


class Progress:
    """A verdict on an earlier version of the program would be a false one, so edited source starts the suite over."""

    def __init__(self, testbed: Testbed, repeat: int) -> None:
        options, self._folder = testbed.options, None
        self.notes: list[str] = []
        self.resumed = 0
        if options.store is None:
            return
        run = (str(Path.cwd()), testbed.subject.name, testbed.harness.plan.model_dump_json(), repeat)
        key = (*run, options.live, str(options.replay), str(options.record))
        self._folder = options.store / "suites" / f"{stable_hash(*key):08x}{stable_hash(key):08x}"
        if began := min((file.stat().st_mtime for file in self._folder.glob("*.json")), default=None):
            edited = next(_edited_since(began, options.store), None)
            if edited or time.time() - began > KEPT_SECONDS:
                cause = f"{edited} has changed since" if edited else "it is over a day old"
                self.notes.append(f"An interrupted run of this suite was not resumed, because {cause}.")
                self.clear()

    def restore(self, experiment: Experiment) -> Paired | None:
        if (path := self._path(experiment)) is None:
            return None
        with suppress(OSError, ValidationError, ChaostraceError):
            kept = _KEPT.validate_json(path.read_bytes())
            if experiment.options.record:
                experiment.takes, experiment.is_recorded = load_cassette(path.with_suffix(".cassette")), True
            experiment.traces = {spans[0].trace_id: Trace(spans) for spans in kept.traces}
            self.resumed += 1
            return kept.paired
        return None

    def keep(self, experiment: Experiment, paired: Paired) -> None:
        """A case that was spoilt is run again."""
        if (path := self._path(experiment)) and paired.is_sound:
            if experiment.options.record:
                save_cassette(path.with_suffix(".cassette"), experiment.takes, experiment.harness.censor.secrets)
            kept = _Kept(paired, [list(trace.spans) for trace in experiment.traces.values()])
            write_whole(path, _KEPT.dump_json(kept).decode())

    def clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, experiment: Experiment) -> Path | None:
        assert experiment.case
        name = f"{experiment.case.key}-{stable_hash(experiment.case.expect.model_dump_json()):08x}.json"
        return self._folder and self._folder / name


def _edited_since(moment: float, store: Path) -> Iterator[str]:
    for folder, folders, files in os.walk("."):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in _NOT_THE_USERS and Path(folder, name).resolve() != store.resolve()
        ]
        for path in (Path(folder, name) for name in files if name.endswith(_SOURCES + _PROMPTS)):
            with suppress(OSError):
                if path.stat().st_mtime > moment:
                    yield str(path)
