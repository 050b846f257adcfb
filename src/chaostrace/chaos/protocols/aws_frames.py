"""The binary frames of an AWS event stream."""

import base64
import re
import struct
import zlib
from collections.abc import Iterator

_PRELUDE = struct.Struct(">III")
"""The frame's length, that of its headers, and the checksum of those two."""
_CHECKSUM = struct.Struct(">I")
_STRING = 7
_NAME = re.compile(rb":(?:event|exception)-type\x07\x00.(\w+)", re.DOTALL)
_CHUNK = b"chunk"
"""InvokeModel's event. It holds the model's own event in base64, in which no credential could be found."""
_WRAPPED = re.compile(rb'"bytes"\s*:\s*"((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)?)"')


def frame_ends(data: bytes) -> Iterator[int]:
    """Where each whole frame ends. Bytes that are not a frame never end."""
    end = 0
    while len(data) - end >= _PRELUDE.size:
        length, _, checksum = _PRELUDE.unpack_from(data, end)
        if checksum != zlib.crc32(data[end : end + 8]) or not _PRELUDE.size < length <= len(data) - end:
            return
        end += length
        yield end


def read_frame(frame: bytes) -> tuple[bytes, bytes] | None:
    """The name of its event or exception, and its payload."""
    if list(frame_ends(frame)) != [len(frame)]:
        return None
    payload_start = _PRELUDE.size + _PRELUDE.unpack_from(frame)[1]
    named = _NAME.search(frame, _PRELUDE.size, payload_start)
    if named is None:
        return None
    payload = frame[payload_start : -_CHECKSUM.size]
    wrapped = _WRAPPED.search(payload) if named[1] == _CHUNK else None
    return named[1], base64.b64decode(wrapped[1]) if wrapped else payload


def write_frame(name: bytes, payload: bytes) -> bytes:
    payload = b'{"bytes": "%s"}' % base64.b64encode(payload) if name == _CHUNK else payload
    kind = b"exception" if name.endswith(b"Exception") else b"event"
    fields = {b":%s-type" % kind: name, b":content-type": b"application/json", b":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key + struct.pack(">BH", _STRING, len(value)) + value for key, value in fields.items()
    )
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM.size, len(headers))
    frame = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + headers + payload
    return frame + _CHECKSUM.pack(zlib.crc32(frame))
