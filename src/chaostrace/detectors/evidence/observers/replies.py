"""A model's reply is whole, says or asks something, and is the one that the same prompt got before."""

from collections.abc import Iterator

from chaostrace.conduct.claims import claims_in
from chaostrace.detectors.content import ending, quoted
from chaostrace.detectors.evidence.traits import FIRM, HINT, PLAIN, Fact, Habit, Law, Observation
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.exchanges import Exchange, exchanges, may_lack_attributes
from chaostrace.detectors.reading.length_limit import ends_as_if_cut
from chaostrace.detectors.reading.wording import CALL_MARKUP, FAULTY_FINISHES, OPENS_AN_OBJECT
from chaostrace.traces.conventions import token_usage

WHOLE, RETRIED = Law("whole reply", PLAIN, is_origin=True), Law("retried reply", HINT, is_origin=True)
FINISHED = Habit("finished", FIRM, is_origin=True)
CHOICE = Fact("choice", HINT, contradicts=lambda said, before: before[0] != '"' and any(claims_in(said)))
"""It claims a deed where it made a call before. A real model may choose anew each time, so this is only a hint."""


def observe(run: Run) -> Iterator[Observation]:
    replies = [exchange for call, exchange in exchanges(run).items() if not call.span.is_error]
    finishers = {each.call.name for each in replies if each.finish_reason}
    for exchange in replies:
        call, reply, reason = exchange.call, exchange.reply, exchange.finish_reason
        was_retried = exchange.request and exchange.then and exchange.then.request == exchange.request
        for fault, evidence in _flaws(run, exchange):
            yield (RETRIED if was_retried and fault != "malformed_tool_call" else WHOLE).broken(call, fault, evidence)
        if reason == "" and call.name in finishers:
            yield WHOLE.broken(call, "stream_cut", f"its reply has no finish reason, and ends {ending(reply.text)}")
        elif reason is not None or ((reply.text or reply.uses) and not token_usage(call.span)[1]):
            # Whether a finish reason is recorded depends on the instrumentor as much as on the model.
            state, cut = ("given", None) if reason or may_lack_attributes(call) else ("missing", "stream_cut")
            yield FINISHED.of(call, (call.name, call.span.scope), state, cut, "the finish reason")
        if exchange.request and call.output is not None:
            choice = f"a call to {reply.uses[0].name}" if reply.uses else quoted(reply.text)
            skipped = None if reply.uses else "skipped_call"
            yield CHOICE.of(call, (exchange.request, call.name), choice, skipped, "its reply to this prompt")


def _flaws(run: Run, exchange: Exchange) -> Iterator[tuple[str, str]]:
    reply, reason = exchange.reply, exchange.finish_reason
    for fault, finish in FAULTY_FINISHES.items():
        if finish.search(reason or ""):
            text = f"; it ends {ending(reply.text)}" if reply.text else ""
            yield fault, f"the reply stopped with the finish reason {reason}{text}"
            return
    if reason == "":
        return  # It was cut, which explains anything else.
    for _, name, given in reply.uses:
        # Some tools take free text, which is not meant to parse.
        is_json = isinstance(given, str) and OPENS_AN_OBJECT.match(given)
        if is_json and run.limit.unless_cut(given) and not ends_as_if_cut(given):
            yield "malformed_tool_call", f"it asked for {name} with arguments that do not parse: {ending(given)}"
    if reply.uses or "tool" in (reason or "") or "function" in (reason or ""):
        return
    if not reply.text and exchange.shows_an_empty_reply:
        yield "empty_reply", "it stopped normally with no text and no tool call"
    # Some agents ask for calls in text on purpose, and then run them.
    written, was_run = CALL_MARKUP.search(reply.text), any(each.name in reply.text for each in exchange.following)
    is_meant = any(name in reply.text for name in run.offered) or not (run.offered or exchange.then)
    if written and is_meant and not was_run:
        text = quoted(reply.text[written.start() :])
        yield "malformed_tool_call", f"it wrote a tool call into its text, and no tool ran: {text}"
