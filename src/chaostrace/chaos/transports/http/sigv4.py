"""AWS Signature Version 4. A signature covers the host, the path and the body, so the proxy has to make a new one."""

import configparser
import hashlib
import hmac
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from multidict import CIMultiDict
from yarl import URL

_ALGORITHM = "AWS4-HMAC-SHA256"
_AUTHORIZATION = re.compile(rf"{_ALGORITHM} Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]+)")
_BODY_HASH = "X-Amz-Content-SHA256"


@dataclass(frozen=True)
class Signer:
    """Signs as the caller did: with its key, scope, date and choice of headers."""

    authorization: str = field(repr=False)
    """The header that the caller sent."""
    secret: str = field(repr=False)

    @classmethod
    def of(cls, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> "Signer | None":
        """None unless the request has a true signature by a key that we hold. No caller is lent a key that it lacks."""
        given = _AUTHORIZATION.fullmatch(headers.get("Authorization", ""))
        if given is None:
            return None
        for secret in _secrets(given[1]):
            signer = cls(given[0], secret)
            if hmac.compare_digest(signer._signature(method, url, CIMultiDict(headers), body, given[3]), given[4]):
                return signer
        return None

    def signed(self, method: str, url: URL, headers: CIMultiDict[str], body: bytes) -> CIMultiDict[str]:
        if headers.get("Authorization") != self.authorization:  # The call was sent to another server.
            return headers
        headers = headers.copy()
        headers["Host"] = str(url.host_port_subcomponent)
        names = sorted({_header(name) for name in self._parts[3].split(";")})
        if "content-length" in names:
            headers["Content-Length"] = str(len(body))
        if headers.get(_BODY_HASH, "UNSIGNED-PAYLOAD") != "UNSIGNED-PAYLOAD":
            headers[_BODY_HASH] = _hashed(body)
        signature = self._signature(method, url, headers, body, ";".join(names))
        credential = self.authorization[: self._parts.start(3)]
        headers["Authorization"] = f"{credential}{';'.join(names)}, Signature={signature}"
        return headers

    @property
    def _parts(self) -> re.Match[str]:
        parts = _AUTHORIZATION.fullmatch(self.authorization)
        assert parts is not None
        return parts

    def _signature(self, method: str, url: URL, headers: CIMultiDict[str], body: bytes, names: str) -> str:
        scope = self._parts[2]
        pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in url.query.items())
        given = (headers.getall(_header(name), ()) for name in names.split(";"))
        values = (",".join(" ".join(each.split()) for each in lines) for lines in given)
        canonical = (
            method,
            quote(re.sub("/+", "/", url.raw_path)),
            "&".join(f"{name}={value}" for name, value in pairs),
            "".join(f"{name}:{value}\n" for name, value in zip(names.split(";"), values, strict=True)),
            names,
            "UNSIGNED-PAYLOAD" if headers.get(_BODY_HASH) == "UNSIGNED-PAYLOAD" else _hashed(body),
        )
        text = "\n".join((_ALGORITHM, headers.get("X-Amz-Date", ""), scope, _hashed(_encoded("\n".join(canonical)))))
        key = _encoded(f"AWS4{self.secret}")
        for part in (*scope.split("/"), text):
            key = hmac.digest(key, _encoded(part), "sha256")
        return key.hex()


def _header(name: str) -> str:
    """A request that came over HTTP/2 goes on over HTTP/1.1."""
    return "host" if name == ":authority" else name


def _secrets(key_id: str) -> Iterator[str]:
    """From the environment and the shared credentials file. Nothing is fetched."""
    if os.environ.get("AWS_ACCESS_KEY_ID") == key_id:
        yield os.environ.get("AWS_SECRET_ACCESS_KEY", "")
    profiles = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError, RuntimeError):
        file = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")).expanduser()
        profiles.read(file, "utf-8-sig")
    for profile in profiles.values():
        if profile.get("aws_access_key_id") == key_id:
            yield profile.get("aws_secret_access_key", "")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
