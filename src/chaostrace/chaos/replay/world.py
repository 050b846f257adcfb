"""One run's use of a recording: it answers each call in place of the real tool, agent or model."""

import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from chaostrace.chaos.functions import Functions, name_ends_in
from chaostrace.chaos.protocols.http_api import CALL_NAME
from chaostrace.chaos.protocols.message import member, objects
from chaostrace.chaos.protocols.model_api import RECALLED
from chaostrace.chaos.replay.matching import Matcher
from chaostrace.chaos.replay.recording import Recorded, Recording
from chaostrace.chaos.replay.sameness import Said, conversation, first_difference, same_arguments
from chaostrace.conduct.effects import ToolKind, kind_of_tool
from chaostrace.faults.base import Call

OUTPUT_TOOL = re.compile(r"final_result(?:_[A-Z]\w*)?|final_answer|set_model_response")
"""How some frameworks have a model give a structured answer. Nothing runs."""
PATIENCE_SECONDS = 1
"""How much longer than in the record a caller is kept waiting, so that its own timeout comes first."""
GUESSED = "\u200b"
"""Ends the description of a tool that a stand-in only guesses to be its own. If the program offers the tool with this
mark, it took it from there, and has none of its own by that name."""
_NOTHING = "(nothing)"
_UNLISTED = "it may write, and is from no MCP server's list (if it is a server's all the same, say `writes: real`)"


class NotRecorded(Exception):
    """The call must not be made for real, and no recording has its reply."""


@dataclass(frozen=True)
class Departure:
    """Where a run left its record."""

    why: str
    name: str
    recorded: str
    now: str
    is_at_its_end: bool = False
    """The record stops here, and the run was the same until then."""


@dataclass(frozen=True)
class Terms:
    serves_model: bool = False
    stands_in: bool = True
    """No upstream of a tool or an agent is reached, even for its list of tools."""
    guards: bool = False
    """A tool that could not be answered from the record is never asked for."""
    spares_only_writes: bool = False
    """The world is real but for its writes, and any call of a write gets the nearest result of its tool."""
    kinds: Mapping[str, ToolKind] = field(default_factory=dict)
    protocols: Collection[str] = ()
    """Those of the plan's upstreams."""
    may_write: bool = False
    """The user consents to a real write, should a tool turn out not to be a server's."""


@dataclass(frozen=True)
class Served:
    name: str
    recorded: Recorded
    is_guess: bool
    """The record had no result left for this very call, so this one proves nothing of how the server would take it."""
    at_ns: int = field(default_factory=time.time_ns)


class World:
    def __init__(self, recording: Recording, terms: Terms, matcher: Matcher) -> None:
        self.recording, self.terms, self._matcher = recording, terms, matcher
        self.functions = Functions()
        self.served: list[Served] = []
        self.departure: Departure | None = None
        self.unkept: dict[str, str] = {}
        """The tools that could not be kept from running, each with the cause."""
        self.first_to_list: dict[str, str] = {}
        self._spent: set[int] = set()
        self._conversations: dict[int, list[Said]] = {}

    def answer(self, call: Call) -> Recorded | None:
        """None if the call is to be made for real."""
        if call.boundary == "llm":
            return self._model_reply(call)
        own, others = (self._matching(call, each) for each in (self.recording, self.recording.reference))
        if self._is_made(call, own or others):
            return None
        unspent = [each for each in (*own, *others) if id(each) not in self._spent]
        if found := next(iter(unspent or others[-1:] or own[-1:]), None):
            return self._serve(call, found, is_guess=not unspent or (bool(own) and unspent[0] not in own))
        if self.terms.spares_only_writes and self._only_reads(call.target, call.hints):
            return None
        alike = [each for each in self.recording.calls if _is_same_tool(call, each, self.terms.spares_only_writes)]
        if self.terms.spares_only_writes and (nearest := self._next_of(alike)):
            return self._serve(call, nearest, is_guess=id(nearest) in self._spent)
        due = self._next_of(alike or [each for each in self.recording.calls if each.boundary != "llm"])
        recorded = f"{due.name} {_shown(due.arguments)}" if due else _NOTHING
        now = f"{call.target} {_shown(call.payload)}"
        raise self._leave(Departure("the record has no such call of", call.target, recorded, now))

    def check_kept(self, names: Collection[str], offered: Mapping[str, Mapping[str, Any]]) -> None:
        """Before the program is told to call these tools."""
        for name in names if self.terms.guards else ():
            if cause := self._cause_to_run(name, str(member(offered, name, "description"))):
                self.unkept[name] = cause
        if self.unkept:
            listed = ", ".join(self.unkept)
            raise self._leave(Departure("nothing could keep it from really running", listed, _NOTHING, listed))

    def note_unseen(self, name: str) -> None:
        """The model was given a result for this tool, and no call of it was seen."""
        if self.terms.guards and not self._may_run(name):
            self._leave(Departure("the record did not answer a tool, which may really have run:", name, _NOTHING, name))

    def is_in_program(self, name: str) -> bool:
        return name in self.functions.found or name in self._running

    def differences(self) -> Iterator[tuple[str, str, str]]:
        """The recorded calls that the run left out, and the calls that it added: the place, the record, and the run."""
        for call in self.unused:
            yield (
                f"a call of {call.name}",
                f"{call.name} {_shown(call.arguments or call.result or [use.name for use in call.tool_uses])}",
                "(not made)",
            )
        own = set(map(id, self.recording.calls))
        for each in self.served:
            if each.recorded.boundary != "llm" and (each.is_guess or id(each.recorded) not in own):
                yield f"a call of {each.name}", "(not made)", f"{each.name} {_shown(each.recorded.arguments)}"

    @property
    def unused(self) -> Iterator[Recorded]:
        """The calls that this run should have made too, and did not."""
        calls = self.recording.calls
        for call in calls:
            is_owed = call.boundary == "tool" or (call.boundary == "llm" and self.terms.serves_model)
            is_skipped = any(id(calls[place]) in self._spent for place in self.recording.around(call))
            has_run = call.runs or (call.name not in self.functions.found and self._may_run(call.name))
            if is_owed and not (has_run or is_skipped or id(call) in self._spent):
                yield call

    def _is_made(self, call: Call, records: list[Recorded]) -> bool:
        """The program's own checks are what is being tested, and so are its agents."""
        if call.via == "wire":
            return any(each.runs for each in records) and not self.terms.guards
        if call.boundary == "tool":
            return call.target in self._running
        named = [each for each in self._every_call if each.name == call.target]
        return call.boundary == "guardrail" or not named or any(each.runs or self._made_by(each) for each in named)

    def _matching(self, call: Call, recording: Recording | None) -> list[Recorded]:
        redact, calls = self._matcher.secrets.redact, recording.calls if recording else ()
        named = [each for each in calls if _is_same_tool(call, each, is_by_site=False, redact=redact)]
        # An agent has one name in the plan, and may have had another in the trace.
        named = named or [each for each in calls if call.boundary == "delegation" and each.boundary != "llm"]
        named = [each for each in named if each.name == call.target] or named
        return [each for each in named if same_arguments(call, each.arguments, redact, self._is_given)]

    def _model_reply(self, call: Call) -> Recorded | None:
        if self.departure:
            raise NotRecorded
        due = [each.name for each in self.recording.calls if each.boundary != "llm" and each.name in call.peers]
        self.check_kept(due, call.peers)
        if not self.terms.serves_model:
            return None
        models = [each for each in self.recording.calls if each.boundary == "llm"]
        turns = call.payload if isinstance(call.payload, tuple) else ()
        if not any(turn.role == "system" for each in models for turn in each.messages):
            turns = tuple(turn for turn in turns if turn.role != "system")  # They were not traced.
        # Some frameworks describe the tools in the prompt.
        turns = tuple(
            replace(turn, text=turn.text.replace(GUESSED, "")) if turn.role == "system" else turn for turn in turns
        )
        is_continued = any(turn.position == RECALLED for turn in turns)
        asked = conversation([turn for turn in turns if turn.position != RECALLED], self._matcher)
        errors = [each.result for each in self.recording.calls if each.raised and each.result]
        places = {id(each): _difference(asked, self._said(each), errors, is_continued) for each in models}
        matching = [each for each in models if places[id(each)] is None]
        if found := self._next_of(matching):
            return self._serve(call, found, is_guess=id(found) in self._spent)
        unspent = [each for each in models if id(each) not in self._spent]
        if not unspent:
            now = asked[-1].shown if asked else _NOTHING
            raise self._leave(Departure("the record ends before this request to", call.target, _NOTHING, now, True))
        nearest = max(unspent, key=lambda each: places[id(each)] or 0)
        at = places[id(nearest)] or 0
        recorded, now = (
            f"{said[at].kind}: {said[at].shown}" if at < len(said) else _NOTHING
            for said in (self._said(nearest), asked)
        )
        raise self._leave(
            Departure(f"message {at + 1} is not the record's, in a request to", call.target, recorded, now)
        )

    def _said(self, call: Recorded) -> list[Said]:
        if id(call) not in self._conversations:
            self._conversations[id(call)] = conversation(call.messages, self._matcher)
        return self._conversations[id(call)]

    def _next_of(self, records: list[Recorded]) -> Recorded | None:
        """In order, and then the last again."""
        return next((each for each in records if id(each) not in self._spent), records[-1] if records else None)

    def _serve(self, call: Call, recorded: Recorded, *, is_guess: bool) -> Recorded:
        self._spent.add(id(recorded))
        self.served.append(Served(call.target, recorded, is_guess))
        return recorded

    def _leave(self, departure: Departure) -> NotRecorded:
        self.departure = self.departure or replace(
            departure, is_at_its_end=departure.is_at_its_end and not any(self.unused)
        )
        return NotRecorded()

    def _cause_to_run(self, name: str, description: str) -> str | None:
        functions = self.functions
        if name in functions.found or self._may_run(name):
            return None
        if name in functions.troubles:
            return functions.troubles[name]
        records = [each for each in self._every_call if each.name == name]
        is_agent = "a2a" in self.terms.protocols and any(each.boundary == "delegation" for each in records)
        if is_agent:
            return None
        if "mcp" in self.terms.protocols or functions.has_wrapped_server:
            is_a_servers = GUESSED in description or any(name_ends_in(name, each) for each in self._servers_tools())
            if is_a_servers or self.terms.may_write or self._only_reads(name, {}):
                return None
            return _UNLISTED
        if functions.has_probe:
            return "no function of the program's own has that name"
        return "the program is no Python that chaostrace could enter"

    def _servers_tools(self) -> Iterator[str]:
        """A search's own first run has shown that each of its calls is answered."""
        yield from self.functions.wrapped_tools
        yield from (each.name for each in self._every_call if each.upstream or self.terms.spares_only_writes)
        for listing in self.recording.descriptions.values():
            yield from (str(tool.get("name")) for tool in objects(listing, "tools"))

    def _may_run(self, name: str) -> bool:
        """Whether it does nothing itself, or only makes calls that are answered in their turn."""
        if name in self._running or OUTPUT_TOOL.fullmatch(name):
            return True
        if self.terms.spares_only_writes and self._only_reads(name, {}):
            return True
        inner = [each for call in self.recording.calls if call.name == name for each in self._made_by(call)]
        has_api = "http" in self.terms.protocols
        may_be_agent = kind_of_tool(name, {}, self.terms.kinds) != "write"
        return any(
            (may_be_agent and each.boundary == "llm") or (has_api and CALL_NAME.match(each.name)) for each in inner
        )

    def _made_by(self, call: Recorded) -> list[Recorded]:
        calls = self.recording.calls
        return [each for each in calls if each.within is not None and calls[each.within] is call]

    def _only_reads(self, name: str, hints: Mapping[str, bool]) -> bool:
        return kind_of_tool(name, hints, self.terms.kinds) == "read"

    @cached_property
    def _every_call(self) -> tuple[Recorded, ...]:
        return self.recording.calls + (self.recording.reference.calls if self.recording.reference else ())

    @cached_property
    def _running(self) -> set[str]:
        return {each.name for each in self._every_call if each.runs}

    def _is_given(self, value: str) -> bool:
        models = (each for each in self._every_call if each.boundary == "llm")
        asked = (use.arguments for each in models for use in each.tool_uses)
        results = (each.result for each in self._every_call if value not in str(each.arguments))
        return any(value in text for texts in (self.recording.turns, asked, results) for text in texts)


def _is_same_tool(call: Call, recorded: Recorded, is_by_site: bool, redact: Callable[[str], str] = str) -> bool:
    if recorded.boundary in ("llm", "guardrail"):
        return False
    if CALL_NAME.match(call.target) or CALL_NAME.match(recorded.name):
        return redact(call.target) == recorded.name or (is_by_site and fnmatchcase(recorded.name, call.site or ""))
    has_server_name = call.via == "wire" and name_ends_in(recorded.name, call.target)
    return has_server_name or (name_ends_in(call.target, recorded.name) and name_ends_in(recorded.name, call.target))


def _difference(asked: list[Said], recorded: list[Said], errors: list[str], is_continued: bool) -> int | None:
    """A request that goes on from a conversation which the provider keeps holds only its instructions and its end."""
    if is_continued:
        instructions = [each for each in asked if each.kind == "system"]
        recorded = [each for each in recorded if each.kind == "system"] + recorded[len(instructions) - len(asked) :]
    return first_difference(asked, recorded, errors)


def _shown(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)
