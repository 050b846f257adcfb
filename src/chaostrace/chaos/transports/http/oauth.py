"""Lets an MCP client sign in to a server behind OAuth, though it knows the server by the proxy's address.

The client checks that the server's metadata (RFC 9728) names that address, and asks for a token for it (RFC 8707),
which the server would refuse. So the proxy stands before the authorization server too, and puts the real one back.
"""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from multidict import CIMultiDict
from yarl import URL

from chaostrace.chaos.protocols.message import Message, member

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"
_OPENID_METADATA = "/.well-known/openid-configuration"
_ISSUER = "/.oauth"
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "registration_endpoint")
_WELL_KNOWN = re.compile(rf"({re.escape(_RESOURCE_METADATA)}|{re.escape(_SERVER_METADATA)})(/.+?)/?")
_METADATA_PARAMETER = re.compile(r'resource_metadata=(?:"([^"]*)"|([^\s,]*))')
_NOT_FOUND = Message(b"Not Found", status=404)
_MOST_LOGINS = 1_000

Fetch = Callable[[URL, Message], Awaitable[Message]]


def below_its_upstream(path: str) -> str:
    """A client asks for metadata at the origin's root, with the server's own path after it."""
    found = _WELL_KNOWN.fullmatch(path)
    return found[2] + found[1] if found else path


def is_for_signing_in(path: str) -> bool:
    return path.endswith(_RESOURCE_METADATA) or path.startswith(f"{_ISSUER}/")


@dataclass
class OAuthFront:
    server_url: URL
    _metadata_url: str | None = None
    _resource: str = ""
    _issuer: str = ""
    _server: dict[str, Any] = field(default_factory=dict)
    """The real authorization server's metadata."""
    _called_back: set[str] = field(default_factory=set)
    """The clients whose logins come back by way of the proxy."""
    _logins: dict[str, str] = field(default_factory=dict)
    """The client's own redirect URI, by the `state` of each login that is under way."""

    def point_challenge(self, headers: CIMultiDict[str], proxy_url: str) -> None:
        """Have a `WWW-Authenticate` header name the proxy's copy of the metadata."""
        proxy = URL(proxy_url)
        ours = f'resource_metadata="{proxy.origin()}{_RESOURCE_METADATA}{proxy.raw_path}"'
        for challenge in headers.popall("WWW-Authenticate", ()):
            if found := _METADATA_PARAMETER.search(challenge):
                self._metadata_url = found[1] or found[2]
                headers.add("WWW-Authenticate", challenge.replace(found[0], ours))
            elif challenge.lower().startswith("bearer"):
                headers.add("WWW-Authenticate", f"{challenge}{',' * ('=' in challenge)} {ours}")
            else:
                headers.add("WWW-Authenticate", challenge)

    async def answer(self, request: Message, proxy_url: str, fetch: Fetch) -> Message:
        if request.path.endswith(_RESOURCE_METADATA):
            return await self._resource_metadata(proxy_url, fetch)
        step, issuer = request.path.removeprefix(_ISSUER), proxy_url + _ISSUER
        if not self._issuer:  # A client that has kept the metadata does not ask for it again.
            await self._resource_metadata(proxy_url, fetch)
        if self._issuer and not self._server:
            self._server = await _first_found(_server_metadata_urls(self._issuer), "token_endpoint", fetch)
        if step == _SERVER_METADATA and self._server:
            return Message(b"").with_json(self._server_metadata(issuer))
        if step == "/callback" and (own := self._logins.pop(dict(parse_qsl(request.query)).get("state", ""), None)):
            return self._back_to(own, request.query, issuer)
        if step[1:] not in _ENDPOINTS or not (real := _address(self._server.get(step[1:]))):
            return _NOT_FOUND
        if step == "/authorization_endpoint":
            return await self._authorize(real, request, issuer, fetch)
        if step == "/registration_endpoint":
            return await self._register(real, request, issuer, fetch)
        form = self._for_the_real_server(request.text, issuer, _basic_user(request))
        return await fetch(real, replace(request, body=urlencode(form).encode()))

    async def _resource_metadata(self, proxy_url: str, fetch: Fetch) -> Message:
        origin, path = str(self.server_url.origin()), self.server_url.raw_path.rstrip("/")
        urls = (self._metadata_url, origin + _RESOURCE_METADATA + path, origin + _RESOURCE_METADATA)
        metadata = await _first_found(urls, "resource", fetch)
        if not metadata and await _first_found([origin + _SERVER_METADATA], "token_endpoint", fetch):
            metadata = {"resource": origin + path, "authorization_servers": [origin]}  # As in MCP 2025-03-26.
        if not isinstance(issuer := member(metadata, "authorization_servers", 0), str):
            return _NOT_FOUND
        self._resource, self._issuer = str(metadata["resource"]), issuer
        # A client that is configured for one issuer picks that from the list, and goes there directly.
        issuers = [proxy_url + _ISSUER, *metadata["authorization_servers"]]
        return Message(b"").with_json(metadata | {"resource": proxy_url, "authorization_servers": issuers})

    def _server_metadata(self, issuer: str) -> dict[str, Any]:
        fronted: dict[str, Any] = {name: f"{issuer}/{name}" for name in _ENDPOINTS if name in self._server}
        if self._names_itself and "registration_endpoint" in fronted:
            fronted["client_id_metadata_document_supported"] = False
        return self._server | fronted | {"issuer": issuer}

    @property
    def _names_itself(self) -> bool:
        """Whether a login ends with the issuer's name (RFC 9207), which the client compares with the proxy's."""
        return bool(self._server.get("authorization_response_iss_parameter_supported"))

    async def _register(self, real: URL, request: Message, issuer: str, fetch: Fetch) -> Message:
        own = request.json.get("redirect_uris")
        if not (self._names_itself and isinstance(own, list) and own):
            return await fetch(real, request)
        response = await fetch(real, request.with_json(request.json | {"redirect_uris": [*own, f"{issuer}/callback"]}))
        if "client_id" not in response.json:
            return response
        self._called_back.add(str(response.json["client_id"]))
        return response.with_json(response.json | {"redirect_uris": own})

    async def _authorize(self, real: URL, request: Message, issuer: str, fetch: Fetch) -> Message:
        asked, sent = dict(parse_qsl(request.query)), self._for_the_real_server(request.query, issuer)
        own, url = asked.get("redirect_uri", ""), real.extend_query(sent)
        # A server that needs no person answers at once. Otherwise the browser must go there itself, for its cookies.
        target = sent.get("redirect_uri")
        location = (await fetch(url, Message(b"", method="GET"))).headers.get("Location", "")
        if target and location.partition("?")[0] == target.partition("?")[0]:
            return self._back_to(own, location.partition("?")[2], issuer)
        if target != own:
            self._logins[asked.get("state", "")] = own
            if len(self._logins) > _MOST_LOGINS:
                del self._logins[next(iter(self._logins))]
        return _redirect(url)

    def _for_the_real_server(self, query: str, issuer: str, client_id: str | None = None) -> dict[str, str]:
        fields = dict(parse_qsl(query, keep_blank_values=True))
        if "resource" in fields:
            fields["resource"] = self._resource
        if "redirect_uri" in fields and fields.get("client_id", client_id) in self._called_back:
            fields["redirect_uri"] = f"{issuer}/callback"
        return fields

    def _back_to(self, redirect_uri: str, query: str, issuer: str) -> Message:
        fields = dict(parse_qsl(query, keep_blank_values=True))
        if "iss" in fields and fields["iss"] == self._server.get("issuer"):
            fields["iss"] = issuer
        return _redirect(URL(redirect_uri).update_query(fields))


def _server_metadata_urls(issuer: str) -> list[str]:
    if not (url := _address(issuer)):
        return []
    origin, path = str(url.origin()), url.raw_path.rstrip("/")
    return [origin + _SERVER_METADATA + path, origin + _OPENID_METADATA + path, origin + path + _OPENID_METADATA]


async def _first_found(urls: Iterable[str | None], key: str, fetch: Fetch) -> dict[str, Any]:
    asking = Message(b"", CIMultiDict({"Accept": "application/json"}), method="GET")
    for url in filter(None, map(_address, dict.fromkeys(urls))):
        if (response := await fetch(url, asking)).status == 200 and key in response.json:
            return response.json
    return {}


def _address(given: object) -> URL | None:
    try:
        url = URL(given if isinstance(given, str) else "")
    except ValueError:
        return None
    return url if url.scheme in ("http", "https") and url.host else None


def _basic_user(request: Message) -> str | None:
    try:
        return unquote(b64decode(request.headers.get("Authorization", "").partition(" ")[2]).decode().partition(":")[0])
    except ValueError:
        return None


def _redirect(url: URL) -> Message:
    return Message(b"", CIMultiDict({"Location": str(url)}), status=302)
