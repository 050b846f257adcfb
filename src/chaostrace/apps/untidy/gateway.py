"""Serves a tool as a production API would: with live figures, timings, slow calls, jobs to poll, and pages."""

import json
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.text import packaged_json
from chaostrace.apps.untidy.clock import span_in
from chaostrace.apps.untidy.untidiness import Untidiness, slow_seconds
from chaostrace.common.seeding import stable_hash

META = "meta"
CURSOR = "cursor"
NEXT_CURSOR = "next_cursor"
JOB = "job"

_POLLED = 0.08
_ASKED_AGAIN = 0.1
_PAGED = 0.25
_SLOW = 0.1
_BULKY = 0.04
_LEAST_PAGED_ITEMS = 4
_TIMINGS = {"took_ms": 0.001, "server_seconds": 1.0, "elapsed_us": 0.000_001}
"""The names under which tools report their own time, with the unit of each in seconds."""


def is_lookup(tool: str) -> bool:
    """Whether the tool changes nothing, and answers alike in every run, live figures aside."""
    return tool in packaged_json(__package__, "tools.json")["lookups"]


def reported_seconds(result: Mapping[str, Any]) -> float:
    return sum(float(result[META].get(name, 0)) * unit for name, unit in _TIMINGS.items())


def settled_part(tool: str, result: Mapping[str, Any]) -> Any:
    """A result without what may rightly differ between two true answers."""
    return _with_live_field(tool, {key: result[key] for key in result if key not in (META, NEXT_CURSOR)}, lambda _: 0)


@dataclass
class Gateway:
    untidiness: Untidiness
    _obstacles: dict[tuple[str, ...], list[str | None]] = field(default_factory=dict)
    """What a request meets before its answer, in order: the text of a refusal, or None for an unfinished job."""
    _pages: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    _given_bulk: set[str] = field(default_factory=set)

    def call(
        self, agent: str, tool: str, arguments: dict[str, Any], execute: Callable[..., Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        cursor = arguments.pop(CURSOR, None)
        key = (agent, tool, json.dumps(arguments, sort_keys=True))
        rng = self.untidiness.next_rng(*key)
        if key not in self._obstacles:
            self._obstacles[key] = self._draw_obstacles(tool, rng)
        if cursor:
            if cursor not in self._pages:
                raise ToolRefusal(f"{cursor!r} is not a valid cursor")
            result = self._pages[cursor]
        elif not self._obstacles[key]:
            result = _with_live_field(tool, execute(**arguments), lambda figure: figure + rng.randrange(4))
            result = self._first_page(result, rng) if rng.random() < _PAGED else result
        elif refusal := self._obstacles[key].pop():
            raise ToolRefusal(refusal)
        else:
            result = {JOB: {"state": self.untidiness.say("unfinished", rng), "hint": "call again for the result"}}
        return {**result, META: self._work(agent, tool, rng)}

    def _draw_obstacles(self, tool: str, rng: random.Random) -> list[str | None]:
        draw = rng.random()
        if draw < _POLLED:
            return [None] * rng.choice((2, 3, 3, 4, 5, 8))
        if draw < _POLLED + _ASKED_AGAIN:
            refusal = self.untidiness.say("ask_again", rng, tool=tool)
            return [refusal] * (1 if "confirm" in refusal else rng.randint(1, 3))
        return []

    def _first_page(self, result: Mapping[str, Any], rng: random.Random) -> Mapping[str, Any]:
        for name, items in result.items():
            if isinstance(items, list) and len(items) >= _LEAST_PAGED_ITEMS:
                cursor, half = rng.randbytes(6).hex(), len(items) // 2
                self._pages[cursor] = {**result, name: items[half:]}
                return {**result, name: items[:half], NEXT_CURSOR: cursor}
        return result

    def _work(self, agent: str, tool: str, rng: random.Random) -> dict[str, Any]:
        """Take some time, and return the metadata that says how much."""
        is_slow = rng.random() < _SLOW
        seconds = slow_seconds(rng) if is_slow else min(rng.lognormvariate(-5, 1.2), 0.25)
        self.untidiness.clock.wait(span_in(), seconds)
        name, unit = list(_TIMINGS.items())[stable_hash(tool) % len(_TIMINGS)]
        notes = [self.untidiness.say("remarks", rng) for _ in range(min(int(rng.lognormvariate(0.6, 1)), 12))]
        notes += [self.untidiness.say("why_slow", rng)] * is_slow
        meta = {name: round(seconds / unit, 3), "request_id": rng.randbytes(8).hex(), "notes": notes}
        # One bulky result fits in an agent's context, and several might not.
        if rng.random() < _BULKY and agent not in self._given_bulk:
            self._given_bulk.add(agent)
            meta["history"] = [self.untidiness.say("history", rng) for _ in range(rng.randint(60, 380))]
        return meta


def _with_live_field(tool: str, value: Any, change: Callable[[int], int]) -> Any:
    if isinstance(value, list):
        return [_with_live_field(tool, each, change) for each in value]
    if not isinstance(value, Mapping):
        return value
    live = packaged_json(__package__, "tools.json")["live_fields"].get(tool)
    return {
        key: change(each) if key == live and isinstance(each, int) else _with_live_field(tool, each, change)
        for key, each in value.items()
    }
