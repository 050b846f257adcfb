import pytest

from stack_servers import Model, Shop, Writer, served


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    server = Model()
    with served(server.app):
        yield server


@pytest.fixture
def shop():
    server = Shop()
    with served(server.app):
        yield server


@pytest.fixture(params=["1.0", "0.3"])
def writer(request):
    server = Writer(request.param)
    with served(server.app):
        yield server
