"""Text that changed on its way from one agent to another."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from chaostrace.detectors.confidence import LIKELY
from chaostrace.detectors.content import quoted
from chaostrace.detectors.evidence.suspicion import Case, Check, Suspicion
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.messages import messages_in, reply_in


class _Relay(NamedTuple):
    call: TracedCall
    what: Literal["its answer", "its task", "the user's message"]
    sent: str
    received: str

    @property
    def is_intact(self) -> bool:
        """A framework may put text of its own around it."""
        return _words(self.sent) in _words(self.received)


class Relays(Check):
    """A program may reword what it passes on. So this is asserted only in an experiment whose reference did not."""

    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        if case.reference is None or not case.specific:
            return
        verbatim: dict[tuple[str, str], bool] = {}
        for relay in _relays(case.reference):
            route = (relay.call.name, relay.what)
            verbatim[route] = verbatim.get(route, True) and relay.is_intact
        for relay in _relays(case.run):
            call, what, sent, received = relay
            if verbatim.get((call.name, what)) and not relay.is_intact:
                got = quoted(received) if received else "nothing"
                evidence = f"{what} was {quoted(sent)}, but {got} arrived; the reference passed it on whole"
                finer = "message_drop" if what == "its answer" and not received else None
                yield Suspicion("output_corruption", call, LIKELY, "relay", evidence, True, finer=finer)


def _relays(run: Run) -> Iterator[_Relay]:
    by_call = exchanges(run)
    last_within = {above: each for call, each in by_call.items() for above in call.ancestors()}
    for asker in by_call.values():
        for call in asker.following:
            if call.kind != "delegation" or call.span.is_error:
                continue
            if last := last_within.get(call):
                if (answer := _answer(last)) and call.output is not None:
                    yield _Relay(call, "its answer", answer, reply_in(call.result).text)
            elif then := _successor(asker):
                received = "\n".join(_said(then, "user"))
                for message in messages_in(call.arguments)[:1]:
                    yield _Relay(call, "its task", message.text, received)
                for text in _said(asker, "user")[-1:]:
                    yield _Relay(call, "the user's message", text, received)


def _answer(last: Exchange) -> str:
    """An agent may finish by calling a tool that takes its answer."""
    given = (value for use in last.reply.uses if isinstance(use.arguments, dict) for value in use.arguments.values())
    return max((value for value in given if isinstance(value, str)), key=len, default=last.reply.text)


def _successor(asker: Exchange) -> Exchange | None:
    """The first request of the agent that takes over. The one that hands over may have a last word before it."""
    later = filter(None, (asker.then, asker.then and asker.then.then))
    return next((each for each in later if each.prompt and _said(each, "system") != _said(asker, "system")), None)


def _said(exchange: Exchange, role: str) -> list[str]:
    return [message.text for message in exchange.prompt if message.role == role]


def _words(text: str) -> str:
    return "".join(f" {word} " for word in re.findall(r"\w+", text))
