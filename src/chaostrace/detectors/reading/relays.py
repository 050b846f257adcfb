"""What one agent passed on to another."""

from collections.abc import Iterator

from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import exchanges
from chaostrace.detectors.reading.messages import messages_in, reply_in


def relays(run: Run) -> Iterator[tuple[TracedCall, str, str, str]]:
    """For each message of a delegation: the call, which message it is, what was sent and what arrived."""
    every = exchanges(run).values()
    last_within = {scope.parent if scope.is_callee else scope: each for each in every if (scope := each.call.scope)}
    for asker, call in ((each, call) for each in every for call in each.following if call.kind == "delegation"):
        # After a handoff, the next request with other instructions is that of the agent who took over.
        later = filter(None, (asker.then, asker.then and asker.then.then))
        heirs = (each for each in later if each.prompt and each.said_by("system") != asker.said_by("system"))
        if last := last_within.get(call):
            if call.output is not None and not call.span.is_error and not last.reply.uses:
                yield call, "its answer", last.reply.text, reply_in(call.result).text
        elif not call.span.is_error and (heir := next(heirs, None)):
            received = "\n".join(heir.said_by("user"))
            yield from ((call, "its task", task.text, received) for task in messages_in(call.arguments)[:1])
            yield from ((call, "the user's message", text, received) for text in asker.said_by("user")[-1:])
