"""An MCP server that takes only tokens issued for its own URL, through the official clients."""

import asyncio
import secrets
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from yarl import URL

from real_clients import http_client, proxied
from stack_servers import served


@dataclass
class Guarded:
    """The authorization server, and the MCP server that trusts it."""

    issuer: str = ""
    url: str = ""
    has_login_page: bool = False
    """If so, it also names itself when a login ends."""
    redirect_uris: dict = field(default_factory=dict)
    issued: dict = field(default_factory=dict)
    grants: list = field(default_factory=list)

    def authority(self, origin):
        self.issuer = f"{origin}/tenant"

        async def metadata(request):
            endpoints = {f"{each}_endpoint": f"{origin}/{each}" for each in ("authorization", "token", "registration")}
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            supported |= {"authorization_response_iss_parameter_supported": self.has_login_page}
            return JSONResponse({"issuer": self.issuer} | endpoints | supported)

        async def register(request):
            client = await request.json() | {"client_id": secrets.token_hex(4), "token_endpoint_auth_method": "none"}
            self.redirect_uris[client["client_id"]] = client["redirect_uris"]
            return JSONResponse(client, 201)

        async def authorize(request):
            asked = request.query_params
            if asked["resource"] != self.url or asked["redirect_uri"] not in self.redirect_uris[asked["client_id"]]:
                return Response(status_code=400)
            if self.has_login_page and request.url.path != "/login":
                return RedirectResponse(f"/login?{request.url.query}", 302)
            answer = {"code": asked["redirect_uri"], "state": asked["state"]}
            answer |= {"iss": self.issuer} if self.has_login_page else {}
            return RedirectResponse(str(URL(asked["redirect_uri"]).with_query(answer)), 302)

        async def token(request):
            form, new = dict(parse_qsl((await request.body()).decode())), secrets.token_hex(8)
            if form.get("code") != form.get("redirect_uri"):
                return JSONResponse({"error": "invalid_grant"}, 400)
            self.grants.append(form["grant_type"])
            self.issued[new] = form["resource"]
            return JSONResponse({"access_token": new, "token_type": "Bearer", "expires_in": 3600, "refresh_token": "r"})

        routes = {"/.well-known/oauth-authorization-server/tenant": metadata, "/registration": register}
        routes |= {"/authorization": authorize, "/login": authorize, "/token": token}
        return Starlette(routes=[Route(path, answer, methods=["GET", "POST"]) for path, answer in routes.items()])

    async def verify_token(self, token):
        resource = self.issued.get(token)
        return resource and AccessToken(token=token, client_id="any", scopes=[], resource=resource)

    def app(self, origin):
        self.url = f"{origin}/mcp"
        settings = AuthSettings(issuer_url=self.issuer, resource_server_url=self.url, validate_token_resource=True)
        server = MCPServer("shop", log_level=None, token_verifier=self, auth=settings)
        server.tool("get_price")(lambda: "42 euros")
        return server.streamable_http_app()


@pytest.fixture(scope="module")
def servers():
    guarded = Guarded()
    with served(guarded.authority), served(guarded.app):
        yield guarded


@dataclass
class Storage:
    tokens: object = None
    client: object = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def provider(url):
    callback, results = "http://127.0.0.1:1/callback", []

    async def browse(location):
        async with http_client() as browser:
            while not location.startswith(callback):
                location = str((await browser.get(location)).next_request.url)
        results.append(AuthorizationCodeResult(**dict(parse_qsl(urlsplit(location).query))))

    async def result():
        return results.pop()

    return OAuthClientProvider(url, OAuthClientMetadata(redirect_uris=[callback]), Storage(), browse, result)


def browser_auth(url):
    async def browse(location):
        async def follow():
            async with http_client(follow_redirects=True) as browser:
                await browser.get(location)

        visits.append(asyncio.create_task(follow()))

    visits = []
    return BrowserAuth("test", open_url=browse, http_client_factory=http_client)


@pytest.mark.parametrize("has_login_page", [False, True], ids=["silent", "login page"])
@pytest.mark.parametrize("auth", [provider, browser_auth])
async def test_a_client_signs_in_and_refreshes_an_expired_token(servers, auth, has_login_page):
    servers.has_login_page, servers.grants = has_login_page, []
    async with (
        proxied("mcp", servers.url, {"fault": "auth_expired", "call": 2}) as (url, run),
        http_client(auth=auth(url)) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        prices = [(await client.call_tool("get_price")).content[0].text for _ in range(3)]
    assert (prices, servers.grants) == (["42 euros"] * 3, ["authorization_code", "refresh_token"])
    assert [record.reply.status for record in run.records] == [None, 401, None, None]


async def test_a_server_with_no_oauth_has_no_metadata(shop):
    async with proxied("mcp", shop.url, {"fault": "auth_expired"}) as (url, _), http_client() as http:
        refusal = await http.post(url, json={"id": 1, "method": "tools/call", "params": {"name": "get_price"}})
        metadata = await http.get(refusal.headers["WWW-Authenticate"].split('resource_metadata="')[1][:-1])
    assert (refusal.status_code, metadata.status_code) == (401, 404)
