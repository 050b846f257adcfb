"""What a tool returned: its size, its syntax, and the shape of each field."""

import re
from collections.abc import Iterator

from chaostrace.detectors.content import ending, parsed
from chaostrace.detectors.evidence.traits import ANYTHING, FAINT, FIRM, PLAIN, Amount, Habit, Keys, Law, Observation
from chaostrace.detectors.reading.calls import Run, TracedCall
from chaostrace.detectors.reading.fields import (
    format_of,
    given_values,
    pattern,
    reads_of_writes,
    results_of,
    shown,
    type_of,
)
from chaostrace.detectors.reading.retries import interim_answers
from chaostrace.detectors.reading.wording import DEBRIS, is_remark

SIZE, OUTSIZE = Amount("size", is_origin=True, tail=0.3), Law("outsize", FIRM)
SYNTAX = Law("syntax", PLAIN, is_origin=True)
TYPE, KEYS, FORMAT = Habit("type", FAINT), Keys("keys", FAINT), Habit("format")
VALUE, MAGNITUDE = Habit("value", -FAINT), Amount("magnitude", tail=0.6)
SIGN = Habit(FORMAT.name, FAINT)
"""A number's format is its sign, which is steadier than the format of text."""
CORRUPT = "output_corruption"

_LARGE_CHARACTERS = 12_000
"""About 3,000 tokens. A smaller result troubles no model."""
_TIMES_ITS_OTHERS = 40
"""Records from one tool, unlike documents, do not vary this much."""
_CHARACTERS_FOR_A_STRAY = 500
"""Long text from the web has a damaged character now and then."""
_OPENS_LIKE_JSON = re.compile(r"""\s*(\[\s*)*\{\s*(["']|$)|\s*\[\s*["']""")


def observe(run: Run) -> Iterator[Observation]:
    sizes = {call: len(call.span.output) for call in run.tools if call.span.output and call.error is None}
    least = {c.name: sizes[c] for c in sorted(sizes, key=lambda call: -sizes[call]) if isinstance(c.result, dict)}
    longest_prompt = max((len(span.input or "") for span in run.trace.of_kind("llm")), default=0)
    for call, size in sizes.items():
        # A step of a chain may pass on data that no model ever sees.
        is_large = size > _LARGE_CHARACTERS and (call.kind != "other" or size <= longest_prompt)
        yield SIZE.of(call, ("any tool",), size, "context_overflow" if is_large else None, "its size in characters")
        if is_large and size > _TIMES_ITS_OTHERS * least.get(call.name, size):
            evidence = f"its result has {size:,} characters, and another of its results {least[call.name]:,}"
            yield OUTSIZE.broken(call, "context_overflow", evidence, "any tool")
    for call in results_of(run):
        yield from (*_syntax(call), *_shape(run, call))


def _syntax(call: TracedCall) -> Iterator[Observation]:
    """Whole JSON with more after it, such as JSON lines or a remark, is not broken; nor is a printed object."""
    text = call.result if isinstance(call.result, str) else (call.output or "").replace("\\ufffd", "\ufffd")
    is_json = text is call.result and _OPENS_LIKE_JSON.match(text) and isinstance(parsed(text.split("\n\n")[0]), str)
    if is_json and (sum(map(text.count, "{[")) != sum(map(text.count, "}]")) or text.count('"') % 2):
        yield SYNTAX.broken(call, CORRUPT, f"the result starts as JSON and does not parse; it ends {ending(text)}")
    if (debris := DEBRIS.search(text)) and len(DEBRIS.findall(text)) * _CHARACTERS_FOR_A_STRAY >= len(text):
        yield SYNTAX.broken(call, CORRUPT, f"the result has damaged text: {ending(text[: debris.end()])}")


def _shape(run: Run, call: TracedCall) -> Iterator[Observation]:
    fields, may_have_changed = results_of(run)[call], call.only_reads and call in reads_of_writes(run)
    for path in dict.fromkeys([*fields.records, *fields.lists]):
        kind = "an object" if path in fields.records or path in fields.keys else "a list"
        yield TYPE.of(call, (call.name, path), kind, CORRUPT, shown(path))
        for keys in dict.fromkeys(map(frozenset, fields.records.get(path, ()))):
            yield KEYS.of(call, (call.name, path), keys, CORRUPT, f"{shown(path)} lacks")
    for path, values in fields.values.items():
        subject, name = (call.name, path), shown(path)
        for kind, value in {type_of(value): value for value in values}.items():
            # Many tools answer in a sentence when they have nothing to return.
            yield TYPE.of(call, subject, kind, None if not path and is_remark(value) else CORRUPT, name, value)
        if None in values:
            yield TYPE.of(call, subject, ANYTHING)  # An optional field may be filled in.
        if path and call in interim_answers(run):
            continue  # A report of progress may say anything.
        if path and any(isinstance(each, str) and pattern(each) == "text" for each in values):
            yield from (trait.of(call, subject, ANYTHING) for trait in (FORMAT, VALUE))
        # What the caller supplied says nothing of the tool.
        own = [each for each in dict.fromkeys(values) if isinstance(each, bool) or each not in given_values(call)]
        for form, value in {format_of(each): each for each in own if each and each is not True}.items():
            trait = SIGN if path and not isinstance(value, str) else FORMAT
            yield trait.of(call, subject, form, CORRUPT, f"the format of {name}", value)
        for value in (each for each in own if isinstance(each, bool) or (isinstance(each, str) and each.isalpha())):
            yield VALUE.of(call, subject, value, None if may_have_changed else CORRUPT, name)
        # A bare number, such as a calculator's, can be anything. And a zero says nothing of a field's scale.
        if path and (numbers := [abs(n) for n in own if isinstance(n, int | float) and 0 < abs(n) < 1e300]):
            yield MAGNITUDE.of(call, (subject,), max(numbers), CORRUPT, name)
