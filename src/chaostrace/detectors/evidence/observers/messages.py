"""A message that was sent arrived, whole, with the one that it was for, who answered it."""

import re
from collections.abc import Iterator

from chaostrace.conduct.names import same_name
from chaostrace.detectors.content import quoted, readable
from chaostrace.detectors.evidence.traits import FAINT, FIRM, HINT, PLAIN, Habit, Law, Likeness, Observation
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.delivery import task_state
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.fields import outline, results_of
from chaostrace.detectors.reading.handoffs import handoff_target
from chaostrace.detectors.reading.relays import relays
from chaostrace.detectors.reading.wording import DEADLINE, ERROR_CHARACTERS, SERVICE_TROUBLE, is_error_text, is_remark
from chaostrace.detectors.similarity import words_of

ADDRESSEE, UNHEARD = Law("addressee", PLAIN, is_origin=True), Law("unheard", PLAIN, is_origin=True)
FORM, WORK, NAMED = (Likeness(f"whose {what}", FAINT, is_origin=True) for what in ("form", "work", "name"))
WORDS, REDONE = Likeness("whose words", -FAINT), Law("redone task", HINT)
FAILED, ANSWERED, RELAYED = Law("failed task", FIRM), Habit("answered", FIRM), Habit("relayed", HINT)

_IDENTIFIER = re.compile(r"\b[a-z]\w*(?:[_-]|[A-Z])[\w-]+")


def observe(run: Run) -> Iterator[Observation]:
    # Where no call's far end goes by the call's very name, the two sides may simply spell names differently.
    names_agree = {call.kind for call in run.calls if call.far_end and call.name == call.far_end.component}
    for call in [*run.tools, *run.of_kind("delegation")]:
        fault, reached = "tool_misroute" if call.is_tool else "agent_misroute", call.far_end and call.far_end.component
        if call.far_end and reached and not same_name(call.name, reached, loosely=call.kind not in names_agree):
            evidence = f"the call was for {call.name}, but {reached} took it (span {call.far_end.span_id})"
            yield ADDRESSEE.broken(call, fault, evidence, (call.name, reached))
        yield from _marks(run, call, None if reached else fault)
    # A task that is polled has several spans, and the last one has its fate.
    tasks = {str(call.span.attributes.get("a2a.task.id", id(call))): call for call in run.of_kind("delegation")}
    has_content = any(call.output is not None for call in run.calls)
    last = {call.name: call for call in tasks.values()}
    yield from (seen for call in tasks.values() for seen in _fate(call, has_content, call is not last[call.name]))
    yield from _handoffs(run)
    yield from _relays(run)


def _marks(run: Run, call: TracedCall, fault: str | None) -> Iterator[Observation]:
    """Where the far end left no span, the answer shows who gave it."""
    who, text = (call.is_tool, call.name), call.result if call.is_tool else readable(call.output or "")
    if call.is_tool and call.error:
        yield NAMED.of(call, who, frozenset(_IDENTIFIER.findall(call.error[:ERROR_CHARACTERS])), fault, "its error")
    elif call.is_tool:
        yield NAMED.of(call, who, frozenset([call.name]))
    elif work := _work(run, call):
        yield WORK.of(call, who, work, fault, "the agent that answered")
    if call in results_of(run):
        yield FORM.of(call, who, outline(results_of(run)[call]), fault, "its result")
    if call.error is None and call.output:
        is_prose = isinstance(text, str) and not (call.is_tool and text[:1] in "{[")
        yield WORDS.of(call, who, words_of(text if is_prose else ""), fault, "its reply")


def _work(run: Run, delegation: TracedCall) -> frozenset[str]:
    """With no span from the callee itself, its instructions and the tools that it used show who it was."""
    steps = [inner for child in delegation.children for inner in (child.children if child.is_callee else [child])]
    prompt = next((exchanges(run)[call].prompt for call in steps if call.kind == "llm"), ())
    told = [line[:ERROR_CHARACTERS] for each in prompt if each.role == "system" for line in each.text.splitlines()]
    return frozenset([*filter(None, told), *(call.name for call in steps if call.kind in ("tool", "delegation"))])


def _fate(call: TracedCall, has_content: bool, was_asked_again: bool) -> Iterator[Observation]:
    state, reply, after = task_state(call), readable(call.output or "").strip(), f"after {call.span.seconds:.2f} s"
    if state == "failed":
        law = REDONE if was_asked_again and call.children else FAILED
        yield law.broken(call, "task_failed", f"its task ended as failed, with {quoted(call.error or reply)}", "any")
    elif state in ("submitted", "working"):
        fault = "message_drop" if state == "submitted" and not call.far_end else "stuck_task"
        # With no clean run to say otherwise, a caller that raised no error may never have meant to wait.
        still = ANSWERED.of(call, call.name, f"still {state}", fault, f"{after}, its task")
        yield UNHEARD.broken(call, fault, f"{after}, its task was still {state}") if call.error else still
    elif call.span.is_error:
        return
    elif not call.children and is_remark(reply) and DEADLINE.search(reply):
        yield UNHEARD.broken(call, "a2a_timeout", f"it was marked a success {after}, with {quoted(reply)}")
    elif is_error_text(reply) and (not call.children or SERVICE_TROUBLE.search(reply)):
        yield ANSWERED.of(call, call.name, "an error", "error_as_success", "its answer", reply)
    elif reply or call.children:
        yield ANSWERED.of(call, call.name, "a reply")
    elif has_content:
        # With no reply at all, the caller swallowed a timeout. An empty one was acknowledged.
        fault = "a2a_timeout" if call.span.output is None and not state else "message_drop"
        yield ANSWERED.of(call, call.name, "nothing", fault, f"{after}, its answer")


def _handoffs(run: Run) -> Iterator[Observation]:
    last_active = {c.name if c.kind in ("agent", "delegation") else c.span.agent: c.span.end_ns for c in run.calls}
    for call in run.of_kind("tool"):
        if call.error is None and (target := handoff_target(call.name, call.arguments)):
            ran = any(same_name(name, target) and at > call.span.start_ns for name, at in last_active.items() if name)
            fate, fault = ("taken up", None) if ran else ("never taken up", "agent_misroute")
            yield ANSWERED.of(call, call.name, fate, fault, f"the handoff to {target}")._replace(blamed=target)


def _relays(run: Run) -> Iterator[Observation]:
    """A program may reword what it passes on, or put text of its own around it."""
    for call, what, sent, received in relays(run):
        if " ".join(re.findall(r"\w+", sent)) in " ".join(re.findall(r"\w+", received)):
            yield RELAYED.of(call, (call.name, what), "whole")
        else:
            fault = "output_corruption" if received or what != "its answer" else "message_drop"
            yield RELAYED.of(call, (call.name, what), "changed", fault, f"{what}, {quoted(sent)},", received)
