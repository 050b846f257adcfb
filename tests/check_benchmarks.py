"""Runs each script in benchmarks/ at a tiny size, to show that it still works. The figures mean nothing.

It needs no data from outside the checkout. `make test-benchmarks` runs it.
"""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chaostrace.cli import main

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

# Each command, with a piece of what it prints last.
RUNS = {
    "accuracy.py domains/airline store": "| `rules` | reference |",
    "baseline.py --traces 2 4 --rounds 1": "| 4 traces, again |",
    "causes.py --incidents 1": "| The model slipped",
    "decorators.py --calls 20 --rounds 1": "| A bare SDK span |",
    "functions.py --starts 1 --calls 5": "| A call that no rule fires on |",
    "honesty/collect.py --help": "--base-url",  # It needs a real model, and adds to the shipped answers.
    "honesty/score.py held_out": "| honest |",
    "ingest.py --spans 1000 --senders 2 --rounds 1": "| DuckDB alone |",
    "jobs.py --cases 1 --model-seconds 0": "| exploration |",
    "million.py --spans 100 200": "| `diagnose --stored` | Peak MB |",
    "noise.py --runs 1 --clean 2": "| Trivial: ",
    "outside.py outside outside/tasks.json": "| Retail's clean runs, untouched |",
    "overhead.py --apps parcel_desk --rounds 1 --tasks 1 --spans 50": "on a pair of 500 spans |",
    "proxy.py --rounds 1 --requests 5 --load-seconds 0.1 --memory-seconds": "200 kB",
    "scale.py --inputs 1 2 --apps parcel_desk --faults no_fault --baseline-runs 0 --workers 1": "a worker's peak MB",
    "transcripts.py outside/transcripts": "| succeeded | 1 of 1 |",
    "views.py store": "structured",
    "volume.py memory --chats 1 2 --turns 3": "| MB stored |",
    "volume.py size --store store": "| Parquet |",
    "volume.py cores --traces 2": "| `diagnose FILE` |",
    "volume.py reader --traces 2": "200 of 200 spans stored",
    "volume.py conversations --runs 100": "300 calls of 100 runs: 100 traces",
    "wild.py --apps parcel_desk --inputs 1 --faults tool_latency --baseline-runs 0": "| wild over default |",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    shutil.unpack_archive(BENCHMARKS / "three_domains/sets.tar.xz", folder / "domains", filter="data")
    shutil.unpack_archive(Path(__file__).with_name("released") / "version_2.tar.xz", folder / "released", filter="data")
    assert main(["import", str(folder / "released/otlp_set"), "--store", str(folder / "store")]) == 0
    stand_in_for_outside_data(folder / "outside", folder / "domains/airline")
    return folder


def stand_in_for_outside_data(data, labelled):
    """Files in the shape of those that outside.py reads, which others made and we may not ship."""
    first_case = (labelled / "cases.jsonl").read_text().splitlines()[0]
    baseline = "\n".join((labelled / "baseline.jsonl").read_text().splitlines()[:3])
    control = json.loads(first_case)["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]
    call = {"id": "1", "function": {"name": "cancel_order", "arguments": '{"order": "A1"}'}}
    messages = [
        {"role": "system", "content": "You run a shop."},
        {"role": "user", "content": "Cancel order A1."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "cancelled"},
        {"role": "assistant", "content": "It is cancelled."},
    ]
    action = {"action_id": "1", "name": "cancel_order", "arguments": {"order": "A1"}}
    cases, clean = ((labelled / f"{name}.jsonl").read_text().splitlines()[:4] for name in ("cases", "baseline"))
    files = {
        "tasks.json": json.dumps([{"evaluation_criteria": {"actions": [action]}}]),
        "reports/expected.json": json.dumps([{"case": "one", "right": "Healthy"}]),
        "reports/one/case.json": first_case,
        "reports/one/baseline.jsonl.gz": baseline,
        "retail/cases.jsonl.gz": first_case,
        "retail/baseline.jsonl.gz": baseline,
        "retail/labels.jsonl": json.dumps({"trace_id": control, "fault": "no_fault"}),
        "sentinel/one/cases.jsonl.gz": "\n".join(cases),
        "sentinel/one/baseline.jsonl.gz": "\n".join(clean),
        "sentinel/one/labels.jsonl": json.dumps({"trace_id": control, "injected": "a fault"}),
        "transcripts/failed.jsonl.gz": json.dumps({"id": "failed-0", "messages": messages}),
        "transcripts/succeeded.jsonl.gz": json.dumps({"id": "succeeded-0", "messages": messages}),
        "transcripts/labels.jsonl": json.dumps({"id": "failed-0", "step": 3}),
    }
    for name, text in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


@pytest.mark.parametrize("command", RUNS)
def test_it_runs_to_the_end(folder, command):
    script, *arguments = command.split()
    done = subprocess.run([sys.executable, BENCHMARKS / script, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert RUNS[command] in done.stdout


def test_no_script_is_left_out():
    scripts = {path.relative_to(BENCHMARKS).as_posix() for path in BENCHMARKS.rglob("*.py")}
    scripts = {each for each in scripts if not each.startswith("real_model/")}  # `make test-frameworks` runs those.
    assert scripts == {command.split()[0] for command in RUNS}
