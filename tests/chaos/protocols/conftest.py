"""Every model API, streamed and not. A test that has no use for the stand-in or an API is not affected."""

from functools import partial

import pytest

from provider_clients import Bedrock, Gemini, Ollama
from provider_servers import AWS_KEYS, Providers
from real_clients import Chat, Messages, Responses, proxied
from stack_servers import served


@pytest.fixture(scope="package")
def providers():
    server = Providers()
    with served(server.app):
        yield server


@pytest.fixture
def provider(providers, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEYS[0])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_KEYS[1])
    providers.requests.clear()
    providers.paths.clear()
    return providers


@pytest.fixture(params=[Chat, Responses, Messages, Gemini, Ollama, Bedrock])
def api(request):
    return request.param()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture
def ask(api, streamed):
    return partial(api.ask, streamed=streamed)


@pytest.fixture
def under(api, provider):
    return partial(proxied, api.protocol, provider.url if api.protocol == "openai" else provider.origin)
