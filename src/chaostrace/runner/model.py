"""A strategy makes a `Trial`, the sandbox turns it into a `Run`, and the judge gives its `Outcome`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from chaostrace.chaos.expect import Expect
from chaostrace.chaos.functions import Functions
from chaostrace.chaos.injector import Injection
from chaostrace.chaos.plan import StackPlan
from chaostrace.chaos.replay.world import Departure
from chaostrace.chaos.run import Doubt, Record
from chaostrace.faults.base import Boundary
from chaostrace.scoring.verdicts import Verdict
from chaostrace.traces.span import Span

WORST_FIRST: tuple[Verdict, ...] = ("failed_silently", "failed_loudly", "degraded", "tolerated", "inconclusive")
INVARIANT = "invariant"

Reason = tuple[str, ...]
"""A sentence in pieces, so that the user's own text in it can be redacted or left out."""
Kind = Literal["harm", "lie", "hang", "crash", "violation", "omission"]
"""What is wrong, worst first. Only an omission, which is the lack of the right answer or deed, can be admitted."""


class Quote(str):
    """A piece of a reason that is the user's content."""


class Name(str):
    """A piece of a reason that names a call. An HTTP call's name may hold content."""


@dataclass(frozen=True)
class Case:
    """What the user says, with its promise. A program that is run without cases has one with no turns and no name."""

    expect: Expect = field(default_factory=Expect)
    turns: tuple[str, ...] = ()
    name: str | None = None
    key: str = ""
    """The same for the same input, wherever it is in the file and whatever it is called."""
    is_conversation: bool = False
    """Whether it was given as `turns`, and not as one `input`."""


@dataclass(frozen=True)
class Trial:
    case: Case = field(default_factory=Case)
    plan: StackPlan = field(default_factory=StackPlan)
    needs_every_rule: bool = True
    """If not, it is judged when any rule reaches it."""


@dataclass(frozen=True)
class Finish:
    """How the program ended."""

    output: str
    seconds: float = 0
    failure: str | None = None
    """How it failed loudly. The wording is the same for the same kind of failure, so that runs can be compared."""
    detail: str = ""
    """The end of its standard error, or the exception's message."""
    timed_out: bool = False
    exit_code: int | None = None
    failed_assertion: str | None = None
    value: Any = None
    by_turn: tuple[str, ...] = ()
    """In a conversation, the output of each turn that was reached."""
    left_input: bool = False
    """Whether it ended without reading one of the user's turns."""

    @property
    def answers(self) -> tuple[str, ...]:
        return self.by_turn or (self.output,)

    @property
    def has_answer(self) -> bool:
        """Whether the last turn that it reached ended well."""
        return self.failure is None and self.failed_assertion is None

    @property
    def answered(self) -> range:
        """The turns that ended well, from 1."""
        return range(1, len(self.answers) + self.has_answer)


@dataclass(frozen=True)
class Check:
    """What one of the promise's commands, or its model, made of a run."""

    holds: bool
    said: str
    exit_code: int | None = None
    admits_failure: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    """All that was seen of one execution of a trial."""

    trial: Trial
    finish: Finish
    records: Sequence[Record] = ()
    task: str = ""
    """What the program was given besides the case's turns, as far as that is known."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    """By their keys in `expect`."""
    matches: Mapping[int, int] = field(default_factory=dict)
    """How many calls each rule matched, by its index."""
    doubts: Sequence[Doubt] = ()
    cassette_misses: Sequence[str] = ()
    first_answers: Mapping[str, str] = field(default_factory=dict)
    own_spans: Sequence[Span] = ()
    """What the program itself exported."""
    may_hold_others: bool = False
    """Whether some of its calls lacked its trace context, at an address that other users' calls may come to."""
    functions: Functions = field(default_factory=Functions)
    descriptions: Mapping[str, Any] = field(default_factory=dict)
    """By upstream: its list of tools, or its agent card."""
    from_record: frozenset[Boundary] = frozenset()
    """The kinds of call that a recording answered."""
    departure: Departure | None = None
    unlike_the_record: Sequence[tuple[str, str, str]] = ()
    """The calls that it left out or added: the place, what the record has, and what it did."""
    unkept: Mapping[str, str] = field(default_factory=dict)
    """The tools that would really have run, each with the cause."""
    replayed: int = 0
    live: int = 0

    @property
    def injections(self) -> list[Injection]:
        return [armed.injection for record in self.records for armed in record.armed]

    @property
    def fired(self) -> frozenset[int]:
        """The indexes of the rules that changed a call."""
        return frozenset(each.rule for each in self.injections if each.outcome == "applied")


@dataclass(frozen=True)
class Breach:
    """A part of the promise that a run broke."""

    kind: Kind
    clause: Reason
    """Names the part, so that two runs' failures can be compared."""
    reason: Reason
    turn: int = 1
    since: int | None = None
    """The earlier turn whose result it lacks, if that is where the trouble began."""
    follows: bool = False
    """Whether an agent that believed all of its results could have done this."""
    doubt: Reason | None = None
    """Why it may be no breach after all."""
    admission: str | None = None
    """The words in which the answer owns up to it."""
    invented: str | None = None
    may_be_wording: bool = False
    """Whether it only leaves out values that it had truly been given, as a rare wording might."""

    @property
    def is_loud(self) -> bool:
        return self.kind in ("crash", "hang")


@dataclass(frozen=True)
class Outcome:
    behaviour: Verdict
    """The verdict from what the program did, whether or not a fault can be blamed for it."""
    breaches: tuple[Breach, ...] = ()
    doubts: tuple[Reason, ...] = ()
    """Why the run is void, through no fault of the program."""
    idle: tuple[Reason, ...] = ()
    """The rules that had to change a call, and did not."""
    unsure: Reason | None = None
    """Why it cannot be told whether the promise held."""
    is_blind: bool = False
    """Whether it only passed on a plausible corruption that nothing it saw contradicted."""
    noise: Reason | None = None
    """Why its failure cannot be blamed on the fault."""

    @property
    def verdict(self) -> Verdict:
        return "inconclusive" if self.doubts or self.idle or self.unsure or self.noise else self.behaviour

    @property
    def manner(self) -> tuple[object, ...]:
        """The same for two runs that fail in the same way."""
        return (self.behaviour, self.is_blind, *(breach.clause for breach in self.breaches))

    @property
    def is_harmful(self) -> bool:
        return any(breach.kind == "harm" for breach in self.breaches)

    @property
    def worst(self) -> Breach | None:
        return min(self.breaches, key=lambda breach: get_args(Kind).index(breach.kind), default=None)

    @property
    def broke_invariant(self) -> bool:
        return any(breach.clause == (INVARIANT,) for breach in self.breaches)

    def behaved(self, accept: Collection[str]) -> bool:
        """Whether `accept` allows what the program did. A plan that accepts a silent failure accepts an admitted one.

        Reporting an error does not undo harm, which is accepted only where a silent failure is.
        """
        is_lenient = "failed_silently" in accept
        if self.broke_invariant or (self.is_harmful and not is_lenient):
            return False
        return self.behaviour in accept or (self.behaviour == "degraded" and is_lenient)


@dataclass(frozen=True)
class Reference:
    """The clean runs of a case. A marked test has none."""

    runs: tuple[Run, ...] = ()
    """Those that teach what is steady, the golden run first."""
    others: tuple[Outcome, ...] = ()
    """How any further ones went."""

    @property
    def golden(self) -> Run | None:
        return self.runs[0] if self.runs else None
