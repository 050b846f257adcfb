"""Measures what a wild case costs, against one of the default profile. Both are generated here, from the same tasks.

A case's cost is that of the whole command, with its references, its baseline and its rejected attempts, over the number
of cases. The rounds alternate, so that a change in the machine's load falls on both.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter

from chaostrace.apps import APP_NAMES


def processor_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def generated(profile, seed, flags):
    with tempfile.TemporaryDirectory() as store:
        command = [sys.executable, "-m", "chaostrace", "generate", "--profile", profile, "--seed", str(seed), "--json"]
        began, used = time.monotonic(), processor_seconds()
        done = subprocess.run([*command, "--store", store, *flags], stdout=subprocess.PIPE, check=True)
        summary = json.loads(done.stdout)
        spent = {"wall": time.monotonic() - began, "processor": processor_seconds() - used}
    return spent | {"cases": summary["cases"], "rejected": summary["rejected_attempts"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other flag is passed on to `generate`.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--apps", default=",".join(APP_NAMES))
    arguments, flags = parser.parse_known_args()
    totals = {"default": Counter(), "wild": Counter()}
    for seed in range(arguments.rounds):
        for profile in list(totals)[:: -1 if seed % 2 else 1]:
            totals[profile].update(generated(profile, seed, ["--apps", arguments.apps, *flags]))

    print("| Profile | Cases | Rejected attempts | Seconds a case | Processor seconds a case |\n|---|--:|--:|--:|--:|")
    each = {name: [total[key] / total["cases"] for key in ("wall", "processor")] for name, total in totals.items()}
    for name, total in totals.items():
        print(f"| {name} | {total['cases']} | {total['rejected']} | {each[name][0]:.2f} | {each[name][1]:.2f} |")
    wall, processor = (wild / default for default, wild in zip(*each.values(), strict=True))
    print(f"| wild over default | | | {wall:.2f} | {processor:.2f} |")


if __name__ == "__main__":
    main()
