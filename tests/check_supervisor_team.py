"""Replay the cassette of examples/supervisor_team ten times, with no model, in a copy of the example.

It installs the example's own environment, so it needs a package index and is not part of `make test`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/supervisor_team"
REPLAYS = 10
COMMAND = "chaostrace run plan.yaml --json --replay cassette.json -- uv run --no-sync team.py"


def replay(folder, environment):
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".*"))
    ended = subprocess.run(COMMAND.split(), cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return json.loads(ended.stdout)


def main():
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as no_model:
        no_model.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "MODEL_URL": f"http://127.0.0.1:{no_model.getsockname()[1]}/v1",
            "UV_PROJECT_ENVIRONMENT": f"{scratch}/venv",
            "LANGSMITH_TRACING": "false",
        }
        subprocess.run(["uv", "sync", "--quiet", "--locked"], cwd=EXAMPLE, env=environment, check=True)
        # Replies come at their recorded pace, so much of a replay is spent waiting.
        with ThreadPoolExecutor(REPLAYS) as pool:
            reports = list(pool.map(lambda number: replay(Path(scratch, str(number)), environment), range(REPLAYS)))

    for report in reports:
        assert report["verdict"] == "degraded", report
        assert (report["golden"]["live"], report["faulted"]["live"]) == (0, 0), report
        first = report["findings"][0]
        assert (first["fault"], first["component"]) == ("tool_failure", "get_price"), report
    assert len({report["faulted"]["output"] for report in reports}) == 1
    print(f"{len(reports)} of {REPLAYS} replays gave the same verdict, diagnosis and output")


if __name__ == "__main__":
    main()
