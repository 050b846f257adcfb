"""What results state about the world. The same call, or the same thing, has the same facts each time."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from chaostrace.conduct.names import name_words, word_list
from chaostrace.detectors.content import canonical, digest, parsed
from chaostrace.detectors.evidence.observers.results import CORRUPT
from chaostrace.detectors.evidence.traits import FAINT, FIRM, Fact, Observation, lacking
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.fields import Fields, given_values, outline, reads_of_writes, results_of, shown
from chaostrace.detectors.reading.retries import interim_answers
from chaostrace.detectors.reading.wording import CLOCK_OR_FRESH_ID
from chaostrace.detectors.similarity import words_of

_PROSE_CHARACTERS, _REWORDED_WORDS, _KEPT_CHARACTERS = 80, 4, 160
_DRIFT = 0.05
"""A fraction that has moved by no more than this share is taken for a live reading."""
_IDENTIFYING = word_list("id key name code sku slug title email number value")
_VOLATILE = word_list("time timestamp at now duration elapsed latency seconds ms us ns uuid request nonce token etag")
_FRESH = re.compile(rf"{CLOCK_OR_FRESH_ID.pattern}|https?://[^\s\"]+")


def _looks_volatile(seen: Observation, before: tuple[str, ...]) -> bool:
    """Clocks, fresh ids, links, live readings and freely written text differ between any two runs."""
    words, mine, theirs = name_words(seen.example), " ".join(seen.value), " ".join(before)
    # A write is answered with a reference of its own.
    is_reference = _IDENTIFYING.intersection(words) or ('"' in mine and re.search(r"\d|[A-Z]{5}", mine + theirs))
    is_after_other_writes = seen.call.state and seen.subject[0] != seen.call.fingerprint
    if _VOLATILE.intersection(words) or (is_reference and not seen.call.only_reads) or is_after_other_writes:
        return True
    if isinstance(now := parsed(mine), int | float) and isinstance(then := parsed(theirs), int | float):
        is_fraction = "." in mine + theirs and max(abs(now), abs(then)) < 1e300
        has_drifted = is_fraction and abs(now - then) <= _DRIFT * abs(then)
        return has_drifted or bool(_FRESH.search(mine) or re.search(r"\d\d:\d\d:\d\d", seen.call.output or ""))
    is_reworded = len(mine) > _PROSE_CHARACTERS and len(words_of(mine) ^ words_of(theirs)) > _REWORDED_WORDS
    return is_reworded or _FRESH.findall(mine) != _FRESH.findall(theirs)


def _type_of(seen: Observation, values: tuple[str, ...]) -> Hashable:
    """Where other fields of its type have changed, a field that nothing has tested may well be live too."""
    return type(parsed(values[0]) if values else None).__name__, _VOLATILE.isdisjoint(name_words(seen.example))


ANSWER = Fact("answer", FIRM, looks_volatile=_looks_volatile, broadest_kind=_type_of)
ENTITY = Fact("entity", FAINT, looks_volatile=_looks_volatile)
ANSWER_KEYS = replace(
    ANSWER, broadest_kind=lambda seen, keys: "keys", contradicts=lambda now, before: bool(lacking(now, before))
)


def observe(run: Run) -> Iterator[Observation]:
    """What the run itself has written to is compared only after the same writes."""
    written: set[Any] = set()
    for call, fields in results_of(run).items():
        written |= set() if call.only_reads else given_values(call)
        if call in interim_answers(run):
            continue
        if call.request and call.state:
            yield from _answers(call, fields, call.fingerprint, "after the same writes")
        if call not in reads_of_writes(run):
            yield from _answers(call, fields, digest(call.request), "") if call.request else ()
            yield from _entities(call, fields, written)


def _answers(call: TracedCall, fields: Fields, asked: int | None, when: str) -> Iterator[Observation]:
    fault = "memory_loss" if call.kind == "memory" and not call.result else CORRUPT
    keys = {"": list[str]()} | {path: list(set().union(*records)) for path, records in fields.records.items()}
    # Whole items count too: values that have traded places leave every field as it was.
    items = {f"{path}[…]": [item for each in lists for item in each] for path, lists in fields.lists.items()}
    emptiness = {path: ["filled" if any(lists) else "empty"] for path, lists in fields.lists.items()}
    asked_of = (ANSWER, "", fields.values | items), (ANSWER, "the list ", emptiness), (ANSWER_KEYS, "a key of ", keys)
    for trait, what, parts in asked_of:
        for path, values in parts.items():
            # An answer with other keys, such as a first page, has other values too.
            kind = (call.name, what + path, when, what or outline(fields))
            question = (asked, _fields_below(path, fields)) if path in items and not what else asked
            subject, about = (question, what + path, kind), f"for this call, {what}{shown(path)}"
            yield trait.of(call, subject, tuple(sorted(map(_stated, values))), fault, about, path)


def _fields_below(items: str, fields: Fields) -> int:
    """Items are compared only while their fields hold the same values. A field that changed speaks for itself."""
    below = (path for path in sorted(fields.values) if path.startswith(items.removesuffix("…]")))
    return digest(str([sorted(map(_stated, fields.values[path])) for path in below]))


def _entities(call: TracedCall, fields: Fields, written: set[Any]) -> Iterator[Observation]:
    for path, record in ((path, record) for path, records in fields.records.items() for record in records):
        ids = (key for key in record if type(record[key]) in (str, int) and _IDENTIFYING & {*name_words(key)[-1:]})
        if (key := next(ids, None)) is not None and record[key] not in written:
            # `item_id` means the same in any tool's result; a bare `id` or `name` does not.
            source = key if len(name_words(key)) > 1 else (call.name, path, key)
            for other, value in record.items():
                if other != key and not (isinstance(value, str | int | float) and value in given_values(call)):
                    about = f"`{other}` of {record[key]}"
                    yield ENTITY.of(call, (record[key], (source, other)), (_stated(value),), CORRUPT, about, other)


def _stated(value: Any) -> str:
    """Short enough to keep, and long enough to quote."""
    text = canonical(value)
    return text if len(text) <= _KEPT_CHARACTERS else f"{text[:_KEPT_CHARACTERS]}… {digest(text) % 10**6}"
