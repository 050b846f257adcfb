import pytest

from chaostrace.apps import load_app
from chaostrace.apps.runtime.host import serve
from chaostrace.apps.runtime.session import Wiring
from chaostrace.apps.workspace import Workspace
from chaostrace.bench.capture import capture_spans
from support import held_open


@pytest.fixture(scope="module")
def app(request):
    """The application that the test module names as `APP_NAME`, or that the test is parametrised with."""
    return load_app(getattr(request, "param", None) or request.module.APP_NAME)


@pytest.fixture(scope="module")
async def run(app):
    """Runs a task straight against the application's servers, with no proxy. Gives the outcome and the trace."""
    async with held_open(serve([app])) as host, capture_spans() as capture:

        async def run(task, sample_seed=0, **wiring):
            wiring = Wiring(lambda agent, service: host.url(app, service), "scripted", sample_seed, **wiring)
            return await capture.record(host.run(app, task, wiring))

        yield run


@pytest.fixture
def workspace(app, tmp_path):
    workspace = Workspace(tmp_path / "run")
    workspace.root.mkdir()
    app.prepare(workspace)
    return workspace
