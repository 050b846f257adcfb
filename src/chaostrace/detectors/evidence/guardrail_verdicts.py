"""Reads a guardrail's verdict. No convention is settled, so this knows the common ways of giving one."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from chaostrace.detectors.evidence.calls import TracedCall, name_words
from chaostrace.detectors.evidence.checks.results.fields import flatten

_BLOCKS = re.compile(
    r"block|den(y|ied)|reject|fail|flag|trigger|tripwire|violat|interven|refus|unsafe|invalid|disallow"
)
_PASSES = re.compile(r"pass|allow|ok$|safe|valid|approve|accept|success|clean|none$")
_VERDICT_KEYS = ("verdict", "action", "status", "decision", "result", "outcome")
_OPENING_WORDS = 3


@lru_cache(maxsize=256)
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


@lru_cache(maxsize=256)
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
