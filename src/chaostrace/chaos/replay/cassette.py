"""Recorded model replies, and their file."""

import difflib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from chaostrace.chaos.protocols.message import EVENT_STREAM, Events, json_object
from chaostrace.chaos.redaction.secrets import Secrets
from chaostrace.display import shared_start
from chaostrace.errors import ChaostraceError, check_format
from chaostrace.files import write_whole
from chaostrace.validation import explained

FORMAT_VERSION = 1
GOLDEN = "golden"
KEPT_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
"""The rest may name an account or set a cookie."""

_DIFFERENCE_LINES = 14
_LINE_CHARACTERS = 160


@dataclass(frozen=True)
class Request:
    upstream: str
    method: str
    path: str
    body: str
    """With its keys sorted, if it is JSON."""


@dataclass(frozen=True)
class Take:
    run: str
    """Which run got this reply: `golden`, or a hash of a faulted run's rules."""
    request: Request
    status: int
    headers: dict[str, str]
    pieces: tuple[tuple[float, str], ...]
    """Each with its seconds since the request. Bytes that are not UTF-8 are kept as lone surrogates."""
    complete: bool = True


TAKES = TypeAdapter(list[Take])


class Tape:
    """One run's use of the recorded replies. Each is given once, and identical requests get theirs in order."""

    def __init__(self, run: str, takes: Sequence[Take], secrets: Secrets, *, offline: bool) -> None:
        self.run = run
        self.offline = offline
        self.recorded: list[Take] = []
        self.replayed = 0
        self.misses: list[Request] = []
        self._secrets = secrets
        self._takes = takes
        self._unused: dict[Request, list[Take]] = defaultdict(list)
        for take in takes:
            if take.run in (GOLDEN, run):
                self._unused[take.request].append(take)

    def request(self, upstream: str, method: str, path: str, body: bytes) -> Request:
        document = json_object(body)
        text = json.dumps(document, sort_keys=True, ensure_ascii=False) if document else as_text(body)
        return Request(upstream, method, self._secrets.redact(path), self._secrets.redact(text))

    def take(self, request: Request) -> Take | None:
        unused = self._unused.get(request)
        found = unused.pop(0) if unused else None
        if found is None and self.offline:
            found = next((take for take in reversed(self._takes) if take.request == request and take.complete), None)
        if found is None:
            self.misses.append(request)
        self.replayed += found is not None
        return found

    def give_back(self, take: Take) -> None:
        """A fault spoilt this reply, so the caller's retry should get it whole."""
        if take.run == GOLDEN:
            self._unused[take.request].insert(0, take)

    def nearest(self, request: Request) -> str:
        """How the most similar recorded request differs."""
        if not self._takes:
            return "The cassette is empty."
        lines = _lines(request)
        candidates = [_lines(known) for known in dict.fromkeys(take.request for take in self._takes)]
        closest = max(candidates, key=lambda other: difflib.SequenceMatcher(None, other, lines).quick_ratio())
        changes = [line for line in difflib.unified_diff(closest, lines, n=1, lineterm="") if line[:2] != "@@"][2:]
        shown = [*_around_differences(changes[:_DIFFERENCE_LINES]), *(["..."] * (len(changes) > _DIFFERENCE_LINES))]
        return "The nearest recorded request (-) differs from this one (+):\n" + "\n".join(shown)


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def whole_pieces(headers: dict[str, str], pieces: Sequence[tuple[float, bytes]]) -> tuple[tuple[float, str], ...]:
    """Regrouped as events, or as one body, so that no character or credential is split between two."""
    last = pieces[-1][0] if pieces else 0.0
    if not headers.get("content-type", "").startswith(EVENT_STREAM):
        return ((round(last, 4), as_text(b"".join(piece for _, piece in pieces))),)
    events = Events()
    timed = [(seconds, event) for seconds, piece in pieces for event in events.feed(piece)]
    return tuple((round(seconds, 4), as_text(data)) for seconds, data in [*timed, (last, events.unfinished)] if data)


def save_cassette(path: Path, takes: Sequence[Take], secrets: Secrets) -> None:
    clean = (
        replace(
            take,
            request=replace(take.request, body=secrets.redact(take.request.body)),
            pieces=tuple(
                zip([at for at, _ in take.pieces], secrets.redact_stream([t for _, t in take.pieces]), strict=True)
            ),
        )
        for take in takes
    )
    document = {"cassette": FORMAT_VERSION, "exchanges": TAKES.dump_python(list(clean))}
    write_whole(path, json.dumps(document, indent=1) + "\n")


def load_cassette(path: Path) -> list[Take]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise ChaostraceError(f"cannot read the cassette {path}: {error.strerror}. --record makes one") from None
    except (ValueError, RecursionError) as error:
        raise ChaostraceError(f"{path} is not a cassette: invalid JSON: {error}") from None
    version = document.get("cassette") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise ChaostraceError(f"{path} is not a cassette: `cassette` must be a whole number. --record makes one")
    check_format(path, version, FORMAT_VERSION)
    try:
        return TAKES.validate_python(document.get("exchanges"))
    except ValidationError as error:
        raise ChaostraceError(f"{path} is damaged: exchanges.{explained(error)}") from None


def _lines(request: Request) -> list[str]:
    document = json_object(request.body)
    body = json.dumps(document, indent=1, ensure_ascii=False) if document else request.body
    return [f"{request.method} {request.upstream}{request.path}", *(line.strip() for line in body.splitlines())]


def _around_differences(changes: Sequence[str]) -> Iterator[str]:
    """A long line is cut to the part in which it leaves its counterpart."""
    for line in changes:
        rivals = [other for other in changes if {other[0], line[0]} == {"+", "-"}]
        shared = max((shared_start(line[1:], other[1:]) for other in rivals), default=0)
        start = max(shared - _LINE_CHARACTERS // 3, 0) if len(line) > _LINE_CHARACTERS else 0
        shown = line[1 + start : 1 + start + _LINE_CHARACTERS]
        yield f"{line[0]} {'...' * bool(start)}{shown}{'...' * (1 + start + _LINE_CHARACTERS < len(line))}"
