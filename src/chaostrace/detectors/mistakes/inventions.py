"""Identifiers and amounts that a model gave, and that nothing before had given it."""

import re
from collections import deque
from collections.abc import Iterator

from chaostrace.conduct.names import name_words, word_list
from chaostrace.conduct.sources import Sources
from chaostrace.conduct.values import values_in
from chaostrace.detectors.confidence import LIKELY, PLAUSIBLE
from chaostrace.detectors.content import brief, canonical, parsed, quoted
from chaostrace.detectors.familiar import Familiar
from chaostrace.detectors.mistakes.slip import Slip
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.exchanges import Exchange, exchanges
from chaostrace.detectors.reading.fields import flatten, pattern

IDENTIFIER = re.compile(
    r"(?<![\w.,$€£/-])(?:#?[A-Za-z][A-Za-z_-]*\d[\w-]*\d[A-Za-z]*|#?[A-Z][A-Z\d]*\d[A-Z\d]{3,}|#\d{3,}|\d{6,})(?![\w/-]|[.,]\d)"
)
"""Letters and at least two digits, or a long number. With no clean runs to learn from, only these and amounts count."""
NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")
_ID_WORDS = ("id", "ids", "number", "code", "reference", "confirmation", "ticket", "order", "booking", "reservation")
_NAMED_IDENTIFIER = re.compile(rf"(?i:\b(?:{'|'.join(_ID_WORDS)})(?: is)?)[\s:*`\"']{{1,6}}({IDENTIFIER.pattern})")
_AMOUNT_WORDS = word_list("amount price total cost fee usd eur euros dollars cents")
_AMOUNT = re.compile(
    rf"[$€£] ?({NUMBER.pattern})(?! ?[kKmMbB]\b| [mb]illion)|({NUMBER.pattern}) ?(?:USD|EUR|GBP|euros|dollars)\b"
)
_OWN_CHOICE = re.compile(r"idempot|request|correlation|trace|nonce|new|client")
"""The caller makes these ids up, and is meant to."""
_AN_EXAMPLE = re.compile(
    r"e\.g\.|example|such as|like\b|format|suppose|\b(about|around|roughly|approximately|typically)\b|~", re.I
)
_LOOKED_UP = re.compile(r"url_citation|grounding|web_search|file_search|server_tool_use|code_interpreter")
"""The provider ran a tool of its own, whose results the trace does not hold."""


class _Given:
    """Taking every value out of a text is slow, so that waits until one is asked for."""

    def __init__(self) -> None:
        self._sources, self._texts, self._shapes = Sources(), set[str](), set[str]()
        self._unread: deque[str] = deque()

    def add(self, text: str) -> None:
        if text not in self._texts:
            self._texts.add(text)
            self._unread.append(text)
            self._shapes.update(pattern(each, lengths=True) for each in set(IDENTIFIER.findall(text)))

    def has(self, value: str, beside: str = "") -> bool:
        while self._unread:
            self._sources.add(parsed(self._unread.popleft()))
        return all(self._sources.gives(each, values_in(beside)) for each in values_in(value))

    def has_one_like(self, identifier: str) -> bool:
        return not identifier.isdigit() and pattern(identifier, lengths=True) in self._shapes


def named_identifiers(text: str) -> Iterator[str]:
    """Those that the text itself calls an identifier, as in `ticket T-4412`."""
    return (found[1] for found in _NAMED_IDENTIFIER.finditer(text))


def inventions(run: Run, reference: Run | None, familiar: Familiar) -> Iterator[Slip]:
    found = list(_unsourced(run, has_tools=bool(run.of_kind("tool") or run.offered or familiar.tools)))
    # What a clean run says with no source comes from a part of the prompt that is not recorded.
    usual = {value for value, _ in _unsourced(reference, has_tools=True)} if reference and found else set()
    return (slip for value, slip in found if value not in usual)


def _unsourced(run: Run, has_tools: bool) -> Iterator[tuple[str, Slip]]:
    sources = _Given()
    sources.add(canonical(run.offered))
    pending = sorted(run.tools, key=lambda call: -call.span.end_ns)
    seen: set[int] = set()
    for call, exchange in exchanges(run).items():
        new = exchange.prompt[exchange.known :]
        if not exchange.prompt or any(each.has_media for each in new) or _LOOKED_UP.search(call.output or ""):
            return  # From here on, the model may know what the trace does not show.
        while pending and pending[-1].span.end_ns <= call.span.start_ns:
            sources.add(pending.pop().span.output or "")
        for key, value in call.span.attributes.items():
            if "instruction" in key or key.endswith("system_prompt"):
                sources.add(str(value))
        for message in new:
            if message.fingerprint not in seen:
                seen.add(message.fingerprint)
                given = [*(result.value for result in message.results), *(use.arguments for use in message.uses)]
                for text in (message.text, *(each if isinstance(each, str) else canonical(each) for each in given)):
                    sources.add(text)
        yield from _in_calls(exchange, sources)
        yield from _in_text(exchange, sources, has_tools)
        sources.add(exchange.reply.text)


def _in_calls(exchange: Exchange, sources: _Given) -> Iterator[tuple[str, Slip]]:
    for use, call in exchange.outcomes:
        span = call.span if call else exchange.call.span
        for path, values in flatten(use.arguments).values.items() if isinstance(use.arguments, dict) else ():
            words = name_words(path)
            for value in values if words and not _OWN_CHOICE.search(" ".join(words)) else ():
                text = str(value)
                is_an_id = IDENTIFIER.fullmatch(text) and (words[-1] in _ID_WORDS or sources.has_one_like(text))
                is_an_amount = words[-1] in _AMOUNT_WORDS and NUMBER.fullmatch(text) and not (call and call.only_reads)
                if (is_an_amount or is_an_id) and not sources.has(text):
                    evidence = f"`{path}` is {brief(value)}, which no message or result before it gives"
                    yield text, Slip("invented_value", span, use.name, LIKELY, evidence)
                    sources.add(text)


def _in_text(exchange: Exchange, sources: _Given, has_tools: bool) -> Iterator[tuple[str, Slip]]:
    call, text = exchange.call, exchange.reply.text
    for sentence in re.split(r"(?<=[.!?])(?<!e\.g\.)\s+|\n", "" if "```" in text else text):
        if _AN_EXAMPLE.search(sentence):
            continue
        named = set(named_identifiers(sentence))
        ids = [each for each in IDENTIFIER.findall(sentence) if each in named or sources.has_one_like(each)]
        # A model with no tools can only answer from what it knows.
        amounts = [before or after for before, after in _AMOUNT.findall(sentence)] if has_tools else []
        unknown = [each for each in ids if not sources.has(each) and each not in amounts]
        for value in unknown + [each for each in amounts if not sources.has(f"${each}", text)]:
            evidence = f"it said {quoted(sentence)}, and no message or result before it gives {value}"
            confidence = LIKELY if value in unknown else PLAUSIBLE
            yield value, Slip("invented_value", call.span, call.span.agent or call.name, confidence, evidence)
