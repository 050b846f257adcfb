import sys
from pathlib import Path

import pytest
import yaml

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


@pytest.fixture
def plan(model, shop, tmp_path):
    """Writes a plan for `plain_agent.py`, with the given rules and other keys."""

    def write(*rules, **keys):
        upstreams = {
            "model": {"protocol": "openai", "url": model.url, "env": "OPENAI_BASE_URL"},
            "shop": {"protocol": "mcp", "url": shop.url, "env": "SHOP_URL"},
        }
        path = tmp_path / "plan.yaml"
        path.write_text(yaml.safe_dump({"version": 1, "upstreams": upstreams, "rules": list(rules)} | keys))
        return path

    return write


@pytest.fixture
def agent():
    return ["--", sys.executable, "-S", Path(__file__).with_name("plain_agent.py")]
