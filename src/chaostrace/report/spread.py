"""Follows the values that a fault put into a run.

A text carries a value if it has it and the same text of the golden run does not. That is a match of words and numbers,
so a value that was reworded, or used in a sum, is not followed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from chaostrace.detectors.content import parsed
from chaostrace.report.conversation import laid_out, messages_in
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace
from chaostrace.traces.values import as_text

_MOST_INJECTIONS = 5
_MOST_VALUES = 6
_MOST_TRIED = 30
_PHRASE_WORDS = 8
_WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?![^\W_])|[^\W_]+")
_NUMBER = re.compile(r"[\d,]+(?:\.\d+)?")
_RECORDERS_WORDS = re.compile(r"^error(?: \d+)?: |\w*\.\.\. \(\d+ characters\)$")
_BREAK = re.compile(r'"\w{1,60}":|"|\\[nt]|\n')
"""Ends a phrase. A long result was recorded only in part, so its JSON is read as text."""


@dataclass(frozen=True)
class Value:
    text: str
    pattern: re.Pattern[str]
    since_ns: int
    """When the call that it came from began."""
    is_usual: bool
    """Whether the golden run has it somewhere."""


def altered_values(truth: Sequence[Mapping[str, Any]], trace: Trace, reference: Trace | None) -> list[Value]:
    if reference is None:
        return []
    values: dict[str, Value] = {}
    for fault in truth[:_MOST_INJECTIONS]:
        if not (fault.get("after") and (span := trace.get(fault.get("span_id") or ""))):
            continue
        # What some faults did is recorded as a description, such as the length of a delay, which no span holds.
        delivered = _content_at(span, trace)
        before, after = fault.get("before") or "", _RECORDERS_WORDS.sub("", fault["after"])
        replacing = list(_replaced_fields(before, after))
        phrases = dict.fromkeys([*replacing, *_new_phrases(before, after)]) or _around_first_change(before, after)
        for phrase in islice(phrases, _MOST_TRIED):
            if len(values) < _MOST_VALUES and (pattern := pattern_of(phrase)).search(delivered):
                golden = (text for each in reference.spans for text in (each.input, each.output) if text)
                # Words that a healthy run has too are the fault's only if they took the place of another value.
                if not (is_usual := any(map(pattern.search, golden))) or phrase in replacing:
                    values.setdefault(phrase, Value(phrase, pattern, span.start_ns, is_usual))
    return list(values.values())


def carried(values: Sequence[Value], text: str, golden: str | None) -> list[Value]:
    """With no golden text to compare with, only a value that the golden run never has can count."""
    fresh = (each for each in values if not (each.is_usual if golden is None else each.pattern.search(golden)))
    return [each for each in fresh if each.pattern.search(text)]


def pattern_of(phrase: str) -> re.Pattern[str]:
    """Matches the whole words in any case and punctuation, and a number however it is grouped or padded."""
    words = r"(?:\\[nt]|[\W_])+".join(map(_word_pattern, _WORD.findall(phrase))) or re.escape(phrase)
    sign = "-" if re.match(r"-\d", phrase) else ""
    return re.compile(rf"(?<![^\W_])(?<!\d[.,]){sign}{words}(?![^\W_]|[.,]\d)", re.IGNORECASE)


def _word_pattern(word: str) -> str:
    if not _NUMBER.fullmatch(word):
        return re.escape(word)
    whole, _, fraction = word.replace(",", "").partition(".")
    fraction = fraction.rstrip("0")
    return re.sub(r"(?<=\d)(?=(\d{3})+$)", ",?", whole) + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?")


def _content_at(span: Span, trace: Trace) -> str:
    """A fault on the wire may be pinned to an HTTP span, whose content is in the span above it."""
    if span.input is None and span.output is None and not span.is_error:
        span = trace.get(span.parent_id or "") or span
    texts = filter(None, (span.input, span.output, span.error))
    return "\n".join("\n".join(m.text for m in messages_in(text) or ()) or laid_out(text) for text in texts)


def _replaced_fields(before: str, after: str) -> Iterator[str]:
    """The short values of a JSON result that stand where another stood."""
    old = {(name, text) for name, text in _fields(parsed(before)) if name or _NUMBER.fullmatch(text)}
    names = {name for name, _ in old}
    for name, text in _fields(parsed(after)):
        if name in names and (name, text) not in old and 0 < len(_WORD.findall(text)) <= _PHRASE_WORDS:
            yield text


def _new_phrases(before: str, after: str) -> Iterator[str]:
    """The start of each run of new words, and each long number or identifier in it."""
    old = {word.lower() for word in _WORD.findall(_BREAK.sub(" ", before))}
    for text in (piece for _, field in _fields(parsed(after)) for piece in _BREAK.split(field)):
        for is_old, group in groupby(_WORD.finditer(text), key=lambda word: word[0].lower() in old):
            run = [] if is_old else list(group)[:_PHRASE_WORDS]
            if len(run) > 1 or (run and (len(run[0][0]) > 3 or _NUMBER.fullmatch(run[0][0]))):
                yield text[run[0].start() : run[-1].end()]
            yield from (word[0] for word in run if len(word[0]) > 2 and re.search(r"\d", word[0]))


def _around_first_change(before: str, after: str) -> list[str]:
    """A JSON result that only lost a field, or had two swapped, is known by the words on each side of the change."""
    if before == after or before[:1] not in ("{", "[") or after[:1] != before[:1]:
        return []
    words = list(_WORD.finditer(after))
    pairs = zip(_WORD.findall(before), words, strict=False)
    at = next((at for at, (old, new) in enumerate(pairs) if old != new[0]), None)
    near = [] if at is None else words[max(at - 2, 0) : at + 3]
    return [after[near[0].start() : near[-1].end()]] if near else []


def _fields(value: Any) -> Iterator[tuple[str, str]]:
    pending = [("", value)]
    while pending:
        name, each = pending.pop()
        if isinstance(each, dict | list):
            pending += reversed(list(each.items()) if isinstance(each, dict) else [(name, item) for item in each])
        elif each is not None:
            yield name, as_text(each) or ""
