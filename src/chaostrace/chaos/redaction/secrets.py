"""Keeps credentials out of all that is stored or printed. They are known by value, by shape and by field name."""

import base64
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from yarl import URL

REDACTED = "[redacted]"
_SHORTEST = 8
"""A shorter value, such as a mock server's `test`, would match ordinary words."""
_MOST = 1_000

_NAME = re.compile(
    r"(?:(?:^|[^a-z])(?:auth|key|sig|pat)|(?:api|access|secret|private)key|authorization|cookie|token|secret|signature"
    r"|password|passwd|credentials?)$"
)
_NOT_SECRET = re.compile(r"idempotency|websocket|public")
_SHAPES = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}|AKIA[0-9A-Z]{16}"
    r"|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}"
    r"|(?<=://)[^\s/:@\"']{1,200}:[^\s/@\"']{1,200}(?=@)"
)
_SHAPE_SIGNS = ("sk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "xox", "AKIA", "AIza", "eyJ", "earer ", "://")
_FIELD_SIGNS = ("key", "passw", "secret", "token", "authorization")
_FIELD_NAMES = (
    r"(?:api[_-]?key|password|passwd|secret|secret[_-]?key|(?:access|refresh|auth|api|session|bearer)[_-]?token"
    r"|authorization|private[_-]?key)"
)
# In JSON, in JSON inside JSON, and in a Python literal. The value runs to a quote that is escaped as its first was.
_FIELDS = re.compile(rf"""({_FIELD_NAMES}\\*["']\s?:\s?(\\*["']))(?!\2).{{1,4000}}?(?<!\\)(?=\2)""", re.IGNORECASE)
_DELTA = re.compile(r'"(?:content|text|delta|arguments|partial_json)": ?"((?:[^"\\]|\\.)*+)"')
_FIELD = re.compile(rf"{_FIELD_NAMES}$|cookie$", re.IGNORECASE)


@lru_cache(maxsize=1024)
def names_a_secret(name: str) -> bool:
    return bool(_NAME.search(name.lower())) and not _NOT_SECRET.search(name.lower())


@lru_cache(maxsize=1024)
def _is_secret_field(name: str) -> bool:
    return bool(_FIELD.search(name))


class Secrets:
    def __init__(self) -> None:
        self._forms: dict[str, None] = {}
        self._longest_first: list[str] = []
        self._learnt: set[str] = set()

    def learn(self, named: Mapping[str, str]) -> None:
        """From headers, a query or an environment."""
        for name, value in named.items():
            if names_a_secret(name) and value not in self._learnt:
                self._add(value)

    def learn_url(self, url: URL) -> None:
        self.learn(url.query)
        if url.password:
            self._add(url.password)
            self._add(base64.b64encode(f"{url.user}:{url.password}".encode()).decode())

    def _add(self, value: str) -> None:
        if len(self._learnt) >= _MOST:  # A standing proxy may see a new token every minute.
            self._learnt.clear()
        self._learnt.add(value)
        # A scheme comes before the credential, and a cookie header holds several.
        pieces = [value, value.rpartition(" ")[2], *(pair.partition("=")[2] for pair in value.split("; "))]
        forms = {form for piece in pieces for form in (piece, quote(piece, safe=""), json.dumps(piece)[1:-1])}
        self._forms = dict(
            list((self._forms | dict.fromkeys(f for f in forms if len(f) >= _SHORTEST)).items())[-_MOST:]
        )
        self._longest_first = sorted(self._forms, key=len, reverse=True)

    def redact(self, text: str) -> str:
        if len(text) < _SHORTEST:
            return text
        for form in self._longest_first:
            text = text.replace(form, REDACTED)
        # Looking for a word is far quicker than trying a pattern at every character.
        if any(map(text.__contains__, _SHAPE_SIGNS)):
            text = _SHAPES.sub(REDACTED, text)
        return _FIELDS.sub(rf"\1{REDACTED}", text) if any(map(text.lower().__contains__, _FIELD_SIGNS)) else text

    def redact_stream(self, events: Sequence[str]) -> list[str]:
        """A model that repeats a credential streams it a few characters at a time, so the deltas are read as one."""
        deltas = [_DELTA.search(event) for event in events]
        said = "".join(delta[1] for delta in deltas if delta)
        spans = (found.span() for form in self._forms for found in re.finditer(re.escape(form), said))
        swaps = {at: "" if at > start else REDACTED for start, end in spans for at in range(start, end)}
        clean, offset = [], 0
        for event, delta in zip(events, deltas, strict=True):
            if delta and swaps:
                kept = "".join(swaps.get(offset + at, character) for at, character in enumerate(delta[1]))
                event = event[: delta.start(1)] + kept + event[delta.end(1) :]
                offset += len(delta[1])
            clean.append(self.redact(event))
        return clean


def redact_all(value: Any, redact: Callable[[str], str]) -> Any:
    """Every string in a value made of lists, tuples and dicts."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {
            key: REDACTED if isinstance(item, str | list) and _is_secret_field(key) else redact_all(item, redact)
            for key, item in value.items()
        }
    return type(value)(redact_all(item, redact) for item in value) if isinstance(value, list | tuple) else value
