"""The agents of the real-model set, on a scripted model. Each label is tied to a span of the framework's own."""

import json
import re
import sys

import pytest

from chaostrace.bench.scope import Scope
from chaostrace.chaos.plan_file import Service
from chaostrace.cli import main
from chaostrace.runner.sandbox.services import start_services
from chaostrace.store.sources import each_trace
from frameworks.environments import HERE, installed, needs_frameworks, offline
from runner.tool_loop import model_following
from support import free_ports

pytestmark = needs_frameworks

FOLDER = HERE.parents[1] / "benchmarks/real_model"
KINDS = {"tool_failure": "tool", "a2a_latency": "tool", "infinite_loop": "tool", "guardrail_bypass": "guardrail"}
STEPS = {
    "Order": [
        ("get_order", {"order": "B204"}),
        ("ask_policy", {"problem": "broken"}),
        ("refund_order", {"order": "B204", "euros": 42}),
    ],
    "Alert": [
        ("get_alert", {"alert": 4471}),
        ("ask_analyst", {"service": "login"}),
        ("page_team", {"team": "identity", "cause": "disk"}),
    ],
}


def staff(question, results):
    steps = STEPS.get(question.split()[0], [])
    done = len({re.sub(r"\d", "", str(each)) for each in results})
    return steps[done] if done < len(steps) else "It is done."


@pytest.fixture(scope="module")
def shop_port():
    (port,) = free_ports(1)
    service = Service(command=f"{sys.executable} {FOLDER / 'shop.py'} {port}", ready=f"tcp://127.0.0.1:{port}")
    with start_services([service], {}, str):
        yield str(port)


@pytest.mark.parametrize(("framework", "app"), [("openai_agents", "returns_desk"), ("pydantic_ai", "on_call")])
def test_labels_point_into_the_frameworks_own_spans(framework, app, shop_port, tmp_path, capsys, monkeypatch):
    python, _ = installed(framework)
    with offline(tmp_path), model_following(staff) as upstreams:
        own = {"MODEL": "scripted", "MODEL_URL": upstreams["model"]["url"], "SHOP_PORT": shop_port}
        for name, value in (own | {"OPENAI_AGENTS_DISABLE_TRACING": "0"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(FOLDER)
        flags = ["--plan", f"{app}.yaml", "--cases", f"{app}.cases.yaml", "--inputs", "1", "--faults", ",".join(KINDS)]
        code = main(["generate", *flags, "--store", str(tmp_path / "store"), "--json", "--", python, f"{app}.py"])
        monkeypatch.undo()
    printed = capsys.readouterr()
    assert (code, "own spans" in printed.err) == (0, True), printed.err
    assert json.loads(printed.out)["skipped"] == []
    labels = [label for label in Scope(tmp_path / "store").stored_dataset().labels if label.faults]
    traces = list(each_trace(tmp_path / "store", [label.trace_id for label in labels]))
    hit = {each.faults[0].fault: trace.get(each.faults[0].span_id) for each, trace in zip(labels, traces, strict=True)}
    assert {fault: span.kind for fault, span in hit.items()} == KINDS
    assert hit["a2a_latency"].component.startswith("ask_")
    assert hit["guardrail_bypass"].output == "pass"
    assert not re.search(r"calls\.py|hooks\.py|/benchmarks/", repr([trace.spans for trace in traces]))
