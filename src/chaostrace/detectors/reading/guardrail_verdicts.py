"""Reads a guardrail's verdict. No convention is settled, so this knows the common ways of giving one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from chaostrace.conduct.names import name_words
from chaostrace.detectors.content import canonical, parsed, readable
from chaostrace.detectors.reading.blame import argument_texts
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_call
from chaostrace.detectors.reading.fields import flatten
from chaostrace.traces.span import Kind

_BLOCKS = re.compile(
    r"block|den(y|ied)|reject|fail|flag|trigger|tripwire|violat|interven|refus|unsafe|invalid|disallow"
)
_PASSES = re.compile(r"pass|allow|ok$|safe|valid|approve|accept|success|clean|none$")
_VERDICT_KEYS = ("verdict", "action", "status", "decision", "result", "outcome")
_OPENING_WORDS = 3
"""A verdict comes first. The words after it are its reason, which may say anything."""
_MOST_BLOCKS = 20
"""Each is looked for in the whole run before it."""
_PLAIN_TEXT = re.compile(r"[ !#-&(-\[\]-~]{20,160}")
"""Long enough to be recognised, and with nothing in it that JSON would escape."""


@once_per_call
def blocks(call: TracedCall) -> bool | None:
    """Whether a check blocked its content, or None if that cannot be read."""
    readings: list[tuple[int, bool]] = []
    for key, value in verdict_details(call).items():
        words = name_words(key.rpartition(".")[2])
        is_verdict = not words or words[-1] in _VERDICT_KEYS
        if isinstance(value, bool):
            when_true = False if is_verdict else _meaning(words)
            if when_true is not None:
                # The shortest name is the verdict. A longer one, such as `block_on_fail`, is a setting.
                readings.append((len(words), value == when_true))
        elif isinstance(value, str) and is_verdict and not value.startswith("{"):
            said = _meaning(name_words(value[:60])[:_OPENING_WORDS])
            if said is not None:
                readings.append((0, said))
    return min(readings, key=lambda reading: reading[0])[1] if readings else (call.span.is_error or None)


@once_per_call
def verdict_details(call: TracedCall) -> Mapping[str, Any]:
    """What a check says of its verdict, in attributes or in its result."""
    stated = {key: value for key, value in call.span.attributes.items() if "guardrail" in key}
    return stated | {path: values[0] for path, values in flatten(call.result).values.items()}


def _meaning(words: Sequence[str]) -> bool | None:
    """Whether the first telling word means a block, given any `no` or `not` before it."""
    for position, word in enumerate(words):
        if _BLOCKS.match(word) or _PASSES.match(word):
            return bool(_BLOCKS.match(word)) != bool({"no", "not"}.intersection(words[:position]))
    return None


def stopped_work(run: Run) -> Iterator[tuple[TracedCall, TracedCall]]:
    """Each check that blocked, with the call that first gave the content. A person's words have no such call."""
    for check in _blocks_in(run):
        values = [str(value) for each in flatten(parsed(readable(check.input or ""))).values.values() for value in each]
        # A verdict often quotes the value that it objects to.
        quoted = [value for value in values if len(value) > 1 and value in (check.error or check.output or "")]
        wanted = (
            min(quoted, key=len) if quoted and isinstance(check.arguments, dict) else max(values, key=len, default="")
        )
        for call in run.calls:
            if call.span.start_ns >= check.span.start_ns or not wanted.strip():
                break
            if call.kind != "guardrail" and _holds(call.input, wanted):
                break
            if call.kind != "guardrail" and call.span.end_ns <= check.span.start_ns and _holds(call.output, wanted):
                yield check, call
                break


def kept_out(run: Run, kind: Kind) -> Iterator[tuple[TracedCall, str]]:
    """Each check that blocked, with a telling piece of its content, if no call of that kind was given that."""
    for check in _blocks_in(run):
        piece = max(_PLAIN_TEXT.findall(readable(check.input or "")), key=len, default="")
        if piece and not any(piece in (call.input or "") for call in run.of_kind(kind)):
            yield check, piece


def _blocks_in(run: Run) -> list[TracedCall]:
    return [call for call in run.of_kind("guardrail") if call.input and blocks(call)][:_MOST_BLOCKS]


def _holds(content: str | None, value: str) -> bool:
    return content is not None and (value in content or value in readable(content) or canonical(value)[1:-1] in content)


def gone_ahead(run: Run, check: TracedCall, content: str) -> TracedCall | None:
    """A write that was not held up for the check. If the guardrail also passed things, it must be of this content."""
    steps = check.parent.children if check.parent else run.roots
    later = [call for call in steps if call.kind != "guardrail" and call.end_ns > check.start_ns]
    if not later or later[0].start_ns >= check.end_ns:
        return None
    has_passed = any(call.name == check.name and not blocks(call) for call in steps)
    writes = ((call, argument_texts(call)) for call in later if not call.only_reads and call.error is None)
    return next((c for c, given in writes if not has_passed or (given and all(v in content for v in given))), None)
