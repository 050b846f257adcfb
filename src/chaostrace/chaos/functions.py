"""What a run knows of the functions in its program that have no decorator."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from chaostrace.faults.base import Call


@dataclass(frozen=True)
class Verdict:
    """What a guardrail's call showed of its pass."""

    guardrail: str
    a_pass: str
    """In a form that only the program can read."""
    is_sure: bool
    """If not, it is only what the guardrail returned."""
    at_ns: int


@dataclass
class Functions:
    spared: Mapping[str, frozenset[int]] = field(default_factory=dict)
    """For a function, the rules that are injected at another place of the same call."""
    passes: Mapping[str, str] = field(default_factory=dict)
    """What clean runs showed, by guardrail."""
    seek: Callable[[Call], Awaitable[list[dict[str, Any]]]] | None = None
    """Has the program look for the tools that a model call offers, and gives each of its processes' reports."""
    found: dict[str, str] = field(default_factory=dict)
    """The `module:name` of each tool's function."""
    troubles: dict[str, str] = field(default_factory=dict)
    """Why a tool's function could not be told."""
    places: set[str] = field(default_factory=set)
    """Of all the functions that were hooked."""
    has_probe: bool = False
    """Whether any of the program's processes is a Python that has reported."""
    wrapped_tools: set[str] = field(default_factory=set)
    """Those that the servers behind `wrap` have listed."""
    has_wrapped_server: bool = False
    verdicts: list[Verdict] = field(default_factory=list)

    async def offer(self, call: Call) -> None:
        for report in await self.seek(call) if self.seek and call.peers else ():
            self.note(report)

    def note(self, report: Mapping[str, Any]) -> None:
        self.has_probe |= "found" in report
        self.has_wrapped_server |= "wrapped" in report
        self.wrapped_tools.update(report.get("wrapped", ()))
        self.troubles |= report.get("troubles", {})
        found = self.found | report.get("found", {})
        self.found = {name: place for name, place in found.items() if name not in self.troubles}
        self.places.update(report.get("places", ()))


def name_ends_in(name: str, ending: str) -> bool:
    """Frameworks put a server's name before its tools' names, and a verb before an agent's."""
    return _words(name).endswith(_words(ending))


def _words(name: str) -> str:
    return "".join(f" {word}" for word in re.findall(r"[^\W_]+", name.lower()))
