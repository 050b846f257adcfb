"""Keeps credentials out of all that is stored or printed. They are known by value, by shape and by field name."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from yarl import URL

from chaostrace.common.redaction.known import KnownValues
from chaostrace.common.redaction.names import SHORTEST, is_secret_field, looks_random, strength_of
from chaostrace.common.redaction.passages import Found, Passages, may_be_cut

REDACTED = "[redacted]"
_PATH = re.compile(r"(?:/[a-z_.-][\w.-]*){2,}")
_MOST = 1_000
"""Values that are remembered from traffic. A standing proxy may see a new token every minute."""
_MOST_HARMLESS, _LONGEST_HARMLESS = 4096, 200
# One lock for all, so that `Secrets` can be sent to another process, and a forked one never finds it held.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


class Secrets:
    """May be used from any thread."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        """The credentials in the environment, by name."""
        self.version = 0
        """Changes whenever a value is learnt."""
        self._given: set[str] = set()
        self._noticed: dict[str, None] = {}
        self._known, self._known_version, self._may_cut = KnownValues(), 0, True
        self._passages = Passages()
        self._harmless: dict[str, int] = {}
        """Short texts, such as a span's keys, each with the version at which it held no credential."""

    def __getstate__(self) -> dict[str, Any]:
        """Another process is sent what is known, and not what was searched."""
        with _LOCK:
            known = {"variables": dict(self.variables), "_given": set(self._given), "_noticed": dict(self._noticed)}
            return vars(Secrets()) | known | {"version": self.version}

    @property
    def noticed(self) -> list[str]:
        """The values that were learnt from traffic, oldest first."""
        with _LOCK:
            return list(self._noticed)

    def learn_environment(self, environment: Mapping[str, str]) -> None:
        self.variables |= {name: value for name, value in environment.items() if _is_credential(name, value)}
        with _LOCK:
            self._given.update(self.variables.values())
            self.version += 1
        for value in environment.values():
            self.find(value)

    def learn(self, named: Mapping[str, str]) -> None:
        """Remember the credentials in headers or a query."""
        for name, value in named.items():
            if strength_of(name) and value not in self._noticed:
                # A scheme comes before the credential, and a cookie header holds several.
                pieces = [value.rpartition(" ")[2], *(pair.partition("=")[2] for pair in value.split("; "))]
                self.remember(piece for piece in (value, *pieces) if _is_credential(name, piece))

    def learn_url(self, url: URL) -> None:
        self.learn(url.query)
        if url.password:
            self.remember([url.password, f"{url.user}:{url.password}"])

    def remember(self, values: Iterable[str]) -> None:
        with _LOCK:
            if new := [value for value in values if len(value) >= SHORTEST and value not in self._noticed]:
                self._noticed |= dict.fromkeys(new)
                if len(self._noticed) > _MOST:
                    self._noticed = dict.fromkeys(list(self._noticed)[-_MOST:])
                self.version += 1

    def find(self, text: str) -> list[Found]:
        """In order, and with no overlaps. What is found is remembered, since prose may repeat it with no name."""
        if self._is_harmless(text):
            return []
        with _LOCK:
            pieces = self._passages.cut(text)
            found = self._found_in(pieces)
            found = found if self._may_cut or len(pieces) == 1 else self._found_in([text])
            if not found and len(text) <= _LONGEST_HARMLESS:
                if len(self._harmless) >= _MOST_HARMLESS:
                    self._harmless.clear()
                self._harmless[text] = self.version
            return found

    def _is_harmless(self, text: str) -> bool:
        return len(text) < SHORTEST or (len(text) <= _LONGEST_HARMLESS and self._harmless.get(text) == self.version)

    def _found_in(self, pieces: list[str]) -> list[Found]:
        passages, depth = [], 1
        for piece in pieces:
            passages.append(passage := self._passages.read(piece))
            depth = max(depth, passage.depth)
        for passage in passages:
            if passage.depth < depth:
                passage.unquote()
            if passage.values:
                self.remember(passage.values)
        if self._known_version != self.version:
            values = self._given.union(self._noticed)
            self._known.become(values)
            self._known_version, self._may_cut = self.version, not may_be_cut(" ".join(values))
        found: list[Found] = []
        offset = 0
        for piece, passage in zip(pieces, passages, strict=True):
            for each in passage.found(self._known, self.version, min(depth, passage.depth + 1)):
                found.append(each._replace(start=each.start + offset, end=each.end + offset))
            offset += len(piece)
        return found

    def redact(self, text: str) -> str:
        return text if self._is_harmless(text) else edited(text, self.redactions(text))

    def redactions(self, text: str) -> list["Edit"]:
        return [Edit(each.start, each.end, f"{each.quote}{REDACTED}{each.quote}") for each in self.find(text)]


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """`edits` are in order, and do not overlap."""
    pieces: list[str] = []
    position = 0
    for edit in edits:
        pieces += (text[position : edit.start], edit.text)
        position = edit.end
    return "".join((*pieces, text[position:])) if pieces else text


def redact_all(value: Any, redact: Callable[[str], str]) -> Any:
    """Every string in a value made of lists, tuples and dicts, with its keys."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact_all(key, redact): _field(str(key), item, redact) for key, item in value.items()}
    return type(value)(redact_all(item, redact) for item in value) if isinstance(value, list | tuple) else value


def _field(name: str, item: Any, redact: Callable[[str], str]) -> Any:
    if strength_of(name):
        values = item if isinstance(item, list | tuple) else [item]
        if any(type(each) in (str, int) and is_secret_field(name, str(each)) for each in values):
            return REDACTED
    return redact_all(item, redact)


def _is_credential(name: str, value: str) -> bool:
    strength = strength_of(name)
    if strength is None or len(value) < SHORTEST:
        return False
    return strength == "certain" or (looks_random(value) and not _PATH.fullmatch(value))
