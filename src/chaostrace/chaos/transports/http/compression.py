"""A compressed request is read as what it holds, and goes on as it came unless a fault has altered it."""

import zlib
from dataclasses import dataclass, replace

from aiohttp import web

from chaostrace.chaos.protocols.message import Message

READABLE_ENCODINGS = ("gzip", "deflate")


@dataclass(frozen=True)
class Compressed:
    plain: bytes
    as_sent: bytes
    encoding: str

    def restore(self, request: Message) -> Message:
        if request.body != self.plain:
            return request
        headers = request.headers.copy()
        headers["Content-Encoding"] = self.encoding
        return replace(request, body=self.as_sent, headers=headers)


def decompressed(request: Message, most_bytes: int) -> tuple[Message, Compressed | None]:
    """What cannot be decompressed is left for the upstream to judge."""
    encoding = request.headers.get("Content-Encoding", "")
    if encoding.lower() not in READABLE_ENCODINGS:
        return request, None
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        plain = inflater.decompress(request.body, most_bytes + 1)
    except zlib.error:
        return request, None
    if len(plain) > most_bytes:
        raise web.HTTPRequestEntityTooLarge(most_bytes, len(plain))
    if not inflater.eof or inflater.unused_data:
        return request, None
    headers = request.headers.copy()
    del headers["Content-Encoding"]
    return replace(request, body=plain, headers=headers), Compressed(plain, request.body, encoding)
