import fcntl
import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass

import pytest

from chaostrace.cli import main
from forked_workers import forked_process

# The SDK reads this once, on import, and some tests import it before the sample applications can set it.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")

# The SDKs leave a large heap, and by default Python spends much of a test searching it for cycles.
gc.set_threshold(50_000, 20, 20)

pytest_plugins = ["stack_fixtures"]

SERVER_FIXTURES = {"benchmark_store", "model", "shop", "writer"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, tests stay with their file, for its fixtures. The examples share nothing, so they are spread out."""
    for item in items:
        if "example" not in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        if item.path.parent.name == "resilience":
            item.add_marker(pytest.mark.slow)
        if SERVER_FIXTURES.intersection(item.fixturenames) or hasattr(item.module, "http_server"):
            item.add_marker(pytest.mark.server)


@pytest.fixture(scope="session", autouse=True)
def _no_real_providers():
    """A developer's own keys and endpoints must never be used by a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.endswith(("_API_KEY", "_BASE_URL", "_API_BASE")) or name.startswith(("OTEL_EXPORTER", "AWS_")):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session", autouse=True)
def _cheap_workers():
    """Few workers, since the other tests already keep the cores busy, and forked ones, which start at once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("chaostrace.bench.worker._MOST_DEFAULT_WORKERS", 2)
        patch.setattr("chaostrace.bench.worker.SPAWNED", forked_process)
        yield


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def json_lines(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one line that bad input must give."""
        assert (self.code, self.out) == (2, "")
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command in an empty folder. What it imports from there is forgotten, since tests reuse names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)

    def run(*arguments):
        return Finished(main([str(argument) for argument in arguments]), *capfd.readouterr())

    yield run
    for name in sys.modules.keys() - before:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if spec and str(spec.origin).startswith(f"{tmp_path}{os.sep}"):
            del sys.modules[name]


@pytest.fixture(scope="session")
def benchmark_store(tmp_path_factory):
    """The 55 cases of one task for each application. Tests may add diagnoses to it, and nothing else.

    The first process to need it generates it, and each process gets a copy.
    """
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with (shared / "benchmark.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (made := shared / "benchmark").exists():
            draft = tmp_path_factory.mktemp("draft")
            assert main(["generate", "--inputs", "1", "--baseline-runs", "4", "--store", str(draft)]) == 0
            draft.rename(made)
    return shutil.copytree(made, own / "store")
