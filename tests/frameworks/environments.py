"""Builds each framework's locked environment, and keeps its programs from reaching any other host."""

import fcntl
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import refusing_url

HERE = Path(__file__).parent
needs_frameworks = pytest.mark.skipif(not os.environ.get("REAL_FRAMEWORKS"), reason="run `make test-frameworks`")
OFFLINE = {
    "OPENAI_API_KEY": "dummy-key-of-the-scripted-model",
    "GOOGLE_API_KEY": "dummy-key-of-the-scripted-model",
    "GOOGLE_GENAI_USE_VERTEXAI": "false",
    "GOOGLE_API_USE_CLIENT_CERTIFICATE": "false",
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "ANONYMIZED_TELEMETRY": "False",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def installed(name, program="program"):
    """The command that runs the folder's program, once its locked environment is built."""
    folder = HERE / name
    if (folder / "package.json").exists():
        _install_packages(folder)
        return ["node", str(folder / f"{program}.js")]
    subprocess.run([sys.executable, "-m", "uv", "sync", "--quiet", "--locked"], cwd=folder, check=True)
    return [str(folder / ".venv/bin/python"), str(folder / f"{program}.py")]


def _install_packages(folder):
    """`npm ci` first deletes what is installed, which another worker's test may be running."""
    wanted, installed = folder / "package-lock.json", folder / "node_modules/.package-lock.json"
    with wanted.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.stat().st_mtime < wanted.stat().st_mtime:
            command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def offline(home):
    with pytest.MonkeyPatch.context() as patch, refusing_url() as nowhere:
        patch.chdir(home)
        # A client that tries any other host is sent to a closed port.
        closed = dict.fromkeys(("http_proxy", "https_proxy"), nowhere) | {"no_proxy": "127.0.0.1,localhost"}
        own = {"HOME": str(home), "PYTHONPATH": str(HERE), "PAID": str(home / "paid")}
        for name, value in (OFFLINE | closed | own).items():
            patch.setenv(name, value)
        yield
