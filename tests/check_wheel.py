"""Installs chaostrace as a user would, in an empty folder, and checks that it works there."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
# Every Python process of the check loads this, and notes each address that it looks up or connects to.
WATCH = """
import os, sys

def note(event, arguments):
    address = {"socket.connect": arguments[1:], "socket.getaddrinfo": [arguments]}.get(event)
    if address and isinstance(address[0], tuple):
        with open(os.environ["ADDRESSES"], "a") as log:
            print(address[0][0], file=log)

sys.addaudithook(note)
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install(folder, python, from_git):
    pins = folder / "pins.txt"
    pins.write_text(output(*UV, "export", "--locked", "--no-emit-project", "--no-hashes", cwd=ROOT))
    if not from_git:
        output(*UV, "build", "--wheel", "--out-dir", folder, cwd=ROOT)
    package = f"git+{ROOT.as_uri()}" if from_git else next(folder.glob("*.whl"))
    output(*UV, "venv", "--python", python, "--no-python-downloads", folder / "venv", cwd=folder)
    output(*UV, "pip", "install", "--python", folder / "venv", "--constraints", pins, package, cwd=folder)


def check_files(venv, *, has_sets=True):
    (installed,) = venv.glob("lib/*/site-packages/chaostrace")
    tracked = output("git", "ls-files", cwd=ROOT / "src/chaostrace").splitlines()
    assert "py.typed" in tracked
    sets = [name for name in tracked if name.endswith(".tar.xz")]
    assert sets
    assert [name for name in tracked if not (installed / name).exists()] == ([] if has_sets else sets)


def check(folder):
    check_files(folder / "venv")
    (folder / "sitecustomize.py").write_text(WATCH)
    (empty := folder / "empty").mkdir()
    environment = os.environ | {"PYTHONPATH": str(folder), "ADDRESSES": str(folder / "addresses")}

    def chaostrace(*arguments):
        return output(folder / "venv/bin/chaostrace", *arguments, "--json", cwd=empty, env=environment)

    (empty / "mine.py").write_text("def detect(trace, *, baseline, reference):\n    return []\n")
    for shipped in json.loads(chaostrace("list", "sets"))["sets"]:
        scored = json.loads(chaostrace("score", "--set", shipped["name"], "--detector", "mine:detect"))
        assert (scored["cases"], scored["data_set"]["digest"]) == (shipped["counts"]["cases"], shipped["digest"])
        assert (scored["scores"][0]["joint_top1"], scored["scores"][0]["floor"]["joint_top1"] > 0) == (0, True)
    assert {path.name for path in empty.iterdir()} <= {"mine.py", "__pycache__"}

    small = ["--apps", "sql_assistant", "--inputs", "1", "--baseline-runs", "1"]
    results = json.loads(chaostrace("bench", *small, "--workers", "2"))
    assert (results["cases"], results["skipped"]) == (11, [])
    assert (empty / results["report"]).exists()
    runs = map(json.loads, chaostrace("list", "runs").splitlines())
    assert len({each["fault"] for run in runs for each in run["injections"] if each["outcome"] == "applied"}) == 10
    # This loads litellm, which would download its price list if it were allowed to.
    assert json.loads(chaostrace("generate", *small, "--model", "gpt-4o", "--dry-run"))["cost_usd"] > 0
    assert set((folder / "addresses").read_text().split()) == {"127.0.0.1"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--git", action="store_true", help="Install the last commit from a git URL.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        install(Path(scratch), given.python, given.git)
        check(Path(scratch))
    print("The installed package scores its shipped sets, injects all ten faults, and stays on loopback.")
