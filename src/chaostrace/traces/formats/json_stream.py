"""JSON documents one after another: a single one, one on each line, or several pretty-printed."""

import json
import re
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

from chaostrace.traces.formats.node import MalformedError
from chaostrace.traces.values import TooDeepError

_CHUNK_BYTES = 1024 * 1024
# Joining files with `cat` leaves byte-order marks between documents.
_BETWEEN_DOCUMENTS = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()


def too_large(place: str, max_bytes: int) -> MalformedError:
    return MalformedError(
        place,
        f"one document is over the limit of {max_bytes / 2**20:g} MiB after decompression. "
        "Split it into several files, or into JSON lines",
    )


def read_documents(head: bytes, rest: BufferedIOBase, max_bytes: int) -> Iterator[tuple[int, Any, int]]:
    """Each document in `head` and then `rest`, between its first line and its length. Memory follows the largest."""
    window = _Window(head, rest, max_bytes)
    while window.reach_document():
        line = window.line
        yield line, *window.take_document()


class _Window:
    """Text that has been read but not parsed. It ends with a whole line, so it never cuts a token or a character."""

    def __init__(self, head: bytes, rest: BufferedIOBase, max_bytes: int) -> None:
        self.line = 1
        self._head = head
        self._rest = rest
        self._max_bytes = max_bytes
        self._text = ""
        self._position = 0
        self._bytes_since_document = 0

    def reach_document(self) -> bool:
        while True:
            self._advance(self._after_blanks(self._position))
            if self._position < len(self._text):
                return True
            if not self._extend():
                return False

    def take_document(self) -> tuple[Any, int]:
        while True:
            try:
                document, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                wants_more = self._after_blanks(error.pos) == len(self._text)
                if not (wants_more and self._extend()):
                    raise self._invalid(error, wants_more) from None
            except RecursionError:
                raise MalformedError(f"line {self.line}", str(TooDeepError())) from None
            except ValueError:
                raise MalformedError(f"line {self.line}", "a number has thousands of digits") from None
            else:
                characters = end - self._position
                self._advance(end)
                self._bytes_since_document = 0
                return document, characters

    def _after_blanks(self, position: int) -> int:
        blanks = _BETWEEN_DOCUMENTS.match(self._text, position)
        return blanks.end() if blanks else position

    def _advance(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _extend(self) -> bool:
        # An unfinished document is parsed again from its start, so the window grows by a multiple to stay linear.
        room = self._max_bytes + 1 - self._bytes_since_document
        wanted = max(_CHUNK_BYTES, min(3 * (len(self._text) - self._position), room - _CHUNK_BYTES))
        data, self._head = self._head or self._rest.read(min(wanted, room)), b""
        if not data.endswith(b"\n"):
            data += self._rest.readline(max(room - len(data), 0))
        if not data:
            return False
        self._bytes_since_document += len(data)
        if self._bytes_since_document > self._max_bytes:
            raise too_large(f"line {self.line}", self._max_bytes)
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.line + self._text.count("\n", self._position) + error.object.count(b"\n", 0, error.start)
            cause = f"byte 0x{error.object[error.start]:02x} is not UTF-8. Save the file as UTF-8"
            raise MalformedError(f"line {line}", cause) from None
        line_start = self._text.rfind("\n", 0, self._position) + 1
        self._text, self._position = self._text[line_start:] + text, self._position - line_start
        return True

    def _invalid(self, error: json.JSONDecodeError, at_end: bool) -> MalformedError:
        position = len(self._text.rstrip()) if at_end else error.pos
        line = self.line + self._text.count("\n", self._position, position)
        column = position - self._text.rfind("\n", 0, position)
        complaint = error.msg.removesuffix(" at").removesuffix(" starting")
        found = self._text[position : position + 20]
        cause = "the file ends in the middle of the JSON" if at_end else f"invalid JSON at {found!r}: {complaint}"
        if line != self.line:
            cause += f" (the document starts on line {self.line})"
        return MalformedError(f"line {line}, column {column}", cause)
