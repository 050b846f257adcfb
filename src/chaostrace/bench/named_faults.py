"""The faults that `--faults` names: those of the catalogue, and a user's own classes."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from chaostrace.apps.sources import files_of
from chaostrace.chaos.plan import Rule, fault_class
from chaostrace.errors import ChaostraceError
from chaostrace.faults import FAULTS
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import BASELINE, REFERENCE, Benchmark
from chaostrace.taxonomy import ALL_FAULTS, NO_FAULT, TCP_FAULTS, UPSTREAM_NAMES, fault_name

_TAKEN = (*ALL_FAULTS, *UPSTREAM_NAMES, NO_FAULT, REFERENCE, BASELINE)


def faults_named(texts: Iterable[str], stored: Collection[str] = ()) -> dict[str, str]:
    """Each fault's name, which its labels carry, with its source, which a rule takes: that name, or `module:Class`.

    `stored` has further names that may be given, for a command that only reads cases and so needs no class.
    """
    faults: dict[str, str] = {}
    for text in texts:
        name, source = _own(text) if ":" in text else 2 * (fault_name(text, (*ALL_FAULTS, NO_FAULT, *stored)),)
        if faults.setdefault(name, source) != source:
            raise ChaostraceError(f"{faults[name]} and {source} are both named {name}. Give one another `name`")
    return faults


def _own(source: str) -> tuple[str, str]:
    kind = fault_class(source)
    if FAULTS.get(kind.name) is kind:
        return kind.name, kind.name
    if kind.name in _TAKEN or not re.fullmatch(r"[a-z][a-z0-9_]*", kind.name):
        raise ChaostraceError(
            f"{source} cannot be named {kind.name!r} in a benchmark. Give it a `name` that is not one of ours, in "
            "lower-case letters, digits and '_'"
        )
    if required := [name for name, field in kind.model_fields.items() if field.is_required()]:
        raise ChaostraceError(f"{source} needs a default for `{required[0]}`, since a benchmark gives it no params")
    Rule(fault=source)  # A default that is not valid shows now, before any run is paid for.
    return kind.name, source


def is_own(source: str) -> bool:
    return ":" in source


def versions_of(source: str) -> dict[str, str]:
    """For a user's own fault, a digest of its module and of their other modules that it imports."""
    if not is_own(source):
        return {}
    files = sorted(files_of(fault_class(source).__module__))
    return {source: hashlib.sha256(repr(files).encode()).hexdigest()[:12]}


def check_can_be_generated(store: Path, benchmark: Benchmark, faults: Mapping[str, str]) -> None:
    """Stored cases are never made again, so they must not stand in for those of a class that has changed."""
    for name in faults.keys() & TCP_FAULTS:
        raise ChaostraceError(f"{name} acts on a connection and not on a call, so it needs `chaostrace run`")
    now = {name: versions_of(source) for name, source in faults.items() if is_own(source)}
    for attempt in Ledger(store).attempts(benchmark) if now else ():
        if not now.get(attempt.condition, {}).items() <= attempt.versions.items():
            raise ChaostraceError(
                f"{store} has cases of {attempt.condition}, and {faults[attempt.condition]} has changed since. For new "
                "cases, give another --store or --seed. `detect` and `score` still work on the old ones"
            )
