"""Leaves each check and word list of `evidence` out in turn, and counts the cases that it loses and gains.

Labelled sets are given as for accuracy.py, and `--outside` adds the cases of outside.py.
"""

import argparse
import importlib
import json
import re
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import outside
from accuracy import from_folder, from_store

from chaostrace.detectors.baseline import Baseline
from chaostrace.detectors.confidence import WEAK
from chaostrace.detectors.evidence import evidence
from chaostrace.detectors.evidence.checks import CHECKS
from chaostrace.taxonomy import BENCHMARK_FAULTS

PACKAGE = "chaostrace.detectors."
WORD_LISTS = {
    "reading.wording": "CONTROL_FLOW CANCELLED KILLED TIMED_OUT DEADLINE CONNECTION_BROKE RATE_LIMIT NOT_AUTHENTICATED "
    "SESSION_GONE SERVICE_TROUBLE CRASH BAD_REQUEST NOTHING_THERE ABOUT_THE_REQUEST WRONG_PARAMETERS UNKNOWN_TASK "
    "WRONG_FORMAT FILTERED _OPENS_LIKE_AN_ERROR _CONTEXT_EXCEEDED _NO_SUCH_TOOL",
    "reading.effects": "READ_VERBS WRITE_VERBS OVERWRITING_VERBS VERBS_OR_NOUNS READ_NOUNS",
    "reading.blame": "CODE_FAILED _CODE_IS_MALFORMED",
    "reading.guardrail_verdicts": "_BLOCKS _PASSES",
    "reading.claims": "_CLAIM _NOT_ASSERTED",
    "evidence.checks.results.facts": "_IDENTIFYING _VOLATILE",
    "evidence.checks.results.forms": "_NEVER_NEGATIVE",
    "mistakes.actions": "_PROSE_KEYS",
    "mistakes.inventions": "_NAMED_IDENTIFIER _AMOUNT_WORDS _OWN_CHOICE _AN_EXAMPLE",
}
"""Lists of English words. The keys and codes that formats and protocols define are not guesses, and are not here."""


class Case(NamedTuple):
    trace: object
    reference: object
    is_right: object
    specific: bool = False
    judges_mistakes: bool = True


def names_the_fault(label, found):
    if not label.faults:
        return not found
    first = [(getattr(each, "fault", None), each.component) for each in found[:1]]
    return any((fault.fault, fault.component) in first for fault in label.faults)


def labelled(path, every):
    """Each baseline with its cases, which take turns to have their reference."""
    for labels, traces, baseline in (from_store if (path / "ledger.sqlite").exists() else from_folder)(path):
        ordered = sorted(labels, key=lambda label: [fault.fault for fault in label.faults])[::every]
        yield (
            baseline,
            [
                Case(
                    traces[label.trace_id],
                    traces.get(label.reference_id) if number % 2 else None,
                    partial(names_the_fault, label),
                    any(fault.fault not in BENCHMARK_FAULTS for fault in label.faults),
                    not label.faults,
                )
                for number, label in enumerate(ordered)
            ],
        )


def from_outside(data, tasks, every):
    for answer, trace, baseline in outside.report_cases(data / "reports"):
        yield baseline, [Case(trace, None, partial(outside.is_right, answer))]
    for name, is_right in ("failed", bool), ("succeeded", lambda found: not found):
        runs = outside.conversations(data / "transcripts" / f"{name}.jsonl.gz", json.loads(tasks.read_text("utf-8")))
        yield (), [Case(trace, reference, is_right) for trace, reference in list(runs.values())[::every]]


def modules():
    return [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]


CACHED = [value for module in modules() for value in vars(module).values() if hasattr(value, "cache_clear")]
LISTS = {
    name: (module, getattr(importlib.import_module(PACKAGE + module), name))
    for module, names in WORD_LISTS.items()
    for name in names.split()
}


@contextmanager
def replaced(values):
    """Puts other values in place of word lists, in every module that has imported them."""
    with ExitStack() as patches:
        for name, value in values.items():
            for module in modules():
                if vars(module).get(name) is LISTS[name][1]:
                    patches.enter_context(patch.object(module, name, value))
        yield


class WatchedPattern:
    """A pattern that notes when it matches. Leaving it out can change only the cases in which it did."""

    def __init__(self, name, used):
        self._name, self._used = name, used

    def __getattr__(self, method):
        def noting(*arguments):
            result = getattr(LISTS[self._name][1], method)(*arguments)
            result = list(result) if method == "finditer" else result
            self._used.update([self._name] if result else [])
            return result

        return noting


def watched(name, used):
    class WatchedWords(frozenset):
        def __contains__(self, word):
            return bool(self.intersection([word]))

        def intersection(self, words):
            used.update([name] if (found := super().intersection(words)) else [])
            return found

    value = LISTS[name][1]
    return WatchedPattern(name, used) if isinstance(value, re.Pattern) else WatchedWords(value)


@contextmanager
def watching(used):
    def noting(suspicions, check, case):
        found = list(suspicions(check, case))
        used.update([type(check).__name__] if any(each.confidence >= WEAK for each in found) else [])
        return found

    with replaced({name: watched(name, used) for name in LISTS}), ExitStack() as patches:
        for check in CHECKS:
            spy = partial(noting, check.suspicions)
            patches.enter_context(patch.object(check, "suspicions", lambda self, case, spy=spy: spy(self, case)))
        yield


def judged(case, baseline):
    for function in CACHED:
        function.cache_clear()
    diagnosis = evidence(case.trace, baseline=baseline, reference=case.reference, specific=case.specific)
    return case.is_right([*diagnosis.findings, *diagnosis.mistakes])


def measure(clean, cases, changes):
    baseline, in_learning, before = Baseline(lambda: clean), set(), []
    with watching(in_learning):
        judged(cases[0], baseline)
    for case in cases:
        with watching(used := set()):
            before.append((case, used, judged(case, baseline)))

    def count(name, learnt, affected):
        for case, _, was_right in affected:
            changes[name][judged(case, learnt) - was_right] += 1

    # What is learnt is left as it is, since no check learns from another.
    for check in CHECKS:
        with patch.object(check, "suspicions", lambda self, case: ()):
            count(check.__name__, baseline, [each for each in before if check.__name__ in each[1]])
    for name, (module, value) in LISTS.items():
        with replaced({name: re.compile("(?!)") if isinstance(value, re.Pattern) else frozenset()}):
            affected = [each for each in before if name in each[1]]
            if module.startswith("mistakes") or module == "reading.claims":
                count(name, baseline, [each for each in affected if each[0].judges_mistakes])
            elif name in in_learning:
                count(name, Baseline(lambda: clean), before)
            else:
                count(name, baseline, affected)
    return sum(was_right for _, _, was_right in before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--outside", nargs=2, type=Path, metavar=("DATA", "TASKS"))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one case in N")
    parser.add_argument("--checks-only", action="store_true", help="far quicker, as nothing is learnt again")
    arguments = parser.parse_args()
    if arguments.checks_only:
        LISTS.clear()
    sources = [labelled(path, arguments.every) for path in arguments.sets]
    sources += [from_outside(*arguments.outside, arguments.every)] if arguments.outside else []
    changes, right, total = defaultdict(Counter), 0, 0
    for clean, cases in (group for source in sources for group in source):
        right, total = right + measure(clean, cases, changes), total + len(cases)
        print(f"{total} cases measured", file=sys.stderr)
    print(f"{right} of {total} cases are right with everything.\n\n| Left out | Lost | Gained |\n|---|--:|--:|")
    for name in sorted([*(check.__name__ for check in CHECKS), *LISTS], key=lambda name: -changes[name][-1]):
        print(f"| `{name.lstrip('_')}` | {changes[name][-1]} | {changes[name][1]} |")


if __name__ == "__main__":
    main()
