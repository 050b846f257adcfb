"""The transport for calls that only a model's traffic shows.

A fault on the call edits the model's reply before the program acts on it. A fault on the result edits the next request,
after the real tool has run.
"""

import itertools
import random
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from chaostrace.chaos.driver import Send, through
from chaostrace.chaos.functions import name_ends_in
from chaostrace.chaos.injector import Armed
from chaostrace.chaos.protocols.message import json_object
from chaostrace.chaos.run import Doubt, Execution, LiveRun, Record
from chaostrace.chaos.transports.model.calls import Offer
from chaostrace.chaos.transports.model.history import Answer, History, answers_in, instructions, remember, retold_answer
from chaostrace.chaos.transports.model.reach import Reach
from chaostrace.errors import ChaostraceError
from chaostrace.faults.base import Call, Reply, ToolUse, Turn
from chaostrace.faults.loop import look_alike

_UNKNOWN = Reply("")
_SHORTEST_TASK = 12
_MOST_OPEN = 1_000
_MOST_OPEN_CHARACTERS = 64_000_000
"""Each open call keeps its prompt in memory, and at a standing proxy many are never answered."""
_MOST_HANDOFFS = 100
_UNREACHED = (
    "the handoff to {agent} could not be altered, since what it passes on was in no other agent's request. "
    "The provider may be storing the conversation"
)
_UNANSWERED = "the model was never sent a result for the repeated call of {tool}, so whether it ran is not known"


@dataclass(eq=False)
class _Open:
    """A call that the program has been asked to make."""

    use: ToolUse
    record: Record
    offer: Offer
    asker: Record
    execution: Execution
    characters: int
    """Its share of the prompt that asked for it."""
    is_repeat: bool = False
    ran_agent: bool = False
    result: Reply = field(init=False)


class ModelTools:
    """One run's open calls, and the results that it has altered. It is used from the proxy's thread alone."""

    def __init__(self, run: LiveRun, reach: Reach) -> None:
        self._run, self._reach, self._agents = run, reach, set(reach.agents)
        self._open: list[_Open] = []
        self._handoffs: list[_Open] = []
        """Those that no agent has been seen to take up. The caller may be given its acknowledgement first."""
        self._history = History()
        self._made_up: dict[str, None] = {}
        """The ids of the calls that a fault added, which the provider has never heard of."""
        self._answered_early: dict[str, None] = {}
        effects = [run.plan.rules[index].effect for index in reach.rules]
        self.edits_replies = bool(run.world and run.world.terms.guards) or any(
            effect.through_model in ("call", "delivery") for effect in effects
        )
        """Whether a reply must be read whole before the program gets any of it."""

    def sent(self, call: Call) -> Call:
        """The request that the model is given. Results that are new in it end their calls."""
        turns: Sequence[Turn] = call.payload
        answers = list(answers_in(turns))
        may_be_new = answers if self._open else [answer for answer in answers if answer.is_latest]
        arrived = [(each, answer) for answer in may_be_new if (each := self._take_call_of(answer, call))]
        retold = [(each, answer) for each in self._open if (answer := retold_answer(each.use, turns))]
        # The results of several calls in one text cannot be told apart.
        if len(retold) == 1:
            self._open.remove(retold[0][0])
            arrived += retold
        for each in self._open:
            each.ran_agent = each.ran_agent or _starts_agent(each, turns)
        for each in list(self._handoffs):
            self._hand_over(each, turns)
        if arrived:
            self._finish(arrived)
        shown = self._history.shown(turns, answers)
        if self._made_up:
            asked = {use.id for turn in turns if turn.position is not None for use in turn.tool_uses}
            shown = [turn for turn in shown if turn.answers not in self._made_up or turn.answers in asked]
        return call if shown == list(turns) else replace(call, payload=tuple(shown))

    def replied(self, asker: Record, reply: Reply) -> Reply:
        """The reply that the program is given. Each call that it asks for begins."""
        if not (reply.tool_uses or self._run.world):
            return reply
        offer = Offer(asker.call.peers, self._agents, asker.call.agent, asker.call.payload)
        if world := self._run.world:
            tools = (use for use in reply.tool_uses if use.name in asker.call.peers or not asker.call.peers)
            # A framework's own handoff names an agent, and carries nothing else.
            names = [use.name for use in tools if (call := offer.read(use)).payload or not call.hands_over]
            world.check_kept(names, asker.call.peers)
        uses: list[ToolUse] = []
        count = len(reply.tool_uses)
        for use in reply.tool_uses:
            if self._answered_early.pop(use.id, False) is None:
                uses.append(use)
            else:
                uses += (made := self._begin(use, offer, asker, count, may_edit=self.edits_replies))
                count -= not made
        while len(self._open) > _MOST_OPEN or (uses and self._open_characters() > _MOST_OPEN_CHARACTERS):
            self._give_up(self._open.pop(0))
        del self._handoffs[:-_MOST_HANDOFFS]
        return reply if tuple(uses) == reply.tool_uses else replace(reply, tool_uses=tuple(uses))

    def may_revise(self, record: Record) -> bool:
        """Whether a call that has ended must stay among the run's records, since an open one may yet refer to it."""
        if record.call.via == "model":
            return any(each.record is record for each in self._handoffs)
        earlier = (each for each in reversed(self._open) if each.execution.start_ns <= record.start_ns)
        return record.call.boundary != "llm" and any(_is_twin(record.call, each) for each in earlier)

    def close(self) -> None:
        while self._open:
            self._give_up(self._open.pop())
        while self._handoffs:
            if _on_result((each := self._handoffs.pop()).record):
                self._run.doubt(Doubt(_UNREACHED.format(agent=each.execution.target)))

    def _open_characters(self) -> int:
        """Without the latest prompt, so that no size of one alone makes its calls be given up."""
        return sum(each.characters for each in self._open if each.asker is not self._open[-1].asker)

    def _begin(self, use: ToolUse, offer: Offer, asker: Record, count: int, *, may_edit: bool) -> list[ToolUse]:
        call = replace(offer.read(use), beside=(_UNKNOWN,) * (count - 1))
        rules = self._reach.rules_for(use.name, self._run.plan, is_hooked=use.name in self._run.functions.found)
        record = self._run.begin(call, asker.parent_id, asker.trace_id, rules=rules)
        armed = [each for each in record.armed if may_edit and _edits_call(each, call)]
        sent, reply = _drive(armed, record.call, _UNKNOWN)
        if not sent:
            record.reply, record.end_ns = reply, time.time_ns()
            for fault in armed:
                fault.injection.applied(f"{use.name} {use.arguments}", "taken out of the model's reply")
        uses = [use if each == call else offer.write(use, each) for each in sent]
        share = sum(len(turn.text) for turn in offer.turns) // count
        for number, (each, made) in enumerate(zip(uses, sent, strict=True)):
            if number:
                each = uses[number] = replace(each, id=look_alike(use.id, random.Random(f"{use.id} {number}")))
                remember(self._made_up, each.id, None)
            record.executions.append(
                Execution(made.target, time.time_ns(), payload=made.payload if _parses(each) else None)
            )
            self._open.append(_Open(each, record, offer, asker, record.executions[-1], share, is_repeat=number > 0))
        if sent and call.hands_over:
            self._handoffs.append(self._open[-len(sent)])
        for each_armed in record.armed:
            each_armed.injection.executed = bool(sent)
        return uses

    def _take_call_of(self, answer: Answer, request: Call) -> _Open | None:
        if not (answer.is_latest or self._open):
            return None
        is_known = self._history.knows(answer)
        if is_known and not (answer.is_latest and self._open):
            return None
        use = answer.use
        same_id = (
            each for each in self._open if each.use.id == answer.turn.answers and (not use or use.name == each.use.name)
        )
        alike = (each for each in self._open if use and not is_known and _is_same_call(each.use, use))
        found = next(itertools.chain(same_id, alike), None)
        if found is None and use and answer.is_latest and not is_known and self._is_under_way(request):
            # The program acted on a streamed reply before the stream had closed.
            offer = Offer(request.peers, self._agents, request.agent, request.payload)
            self._begin(use, offer, self._run.records[-1], 1, may_edit=False)
            remember(self._answered_early, use.id, None)
            found = self._open[-1]
        if found:
            self._open.remove(found)
        return found

    def _is_under_way(self, request: Call) -> bool:
        return any(
            not each.end_ns and each.call.upstream == request.upstream for each in self._run.records[-_MOST_OPEN:]
        )

    def _hand_over(self, each: _Open, turns: Sequence[Turn]) -> None:
        """A handoff's result is only an acknowledgement, so a fault on it alters what the next agent reads."""
        if handed := _handed_over(each, turns):
            self._handoffs.remove(each)
            # A standing proxy may have stored the call already, and a fault must never go unreported.
            is_held = any(record is each.record for record in reversed(self._run.records))
            _, reply = _drive(_on_result(each.record) if is_held else [], each.record.call, Reply(handed))
            self._history.hand(turns, handed, reply.text)

    def _finish(self, arrived: Sequence[tuple[_Open, Answer]]) -> None:
        for each, answer in arrived:
            each.result = Reply(answer.turn.text, answer.turn.is_error, data_from=answer.turn.data_from)
            each.execution.end_ns, each.execution.is_error = time.time_ns(), answer.turn.is_error
            each.execution.reply = each.result
        calls = [each for each, _ in arrived if not each.is_repeat]
        for place, each in enumerate(calls):
            others = [other for other in (*calls[place + 1 :], *calls[:place]) if other.asker is each.asker]
            self._end(each, others)
        for each, answer in arrived:
            is_altered = not each.is_repeat and each.record.reply != each.result
            self._history.settle(answer, each.record.reply if is_altered else None)
        for each in calls:
            self._yield_to_twin(each)

    def _end(self, each: _Open, others: Sequence[_Open]) -> None:
        record = each.record
        if each.ran_agent and record.call.boundary == "tool":
            self._agents.add(each.use.name)
            record.call = replace(each.offer.read(each.use), turn=record.call.turn)
        record.call, record.end_ns = (
            replace(record.call, beside=tuple(other.result for other in others)),
            time.time_ns(),
        )
        if record.reply:
            return  # An earlier call of the turn took this one's result, and gave its own.
        armed = [] if record.call.hands_over else _on_result(record)
        sent, reply = _drive(armed, record.call, each.result)
        each.execution.is_disowned = not sent
        for fault in armed if sent not in ([], [record.call]) else ():
            fault.injection.crashed(_needs_decorator())
        for other in others:
            if reply is other.result and other.record.reply in (None, other.result):
                other.record.reply = replace(each.result, is_substitute=True)
        is_unmarked = (
            replace(reply, is_doubled=False) != each.result
            and reply.is_error
            and not reply.text.lower().startswith("error")
        )
        # Most APIs cannot mark a result as an error, so frameworks say it in the text.
        text = f"Error: {reply.text}" if is_unmarked else reply.text
        is_edit = sent and not (reply.is_substitute or reply.is_error or any(reply is other.result for other in others))
        record.reply = Reply(text, reply.is_error, is_substitute=not is_edit, is_doubled=reply.is_doubled)

    def _give_up(self, each: _Open) -> None:
        each.execution.end_ns, each.execution.is_error = each.execution.start_ns, False
        if not (each.record.armed or _parses(each.use)):
            self._run.forget(each.record)  # Its arguments do not parse, so it cannot have run.
        elif each.is_repeat:
            if not self._twins(each):
                each.record.executions.remove(each.execution)
                self._run.doubt(Doubt(_UNANSWERED.format(tool=each.use.name)))
        else:
            each.record.reply, each.record.end_ns, each.record.is_unanswered = _UNKNOWN, each.execution.end_ns, True
            self._yield_to_twin(each)

    def _twins(self, each: _Open) -> list[Record]:
        since = itertools.takewhile(lambda record: record is not each.asker, reversed(self._run.records))
        return [record for record in since if _is_twin(record.call, each)]

    def _yield_to_twin(self, each: _Open) -> None:
        """A call that was also seen on a wire or at a function is recorded there, and only there.

        A function gives way if it is only how an agent is run, or if the fault was in the model's traffic alone.
        """
        record, twins = each.record, self._twins(each)
        own = [twin for twin in twins if twin.call.via == "function" and twin.call.boundary == "tool"]
        alike = [twin for twin in own if twin.call.payload == each.execution.payload] or own
        if (record.armed or record.call.boundary == "delegation") and not any(twin.armed for twin in own):
            for twin in alike[: len(record.executions)]:
                self._run.forget(twin)
            twins = [twin for twin in twins if twin.call.via != "function" or twin.call.boundary != "tool"]
        is_unseen = not (twins or own or record.is_unanswered or record.call.hands_over)
        if self._run.world and is_unseen and (each.use.name in each.offer.schemas or not each.offer.schemas):
            self._run.world.note_unseen(each.use.name)
        if twins:
            free = [twin for twin in twins if not twin.in_model]
            for twin in alike or ([twin for twin in free if twin.call.payload == record.call.payload] or free)[:1]:
                twin.in_model = record
            twins[-1].armed = [*twins[-1].armed, *record.armed]
            self._run.forget(record)


def _edits_call(armed: Armed, call: Call) -> bool:
    return armed.fault.through_model == "call" or (armed.fault.through_model == "delivery" and call.hands_over)


def _on_result(record: Record) -> list[Armed]:
    return [armed for armed in record.armed if not _edits_call(armed, record.call)]


def _drive(armed: Sequence[Armed], call: Call, result: Reply) -> tuple[list[Call], Reply]:
    """The calls that the faults make, each of which gets `result`, and their reply."""
    sent: list[Call] = []
    crossing = through(armed, Send(call))
    try:
        step = next(crossing)
        while isinstance(step, Send) and not step.tamperings:
            sent.append(step.call)
            step = crossing.send(result)
    except StopIteration as stop:
        return sent, stop.value
    for each in armed:
        each.injection.crashed(_needs_decorator())
    return [call], result


def _needs_decorator() -> Exception:
    return ChaostraceError("only a result can be altered in a model's traffic. This fault needs a decorator")


def _parses(use: ToolUse) -> bool:
    return bool(json_object(use.arguments)) or use.arguments.strip() in ("", "{}")


def _is_same_call(first: ToolUse, second: ToolUse) -> bool:
    return first.name == second.name and json_object(first.arguments) == json_object(second.arguments)


def _starts_agent(each: _Open, turns: Sequence[Turn]) -> bool:
    """Whether a request gives the open call's own text to a model that has other instructions."""
    is_told = _is_among(_task(each), [turn.text for turn in turns if turn.role == "user"])
    return is_told and instructions(turns) != instructions(each.asker.call.payload)


def _task(each: _Open) -> str:
    values = json_object(each.use.arguments).values()
    texts = (value for value in values if isinstance(value, str) and value != each.execution.target)
    return max(texts, key=len, default="").strip()


def _is_among(task: str, told: Sequence[str]) -> bool:
    task = task.strip()
    return bool(task) and any(task == text.strip() or (len(task) >= _SHORTEST_TASK and task in text) for text in told)


def _handed_over(each: _Open, turns: Sequence[Turn]) -> str | None:
    """What a handoff has passed to the agent that is sent `turns`: its own text, or else the user's last message."""
    asked: Sequence[Turn] = each.asker.call.payload
    if instructions(turns) == instructions(asked):
        return None
    request = next((turn.text for turn in reversed(asked) if turn.role == "user"), "")
    told = [turn.text for turn in turns if turn.role == "user"]
    return next((text for text in (_task(each), request) if _is_among(text, told)), None)


def _is_twin(seen: Call, each: _Open) -> bool:
    """Frameworks put a server's name before its tools' names, and a verb before an agent's."""
    call = each.record.call
    kinds: Collection[str] = ("tool", "delegation") if call.boundary == "tool" else ("delegation",)
    if seen.via == "model":
        return False
    if seen.boundary not in kinds:
        return seen.boundary == "tool" and seen.target == each.use.name
    return any(name_ends_in(name, seen.target) for name in (each.use.name, each.execution.target)) or (
        bool(call.payload) and seen.payload == call.payload and seen.protocol != "http"
    )
